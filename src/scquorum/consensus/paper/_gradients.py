"""The passes over the cells that finding geometric medians takes, each for all clusters at once.

`members` holds each cell's clusters, padded with -1. A pass skips the clusters that aren't `active`.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from scquorum._rows import Rows
from scquorum._utils import kernel

# A kernel returns a row for each cluster: one value for each marker, and then these, counted from the end.
_WEIGHT = -3
_COST = -2
_N_COINCIDENT = -1


class Pulls(NamedTuple):
    """How the cells of each cluster pull on a point. Cells that coincide with the point don't pull."""

    #: Clusters x markers: the sum of the unit vectors from the point to the cells.
    pull: np.ndarray
    #: The sum of the inverse distances.
    weight: np.ndarray
    #: The sum of the distances, which is least at the median.
    cost: np.ndarray
    n_coincident: np.ndarray


@kernel
def _sum_members(X: np.ndarray, members: np.ndarray, n_clusters: int) -> np.ndarray:
    """Return each cluster's sum of each marker, and then its number of cells."""
    n_markers = X.shape[1]
    sums = np.zeros((n_clusters, n_markers + 1))
    for cell in range(len(X)):
        for cluster in members[cell]:
            if cluster >= 0:
                for marker in range(n_markers):
                    sums[cluster, marker] += X[cell, marker]
                sums[cluster, n_markers] += 1
    return sums


def means_and_sizes(rows: Rows, members: np.ndarray, n_clusters: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each cluster's mean and its number of cells."""
    by_block = rows.map(partial(_sum_members, n_clusters=n_clusters), members)
    sums = np.sum(by_block, axis=0)
    sizes = sums[:, -1]
    means = sums[:, :-1] / sizes[:, None]
    return means, sizes


@kernel
def _sum_pulls(
    X: np.ndarray, members: np.ndarray, points: np.ndarray, radii: np.ndarray, active: np.ndarray
) -> np.ndarray:
    n_markers = X.shape[1]
    n_partitions = members.shape[1]
    sums = np.zeros((len(points), n_markers + 3))
    weights = np.empty(n_partitions)
    for cell in range(len(X)):
        # All of a cell's distances come first, so that their square roots and divisions overlap in the processor.
        for partition in range(n_partitions):
            cluster = members[cell, partition]
            weights[partition] = 0.0
            if cluster >= 0 and active[cluster]:
                squared = 0.0
                for marker in range(n_markers):
                    squared += (X[cell, marker] - points[cluster, marker]) ** 2
                distance = np.sqrt(squared)
                sums[cluster, _COST] += distance
                if distance > radii[cluster]:
                    weights[partition] = 1 / distance
                else:
                    sums[cluster, _N_COINCIDENT] += 1

        for partition in range(n_partitions):
            cluster = members[cell, partition]
            weight = weights[partition]
            if weight > 0:
                for marker in range(n_markers):
                    sums[cluster, marker] += weight * (X[cell, marker] - points[cluster, marker])
                sums[cluster, _WEIGHT] += weight
    return sums


def pulls_on(rows: Rows, members: np.ndarray, points: np.ndarray, radii: np.ndarray, active: np.ndarray) -> Pulls:
    """Sum the pulls on each cluster's point. A cell within the cluster's radius of it counts as coincident."""
    by_block = rows.map(partial(_sum_pulls, points=points, radii=radii, active=active), members)
    sums = np.sum(by_block, axis=0)
    return Pulls(
        pull=sums[:, :_WEIGHT],
        weight=sums[:, _WEIGHT],
        cost=sums[:, _COST],
        n_coincident=sums[:, _N_COINCIDENT],
    )


@kernel
def _nearest_members(X: np.ndarray, members: np.ndarray, points: np.ndarray, active: np.ndarray) -> np.ndarray:
    """Return the markers of each cluster's nearest cell, and then its squared distance."""
    n_markers = X.shape[1]
    nearest = np.zeros((len(points), n_markers + 1))
    for cluster in range(len(points)):
        nearest[cluster, n_markers] = np.inf

    for cell in range(len(X)):
        for cluster in members[cell]:
            if cluster >= 0 and active[cluster]:
                squared = 0.0
                for marker in range(n_markers):
                    squared += (X[cell, marker] - points[cluster, marker]) ** 2
                if squared < nearest[cluster, n_markers]:
                    nearest[cluster, n_markers] = squared
                    for marker in range(n_markers):
                        nearest[cluster, marker] = X[cell, marker]
    return nearest


def nearest_cells(rows: Rows, members: np.ndarray, points: np.ndarray, active: np.ndarray) -> np.ndarray:
    """Return clusters x markers: the cell of each cluster that is nearest to its point."""
    by_block = np.array(rows.map(partial(_nearest_members, points=points, active=active), members))
    best_block = by_block[:, :, -1].argmin(axis=0)
    clusters = np.arange(len(points))
    return np.ascontiguousarray(by_block[best_block, clusters, :-1])
