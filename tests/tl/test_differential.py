import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.cluster import KMeans

import scquorum as scq

PAIRED = {"key": "population", "pair_key": "donor"}
COLUMNS = ["population", "group", "effect", "ci_low", "ci_high", "p", "q", "robustness"]


@pytest.fixture
def study():
    return scq.datasets.simulate_study(fold_changes={"pop3": 3}, shifts={"pop1": 1})


def abundance(adata, groupby="condition", **options):
    scq.tl.differential_abundance(adata, groupby, **{**PAIRED, **options})
    return scq.get.differential(adata).set_index("population")


def state(adata, **options):
    scq.tl.differential_state(adata, "condition", **{**PAIRED, **options})
    return scq.get.differential(adata, key="state").set_index(["population", "marker"])


def by_sample(adata, values):
    return np.asarray(values)[adata.obs["sample"].cat.codes]


def test_the_table_of_abundance(study):
    abundance(study)
    table = scq.get.differential(study)
    assert list(table)[:8] == COLUMNS
    found = table.query("q < 0.05").squeeze()
    assert (found["population"], found["group"], found["reference"]) == ("pop3", "treated", "control")
    assert found["ci_low"] < np.log2(3) < found["ci_high"]
    np.testing.assert_allclose(table["q"], stats.false_discovery_control(table["p"]))
    assert ((table["ci_low"] > 0) | (table["ci_high"] < 0)).tolist() == (table["p"] < 0.05).tolist()
    shares = scq.get.frequencies(study, key="population")
    np.testing.assert_allclose(table["mean_group"], shares.iloc[1::2].mean())
    assert table["robustness"].isna().all()
    assert "paired by 'donor' (6 pairs)" in " ".join(str(table).split())
    assert "Benjamini" not in str(table.head())


def test_the_reference_turns_the_sign_and_a_control_is_the_default(study):
    study.obs["condition"] = study.obs["condition"].cat.rename_categories(["Unstim", "BCR"]).astype(str)
    forward, back = abundance(study), abundance(study, reference="BCR")
    assert set(forward["group"]) == {"BCR"} and set(back["group"]) == {"Unstim"}
    np.testing.assert_allclose(forward["ci_high"], -back["ci_low"], atol=1e-3)


def test_an_expansion_is_one_finding_unless_plain_shares_are_asked_for():
    adata = scq.datasets.simulate_study(fold_changes={"pop0": 5})
    table = abundance(adata)
    assert list(table.query("q < 0.05").index) == ["pop0"]
    assert table["relative_to"].str.startswith("all cells, without pop0").all()
    assert "without pop0" in table.attrs["methods"]
    assert (abundance(adata, compositional=False)["q"] < 0.05).sum() >= 7


def test_a_population_that_only_one_group_has_and_one_that_none_has(study):
    cells = study[~((study.obs["population"] == "pop4") & (study.obs["condition"] == "control"))].copy()
    cells.obs["population"] = cells.obs["population"].cat.add_categories("absent")
    table = abundance(cells)
    assert table.loc["pop4", "q"] < 0.01 and 4 < table.loc["pop4", "ci_low"] < table.loc["pop4", "ci_high"] < 30
    assert np.isnan(table.loc["absent", "p"]) and "too few cells" in table.loc["absent", "note"]


def test_three_groups_share_one_adjustment():
    adata = scq.datasets.simulate_study(8, fold_changes={"pop3": 4})
    adata.obs["arm"] = by_sample(adata, ["none", "low"] * 4 + ["none", "high"] * 4)
    table = abundance(adata, "arm", reference="none")
    assert set(table.query("q < 0.01").reset_index()[["population", "group"]].sum(axis=1)) == {"pop3low", "pop3high"}
    np.testing.assert_allclose(table["q"], stats.false_discovery_control(table["p"]))


def test_a_covariate_takes_away_what_it_explains():
    adata = scq.datasets.simulate_study(20, n_cells=500, fold_changes={"pop3": 8})
    del adata.obs["donor"]
    batches = np.where(np.arange(40) % 2, 2, np.arange(40) % 4 + 1)  # batch 2 has the effect, and 1 and 3 don't
    adata.obs["batch"] = by_sample(adata, batches)
    adata.obs["sick"] = by_sample(adata, (batches == 2) ^ (np.arange(40) < 4))
    assert abundance(adata, "sick", pair_key=None).loc["pop3", "q"] < 0.05
    adjusted = abundance(adata, "sick", pair_key=None, covariates="batch")
    assert adjusted.loc["pop3", "p"] > 0.05 and "'batch' (as classes)" in adjusted.attrs["methods"]
    adata.obs["age"] = by_sample(adata, np.arange(40) // 2 + 31)
    assert "'age' (linear)" in abundance(adata, pair_key=None, covariates=["age"]).attrs["methods"]


def test_shares_of_a_parent_ignore_its_own_expansion():
    adata = scq.datasets.simulate_study(n_populations=3, fold_changes={"pop1": 4, "pop2": 4})
    for column, members in enumerate([["pop1", "pop2"], ["pop1"]]):
        adata.X[:, column] = 3.5 * adata.obs["population"].isin(members) + adata.X[:, -1] - 1
    definitions = {"B": "marker0-", "T": "marker0+", "T/CD4": "marker1+", "T/CD8": "marker1-"}
    scq.tl.identify(adata, definitions, key="population")
    of_all, of_parent = abundance(adata, key="cell_type"), abundance(adata, key="cell_type", of="parent")
    assert (of_all.loc[["T", "CD4", "CD8"], "q"] < 0.05).all()
    shares = np.log2(scq.get.frequencies(adata, key="cell_type", of="parent")).to_numpy()
    np.testing.assert_allclose(of_parent["effect"][:4], (shares[1::2] - shares[::2]).mean(axis=0)[:4], atol=0.1)
    assert (of_parent.loc[["CD4", "CD8"], "effect"].abs() < 0.3).all()
    assert of_parent.loc["CD4", "relative_to"] == "T"


@pytest.mark.parametrize("test", [scq.tl.differential_abundance, scq.tl.differential_state])
@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"condition": ["a"] * 11 + ["b"]}, {"reference": "a"}, "only one sample of 'b'"),
        ({"condition": ["a"] * 12}, {}, "none can be compared"),
        ({"condition": ["a", "b"] * 5 + ["a", None]}, {}, "empty in the sample 'donor5_treated'"),
        ({"batch": ["x", "y"] * 6}, {"covariates": ["batch"]}, "'batch' coincides with 'condition'"),
        ({"batch": [1, 3, 2, 4] * 3}, {"covariates": ["batch"]}, "'batch' coincides"),
        ({"age": [np.nan, *range(11)]}, {"covariates": ["age"]}, "empty in the sample 'donor0_control'"),
        ({"x": ["a", "a", *"bcdefghijk"]}, {"covariates": ["x"]}, "leaves none of the 12 samples"),
        ({}, {"sample_key": "donor"}, "more than one value in the sample"),
        ({"mouse": [0, 1, 2, 3] * 3}, {"pair_key": "mouse"}, "aren't paired"),
        ({"mouse": [0, *range(11)]}, {"pair_key": "mouse"}, "Fewer than two pairs"),
        ({}, {"reference": "Control"}, "Did you mean 'control'"),
        ({}, {"stability_key": "stability"}, "Run `scq.tl.stability` first"),
    ],
)
def test_designs_that_cannot_answer_are_refused(study, test, columns, options, message):
    for name, values in columns.items():
        study.obs[name] = by_sample(study, values)
    with pytest.raises(scq.InputError, match=message):
        test(study, "condition", key="population", **options)
    assert not study.uns


def test_an_incomplete_pair_is_named_and_counted(study):
    without_both = abundance(study[study.obs["donor"] != "donor2"].copy(), compositional=False)
    with pytest.warns(scq.ScquorumWarning, match="'donor2_control'"):
        table = abundance(study[study.obs["sample"] != "donor2_treated"].copy(), compositional=False)
    np.testing.assert_allclose(table["p"], without_both["p"], rtol=1e-6)
    assert set(table["n_left_out"]) == {1} and "'donor2_control' had no partner" in table.attrs["methods"]


def test_replicate_files_are_no_further_evidence(study):
    whole = abundance(study)
    study.obs["file"] = study.obs["sample"].astype(str) + (np.arange(study.n_obs) % 3).astype(str)
    with pytest.warns(scq.ScquorumWarning, match="pooled"):
        np.testing.assert_allclose(abundance(study, sample_key="file")["p"], whole["p"])


def test_state_is_of_the_samples_medians(study):
    table = state(study, min_cells=1)
    assert list(table.query("q < 0.01").index) == [("pop1", "state0")]
    medians = study.to_df()["state0"].groupby([study.obs["population"], study.obs["sample"]], observed=True).median()
    found = table.loc["pop1", "state0"]
    assert found["mean_group"] == pytest.approx(medians["pop1"].iloc[1::2].mean())
    assert found["effect"] == pytest.approx(found["mean_group"] - found["mean_reference"], abs=0.02)
    assert found["ci_low"] < 1 < found["ci_high"]


def test_state_leaves_out_what_was_clustered_or_named_unless_asked(study):
    study.var = study.var[[]]
    scq.tl.ensemble(study, mask_var=list(study.var_names[1:10]))
    scq.tl.geowave(study)
    scq.tl.identify(study, {"A": "marker0+", "B": "marker0-"})
    scq.tl.cut(study, 3, key_added="three")
    untouched = {"state0", "state1", "state2"}
    for key, expected in [
        ("geowave", {"marker0", *untouched}),
        ("three", {"marker0", *untouched}),
        ("cell_type", untouched),
    ]:
        assert set(state(study, key=key).index.unique("marker")) == expected
    assert "'marker1' also defined" in state(study, key="geowave", mask_var=["marker1"]).attrs["methods"]
    with pytest.raises(scq.InputError, match="Every marker was used"):
        state(study[:, :10].copy(), key="cell_type")


def test_a_sample_with_few_cells_is_left_out_and_counted(study):
    rows = np.flatnonzero((study.obs["population"] == "pop1") & (study.obs["sample"] == "donor0_treated"))
    study.X[rows, 10] = -5
    study.X[:, 12] = 0
    table = state(study[np.delete(np.arange(study.n_obs), rows[3:])].copy())
    found = table.loc["pop1", "state0"]
    assert (found["n_samples"], found["n_left_out"]) == (10, 2) and found["effect"] > 0.8
    assert table.loc[("pop0", "state2"), "note"] == "the same median in every sample"


def test_state_refuses_raw_values(study):
    study.X = 150 * np.sinh(3 * study.X)
    with pytest.raises(scq.InputError, match="raw"):
        state(study)


@pytest.mark.parametrize("key", ["abundance", "state"])
def test_results_are_saved_follow_renaming_and_go_stale(study, tmp_path, key):
    abundance(study), state(study)
    table = scq.get.differential(study, key=key)
    study.write_h5ad(tmp_path / "study.h5ad")
    again = anndata.read_h5ad(tmp_path / "study.h5ad")
    assert str(scq.get.differential(again, key=key)) == str(table)
    scq.io.write_table(table, tmp_path / "tests.xlsx")
    np.testing.assert_allclose(pd.read_excel(tmp_path / "tests.xlsx")["q"], table["q"])

    again.obs["population"] = again.obs["population"].cat.rename_categories({"pop0": "T"})
    again.obs["condition"] = again.obs["condition"].cat.rename_categories(["before", "after"])
    first = scq.get.differential(again, key=key).iloc[0]
    assert first[["population", "group", "reference"]].tolist() == ["T", "after", "before"]
    again.obs.loc[again.obs["sample"] == "donor0_control", "condition"] = "after"
    with pytest.raises(scq.StaleResultError, match=f"differential_{key}` again\\."):
        scq.get.differential(again, key=key)


def test_robustness_is_not_the_power_of_a_few_donors(study):
    half = scq.stability.Subsample(0.34)
    scq.tl.stability(study, KMeans(8, n_init=5), unit_key="donor", resampler=half, n_resamples=5)
    table = abundance(study, stability_key="stability")
    assert table.pop("robustness").to_dict() == {name: float(name == "pop3") for name in table.index}
    assert state(study, stability_key="stability").loc[("pop1", "state0"), "robustness"] == 1
    assert "5 resamples of 'donor'" in table.attrs["methods"]


def test_a_finding_that_hangs_on_one_boundary_is_not_robust(study):
    """Treatment moves one marker a little within pop0. Each run halves pop0 along a marker of its own choice."""
    in_first = study.obs["population"] == "pop0"
    study.X[in_first & (study.obs["condition"] == "treated"), 0] += 0.5

    def halved(adata, marker):
        rows = (adata.obs["population"] == "pop0").to_numpy()
        is_high = rows & (adata.X[:, marker] > np.median(adata.X[rows, marker]))
        return np.where(is_high, "high", adata.obs["population"])

    study.obs["labels"] = pd.Categorical(halved(study, 0))
    scq.tl.stability(study, lambda adata, rng: halved(adata, np.random.default_rng(rng).integers(10)), n_resamples=10)
    table = abundance(study, key="labels", stability_key="stability")
    assert (table.loc[["high", "pop3"], "q"] < 0.01).all()
    assert table.loc["high", "robustness"] <= 0.3 and table.loc["pop3", "robustness"] >= 0.9


def test_reruns_of_earlier_labels_are_refused(study):
    scq.tl.ensemble(study)
    scq.tl.geowave(study)
    scq.tl.stability(study, "geowave", n_resamples=2)
    scq.tl.geowave(study, n_clusters=3)
    with pytest.raises(scq.StaleResultError):
        abundance(study, key="geowave", stability_key="stability")


def test_a_population_of_one_tube_is_no_finding(study):
    labels = study.obs["population"].cat.add_categories("clog")
    labels.iloc[np.flatnonzero(study.obs["sample"] == "donor1_treated")[:100]] = "clog"
    study.obs["population"] = labels
    assert "too few cells in most samples" in abundance(study).loc["clog", "note"]


def test_each_group_has_its_own_expansion():
    parts = {name: scq.datasets.simulate_study(n_populations=6, fold_changes={name: 5}) for name in ("pop0", "pop1")}
    adata = anndata.concat(parts, label="arm", index_unique="-")
    adata = adata[(adata.obs["arm"] == "pop0") | (adata.obs["condition"] == "treated")].copy()
    adata.obs["arm"] = np.where(adata.obs["condition"] == "control", "control", adata.obs["arm"])
    adata.obs["sample"] = adata.obs["donor"].astype(str) + adata.obs["arm"]
    found = abundance(adata, "arm").query("q < 0.01")
    assert found["group"].to_dict() == {"pop0": "pop0", "pop1": "pop1"} and len(found) == 2


def test_many_rare_populations_do_not_outvote_the_cells():
    rare = [f"pop{number}" for number in range(3, 12)]
    adata = scq.datasets.simulate_study(n_cells=20_000, n_populations=12, fold_changes=dict.fromkeys(rare, 3))
    adata = adata[~adata.obs["population"].isin(rare) | (np.arange(adata.n_obs) % 20 == 0)].copy()
    table = abundance(adata)
    assert set(table["relative_to"]) == {"all cells"} and (table.loc[rare[:4], "q"] < 0.05).all()


@pytest.mark.parametrize(
    "names", [["HIV-", "HIV+"], ["D7", "D14"], ["PBS", "High"], ["isotype control", "anti-CD3"], [False, True]]
)
def test_the_default_reference(study, names):
    study.obs["condition"] = by_sample(study, names * 6)
    assert set(abundance(study)["reference"]) == {str(names[0])}


def test_clusters_that_were_merged_by_hand_keep_their_markers_out(study):
    study.var = study.var[[]]
    scq.tl.ensemble(study, mask_var=list(study.var_names[:10]))
    scq.tl.geowave(study)
    study.obs["mine"] = study.obs["geowave"].cat.codes % 3
    assert list(state(study, key="mine").index.unique("marker")) == ["state0", "state1", "state2"]


def test_reruns_of_a_coarser_analysis_are_named(study):
    scq.tl.stability(study, KMeans(2), n_resamples=2)
    with pytest.warns(scq.ScquorumWarning, match="no cluster like .*'pop3'"):
        assert "even on all data" in abundance(study, stability_key="stability").attrs["methods"]


def test_a_covariate_with_other_values_is_stale(study):
    study.obs["age"] = by_sample(study, np.linspace(20, 70, 12) ** 1.1)
    abundance(study, pair_key=None, covariates="age")
    study.obs["age"] = np.log(study.obs["age"])
    with pytest.raises(scq.StaleResultError, match="'age'"):
        scq.get.differential(study)


@pytest.mark.parametrize("spelling", ["Control", "control ", " CONTROL"])
def test_a_group_in_two_spellings_is_refused_but_genotypes_are_not(spelling):
    adata = scq.datasets.simulate_study(6, n_cells=50)
    is_odd = (adata.obs["condition"] == "control") & (adata.obs["donor"].cat.codes < 3)
    adata.obs["group"] = pd.Categorical(np.where(is_odd, spelling, adata.obs["condition"].astype(str)))
    with pytest.raises(scq.InputError, match="Spell them alike"):
        scq.tl.differential_abundance(adata, "group", key="population")
    adata.obs["group"] = adata.obs["group"].cat.rename_categories(["AA", "Aa", "aa"])
    scq.tl.differential_abundance(adata, "group", reference="AA", key="population")
