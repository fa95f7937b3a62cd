"""Keeping a given number of clusters from being spent on outliers, which average linkage splits off first."""

import numpy as np

from scquorum._rows import count_distinct, nearest_centre
from scquorum.cluster import build_tree, cut_tree

from ._pool import Pool

#: A group is a handful if the average partition gives it fewer cells than this, or than this share of them,
_HANDFUL, _HANDFUL_SHARE = 20, 1e-4
#: and less than this share of an even split.
_SHARE_OF_EVEN_SPLIT = 0.25
#: A handful is a population all the same if every partition gives it this many cells.
_LEAST_UNANIMOUS = 5
#: The tree is cut into at most this many further groups.
_MOST_HANDFULS = 100


def without_outliers(medians: np.ndarray, pool: Pool, groups: np.ndarray) -> np.ndarray:
    """Cut deeper until as many groups are more than handfuls, and add each handful to the nearest of them.

    `medians` and `groups` are in the pool's order. The groups stay if none is a handful, or if no cut does better.
    """
    k = len(np.unique(groups))
    if _is_population(pool, groups, k).all():
        return groups

    deeper = np.arange(k + 1, min(k + _MOST_HANDFULS, count_distinct(medians)) + 1)
    if len(deeper) == 0:
        return groups
    for cut in cut_tree(build_tree(medians, "average", "euclidean"), deeper):
        is_host = _is_population(pool, cut, k)
        if len(np.unique(cut[is_host])) == k:
            nearest_hosts = nearest_centre(medians, medians[is_host])
            return np.where(is_host, cut, cut[is_host][nearest_hosts])
    return groups


def _is_population(pool: Pool, groups: np.ndarray, k: int) -> np.ndarray:
    """Tell, for each median, whether its group is more than a handful."""
    n_cells, n_partitions = pool.members.shape
    sizes = np.zeros((n_partitions, groups.max() + 1))
    np.add.at(sizes, (pool.partition[pool.order], groups), pool.sizes[pool.order])
    handful = min(max(_HANDFUL, _HANDFUL_SHARE * n_cells), _SHARE_OF_EVEN_SPLIT * n_cells / k)
    is_population = (sizes.mean(axis=0) >= handful) | (sizes.min(axis=0) >= _LEAST_UNANIMOUS)
    return is_population[groups]
