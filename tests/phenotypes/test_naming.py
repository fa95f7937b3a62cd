"""What is learned from the cells, on simulations whose truth is known."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import scquorum as scq

BLOOD = {
    "CD4 T": (2000, {"CD45": 5, "CD3": 4, "CD4": 4}),
    "CD8 T": (1200, {"CD45": 5, "CD3": 4, "CD8": 4}),
    "DN T": (150, {"CD45": 5, "CD3": 4}),
    "B": (500, {"CD45": 5, "CD19": 4}),
    "NK": (400, {"CD45": 5, "CD56": 4, "CD34": 0}),
}
TABLE = {"T": "CD3+ CD19-", "T/CD4 T": "CD4+ CD8-", "T/CD8 T": "CD8+ CD4-", "B": "CD19+ CD3-", "NK": "CD56+ CD3-"}


def clustered(adata):
    scq.tl.ensemble(adata)
    scq.tl.geowave(adata)
    return adata


@pytest.fixture(scope="module")
def _blood(simulate):
    return clustered(simulate(BLOOD))


@pytest.fixture
def blood(_blood):
    return _blood.copy()


def share(adata, kind, name, column="cell_type"):
    return (adata.obs.loc[adata.obs["kind"] == kind, column] == name).mean()


def basis(adata):
    return scq.get.gates(adata).groupby("marker")["basis"].first()


def test_cells_get_their_deepest_name_and_a_misfit_its_parents(blood):
    scq.tl.identify(blood, TABLE)
    for kind in ("CD4 T", "CD8 T", "B", "NK"):
        assert share(blood, kind, kind) > 0.995
    assert share(blood, "DN T", "T") > 0.99
    assert share(blood, "CD8 T", "T", "cell_type_lineage") == 1
    assert list(blood.obs["cell_type_lineage"].cat.categories) == ["T", "B", "NK", "Unassigned"]
    cuts = scq.get.gates(blood)
    assert cuts["cut"].between(1, 3).all()
    assert cuts["low"].between(-0.3, 0.5).all() and cuts["high"].between(3.7, 4.3).all()


def test_a_cell_that_plainly_fits_no_child_is_surely_its_parents(blood):
    scq.tl.identify(blood, TABLE)
    assert blood.obs.loc[blood.obs["kind"] == "DN T", "cell_type_confidence"].median() > 0.9


def test_a_lineage_that_is_left_out_is_unassigned(blood):
    scq.tl.identify(blood, {name: phenotype for name, phenotype in TABLE.items() if name != "B"})
    assert share(blood, "B", "Unassigned") > 0.99
    assert (blood.obs.loc[blood.obs["cell_type"] == "Unassigned", "cell_type_confidence"] == 0).all()


@pytest.mark.parametrize("further", ["", "CD45+ CD19- CD4- CD8- CD56-"])
def test_a_marker_with_one_level_gets_no_cut(blood, further):
    scq.tl.identify(blood, {"stem": f"CD34+ {further}", "leukocytes": "CD45+ CD34-", "stroma": "CD45-"})
    assert (blood.obs["cell_type"] == "leukocytes").all()
    assert basis(blood)[["CD34", "CD45"]].tolist() == ["all negative", "all positive"]
    assert scq.get.gates(blood).query("marker in ['CD34', 'CD45']")["cut"].isna().all()


def test_one_kind_of_cell_gets_no_cut_at_all(simulate):
    adata = clustered(simulate({"CD4 T": (3000, {"CD3": 4, "CD4": 4, "CD8": 0, "CD19": 0, "CD56": 0})}))
    scq.tl.identify(adata, TABLE)
    assert share(adata, "CD4 T", "CD4 T") > 0.999


def test_two_bright_levels_are_both_positive_unless_a_negative_is_asked_for(simulate):
    adata = simulate({"T": (2000, {"CD45": 6, "CD3": 4}), "granulocytes": (2000, {"CD45": 4, "CD15": 4})}, noise=0.3)
    scq.tl.identify(adata, {"leukocytes": "CD45+"}, key="kind")
    assert (adata.obs["cell_type"] == "leukocytes").all()
    scq.tl.identify(adata, {"T": "CD45hi", "granulocytes": "CD45lo"}, key="kind")
    assert min(share(adata, kind, kind) for kind in ("T", "granulocytes")) > 0.99


def test_sorted_cells_gain_no_other_lineage_and_a_weak_marker_needs_the_users_word():
    adata = scq.datasets.levine32_h2()
    adata = clustered(adata[adata.obs["population"] == "CD4_T_cells"][::2].copy())
    definitions = {"T": "CD3+", "T/CD4 T": "CD4+", "B": "CD19+", "granulocytes": "CD15+"}
    with pytest.warns(scq.ScquorumWarning, match="where negative ends in 'CD4', so 'CD4 T' got no cells"):
        scq.tl.identify(adata, definitions)
    assert (adata.obs["cell_type"] == "T").mean() > 0.98
    scq.tl.identify(adata, definitions, levels={"CD4": "+"})
    assert (adata.obs["cell_type"] == "CD4 T").mean() > 0.98


@pytest.mark.parametrize("definitions", [{"CD4 T": "CD3+ CD4+ CD8-"}, {"T": "CD3+", "T/CD4 T": "CD4+ CD8-"}])
def test_a_negative_term_does_not_hide_the_valley(definitions):
    adata = scq.datasets.levine32_h2()
    scq.tl.identify(clustered(adata), definitions)
    assert (adata.obs["cell_type"][adata.obs["population"] == "CD4_T_cells"] == "CD4 T").mean() > 0.95


def test_a_combination_that_no_cell_has_gets_none(blood):
    scq.tl.identify(blood, TABLE | {"T/NKT": "CD56+", "T/DP": "CD4+ CD8+"})
    assert scq.get.populations(blood).loc[["NKT", "DP"], "n_cells"].sum() <= 1


@pytest.mark.parametrize("children", [{"T/naive": "CD45RA+"}, {"T/naive": "CD45RA+", "T/memory": "CD45RA-"}])
@pytest.mark.parametrize("mask_var", [None, ["CD3", "CD19"]])
def test_a_continuum_within_a_cluster_is_cut(simulate, children, mask_var):
    adata = simulate({"T": (4000, {"CD3": 4, "CD45RA": (0, 4)}), "B": (1000, {"CD19": 4, "CD45RA": 4})}, noise=0.3)
    scq.tl.ensemble(adata, mask_var=mask_var)
    scq.tl.geowave(adata)
    scq.tl.identify(adata, {"T": "CD3+", "B": "CD19+", **children})
    t_cells = adata[adata.obs["kind"] == "T"]
    values, is_naive = t_cells[:, "CD45RA"].X.ravel(), t_cells.obs["cell_type"] == "naive"
    assert is_naive[values > 2.7].all() and not is_naive[values < 1.3].any()
    assert 0.35 < is_naive.mean() < 0.65


def test_a_child_is_judged_among_its_parents_cells(simulate):
    kinds = {
        "A neg": (1500, {"CD3": 4, "CD25": 0}),
        "A pos": (700, {"CD3": 4, "CD25": 2}),
        "B neg": (1500, {"CD19": 4, "CD25": 4.5}),
        "B pos": (900, {"CD19": 4, "CD25": 7}),
    }
    adata = clustered(simulate(kinds, noise=0.3))
    children = {f"{parent}/{name}": f"CD25{sign}" for parent in "AB" for name, sign in [("neg", "-"), ("pos", "+")]}
    scq.tl.identify(adata, {"A": "CD3+", "B": "CD19+", **children})
    assert (adata.obs["cell_type"].astype(str) == adata.obs["kind"].astype(str)).mean() > 0.99


@pytest.mark.parametrize(
    "definitions",
    [
        {"none": "CD56-", "dim": "CD56dim", "bright": "CD56bright"},
        {"none": "CD56-", "dim": "CD56int", "bright": "CD56+"},
        {"none": "CD56-", "dim": "CD56+", "bright": "CD56++"},
        {"none": "CD56-", "NK": "CD56+", "NK/dim": "CD56dim", "NK/bright": "CD56hi"},
        {"none": "CD56-", "NK": "CD56+", "NK/dim": "CD56lo", "NK/bright": "CD56hi"},
        {"none": "CD3+", "dim": "CD3-", "dim/bright": "CD56hi"},
    ],
)
def test_three_levels(simulate, definitions):
    kinds = {"none": (3000, {"CD3": 4}), "dim": (900, {"CD56": 2.5}), "bright": (150, {"CD56": 5})}
    adata = simulate(kinds, noise=0.35)
    scq.tl.identify(adata, definitions, key="kind")
    assert min(share(adata, kind, kind) for kind in kinds) > 0.98


def test_dim_on_a_marker_with_two_levels_is_absent(blood):
    scq.tl.identify(blood, {"none": "CD8-", "dim": "CD8dim", "bright": "CD8hi"})
    assert (blood.obs["cell_type"] == "dim").mean() < 0.01
    assert share(blood, "CD8 T", "bright") > 0.98


def test_of_two_overlapping_definitions_the_narrower_wins(blood):
    scq.tl.identify(blood, {"T": "CD3+", "CD4 T": "CD3+ CD4+", "cytotoxic": "CD3+ CD8+ CD19-"})
    assert min(share(blood, "CD4 T", "CD4 T"), share(blood, "CD8 T", "cytotoxic"), share(blood, "DN T", "T")) > 0.99


def test_siblings_that_overlap_with_neither_the_narrower_are_refused(blood):
    with pytest.raises(scq.InputError, match=r"100% of the cells of 'cytotoxic' also fit 'T'.*tl\.gate"):
        scq.tl.identify(blood, {"T": "CD3+", "cytotoxic": "CD8+ CD19-"})
    assert "cell_type" not in blood.obs


@pytest.mark.parametrize("phenotype", ["CD3+ | CD19+", "(CD3+|CD19+) CD56-", "CD3+ ~CD4+", "!CD3+", "CD3+ not CD4+"])
def test_an_operator_is_never_read_as_and(blood, phenotype):
    with pytest.raises(scq.InputError, match=r"tl\.gate"):
        scq.tl.identify(blood, {"either": phenotype})


def test_a_fixed_level_is_exact(blood):
    scq.tl.identify(blood, TABLE, levels={"cd4": 4.1, "CD56": "-"})
    is_above = (blood[:, "CD4"].X.ravel() >= 4.1) & (blood.obs["kind"] == "CD4 T")
    assert ((blood.obs["cell_type"] == "CD4 T") == is_above).all()
    assert share(blood, "NK", "Unassigned") == 1
    assert scq.get.gates(blood).query("marker == 'CD4'")[["cut", "basis"]].values.tolist() == [[4.1, "fixed"]] * 2

    scq.tl.identify(blood, {"dim": "CD4dim"}, levels={"CD4": (3.5, 4.2)})
    assert ((blood.obs["cell_type"] == "dim") == blood.to_df()["CD4"].between(3.5, 4.2)).all()


@pytest.mark.parametrize(
    "levels", [{"CD99": 1}, {"CD45": 1}, {"CD4": "high"}, {"CD4": (3, 1)}, {"CD4": np.nan}, {"CD4": 1000}, 2.5]
)
def test_wrong_levels_are_refused(blood, levels):
    with pytest.raises(scq.InputError, match="`levels"):
        scq.tl.identify(blood, TABLE, levels=levels)


def test_confidence_ranks_errors(simulate):
    kinds = {name: kind for name, kind in BLOOD.items() if name != "DN T"}
    areas = []
    for seed in range(8):  # one data set has about a hundred errors, which leaves its area uncertain by 0.015
        adata = clustered(simulate(kinds, noise=1.1, seed=seed))
        scq.tl.identify(adata, TABLE)
        obs = adata.obs[adata.obs["cell_type"] != "Unassigned"]
        is_right = obs["cell_type"].astype(str) == obs["kind"].astype(str)
        assert 0.9 < is_right.mean() < 0.995
        areas.append(roc_auc_score(is_right, obs["cell_type_confidence"]))
    assert np.mean(areas) > 0.9


def test_the_unit_a_negative_tail_and_strays_change_nothing(blood):
    expected = scq.tl.identify(blood, TABLE, copy=True).obs["cell_type"]
    is_spread = (blood.obs["kind"] == "CD4 T").to_numpy() & (np.arange(blood.n_obs) % 3 == 0)
    blood.X[is_spread, blood.var_names.get_loc("CD8")] -= np.random.default_rng(0).exponential(8, is_spread.sum())
    blood.X[:2] = 1e4
    blood.X = 1000 + 600 * blood.X
    scq.tl.identify(blood, TABLE, allow_raw=True)
    assert (blood.obs["cell_type"] == expected).mean() > 0.995


def test_scatter_may_define_a_population(simulate):
    kinds = {"small": (2000, {"CD3": 4, "CD19": 0, "SSC-A": 1}), "large": (900, {"SSC-A": 5})}
    adata = simulate(kinds)
    adata.X[:, 2] *= 20_000
    scq.tl.identify(adata, {"small": "SSC-A lo CD3+", "large": "SSC-A hi CD19-"}, key="kind")
    assert min(share(adata, kind, kind) for kind in kinds) > 0.99
    assert list(adata.uns["cell_type"]["params"]["markers"]) == ["CD3", "CD19"]


def test_a_rare_population_among_more_cells_than_are_sampled(simulate):
    kinds = {"T": (90_000, {"CD3": 4}), "B": (10_000, {"CD19": 4}), "stem": (40, {"CD34": 2.5})}
    adata = simulate(kinds, noise=0.3)
    definitions = {"T": "CD3+", "B": "CD19+", "stem": "CD34+ CD3- CD19-"}
    scq.tl.identify(adata, definitions, key="kind", n_jobs=1)
    assert (adata.obs["cell_type"].astype(str) == adata.obs["kind"].astype(str)).all()
    assert scq.tl.identify(adata, definitions, key="kind", n_jobs=2, copy=True).obs.equals(adata.obs)


def test_a_term_that_real_cells_half_meet_does_not_unname_them():
    # In this donor most CD8 T cells are low for CD7, which a published table asks of them.
    adata = clustered(scq.datasets.levine32_h2()[::2].copy())
    others = "CD19- CD34- CD20- CD123- CD11c- CD16- HLA-DR- CD64-"
    scq.tl.identify(adata, {"CD8_T_cells": f"CD3+ CD8+ CD7+ CD4- {others}"})
    is_named, is_gated = (adata.obs[column] == "CD8_T_cells" for column in ("cell_type", "population"))
    assert is_named[is_gated].mean() > 0.9 and is_gated[is_named].mean() > 0.95


def test_few_cells_and_constant_markers(simulate):
    adata = simulate({"T": (3, {"CD3": 4, "CD4": 4}), "B": (2, {"CD19": 4, "CD8": 0, "CD56": 0})}, noise=0)
    scq.tl.identify(adata, TABLE, key="kind")
    assert adata.obs["cell_type"].tolist() == ["CD4 T"] * 3 + ["B"] * 2


def test_unready_input_is_refused(blood):
    with pytest.raises(scq.MissingResultError, match=r"tl\.geowave"):
        scq.tl.identify(scq.datasets.levine32_h2(), {"T": "CD3+"})
    blood.layers["raw"] = 5 * np.sinh(2 * blood.X)
    with pytest.raises(scq.InputError, match="raw"):
        scq.tl.identify(blood, TABLE, layer="raw")
    blood.X[0, 1] = np.nan
    with pytest.raises(scq.InputError, match="'CD3' is NaN"):
        scq.tl.identify(blood, TABLE)
