"""Cuts into parts of near-equal weight, by the partitioners that the methods were published with."""

from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from scquorum._utils import require

from ._hypergraph import Hypergraph

# A part may be this much heavier than the mean.
_IMBALANCE = 0.05
# METIS adds up edge weights in what may be 32-bit integers.
_TOTAL_EDGE_WEIGHT = 2**29


def _capped(weights: np.ndarray, k: int) -> np.ndarray:
    """Lower the weight of nodes too heavy for one part, so that they fill a part and the rest can be balanced."""
    # If the i heaviest nodes each get a part of their own, the others share the k - i parts that are left.
    lightest_first = np.sort(weights)
    weight_left = np.cumsum(lightest_first)[::-1][:k]
    parts_left = np.arange(k, 0, -1)
    part_weight = (weight_left / parts_left).min()
    return np.minimum(weights, part_weight).astype(np.int64)


def metis(edges: Any, weights: np.ndarray, k: int, seed: int) -> np.ndarray:
    """Cut a symmetric graph with METIS."""
    pymetis = require("pymetis", "graph")

    # METIS takes no loops, and only whole numbers as weights.
    edges = sparse.csr_array(edges)
    edges = edges - sparse.diags_array(edges.diagonal())
    scale = _TOTAL_EDGE_WEIGHT / max(edges.sum(), 1)
    edge_weights = np.ceil(edges.data * scale).astype(np.int64)

    adjacency = pymetis.CSRAdjacency(edges.indptr.astype(np.int64), edges.indices.astype(np.int64))
    options = pymetis.Options(seed=seed, ufactor=round(1000 * _IMBALANCE))  # in thousandths
    result = pymetis.part_graph(
        k,
        adjacency,
        vweights=_capped(weights, k),
        eweights=edge_weights,
        recursive=True,
        options=options,
    )
    return np.asarray(result.vertex_part)


@cache
def _initialise_once(mtkahypar: Any) -> Any:
    n_threads = 1
    return mtkahypar.initialize(n_threads, print_warnings=False)


def kahypar(graph: Hypergraph, k: int, seed: int) -> np.ndarray:
    """Cut as few edges of a hypergraph as possible with Mt-KaHyPar."""
    mtkahypar = require("mtkahypar", "graph")
    library = _initialise_once(mtkahypar)
    mtkahypar.set_seed(seed)
    context = library.context_from_preset(mtkahypar.PresetType.DETERMINISTIC)
    context.set_partitioning_parameters(k, _IMBALANCE, mtkahypar.Objective.KM1)
    context.logging = False

    by_cluster = graph.incidence.tocsc()
    nodes_by_cluster = np.split(by_cluster.indices, by_cluster.indptr[1:-1])
    edges = [nodes.tolist() for nodes in nodes_by_cluster]
    edge_weights = [1] * len(edges)
    node_weights = _capped(graph.weights, k).tolist()
    hypergraph = library.create_hypergraph(context, graph.n_nodes, len(edges), edges, node_weights, edge_weights)
    return np.asarray(hypergraph.partition(context).get_partition())
