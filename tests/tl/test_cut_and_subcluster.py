import anndata
import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import scquorum as scq

LINEAGE = ["marker0", "marker1", "marker2", "marker3", "marker4", "marker5"]


@pytest.fixture
def adata():
    """Four populations. The largest has two states, on markers that weren't clustered."""
    simulated = scq.datasets.simulate(1200, n_markers=6, n_populations=4, n_donors=3)
    rng = np.random.default_rng(0)
    is_active = (simulated.obs["population"] == "pop0") & (rng.random(1200) < 0.3)
    states = rng.normal(0, 0.3, (1200, 2)) + 4 * is_active.to_numpy()[:, None]
    adata = anndata.AnnData(np.hstack([simulated.X, states]).astype(np.float32), obs=simulated.obs)
    adata.var_names = [*LINEAGE, "CD69", "CD25"]
    adata.obs["is_active"] = is_active
    scq.tl.ensemble(adata, {"few": KMeans(6), "many": KMeans(14)}, mask_var=LINEAGE, sample_key="sample")
    scq.tl.geowave(adata)
    return adata


def by_state(adata, **options):
    scq.tl.subcluster(adata, "0", mask_var=["CD69", "CD25"], key_added="states", **options)


def nests_in(fine, coarse):
    return (pd.crosstab(fine, coarse) > 0).sum(axis=1).eq(1).all()


def test_cuts_by_number_nest_and_pass_through_the_populations_and_the_leaves(adata):
    n_leaves = adata.obs["geowave_fine"].nunique()
    for k in range(1, n_leaves + 1):
        scq.tl.cut(adata, k, key_added=f"k{k}")
        assert adata.obs[f"k{k}"].nunique() == k
        assert adata.obs[f"k{k}"].value_counts(sort=False).is_monotonic_decreasing
        assert k == 1 or nests_in(adata.obs[f"k{k}"], adata.obs[f"k{k - 1}"])
    assert adata.obs["k4"].tolist() == adata.obs["geowave"].tolist()
    assert adjusted_rand_score(adata.obs[f"k{n_leaves}"], adata.obs["geowave_fine"]) == 1
    pd.testing.assert_frame_equal(scq.get.support(adata, key="k4"), scq.get.support(adata))


def test_a_cut_at_nodes_names_them_and_keeps_the_other_populations(adata):
    tree = scq.get.tree(adata)
    children = tree.index[tree["parent"] == tree.index[tree["population"] == "0"][0]]
    scq.tl.cut(adata, children, key_added="split")
    sizes = adata.obs["split"].value_counts()
    assert set(sizes.index) == {*children, *tree.index[tree["population"].isin(["1", "2", "3"])]}
    assert sizes.to_dict() == tree.loc[sizes.index, "size"].to_dict()
    assert set(scq.get.tree(adata, key="split")["population"].dropna()) == set(sizes.index)


@pytest.mark.parametrize(
    ("nodes", "key_added", "message"),
    [
        (0, "new", "nodes"),
        (101, "new", "leaves"),
        (["0"], "new", "index of `scq.get.tree`"),
        (["n0", "n1"], "new", "within another"),
        (2, "geowave", "something else"),
        (2, "geowave_fine", "belongs to"),
    ],
)
def test_a_cut_that_cannot_be_is_refused(adata, nodes, key_added, message):
    with pytest.raises(scq.InputError, match=message):
        scq.tl.cut(adata, nodes, key_added=key_added)


def test_subclustering_finds_the_states_and_keeps_every_other_label(adata):
    by_state(adata)
    expected = adata.obs["geowave"].astype(str).replace("0", "0,0").mask(adata.obs["is_active"], "0,1")
    assert adata.obs["states"].tolist() == expected.tolist()
    assert list(adata.obs["states"].cat.categories) == ["0,0", "0,1", "1", "2", "3"]
    assert scq.get.support(adata, key="states")["size"].to_dict() == expected.value_counts().to_dict()
    assert scq.get.tree(adata, key="states").query("population == '0,1'")["phenotype"].tolist() == ["CD69+ CD25+"]

    scq.tl.cut(adata, 1, key="states", key_added="undone")
    assert adjusted_rand_score(adata.obs["undone"], adata.obs["geowave"]) == 1


def test_named_and_partly_unlabelled_cells_can_be_subclustered(adata):
    adata.obs["mine"] = adata.obs["geowave"].map({"0": "T", "1": "T", "2": "B"})
    scq.tl.subcluster(adata, "T", key="mine", mask_var=LINEAGE, key_added="deeper")
    expected = adata.obs["geowave"].map({"0": "T,0", "1": "T,1", "2": "B"})
    assert adata.obs["deeper"].astype(object).fillna("").tolist() == expected.astype(object).fillna("").tolist()
    with pytest.raises(scq.InputError, match="can't be made again"):
        scq.tl.stability(adata, "deeper")
    with pytest.raises(scq.InputError, match="No cell has the label"):
        scq.tl.subcluster(adata, "NK", key="mine", key_added="deeper")


@pytest.fixture(params=["number", "nodes", "states", "cut of states"])
def refined(request, adata):
    if request.param == "number":
        scq.tl.cut(adata, 3, key_added="refined")
    elif request.param == "nodes":
        tree = scq.get.tree(adata)
        scq.tl.cut(adata, tree.loc[tree["population"] == "3", "parent"], key_added="refined")
    elif request.param == "states":
        scq.tl.subcluster(adata, "0", mask_var=["CD69", "CD25"], key_added="refined", rng=5)
    else:
        by_state(adata)
        scq.tl.cut(adata, 2, key="states", key_added="refined")
    return adata


def test_a_refinement_works_wherever_a_key_does(refined, round_trip):
    adata = round_trip(refined)
    sizes = adata.obs["refined"].value_counts(sort=False)
    assert scq.get.support(adata, key="refined")["size"].to_dict() == sizes.to_dict()
    assert list(scq.get.marker_medians(adata, key="refined").index) == list(sizes.index)
    assert set(scq.get.base_clusters(adata, key="refined")["consensus"]) <= set(sizes.index)
    assert len(scq.get.medians(adata, key="refined")) == len(scq.get.dendrogram(adata, key="refined")) + 1
    assert scq.get.agreement(adata, key="refined").index[-1] == "refined"
    assert scq.get.history(adata)["current"].all()


def test_stability_repeats_the_refinement(refined):
    scq.tl.stability(refined, "refined", n_resamples=3)
    result = scq.get.stability(refined)
    assert result.design["ari_stored"] == 1
    assert result.runs["n_clusters"].tolist() == [refined.obs["refined"].nunique()] * 3
    assert result.summary().loc["refit", "median"] > 0.99
    assert (scq.get.tree(refined, key="refined").dropna(subset="population")["found"] == 1).all()


def test_a_refinement_of_a_consensus_that_was_run_again_is_refused(refined):
    scq.tl.ensemble(refined, {"other": KMeans(9)})
    scq.tl.geowave(refined)
    assert not scq.get.history(refined).loc["refined", "current"]
    for call in (lambda: scq.get.support(refined, key="refined"), lambda: scq.tl.stability(refined, "refined")):
        with pytest.raises(scq.StaleResultError, match="geowave"):
            call()


def test_node_names_of_two_runs_are_not_counted_together(adata):
    other = adata[::2].copy()
    scq.tl.geowave(other)
    for part in (adata, other):
        scq.tl.cut(part, ["n1"], key_added="picked")
    with pytest.raises(scq.StaleResultError, match="different runs"):
        scq.get.frequencies(anndata.concat([adata, other], index_unique="-"), key="picked")


def test_a_cut_of_a_subclustering_keeps_the_other_labels_as_they_are_called_now(adata):
    by_state(adata)
    adata.obs["states"] = adata.obs["states"].cat.rename_categories({"1": "2", "2": "1", "0,1": "active"})
    scq.tl.cut(adata, 1, key="states", key_added="undone")
    expected = adata.obs["states"].astype(str).replace("active", "0,0")
    assert adata.obs["undone"].tolist() == expected.tolist()
    assert scq.get.support(adata, key="undone")["size"].to_dict() == expected.value_counts().to_dict()
