"""The meta-clustering algorithm (Strehl and Ghosh 2002).

Base clusters, joined by their Jaccard overlap, are cut into meta-clusters. A cell joins the meta-cluster in which the
largest share of base clusters holds it. A meta-cluster may win no cell.
"""

import numpy as np

from scquorum.metrics import jaccard_indices

from ._balanced import metis
from ._hypergraph import Cut, Hypergraph, overlaps
from ._spectral import best_column, eigenvectors, k_means


def spectral(graph: Hypergraph, seed: int) -> Cut:
    """Find meta-clusters of any size by a normalised cut."""
    jaccard = _jaccard(graph)
    degrees = jaccard.sum(axis=1)
    _, vectors = eigenvectors(jaccard / np.sqrt(np.outer(degrees, degrees)))
    embedding = vectors / np.sqrt(degrees)[:, None]

    def cut(k: int) -> np.ndarray:
        meta_clusters, _ = k_means(embedding[:, :k], degrees)
        return _assign_nodes(graph, meta_clusters)

    return cut


def balanced(graph: Hypergraph, seed: int) -> Cut:
    """Find meta-clusters with equal numbers of base clusters."""
    jaccard = _jaccard(graph)
    weights = np.ones(graph.n_base_clusters)

    def cut(k: int) -> np.ndarray:
        meta_clusters = metis(jaccard, weights, k, seed)
        return _assign_nodes(graph, meta_clusters)

    return cut


def _jaccard(graph: Hypergraph) -> np.ndarray:
    """Return the Jaccard index of each pair of base clusters. SciPy's `pdist` would need a dense incidence matrix."""
    shared = overlaps(graph.incidence, graph.weights)
    return jaccard_indices(shared, graph.sizes, graph.sizes)


def _assign_nodes(graph: Hypergraph, meta_clusters: np.ndarray) -> np.ndarray:
    """Give each node to the meta-cluster in which the largest share of base clusters holds it."""
    is_member = meta_clusters[:, None] == np.unique(meta_clusters)
    shares = is_member / is_member.sum(axis=0)
    return best_column(graph.incidence, shares)
