import anndata
import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.metrics import adjusted_rand_score, homogeneity_score
from sklearn.mixture import GaussianMixture

import scquorum as scq
from scquorum._results import GeoWaVeResult
from scquorum.cluster import SPADE, FlowSOM
from scquorum.stability import Subsample

COLUMNS = ["ensemble_a", "ensemble_b", "ensemble_c"]


@pytest.fixture(scope="module")
def clustered():
    adata = scq.datasets.simulate(600, n_populations=4, n_donors=2)
    methods = {"a": FlowSOM([np.int64(8)]), "b": SPADE(6), "c": KMeans(9)}
    scq.tl.ensemble(adata, methods, sample_key="sample", train_size=400, rng=3)
    return adata


@pytest.fixture
def adata(clustered):
    return clustered.copy()


def labels(adata, *partitions, **options):
    return scq.tl.geowave(adata, *partitions, copy=True, **options).obs["geowave"].tolist()


@pytest.mark.filterwarnings("ignore:Of the 7 groups")
@pytest.mark.parametrize(
    ("method", "metric", "scale"),
    [("average", "cityblock", True), ("ward", "euclidean", False), ("single", "cosine", False)],
)
def test_a_number_of_clusters_gives_the_three_published_steps(adata, method, metric, scale):
    member = pd.get_dummies(adata.obs[COLUMNS]).to_numpy()
    medians = np.array([scq.consensus.geometric_median(adata.X[cells]) for cells in member.T])
    points = (medians - medians.min(axis=0)) / np.ptp(medians, axis=0) if scale else medians
    in_group = np.eye(7)[fcluster(linkage(points, method, metric), 7, "maxclust") - 1]
    votes, distances = member @ in_group, (member * cdist(adata.X, medians, "cityblock")) @ in_group
    expected = np.where(votes > 0, votes**2 / np.maximum(distances, 1e-30), 0).argmax(axis=1)
    scq.tl.geowave(adata, n_clusters=7, linkage=method, metric=metric, scale=scale)
    assert adjusted_rand_score(expected, adata.obs["geowave"]) == 1
    assert "geowave_fine" not in adata.obs
    assert adata.obs["geowave"].value_counts(sort=False).is_monotonic_decreasing


@pytest.mark.parametrize(
    ("metaclusterer", "n_clusters"),
    [
        (None, "silhouette"),
        (None, "consensus"),
        ("agglomerative", "auto"),
        ("kmeans", 4),
        ("kmeans", "silhouette"),
        ("affinity_propagation", "auto"),
        (AgglomerativeClustering(4), "auto"),
        (AgglomerativeClustering(2), "consensus"),
        (GaussianMixture(covariance_type="spherical"), 4),
        (DBSCAN(2, min_samples=2), "auto"),
    ],
    ids=repr,
)
def test_every_metaclusterer_finds_the_populations(adata, metaclusterer, n_clusters):
    found = labels(adata, metaclusterer=metaclusterer, n_clusters=n_clusters, k_range=(2, 7))
    assert adjusted_rand_score(adata.obs["population"], found) > 0.99
    assert not hasattr(metaclusterer, "n_features_in_")


def test_mean_shift_works_on_many_or_few_medians(adata):
    found = labels(adata, metaclusterer="mean_shift")
    assert homogeneity_score(adata.obs["population"], found) > 0.99
    assert len(set(found)) < 9
    adata.obs["again"] = adata.obs["population"]
    for partitions in (["population"], ["population", "again"]):
        assert 1 <= len(set(labels(adata, partitions, metaclusterer="mean_shift"))) <= 4


@pytest.mark.parametrize("form", [list, pd.Series.to_dict, lambda groups: groups[::-1]])
def test_the_users_own_grouping(adata, form):
    scq.tl.geowave(adata, n_clusters=4)
    merged = {"0": "x", "1": "y", "2": "y", "3": "x"}
    groups = scq.get.base_clusters(adata)["consensus"].astype(str).map(merged)
    expected = adata.obs["geowave"].astype(str).map(merged)
    assert adjusted_rand_score(expected, labels(adata, metaclusterer=form(groups))) == 1


@pytest.mark.filterwarnings("ignore:Of the . groups")
@pytest.mark.parametrize(
    "options", [{"n_clusters": 7}, {"n_clusters": "consensus"}, {"n_clusters": 7, "metaclusterer": "kmeans"}, {}]
)
def test_names_and_order_of_base_labels_do_not_matter(adata, options):
    for column in COLUMNS:
        adata.obs[f"my {column}"] = [f"c{99 - int(label)}" for label in adata.obs[column]]
    assert labels(adata, [f"my {column}" for column in COLUMNS[::-1]], **options) == labels(adata, **options)


@pytest.mark.parametrize("missing", [np.nan, -1])
def test_missing_base_labels_abstain(adata, missing):
    codes = adata.obs["population"].cat.codes.to_numpy()
    adata.obs["a"], adata.obs["b"] = (np.where(np.arange(600) < n, missing, codes) for n in (20, 200))
    scq.tl.geowave(adata, ["a", "b"], n_clusters=4)
    assert len(scq.get.medians(adata)) == 8
    assert adjusted_rand_score(codes, adata.obs["geowave"]) == 1
    assert (adata.obs["geowave_confidence"] == 0).tolist() == [True] * 20 + [False] * 580


def test_two_clusters_one_partition_and_a_one_cell_cluster(adata):
    assert len(set(labels(adata, n_clusters=2))) == 2
    adata.obs["own"] = ["alone", *adata.obs["population"][1:]]
    scq.tl.geowave(adata, ["own"], n_clusters=5)
    assert adjusted_rand_score(adata.obs["own"], adata.obs["geowave"]) == 1
    np.testing.assert_allclose(scq.get.medians(adata).loc["own:alone"], adata.X[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"partitions": ["population"], "n_clusters": 5}, "Choose from 1 to 4"),
        ({"n_clusters": 0}, "at least 1"),
        ({"n_clusters": "best"}, "'silhouette'"),
        ({"metaclusterer": "dbscan"}, "'kmeans'"),
        ({"metaclusterer": KMeans}, r"KMeans\(\)"),
        ({"metaclusterer": "mean_shift", "n_clusters": 4}, "its own number"),
        ({"metaclusterer": [0, 1]}, "a group for each"),
        ({"metaclusterer": {"a:0": 1}}, "no group for 'a:1'"),
        ({"metaclusterer": "kmeans", "linkage": "ward"}, "agglomerative"),
        ({"metric": "manhatan"}, "`metric`"),
        ({"partitions": ["geowave", "population"]}, "overwrite"),
        ({"key_added": "ensemble"}, "erase"),
        ({"key_added": "a/b"}, "'/'"),
    ],
)
def test_a_refused_call_changes_nothing(adata, options, message):
    scq.tl.geowave(adata, n_clusters=4)
    obs, uns = adata.obs.copy(), repr(adata.uns)
    with pytest.raises(scq.InputError, match=message):
        scq.tl.geowave(adata, **options)
    pd.testing.assert_frame_equal(adata.obs, obs)
    assert repr(adata.uns) == uns


def test_a_rerun_replaces_labels_tables_and_colours(adata):
    scq.tl.geowave(adata, n_clusters="consensus")
    adata.uns["geowave_colors"] = ["red"] * 50
    scq.tl.geowave(adata, n_clusters=2)
    assert list(adata.obs["geowave"].cat.categories) == ["0", "1"]
    assert set(scq.get.base_clusters(adata)["consensus"]) == {"0", "1"}
    assert "geowave_colors" not in adata.uns
    assert "consensus_k" not in adata.uns["geowave"]


def test_stored_medians_are_not_reused_after_the_data_change(adata):
    scq.tl.geowave(adata, n_clusters=4)
    before = scq.get.medians(adata)
    adata.X += 1
    scq.tl.geowave(adata, n_clusters=4)
    np.testing.assert_allclose(scq.get.medians(adata), before + 1, atol=1e-4)


def test_the_ensembles_layer_and_markers_are_used_unless_overridden(adata):
    adata.layers["shifted"] = adata.X + 10
    scq.tl.ensemble(adata, {"k": KMeans(5)}, layer="shifted", mask_var=["marker2", "marker0"])
    scq.tl.geowave(adata, n_clusters=2)
    assert list(scq.get.medians(adata)) == ["marker2", "marker0"]
    assert scq.get.medians(adata).min(axis=None) > 9
    scq.tl.geowave(adata, n_clusters=2, mask_var=["marker1"])
    assert list(scq.get.medians(adata)) == ["marker1"]
    assert scq.get.medians(adata).min(axis=None) > 9


def test_scanpys_leiden_columns_are_partitions(adata):
    import scanpy as sc
    from sklearn.neighbors import kneighbors_graph

    for name, resolution in (("coarse", 0.3), ("fine", 2)):
        graph = kneighbors_graph(adata.X, 15)
        sc.tl.leiden(adata, resolution=resolution, adjacency=graph + graph.T, key_added=name, flavor="igraph")
    assert adjusted_rand_score(adata.obs["population"], labels(adata, ["coarse", "fine"], n_clusters=4)) > 0.99


@pytest.mark.filterwarnings("ignore:Of the . groups")
@pytest.mark.parametrize("options", [{"n_clusters": 7, "scale": True}, {"metaclusterer": KMeans(7)}, {}])
def test_a_saved_run_is_made_again_with_the_same_labels_and_a_rule_for_other_cells(adata, options, tmp_path):
    scq.tl.geowave(adata, rng=4, **options)
    adata.write_h5ad(tmp_path / "run.h5ad")
    back = anndata.read_h5ad(tmp_path / "run.h5ad")
    scq.tl.stability(back, "geowave", n_resamples=2, compare="assign", resampler=Subsample(1), vary_seed=False)
    assert np.array_equal(back.obs["stability"], adata.obs["geowave"])
    assert (adata.obs["geowave"].cat.codes.to_numpy() == back.obsm["stability_labels"].T).all()


def test_runs_that_cannot_be_repeated_say_why(adata):
    scq.tl.geowave(adata, ["population"], metaclusterer=[0, 0, 1, 1], key_added="outside")
    scq.tl.geowave(adata, metaclusterer=GaussianMixture(2), key_added="mixture")
    scq.tl.geowave(adata, metaclusterer=np.arange(len(scq.get.medians(adata, key="mixture"))) % 2, key_added="own")
    for key, message in {"outside": "didn't all come", "mixture": "stored parameters", "own": "your own"}.items():
        with pytest.raises(scq.InputError, match=message):
            scq.tl.stability(adata, key)


def test_stored_text_is_never_run_and_names_no_cache(adata, tmp_path):
    scq.tl.geowave(adata, metaclusterer=AgglomerativeClustering(4, memory=str(tmp_path)))
    assert GeoWaVeResult.load(adata, "geowave")._grouping().metaclusterer.memory is None
    adata.uns["geowave"]["params"]["metaclusterer"]["params"]["n_clusters"] = "len('four')"
    with pytest.raises(scq.InputError, match="stored parameters"):
        scq.tl.stability(adata, "geowave")
