import igraph
import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components

import scquorum as scq
from scquorum._rows import NeighborIndex
from scquorum.cluster._graph import jaccard, leiden, undirected


def found(edges, flavor, seed=0, resolution=1.0, n_iterations=2):
    return leiden(edges, seed, resolution=resolution, n_iterations=n_iterations, flavor=flavor)


@pytest.mark.parametrize("resolution", [0.3, 1.0, 3.0])
def test_communities_are_connected_and_as_modular_as_igraphs(resolution):
    X = scq.datasets.levine32_h2().X[::10]
    neighbors = NeighborIndex(X).query(X, 16)[0][:, 1:]
    edges = undirected(neighbors, jaccard(neighbors))
    graph = igraph.Graph(len(X), list(zip(edges.row, edges.col, strict=True)))
    modularity = {}
    for flavor in ("igraph", "numba"):
        runs = [found(edges, flavor, seed, resolution) for seed in range(3)]
        modularity[flavor] = np.mean([graph.modularity(labels, edges.data, resolution) for labels in runs])
    assert modularity["numba"] > modularity["igraph"] - 0.002

    labels = found(edges, "numba", resolution=resolution, n_iterations=-1)
    is_within = labels[edges.row] == labels[edges.col]
    within = sparse.coo_array((edges.data[is_within], (edges.row[is_within], edges.col[is_within])), edges.shape)
    assert connected_components(within, directed=False)[0] == len(set(labels))
    np.testing.assert_array_equal(labels, found(edges, "numba", resolution=resolution, n_iterations=-1))


def test_a_node_without_edges_stays_alone():
    assert found(sparse.coo_array((3, 3)), "numba").tolist() == [0, 1, 2]
    labels = found(sparse.coo_array(([1.0], ([0], [1])), (3, 3)), "numba")
    assert labels[0] == labels[1] != labels[2]
