"""PARC."""

from typing import Literal

import numpy as np
from scipy.sparse.csgraph import connected_components

from scquorum._rows import NeighborIndex, Rows
from scquorum._utils import Seed, check_count

from ._base import PrototypeClusterer
from ._graph import absorb_small, jaccard, leiden, undirected
from ._sample import Sample


class PARC(PrototypeClusterer):
    """Communities of a neighbour graph that is pruned locally and globally (Stassen et al. 2020).

    Each cell drops its far neighbours, and only edges at or above the median Jaccard overlap are kept. After Leiden,
    a cluster that is too large is clustered again, and small ones are absorbed. Other cells take the label of their
    nearest training cell.

    Parameters
    ----------
    n_neighbors
        The number of neighbours.
    max_distance
        Drop neighbours more than this many standard deviations beyond the cell's mean neighbour distance.
    max_share
        Cluster again any cluster with more than this share of the cells.
    min_size
        Cells of smaller communities join their neighbours' clusters.
    resolution, n_iterations, flavor
        Leiden's options, as in :class:`PhenoGraph`.
    train_size
        Train on at most this many cells. `None` trains on all.
    random_state
        The seed.

    Attributes
    ----------
    labels_
        Each cell's community.

    Examples
    --------
    >>> import scquorum as scq
    >>> X = scq.datasets.simulate(300, n_populations=3).X
    >>> scq.cluster.PARC(random_state=0).fit_predict(X).shape
    (300,)
    """

    def __init__(
        self,
        n_neighbors: int = 30,
        *,
        max_distance: float = 3.0,
        max_share: float = 0.4,
        min_size: int = 10,
        resolution: float = 1.0,
        n_iterations: int = 2,
        flavor: Literal["igraph", "leidenalg"] = "igraph",
        train_size: int | None = 20_000,
        random_state: Seed = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.max_distance = max_distance
        self.max_share = max_share
        self.min_size = min_size
        self.resolution = resolution
        self.n_iterations = n_iterations
        self.flavor = flavor
        self.train_size = train_size
        self.random_state = random_state

    def _train(self, sample: Sample, seed: int) -> tuple[NeighborIndex, np.ndarray]:
        min_size = check_count("min_size", self.min_size, 0)
        labels = self._communities(sample, seed)
        for large in np.flatnonzero(np.bincount(labels) > self.max_share * len(labels)):
            members = labels == large
            labels[members] = labels.max() + 1 + self._communities(Sample(Rows(sample.X[members]), None, seed), seed)
        neighbors = sample.neighbors(self.n_neighbors)[0]
        labels = absorb_small(labels, neighbors, min_size)
        # Pruning can cut every edge of a diffuse population, whose cells then have no large cluster to join.
        stray = np.bincount(labels)[labels] < min_size
        pieces = connected_components(undirected(neighbors, 1.0 * (stray[:, None] & stray[neighbors])))[1]
        return sample.index, np.unique(np.where(stray, len(labels) + pieces, labels), return_inverse=True)[1]

    def _communities(self, sample: Sample, seed: int) -> np.ndarray:
        neighbors, distances = sample.neighbors(check_count("n_neighbors", self.n_neighbors))
        if neighbors.size == 0:
            return np.zeros(len(neighbors), dtype=int)
        distances = distances.astype(float)
        near = distances <= (distances.mean(axis=1) + self.max_distance * distances.std(axis=1))[:, None]
        overlap = jaccard(np.where(near, neighbors, -1))
        # Identical cells overlap almost fully, and enough of them would raise the median above every other edge.
        informative = near & (distances > 0)
        median = np.median(overlap[informative]) if informative.any() else 0
        # Edges at the median stay, or a graph whose overlaps are all equal would lose every edge.
        edges = undirected(neighbors, np.where(near & (overlap >= median), overlap, 0))
        return leiden(edges, seed, resolution=self.resolution, n_iterations=self.n_iterations, flavor=self.flavor)
