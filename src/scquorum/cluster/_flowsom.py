"""FlowSOM."""

import numpy as np
from scipy.spatial.distance import pdist, squareform

from scquorum._rows import NeighborIndex, as_tiles, nearest_centre, nearest_in_tiles
from scquorum._utils import Seed, check_count, kernel

from ._base import PrototypeClusterer
from ._monti import ClusterCounts, candidate_ks, monti
from ._sample import Sample
from ._tree import build_tree, cut_tree


@kernel
def _train_map(
    X: np.ndarray, order: np.ndarray, nodes: np.ndarray, on_grid: np.ndarray, radius: np.ndarray, rate: np.ndarray
) -> None:
    """Present the cells in `order`, moving the tiles of `nodes`. `radius` and `rate` are (first, last)."""
    n_tiles, d, width = nodes.shape
    distances, pull = np.empty((n_tiles, width), np.float32), np.empty(width, np.float32)
    for step, i in enumerate(order):
        reach = np.float32(radius[0] + (radius[1] - radius[0]) * step / len(order))
        alpha = np.float32(rate[0] + (rate[1] - rate[0]) * step / len(order))
        winner = nearest_in_tiles(X, i, nodes, distances)
        for t in range(n_tiles):
            n_nodes, n_moved = min(width, len(on_grid) - t * width), 0
            for c in range(n_nodes):
                is_near = on_grid[winner, t * width + c] <= reach
                pull[c], n_moved = alpha * is_near, n_moved + is_near
            for j in range(d if n_moved else 0):
                value = X[i, j]
                for c in range(n_nodes):
                    nodes[t, j, c] += pull[c] * (value - nodes[t, j, c])


class FlowSOM(PrototypeClusterer):
    """A self-organising map whose nodes are merged by consensus clustering (Van Gassen et al. 2015).

    Parameters
    ----------
    n_clusters
        The number of metaclusters, or a `(smallest, largest)` pair, range or list to choose from by the elbow of the
        consensus CDF. It is lowered to the number of nodes that hold a cell.
    grid
        The rows and columns of the map.
    n_passes
        How often the training cells are presented.
    learning_rate
        The rate at the start and at the end. The radius falls likewise, from the 0.67 quantile of grid distances to 0.
    n_resamples
        How many draws of 90% of the nodes are clustered by average linkage.
    train_size
        Train on at most this many cells. `None` trains on all.
    random_state
        The seed.

    Attributes
    ----------
    labels_
        Each cell's metacluster.
    nodes_
        The nodes that hold a training cell, by markers.
    n_clusters_, scan_
        The number of metaclusters, and a table of the CDF area, delta area and PAC at each k tried.

    Examples
    --------
    >>> import scquorum as scq
    >>> X = scq.datasets.simulate(1000, n_populations=3).X
    >>> scq.cluster.FlowSOM(3, random_state=0).fit(X).n_clusters_
    3
    """

    def __init__(
        self,
        n_clusters: ClusterCounts = 20,
        *,
        grid: tuple[int, int] = (10, 10),
        n_passes: int = 10,
        learning_rate: tuple[float, float] = (0.05, 0.01),
        n_resamples: int = 100,
        train_size: int | None = 100_000,
        random_state: Seed = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.grid = grid
        self.n_passes = n_passes
        self.learning_rate = learning_rate
        self.n_resamples = n_resamples
        self.train_size = train_size
        self.random_state = random_state

    def _train(self, sample: Sample, seed: int) -> tuple[NeighborIndex, np.ndarray]:
        ks = candidate_ks(self.n_clusters)
        nodes = self._map(sample.X, np.random.default_rng(seed))
        # An empty node lies between populations: it would chain them together, or use up a metacluster.
        self.nodes_ = nodes[np.unique(nearest_centre(sample.X, nodes))]
        scan = monti(self.nodes_, ks, lambda X, ks: cut_tree(build_tree(X), ks), seed, n_resamples=self.n_resamples)
        self.n_clusters_, self.scan_ = scan.k, scan.table
        return NeighborIndex(self.nodes_, seed), scan.labels

    def _map(self, X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        places = np.indices([check_count("grid", side) for side in self.grid]).reshape(len(self.grid), -1).T
        on_grid = squareform(pdist(places, "chebyshev")).astype(np.float32)
        nodes = as_tiles(X[rng.choice(len(X), len(places), replace=len(X) < len(places))])
        radii = np.linspace(np.quantile(on_grid, 0.67), 0, check_count("n_passes", self.n_passes) + 1, dtype=float)
        rates = np.linspace(*self.learning_rate, len(radii), dtype=float)
        for i in range(self.n_passes):
            _train_map(X, rng.permutation(len(X)), nodes, on_grid, radii[i : i + 2], rates[i : i + 2])
        return nodes.transpose(0, 2, 1).reshape(-1, X.shape[1])[: len(places)]
