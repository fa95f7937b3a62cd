"""PHATE followed by k-means."""

import numpy as np
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from scquorum._rows import NeighborIndex
from scquorum._utils import InputError, Seed, check_count, global_seed, require

from ._base import PrototypeClusterer
from ._sample import Sample

_N_KMEANS_STARTS = 10


def phate_embedding(X: np.ndarray, seed: int, *, n_components: int = 2, knn: int = 5) -> np.ndarray:
    """Embed rows with the `phate` package. Identical rows, which it can't take, share one point."""
    phate = require("phate", "phate")
    distinct, copies = np.unique(X, axis=0, return_inverse=True)
    least = max(knn, n_components) + 3
    if len(distinct) < least:
        raise InputError(
            f"PHATE needs at least {least} distinct cells, but there are {len(distinct)} (n_samples={len(X)})."
        )
    seed %= 2**32
    # Its sums are ordered by the number of threads, and k-means magnifies the difference.
    with global_seed(seed), threadpool_limits(1):
        operator = phate.PHATE(n_components=n_components, knn=knn, random_state=seed, verbose=0)
        points = operator.fit_transform(distinct.astype(float))
    return points[copies]


class PhateKMeans(PrototypeClusterer):
    """K-means in a PHATE embedding (Moon et al. 2019). Needs the `phate` extra.

    Other cells take the label of their nearest training cell.

    Parameters
    ----------
    n_clusters
        The number of clusters. It is lowered to the number of distinct training cells.
    n_components
        The dimensions of the embedding.
    knn
        The neighbour whose distance sets each cell's kernel width.
    train_size
        Train on at most this many cells. `None` trains on all.
    random_state
        The seed.

    Attributes
    ----------
    labels_
        Each cell's cluster.
    embedding_
        The embedding of the training cells.

    Examples
    --------
    >>> import scquorum as scq
    >>> scq.cluster.PhateKMeans(10, random_state=0)
    PhateKMeans(n_clusters=10, random_state=0)
    """

    def __init__(
        self,
        n_clusters: int = 20,
        *,
        n_components: int = 2,
        knn: int = 5,
        train_size: int | None = 10_000,
        random_state: Seed = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_components = n_components
        self.knn = knn
        self.train_size = train_size
        self.random_state = random_state

    def _train(self, sample: Sample, seed: int) -> tuple[NeighborIndex, np.ndarray]:
        k = check_count("n_clusters", self.n_clusters)
        self.embedding_ = phate_embedding(sample.X, seed, n_components=self.n_components, knn=self.knn)
        n_distinct = len(np.unique(self.embedding_, axis=0))
        kmeans = KMeans(min(k, n_distinct), n_init=_N_KMEANS_STARTS, random_state=seed % 2**32)
        with threadpool_limits(1):
            labels = kmeans.fit_predict(self.embedding_)
        return sample.index, labels
