"""How the base clusters overlap a consensus, and the confidence that follows from it."""

from functools import partial

import numpy as np

from scquorum._rows import Rows
from scquorum._utils import kernel

_DISCOUNT = 0.1  # for each typical distance by which a cell lies farther out than is typical


@kernel
def overlap(members: np.ndarray, labels: np.ndarray, n_base: int, n_labels: int) -> np.ndarray:
    """Count the cells of each base cluster (rows) that have each label (columns)."""
    table = np.zeros((n_base, n_labels), np.int64)
    for i in range(len(members)):
        for p in range(members.shape[1]):
            if members[i, p] >= 0:
                table[members[i, p], labels[i]] += 1
    return table


@kernel
def _mean_share(members: np.ndarray, labels: np.ndarray, shares: np.ndarray) -> np.ndarray:
    mean = np.empty(len(members), np.float32)
    for i in range(len(members)):
        total = 0.0
        for p in range(members.shape[1]):
            if members[i, p] >= 0:
                total += shares[members[i, p], labels[i]]
        mean[i] = total / members.shape[1]
    return mean


def confidence(members: np.ndarray, labels: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Return the share of a cell's companions in a base cluster that have its label, averaged over the partitions.

    A partition that abstains counts as 0. `table` is the `overlap` of the same cells.
    """
    return _mean_share(members, labels, table / table.sum(axis=1, keepdims=True))


@kernel
def _distances(X: np.ndarray, labels: np.ndarray, centres: np.ndarray) -> np.ndarray:
    distances = np.empty(len(X), np.float32)
    for i in range(len(X)):
        squared = np.float32(0)
        for j in range(X.shape[1]):
            squared += (X[i, j] - centres[labels[i], j]) ** 2
        distances[i] = np.sqrt(squared)
    return distances


def typicality(rows: Rows, labels: np.ndarray, medians: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Return 1 for a cell no farther from its population's centre than the median cell, and less the farther it is.

    Methods can all agree on a cell that belongs to none of their clusters. A centre is the mean of the `medians`,
    weighted by the `overlap` in `table`.
    """
    order = np.lexsort(medians.T)  # so that the names of the base clusters don't change the rounding
    centres = np.einsum("bp,bj->pj", (table / table.sum(axis=0))[order], medians[order]).astype(np.float32)
    distances = np.concatenate(rows.map(partial(_distances, centres=centres), labels))
    typical = np.median(distances) or distances.mean() or np.float32(1)
    return np.exp(-_DISCOUNT * np.maximum(distances / typical - 1, 0))
