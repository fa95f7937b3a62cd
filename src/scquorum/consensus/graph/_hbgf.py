"""The hybrid bipartite graph formulation (Fern and Brodley 2004).

Cells and base clusters are the two sides of one graph, with an edge from each cell to each cluster that holds it.
"""

import numpy as np
from scipy import sparse

from ._balanced import metis
from ._hypergraph import Cut, Hypergraph
from ._spectral import cut_cells


def spectral(graph: Hypergraph, seed: int) -> Cut:
    """Make a normalised cut.

    On the cells, the bipartite graph has the same eigenvectors as a walk of two steps: to a base cluster, and on to any
    of its cells. In that walk, a base cluster links two of its cells with a strength of 1 over its size.
    """
    strengths = 1 / graph.sizes
    return cut_cells(graph, strengths, seed)


def balanced(graph: Hypergraph, seed: int) -> Cut:
    """Cut into parts with equal numbers of cells."""
    # The graph's vertices are the nodes of cells, and then the base clusters.
    links = sparse.diags_array(graph.weights) @ graph.incidence
    edges = sparse.block_array([[None, links], [links.T, None]], format="csr")
    weights = np.append(graph.weights, np.ones(graph.n_base_clusters))
    return lambda k: metis(edges, weights, k, seed)[: graph.n_nodes]
