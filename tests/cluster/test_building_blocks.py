import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from scquorum._rows import Rows
from scquorum.cluster._graph import absorb_small, jaccard, undirected
from scquorum.cluster._sample import Sample
from scquorum.cluster._spade import local_density, thin
from scquorum.cluster._tree import LINKAGES, build_tree, cut_tree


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
