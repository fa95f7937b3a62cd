"""The cluster-based similarity partitioning algorithm (Strehl and Ghosh 2002).

Two cells are joined by the number of partitions that put them together: the co-association graph H H', where H is the
label-association matrix.
"""

import numpy as np
from scipy import sparse

from scquorum._utils import InputError

from ._balanced import metis
from ._hypergraph import Cut, Hypergraph
from ._spectral import cut_cells

#: METIS needs every edge in memory, and their number grows with the square of this.
MAX_BALANCED_PATTERNS = 5000


def spectral(graph: Hypergraph, seed: int) -> Cut:
    """Make a normalised cut, which needs no list of the edges."""
    strengths = np.ones(graph.n_base_clusters)
    return cut_cells(graph, strengths, seed)


def balanced(graph: Hypergraph, seed: int) -> Cut:
    """Cut into parts with equal numbers of cells."""
    if graph.n_nodes > MAX_BALANCED_PATTERNS:
        raise InputError(
            f"The cells have {graph.n_nodes:,} distinct label patterns, and CSPA with `balanced=True` takes "
            f"{MAX_BALANCED_PATTERNS:,}, as it links every pair. Leave `balanced=False`, or choose another method."
        )
    # The edge between two nodes stands for those between all their cells.
    links = sparse.diags_array(graph.weights) @ graph.incidence
    edges = links @ links.T
    return lambda k: metis(edges, graph.weights, k, seed)
