"""Normalised cuts by k-means on leading eigenvectors (Shi and Malik 2000). Parts may have any size.

scikit-learn's `SpectralClustering` needs the graph written out, has no weights for nodes, and would find the
eigenvectors again for each number of parts.
"""

import numpy as np
from scipy import linalg, sparse
from sklearn.cluster import KMeans

from scquorum._utils import code_dtype

from ._hypergraph import Cut, Hypergraph, overlaps

_MAX_TRAINING_NODES = 20_000
# How many scores are held at once.
_BLOCK_VALUES = 2**22
# The most that is added to a graph's diagonal to tell equal eigenvalues apart, and what then still counts as 0.
_PERTURBATION = 1e-9
_LEAST_EIGENVALUE = 10 * _PERTURBATION


def eigenvectors(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the positive eigenvalues of a normalised graph from the largest down, and their vectors."""
    # Separate pieces of a graph all have the eigenvalue 1. The perturbation ranks them, so that no vector mixes two.
    perturbation = np.linspace(_PERTURBATION, 0, len(gram))
    values, vectors = linalg.eigh(gram + np.diag(perturbation), driver="evd")
    largest_first = np.flatnonzero(values > _LEAST_EIGENVALUE)[::-1]
    return values[largest_first], vectors[:, largest_first]


def k_means(points: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Run weighted k-means with one centre per dimension, and return the labels and centres.

    It starts from the pivots of a QR decomposition (Damle, Minden and Ying 2019), which don't pass over small groups
    as random starts do.
    """
    n_dimensions = points.shape[1]
    _, pivots = linalg.qr(points.T * np.sqrt(weights), mode="r", pivoting=True)
    starts = points[pivots[:n_dimensions]]
    model = KMeans(len(starts), init=starts, n_init=1)
    model.fit(points, sample_weight=weights)
    return model.labels_, model.cluster_centers_


def best_column(incidence: sparse.csr_array, scores: np.ndarray) -> np.ndarray:
    """Return where each row of `incidence @ scores` is largest, without holding that product."""
    n_nodes = incidence.shape[0]
    n_columns = scores.shape[1]
    block_size = _BLOCK_VALUES // n_columns
    best = np.empty(n_nodes, code_dtype(n_columns))
    for start in range(0, n_nodes, block_size):
        block = slice(start, start + block_size)
        best[block] = (incidence[block] @ scores).argmax(axis=1)
    return best


def cut_cells(graph: Hypergraph, strengths: np.ndarray, seed: int) -> Cut:
    """Cut the graph in which each base cluster links all pairs of its cells with its own strength.

    With H the incidence matrix, that graph is H diag(strengths) H'. Its eigenvectors follow from those of a table of
    base clusters x base clusters, so it is never built.
    """
    degree_from_cluster = strengths * graph.sizes
    degrees = graph.incidence @ degree_from_cluster

    root_strengths = np.sqrt(strengths)
    gram = overlaps(graph.incidence, graph.weights / degrees) * np.outer(root_strengths, root_strengths)
    values, vectors = eigenvectors(gram)
    # In the embedding, a node lies at its row of H @ basis, divided by its degree.
    basis = root_strengths[:, None] * vectors / np.sqrt(values)

    training_nodes, n_represented = _priority_sample(graph.weights, seed)
    training_degrees = degrees[training_nodes]
    training_rows = sparse.diags_array(1 / training_degrees) @ graph.incidence[training_nodes]
    training_weights = n_represented * training_degrees

    def cut(k: int) -> np.ndarray:
        leading = basis[:, :k]
        _, centres = k_means(training_rows @ leading, training_weights)
        # The centre c nearest to x has the largest x.c - c.c / 2. Times the node's degree, both terms are sums over
        # its base clusters, so the embedding of all nodes is never built either.
        half_squares = (centres**2).sum(axis=1) / 2
        scores = leading @ centres.T - np.outer(degree_from_cluster, half_squares)
        return best_column(graph.incidence, scores)

    return cut


def _priority_sample(weights: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Keep every heavy node, and a sample of light ones that carries their weight (Duffield, Lund and Thorup 2007).

    Return the kept nodes, and the number of cells that each stands for.
    """
    if len(weights) <= _MAX_TRAINING_NODES:
        return np.arange(len(weights)), weights
    uniform = 1 - np.random.default_rng(seed).random(len(weights))  # never 0
    priorities = weights / uniform
    highest_left_out = np.sort(priorities)[-_MAX_TRAINING_NODES - 1]
    kept = np.flatnonzero(priorities > highest_left_out)
    return kept, np.maximum(weights[kept], highest_left_out)
