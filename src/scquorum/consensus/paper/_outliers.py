"""Keeping a given number of clusters from being spent on outliers, which average linkage splits off first."""

import numpy as np

from scquorum._rows import count_distinct, nearest_centre
from scquorum.cluster import linkage_cuts

from ._pool import Pool

#: A group is of outliers if the average partition gives it fewer cells than this, or than this share of them,
_LEAST_CELLS, _LEAST_SHARE = 20, 1e-4
#: and less than this share of an even split.
_SHARE_OF_EVEN_SPLIT = 0.25
#: It is a population all the same if every partition gives it this many cells.
_LEAST_UNANIMOUS = 5
#: The tree is cut into at most this many further groups.
_MOST_OUTLIER_GROUPS = 100


def without_outliers(medians: np.ndarray, pool: Pool, groups: np.ndarray) -> np.ndarray:
    """Cut the tree deeper until k groups are not outliers, and add each outlying median to the nearest one's group.

    `medians` and the k `groups` are in the pool's order. They stay if none is of outliers, or if no cut does better.
    """
    k = len(np.unique(groups))
    if _is_population(pool, groups, k).all():
        return groups

    deeper = np.arange(k + 1, min(k + _MOST_OUTLIER_GROUPS, count_distinct(medians)) + 1)
    for cut in linkage_cuts(medians, deeper):
        is_population = _is_population(pool, cut, k)
        if len(np.unique(cut[is_population])) == k:
            nearest = nearest_centre(medians, medians[is_population])
            return np.where(is_population, cut, cut[is_population][nearest])
    return groups


def _is_population(pool: Pool, groups: np.ndarray, k: int) -> np.ndarray:
    """Tell, for each median, whether its group has too many cells to be outliers."""
    n_cells, n_partitions = pool.members.shape
    sizes = np.zeros((n_partitions, groups.max() + 1))
    np.add.at(sizes, (pool.partition[pool.order], groups), pool.sizes[pool.order])
    least_size = min(max(_LEAST_CELLS, _LEAST_SHARE * n_cells), _SHARE_OF_EVEN_SPLIT * n_cells / k)
    is_population = (sizes.mean(axis=0) >= least_size) | (sizes.min(axis=0) >= _LEAST_UNANIMOUS)
    return is_population[groups]
