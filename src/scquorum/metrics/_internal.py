"""Indices that judge a partition by the data alone.

scikit-learn's functions find the distances and the means again for each index and partition. Sharing them is over ten
times faster when 20 partitions are compared.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import euclidean_distances

from scquorum._utils import InputError

INDICES = ("calinski_harabasz", "davies_bouldin", "distortion", "silhouette")

#: The silhouette needs the distance between every two rows.
MAX_ROWS = 10_000


def internal_indices(X: np.ndarray, partitions: np.ndarray) -> pd.DataFrame:
    """Compute four internal indices for several partitions of the same rows, which share one table of distances.

    Parameters
    ----------
    X
        Up to 10,000 observations x features.
    partitions
        Integer codes, with one partition in each row. Negative codes are left out.

    Returns
    -------
    A row for each partition, with `calinski_harabasz` and `silhouette` (higher is better), `davies_bouldin` (lower is
    better) and `distortion`, the mean squared distance to the cluster's mean. They are NaN for a partition with one
    cluster, or with one for each observation.

    Examples
    --------
    >>> import numpy as np, scquorum as scq
    >>> X = np.array([[0], [1], [5], [6]])
    >>> scq.metrics.internal_indices(X, np.array([[0, 0, 1, 1]])).round(2)
       calinski_harabasz  davies_bouldin  distortion  silhouette
    0               50.0             0.2        0.25         0.8
    """
    if len(X) > MAX_ROWS:
        raise InputError(
            f"Internal indices compare all pairs of up to {MAX_ROWS:,} rows, not {len(X):,}. Use a sample."
        )
    X = X - X.mean(axis=0, dtype=np.float64)
    distances = euclidean_distances(X)
    scores = [_indices(X, distances, codes) for codes in np.atleast_2d(partitions)]
    return pd.DataFrame(scores, columns=INDICES)


def _indices(X: np.ndarray, distances: np.ndarray, codes: np.ndarray) -> tuple[float, ...]:
    """Return the `INDICES` of one partition."""
    rows = np.flatnonzero(codes >= 0)
    _, labels, sizes = np.unique(codes[rows], return_inverse=True, return_counts=True)
    if not 1 < len(sizes) < len(rows):
        return (np.nan,) * len(INDICES)

    # Multiplying by this averages over the rows of each cluster.
    averaging = sparse.csr_array((1 / sizes[labels], (labels, rows)), shape=(len(sizes), len(X)))
    means = averaging @ X
    squared_to_mean = ((X[rows] - means[labels]) ** 2).sum(axis=1)
    to_clusters = (averaging @ distances)[:, rows]
    return (
        _calinski_harabasz(means, sizes, squared_to_mean),
        _davies_bouldin(means, sizes, labels, squared_to_mean),
        squared_to_mean.mean(),
        _silhouette(to_clusters, sizes, labels),
    )


def _calinski_harabasz(means: np.ndarray, sizes: np.ndarray, squared_to_mean: np.ndarray) -> float:
    """Return the variance between clusters over that within them."""
    n = len(squared_to_mean)
    k = len(sizes)
    overall_mean = sizes @ means / n
    between = sizes @ ((means - overall_mean) ** 2).sum(axis=1)
    within = squared_to_mean.sum()
    with np.errstate(divide="ignore", invalid="ignore"):  # clusters may hold only identical rows
        return between * (n - k) / (within * (k - 1))


def _davies_bouldin(means: np.ndarray, sizes: np.ndarray, labels: np.ndarray, squared_to_mean: np.ndarray) -> float:
    """Return the mean likeness of each cluster to its most similar: their two spreads over the gap between them."""
    spreads = np.bincount(labels, weights=np.sqrt(squared_to_mean)) / sizes
    gaps = cdist(means, means)
    gaps[gaps == 0] = np.inf  # a cluster isn't compared with itself
    likeness = np.add.outer(spreads, spreads) / gaps
    return likeness.max(axis=1).mean()


def _silhouette(to_clusters: np.ndarray, sizes: np.ndarray, labels: np.ndarray) -> float:
    """Return the mean silhouette from the mean distance of each cluster to each row, which it overwrites."""
    own_cluster = (labels, np.arange(len(labels)))
    own_size = sizes[labels]
    with np.errstate(divide="ignore", invalid="ignore"):  # a cluster of one gives NaN, and scores 0
        inside = to_clusters[own_cluster] * own_size / (own_size - 1)  # leaves out the row itself
        to_clusters[own_cluster] = np.inf
        outside = to_clusters.min(axis=0)
        silhouettes = (outside - inside) / np.maximum(inside, outside)
    return np.nan_to_num(silhouettes).mean()
