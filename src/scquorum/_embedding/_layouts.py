"""Two-dimensional layouts of an array, and the density of points in them."""

import warnings

import numpy as np
from scipy import ndimage
from threadpoolctl import threadpool_limits

from scquorum._utils import InputError, global_seed

METHODS = {"umap": "UMAP", "tsne": "t-SNE", "phate": "PHATE"}
_LEAST_CELLS = 8
_BINS = 200


def embed(X: np.ndarray, method: str, seed: int) -> np.ndarray:
    """Lay out the rows. Identical rows share one point, as none of the methods copes with many."""
    distinct, copies = np.unique(X, axis=0, return_inverse=True)
    if len(distinct) < _LEAST_CELLS:
        raise InputError(f"An embedding needs at least {_LEAST_CELLS} distinct cells, but there are {len(distinct)}.")
    # On one thread, the picture doesn't depend on the machine's number of cores.
    with global_seed(seed), threadpool_limits(1):
        return {"umap": _umap, "tsne": _tsne, "phate": _phate}[method](distinct, seed % 2**32)[copies]


def _umap(X: np.ndarray, seed: int) -> np.ndarray:
    from umap import UMAP

    from scquorum._rows import NeighborIndex

    # UMAP's own search takes minutes to compile.
    k = min(15, len(X) - 1)
    umap = UMAP(k, min_dist=0.3, precomputed_knn=NeighborIndex(X, seed).query(X, k), random_state=seed, n_jobs=1)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"precomputed_knn\[2\]")  # `transform` won't work, and isn't used
        warnings.filterwarnings("ignore", "compatibility_layout")  # an option that older releases don't take
        return umap.fit_transform(X)


def _tsne(X: np.ndarray, seed: int) -> np.ndarray:
    from sklearn.manifold import TSNE

    start = "pca" if X.shape[1] > 1 else "random"
    return TSNE(perplexity=min(30, (len(X) - 1) / 3), init=start, random_state=seed).fit_transform(X)


def _phate(X: np.ndarray, seed: int) -> np.ndarray:
    from scquorum.cluster import phate_embedding

    return phate_embedding(X, seed)


def density(points: np.ndarray) -> np.ndarray:
    """Return a Gaussian kernel density at each point, from 0 to 1. The kernel's SD is 1.5% of each axis's range."""
    spans = np.ptp(points, axis=0)
    x, y = np.rint((points - points.min(axis=0)) / np.where(spans > 0, spans, 1) * (_BINS - 1)).astype(int).T
    counts = np.bincount(x * _BINS + y, minlength=_BINS**2).reshape(_BINS, _BINS)
    values = ndimage.gaussian_filter(counts.astype(float), 0.015 * _BINS, mode="constant")[x, y]
    return values / values.max()
