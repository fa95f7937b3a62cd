import itertools

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

import scquorum as scq
from scquorum._rows import Rows
from scquorum._rows._neighbors import NeighborIndex
from scquorum.cluster._graph import absorb_small, jaccard, undirected
from scquorum.cluster._monti import CDF_GRID, monti
from scquorum.cluster._sample import Sample
from scquorum.cluster._spade import local_density, thin
from scquorum.cluster._tree import LINKAGES, build_tree, cut_tree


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


def test_a_cell_is_not_its_own_neighbour_even_among_copies():
    neighbors = Sample(Rows(np.zeros((50, 2))), None, 0).neighbors(5)[0]
    assert all(len(set(row) - {cell}) == 5 for cell, row in enumerate(neighbors))


def test_edge_weights_are_phenographs():
    neighbors = Sample(Rows(np.random.default_rng(0).random((60, 3))), None, 0).neighbors(8)[0]
    expected = np.zeros((60, 60))
    for cell, row in enumerate(neighbors):
        for other in row:
            shared = len(set(row) & set(neighbors[other]))
            expected[cell, other] = shared / (16 - shared)
    np.testing.assert_allclose(undirected(neighbors, jaccard(neighbors)).toarray(), np.triu(expected + expected.T) / 2)


def test_small_clusters_join_their_neighbours_or_stay_if_cut_off():
    neighbors = np.array([[1], [0], [0], [2], [5], [4]])
    assert absorb_small(np.array([0, 0, 1, 2, 3, 4]), neighbors, 2).tolist() == [0, 0, 0, 0, 1, 2]


def test_spade_density_is_a_count_in_a_manhattan_radius():
    X = np.random.default_rng(0).random((1200, 3), np.float32)
    distances = cdist(X, X, "cityblock")
    expected = (distances <= 5 * np.median(np.sort(distances)[:, 1])).sum(axis=1)
    assert np.abs(local_density(X, 5, np.random.default_rng(0)) - expected).max() <= 1  # float32 at the edge


def test_thinning_evens_out_density_and_drops_the_sparsest():
    density = np.repeat([1, 100, 10_000], [50, 1000, 10_000])
    kept = density[thin(density, 550, np.random.default_rng(0))]
    assert (kept == 1).sum() == 0
    assert (kept == 100).sum() == pytest.approx(500, abs=25)


@pytest.mark.parametrize("method", LINKAGES[:5])
def test_tree_cuts_match_scipys(method):
    X, ks = np.random.default_rng(0).random((30, 3)), [1, 2, 7, 29]
    expected = hierarchy.cut_tree(hierarchy.linkage(X, method), ks).T
    assert [adjusted_rand_score(*pair) for pair in zip(cut_tree(build_tree(X, method), ks), expected, strict=True)] == [
        1
    ] * 4


def test_tied_trees_still_give_k_clusters():
    assert [len(set(row)) for row in cut_tree(build_tree(np.arange(8.0)[:, None], "single"), [3, 5, 8])] == [3, 5, 8]


def test_monti_matches_counting_pairs_by_hand():
    X, runs = np.random.default_rng(0).random((14, 2)), []

    def cut(rows, ks):
        labels = [hierarchy.fcluster(hierarchy.linkage(rows, "average"), k, "maxclust") for k in ks]
        cells = cdist(rows, X).argmin(axis=1)
        runs.append({k: dict(zip(cells, row, strict=True)) for k, row in zip(ks, labels, strict=True)})
        return np.array(labels)

    def consensus(k):
        pairs = itertools.combinations(range(14), 2)
        return np.array([np.mean([run[k][a] == run[k][b] for run in runs if {a, b} <= set(run[k])]) for a, b in pairs])

    scan = monti(X, np.array([3, 4, 5]), cut, 0, n_resamples=30, fraction=0.8)
    assert {len(run[3]) for run in runs} == {11}
    assert len({frozenset(run[3]) for run in runs}) > 20
    for row, cdf in zip(scan.table.itertuples(), scan.cdf, strict=True):
        values, area_before = consensus(row.k), 1 - consensus(row.k - 1).mean()
        assert row.area == pytest.approx(1 - values.mean())
        assert row.delta_area == pytest.approx(row.area / area_before - 1)
        assert row.pac == pytest.approx(np.mean((values > 0.1) & (values < 0.9)))
        np.testing.assert_allclose(cdf, (values <= CDF_GRID[:, None]).mean(axis=1))
    assert len(set(scan.labels)) == scan.k


@pytest.mark.parametrize("k", [3, 6])
def test_monti_finds_planted_groups(k):
    truth = np.repeat(np.arange(k), 10)
    X = 10 * np.eye(k)[truth] + np.random.default_rng(0).normal(size=(len(truth), k))
    scan = monti(X, np.arange(2, 16), lambda X, ks: cut_tree(build_tree(X), ks), 0)
    assert (scan.k, adjusted_rand_score(truth, scan.labels)) == (k, 1)
