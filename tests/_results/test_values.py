"""Results notice that the values under them changed, and nothing else does that."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import KMeans

import scquorum as scq

ON_VALUES = ["ensemble", "geowave", "two", "deeper", "cell_type", "state", "own", "function"]


@pytest.fixture(scope="module")
def analysed():
    adata = scq.datasets.simulate_study(3, n_cells=100)
    adata.X[adata.X < 0.1] = -0.0
    scq.tl.ensemble(adata, {"few": KMeans(5), "many": KMeans(12)}, mask_var=list(adata.var_names[:4]))
    scq.tl.geowave(adata)
    scq.tl.cut(adata, 2, key_added="two")
    scq.tl.subcluster(adata, "0", key="two", key_added="deeper")
    scq.tl.identify(adata, {"high": "marker0+"})
    scq.tl.differential_state(adata, "condition", key="population", mask_var=["marker0", "state0"])
    scq.tl.stability(adata, KMeans(2), n_resamples=2, key_added="own")
    scq.tl.stability(adata, lambda run: run.X[:, 0] > 1, n_resamples=2, key_added="function")
    scq.tl.differential_abundance(adata, "condition", key="population")
    return adata


@pytest.fixture
def adata(analysed):
    return analysed.copy()


def stale(data):
    return sorted(scq.get.history(data).query("not current").index)


def swap_two_cells(X):
    X[[0, 1], 0] = X[[1, 0], 0] + 1e-6


@pytest.mark.parametrize(
    "change",
    [lambda X: X.__imul__(2), lambda X: X.__imul__(-1), lambda X: X[7:8, 0].__iadd__(0.01), swap_two_cells],
    ids=["doubled", "negated", "one value", "two cells"],
)
def test_a_change_in_place_is_noticed(adata, change):
    change(adata.X)
    assert stale(adata) == sorted(ON_VALUES)
    assert scq.get.history(adata).loc["geowave", "reason"] == "'X' changed since"


def test_a_change_is_noticed_after_saving(adata, round_trip):
    back = round_trip(adata)
    assert stale(back) == []
    back.X[0, 0] += 1
    assert stale(back) == sorted(ON_VALUES)


def test_the_same_values_in_another_form_are_no_change(adata):
    other = adata[np.random.default_rng(0).permutation(adata.n_obs), ::-1].copy()
    other.X = sparse.csr_matrix(other.X.astype(np.float64))
    other.layers["new"] = other.X * 2
    assert stale(other) == []


def test_only_the_markers_that_were_read_count(adata):
    adata.X[:, adata.var_names.get_loc("state0")] += 1
    assert stale(adata) == ["function", "state"]


def test_a_subset_tells_its_own_change_from_one_of_values(adata):
    part = adata[::3].copy()
    assert scq.get.history(part).loc["geowave", "reason"] == "rows were dropped"
    part.X[0, 0] += 1
    assert "'X' changed" in scq.get.history(part).loc["geowave", "reason"]


@pytest.mark.parametrize("slot", ["layers", "obsm"])
def test_layers_and_other_tools_embeddings_are_followed(slot):
    adata = scq.datasets.simulate(100)
    getattr(adata, slot)["own"] = adata.X.copy()
    scq.tl.ensemble(adata, [KMeans(3)], **{"layer" if slot == "layers" else "use_rep": "own"})
    adata.X += 1
    assert stale(adata) == []
    getattr(adata, slot)["own"] += 1
    assert stale(adata) == ["ensemble"]


def test_a_modality_is_followed_through_the_joint_representation(optional):
    optional("mudata")
    mdata = scq.datasets.simulate_omics(30, n_features={"rna": 6, "protein": 4}, informative=1, missing={"rna": 0.1})
    with pytest.warns(scq.ScquorumWarning, match="lack"):
        scq.pp.join_modalities(mdata, missing="mean")
    scq.tl.ensemble(mdata, [KMeans(2)], use_rep="X_joint")
    assert stale(mdata) == stale(mdata[::-1].copy()) == []
    mdata["rna"].X[3] += 1
    assert stale(mdata) == ["X_joint", "ensemble"]


def test_tables_warn_and_reruns_are_refused(adata):
    support = scq.get.support(adata, key="two")
    adata.X += 1
    with pytest.warns(scq.StaleResultWarning, match=r"values in `X` changed.*tl\.ensemble"):
        assert scq.get.support(adata, key="two").equals(support)
    with pytest.warns(scq.StaleResultWarning, match="differential_state"):
        scq.get.differential(adata, key="state")
    with pytest.raises(scq.StaleResultError, match="values in `X` changed"):
        scq.tl.stability(adata, "deeper", n_resamples=2)


def test_a_consensus_of_partitions_of_other_values_is_not_current(adata):
    adata.X *= 1.5
    with pytest.warns(scq.StaleResultWarning, match=r"tl\.ensemble"):
        scq.tl.geowave(adata, key_added="again")
    assert "outdated 'ensemble'" in scq.get.history(adata).loc["again", "reason"]
    with pytest.raises(scq.InputError, match="on the same values"):
        scq.tl.stability(adata, "again")
