"""The hypergraph partitioning algorithm (Strehl and Ghosh 2002).

Cells are split so that little of the base clusters, the hypergraph's edges, is cut. With nothing to hold it back, the
cheapest cut takes off one cell. The original therefore demands equal parts. The normalised hypergraph cut (Zhou, Huang
and Schoelkopf 2006) divides by the parts' volumes instead:

    sum over edges e of |e in A| |e in B| / |e|, times (1 / vol A + 1 / vol B)
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from scquorum._utils import code_dtype

from ._balanced import kahypar
from ._hypergraph import Cut, Hypergraph, overlaps

# This is added to every cut, so that the most even split wins among those that cut nothing.
_LEAST_CUT = 1e-3


class _Bisection(NamedTuple):
    """The best way to split a part: its normalised cut, and the nodes on each side."""

    cost: float
    first: np.ndarray
    second: np.ndarray


def spectral(graph: Hypergraph, seed: int) -> Cut:
    """Bisect again and again, each time the part whose normalised cut is cheapest."""
    # Bisections are kept from one call of `cut` to the next, so a scan over k makes each only once.
    parts = [_bisect(graph, np.arange(graph.n_nodes))]
    smaller_sides: list[np.ndarray] = []

    def cut(k: int) -> np.ndarray:
        while len(parts) < k:
            costs = [part.cost for part in parts]
            cheapest = parts.pop(int(np.argmin(costs)))
            parts.append(_bisect(graph, cheapest.first))
            parts.append(_bisect(graph, cheapest.second))
            smaller_sides.append(min(cheapest.first, cheapest.second, key=len))

        # Replay the first k - 1 bisections. Each gives one side a new label.
        labels = np.zeros(graph.n_nodes, dtype=code_dtype(k))
        for label, nodes in enumerate(smaller_sides[: k - 1], start=1):
            labels[nodes] = label
        return labels

    return cut


def balanced(graph: Hypergraph, seed: int) -> Cut:
    """Cut into parts with equal numbers of cells."""
    return lambda k: kahypar(graph, k, seed)


def _bisect(graph: Hypergraph, nodes: np.ndarray) -> _Bisection:
    """Order the nodes along the Fiedler vector of their own hypergraph, and split where the cut is cheapest."""
    if len(nodes) == 1:
        return _Bisection(np.inf, nodes, nodes[:0])

    # The part's own hypergraph has only the base clusters that hold some of its cells.
    weights = graph.weights[nodes]
    incidence = graph.incidence[nodes]
    incidence = incidence[:, np.flatnonzero(weights @ incidence)]
    sizes = weights @ incidence
    degrees = incidence.sum(axis=1)

    positions = _fiedler_vector(incidence, weights, sizes, degrees)
    order = np.argsort(positions, kind="stable")

    # Try a split after each node but the last.
    cuts = _running_cuts(incidence[order].tocsc(), weights[order], sizes) + _LEAST_CUT
    node_volumes = weights * degrees
    volume_before = np.cumsum(node_volumes[order])[:-1]
    volume_after = sizes.sum() - volume_before
    costs = cuts * (1 / volume_before + 1 / volume_after)

    best = int(costs.argmin())
    first, second = np.split(nodes[order], [best + 1])
    return _Bisection(costs[best], first, second)


def _fiedler_vector(
    incidence: sparse.csr_array, weights: np.ndarray, sizes: np.ndarray, degrees: np.ndarray
) -> np.ndarray:
    """Return each node's value in the hypergraph's second eigenvector, found from the far fewer base clusters."""
    root_sizes = np.sqrt(sizes)
    root_products = np.outer(root_sizes, root_sizes)
    gram = overlaps(incidence, weights / degrees) / root_products
    # The leading eigenvector is `root_sizes`, which splits nothing. This moves its eigenvalue from 1 to -1.
    gram -= 2 * root_products / sizes.sum()

    last = len(gram) - 1
    _, vectors = linalg.eigh(gram, subset_by_index=[last, last])
    of_clusters = vectors[:, 0] / root_sizes
    return incidence @ of_clusters / degrees  # a node lies at the mean of its base clusters


def _running_cuts(incidence: sparse.csc_array, weights: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the cut after each node but the last, by adding up what each node changes as it crosses over.

    A base cluster of s cells, c of which have crossed, adds c (s - c) / s to the cut. If the last node to cross holds
    m of those c, it changed that by m (1 - (2c - m) / s).
    """
    # These have an entry for each node of each base cluster, one cluster after another.
    nodes_per_cluster = np.diff(incidence.indptr)
    size = np.repeat(sizes, nodes_per_cluster)
    moved = weights[incidence.indices]
    in_earlier_clusters = np.repeat(np.cumsum(sizes) - sizes, nodes_per_cluster)
    crossed = np.cumsum(moved) - in_earlier_clusters
    change = moved * (1 - (2 * crossed - moved) / size)

    change_by_node = np.bincount(incidence.indices, weights=change)
    return np.cumsum(change_by_node)[:-1]
