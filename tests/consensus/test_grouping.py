import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.cluster import (
    DBSCAN,
    AffinityPropagation,
    FeatureAgglomeration,
    KMeans,
    MeanShift,
    estimate_bandwidth,
)
from sklearn.metrics import silhouette_score
from sklearn.pipeline import make_pipeline

from scquorum.consensus import Grouping, Pool


def pool_of(medians, sizes=None):
    n = len(medians)
    if sizes is None:
        sizes = np.random.default_rng(0).permutation(n) + 1
    return Pool(
        None,
        np.empty((0, 1), np.int16),
        np.zeros(n, int),
        np.asarray(sizes),
        None,
        known_medians=np.asarray(medians, float),
    )


def group(medians, sizes=None, **options):
    return Grouping(**options)(pool_of(medians, sizes), seed=0)[0]


def assert_same_partition(a, b):
    np.testing.assert_array_equal(pd.factorize(np.asarray(a))[0], pd.factorize(np.asarray(b))[0])


def shapeless(seed=0):
    """Return medians without clear groups, so that every option changes how they are grouped."""
    return np.random.default_rng(seed).random((60, 4)) * [1, 2, 4, 8] + [0, 3, -2, 1]


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize(
    ("method", "metric"),
    [
        ("average", "euclidean"),
        ("ward", "euclidean"),
        ("single", "euclidean"),
        ("complete", "cityblock"),
        ("average", "cosine"),
    ],
)
def test_a_cut_is_scipys(method, metric, scale):
    medians = shapeless()
    points = (medians - medians.min(axis=0)) / np.ptp(medians, axis=0) if scale else medians
    expected = fcluster(linkage(points, method, metric), 7, "maxclust")
    assert_same_partition(group(medians, n_clusters=7, linkage=method, metric=metric, scale=scale), expected)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_silhouette_picks_the_best_cut_in_the_range_by_the_trees_metric(metric, seed):
    medians = shapeless(seed)
    tree = linkage(medians, "average", metric)
    cuts = [fcluster(tree, k, "maxclust") for k in range(5, 21)]
    scores = [silhouette_score(medians, cut, metric=metric) for cut in cuts]
    found = group(medians, n_clusters="silhouette", metric=metric, k_range=(5, 20))
    assert_same_partition(found, cuts[np.argmax(scores)])


def test_mean_shift_takes_its_bandwidth_from_the_nearest_twentieth():
    medians = shapeless()
    expected = MeanShift(bandwidth=estimate_bandwidth(medians, quantile=0.05)).fit_predict(medians)
    assert_same_partition(group(medians, metaclusterer="mean_shift"), expected)


def test_affinity_propagation_is_damped():
    for medians in map(shapeless, range(20)):  # the damping changes the groups of only some
        expected = AffinityPropagation(damping=0.7, max_iter=1000, random_state=0).fit_predict(medians)
        assert_same_partition(group(medians, metaclusterer="affinity_propagation"), expected)


def test_each_median_that_is_noise_stands_alone():
    found = group([[0], [0.1], [5], [9], [9.1], [20]], metaclusterer=DBSCAN(0.5, min_samples=2))
    assert_same_partition(found, [0, 0, 1, 2, 2, 3])


def test_given_groups_are_numbered_by_their_largest_base_cluster():
    found = group([[0], [1], [2], [3], [4]], sizes=[8, 9, 10, 50, 1], metaclusterer=["a", "a", "b", "c", "c"])
    assert found.tolist() == [2, 2, 1, 0, 0]


def test_the_order_of_equally_large_base_clusters_changes_nothing():
    medians = shapeless()
    options = {"sizes": np.ones(60, int), "metaclusterer": "kmeans", "n_clusters": 9}
    np.testing.assert_array_equal(group(medians[::-1], **options)[::-1], group(medians, **options))


def test_k_goes_to_the_last_step_of_a_copy_of_a_pipeline():
    pipeline = make_pipeline(FeatureAgglomeration(2), KMeans(8))
    assert group(shapeless(), metaclusterer=pipeline, n_clusters=3).max() == 2
    assert pipeline[-1].n_clusters == 8
    assert not hasattr(pipeline[-1], "labels_")
