"""How the base clusters overlap a consensus, and the confidence that follows from it."""

from functools import partial

import numpy as np

from scquorum._rows import Rows
from scquorum._utils import kernel

# The log of a cell's typicality falls by this for each typical distance by which it lies farther out than is typical.
_DISCOUNT = 0.1


@kernel
def overlap(members: np.ndarray, labels: np.ndarray, n_base: int, n_labels: int) -> np.ndarray:
    """Count the cells of each base cluster (rows) that have each label (columns).

    This is the contingency table of every partition with `labels`, all stacked, from one pass over the cells.
    """
    n_cells, n_partitions = members.shape
    table = np.zeros((n_base, n_labels), np.int64)
    for cell in range(n_cells):
        for partition in range(n_partitions):
            cluster = members[cell, partition]
            if cluster >= 0:
                table[cluster, labels[cell]] += 1
    return table


@kernel
def _mean_share(members: np.ndarray, labels: np.ndarray, shares: np.ndarray) -> np.ndarray:
    n_cells, n_partitions = members.shape
    mean = np.empty(n_cells, np.float32)
    for cell in range(n_cells):
        total = 0.0
        for partition in range(n_partitions):
            cluster = members[cell, partition]
            if cluster >= 0:
                total += shares[cluster, labels[cell]]
        mean[cell] = total / n_partitions
    return mean


def confidence(
    members: np.ndarray, labels: np.ndarray, table: np.ndarray, same_mode: np.ndarray | float = 1.0
) -> np.ndarray:
    """Return the share of the cells in a cell's base cluster that have its label, averaged over the partitions.

    A partition that abstains counts as 0. `table` is the `overlap` of the same cells. That share falls only for a
    split. `same_mode`, from `Bimodality`, lowers it for a merge.
    """
    shares = table / table.sum(axis=1, keepdims=True)
    return _mean_share(members, labels, shares * same_mode)


@kernel
def _distances_to_centre(X: np.ndarray, labels: np.ndarray, centres: np.ndarray) -> np.ndarray:
    # scikit-learn's `paired_distances` would need a copy of the centre for each cell.
    distances = np.empty(len(X), np.float32)
    for cell in range(len(X)):
        squared = np.float32(0)
        for marker in range(X.shape[1]):
            squared += (X[cell, marker] - centres[labels[cell], marker]) ** 2
        distances[cell] = np.sqrt(squared)
    return distances


def typicality(rows: Rows, labels: np.ndarray, medians: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Return 1 for a cell no farther from its population's centre than the median cell, and less the farther it is.

    Methods can all agree on a cell that belongs to none of their clusters. A centre is the mean of the `medians`,
    weighted by the `overlap` in `table`.
    """
    weights = table / table.sum(axis=0)
    order = np.lexsort(medians.T)  # so that the names of the base clusters don't change the rounding
    centres = np.einsum("bp,bj->pj", weights[order], medians[order]).astype(np.float32)
    by_block = rows.map(partial(_distances_to_centre, centres=centres), labels)
    distances = np.concatenate(by_block)

    typical = np.median(distances)
    if typical == 0:  # most cells lie on their centre
        typical = distances.mean()
    if typical == 0:  # they all do
        return np.ones_like(distances)
    excess = np.maximum(distances / typical - 1, 0)
    return np.exp(-_DISCOUNT * excess)
