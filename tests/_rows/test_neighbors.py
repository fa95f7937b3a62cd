import numpy as np
import pytest
from scipy.spatial.distance import cdist

import scquorum as scq
from scquorum._rows import NeighborIndex


@pytest.mark.parametrize("d", [1, 4, 7])
def test_small_searches_are_exact(d):
    X, queries = np.random.default_rng(d).random((2, 300, d), np.float32)
    exact, index = cdist(queries, X), NeighborIndex(X)
    found, distances = index.query(queries, 10)
    np.testing.assert_allclose(distances, np.sort(exact)[:, :10], atol=1e-6)
    np.testing.assert_allclose(distances, np.take_along_axis(exact, found, axis=1), atol=1e-6)
    assert np.array_equal(index.nearest(queries), exact.argmin(axis=1))


def test_large_searches_find_nearly_all_true_neighbours_of_real_cells():
    X = scq.datasets.levine32_h2().X
    exact = cdist(X[::200], X)
    found = np.take_along_axis(exact, NeighborIndex(X).query(X[::200], 30)[0], axis=1)
    assert (found <= np.partition(exact, 29)[:, [29]]).mean() > 0.95


def test_600_points_are_searched_exactly_even_without_structure():
    points, queries = np.random.default_rng(0).random((2, 600, 30), np.float32)
    assert np.array_equal(NeighborIndex(points).nearest(queries), cdist(queries, points).argmin(axis=1))


def test_large_searches_find_the_nearest_point_of_most_new_cells():
    X = scq.datasets.levine32_h2().X
    points = X[::3]
    queries = X[1::15]
    exact = cdist(queries, points).argmin(axis=1)
    assert np.mean(NeighborIndex(points).nearest(queries) == exact) > 0.9


def test_asking_for_more_than_all_points_gives_each_once():
    points = np.random.default_rng(0).random((700, 3))
    found, distances = NeighborIndex(points).query(points[:5], 1000)
    assert (np.sort(found) == np.arange(700)).all()
    np.testing.assert_allclose(distances, np.sort(cdist(points[:5], points)), atol=1e-6)


def test_the_seed_decides_what_a_large_search_misses():
    points, queries = np.random.default_rng(0).random((2, 1000, 30))
    first, again, other = (NeighborIndex(points, seed).nearest(queries) for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("n_queries", [0, 1, 7, 2049])
def test_a_query_finds_the_same_whichever_others_it_is_scanned_with(n_queries):
    points, queries = np.random.default_rng(0).random((2, 5000, 12), np.float32)
    index = NeighborIndex(points)
    for k in (1, 5):
        together, alone = index.query(queries, k), index.query(queries[:n_queries][::-1], k)
        assert np.array_equal(together[0][:n_queries], alone[0][::-1])
        assert np.array_equal(together[1][:n_queries], alone[1][::-1])


def test_a_full_scan_of_many_lists_is_exact():
    rng = np.random.default_rng(0)
    points, queries = rng.random((90_000, 5), np.float32), rng.random((33, 5), np.float32)
    found, _ = NeighborIndex(points).query(queries, 4, n_to_scan=len(points))
    assert np.array_equal(found, np.argsort(cdist(queries, points))[:, :4])


def test_of_equal_points_the_first_is_the_nearest():
    points = np.tile(np.random.default_rng(0).random((50, 3)), (40, 1))
    for n_points in (100, 2000):
        assert np.array_equal(NeighborIndex(points[:n_points]).nearest(points[:50]), np.arange(50))
