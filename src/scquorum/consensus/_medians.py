"""Geometric medians of many overlapping clusters, in a few passes over the cells."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_array

from scquorum._rows import Rows
from scquorum._utils import kernel

_MAX_PASSES = 2000
_MEMORY = 4  # steps that Anderson's extrapolation looks back on
_PASSES_PER_PROBE = 20
_COINCIDENT = 1e-9  # relative to the cluster's mean distance


@kernel
def _sum_members(X: np.ndarray, members: np.ndarray, n_clusters: int) -> np.ndarray:
    d = X.shape[1]
    sums = np.zeros((n_clusters, d + 1))
    for i in range(len(X)):
        for c in members[i]:
            if c >= 0:
                for j in range(d):
                    sums[c, j] += X[i, j]
                sums[c, d] += 1
    return sums


@kernel
def _sum_pulls(X: np.ndarray, members: np.ndarray, at: np.ndarray, near: np.ndarray, active: np.ndarray) -> np.ndarray:
    """Per cluster: the sum of unit vectors to its cells, of inverse distances, of distances, and of cells `near`."""
    d = X.shape[1]
    sums = np.zeros((len(at), d + 3))
    weights = np.empty(members.shape[1])
    for i in range(len(X)):
        # All of a cell's distances come first, so that their square roots and divisions overlap in the processor.
        for p in range(len(weights)):
            c, weights[p] = members[i, p], 0.0
            if c >= 0 and active[c]:
                squared = 0.0
                for j in range(d):
                    squared += (X[i, j] - at[c, j]) ** 2
                distance = np.sqrt(squared)
                sums[c, d + 1] += distance
                if distance > near[c]:
                    weights[p] = 1 / distance
                else:
                    sums[c, d + 2] += 1
        for p in range(len(weights)):
            c, weight = members[i, p], weights[p]
            if weight > 0:
                for j in range(d):
                    sums[c, j] += weight * (X[i, j] - at[c, j])
                sums[c, d] += weight
    return sums


@kernel
def _nearest_members(X: np.ndarray, members: np.ndarray, at: np.ndarray, active: np.ndarray) -> np.ndarray:
    """Per cluster: its cell nearest to `at`, and then the squared distance."""
    d = X.shape[1]
    found = np.zeros((len(at), d + 1))
    for c in range(len(at)):
        found[c, d] = np.inf
    for i in range(len(X)):
        for c in members[i]:
            if c >= 0 and active[c]:
                squared = 0.0
                for j in range(d):
                    squared += (X[i, j] - at[c, j]) ** 2
                if squared < found[c, d]:
                    found[c, d] = squared
                    for j in range(d):
                        found[c, j] = X[i, j]
    return found


def _probe_cells(
    rows: Rows, members: np.ndarray, at: np.ndarray, near: np.ndarray, active: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each cluster's nearest cell, and the pull on it beyond what its copies hold. At 0 it is the median."""
    found = np.array(rows.map(partial(_nearest_members, at=at, active=active), members))
    cells = np.ascontiguousarray(found[found[..., -1].argmin(axis=0), np.arange(len(at)), :-1])
    sums = np.sum(rows.map(partial(_sum_pulls, at=cells, near=near, active=active), members), axis=0)
    return cells, np.linalg.norm(sums[:, : rows.shape[1]], axis=1) - sums[:, -1]


def _extrapolate(points: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Anderson's mix of each cluster's last points and steps (clusters x memory x markers, newest last)."""
    changes = np.diff(steps, axis=1)
    gram = np.einsum("cad,cbd->cab", changes, changes)
    ridge = 1e-12 * np.trace(gram, axis1=1, axis2=2) + np.finfo(float).tiny
    overlap = np.einsum("cad,cd->ca", changes, steps[:, -1])
    mix = np.linalg.solve(gram + ridge[:, None, None] * np.eye(gram.shape[1]), overlap[..., None])
    return points[:, -1] + steps[:, -1] - (mix * (np.diff(points, axis=1) + changes)).sum(axis=1)


def cluster_medians(rows: Rows, members: np.ndarray, n_clusters: int, tolerance: float = 1e-6) -> np.ndarray:
    """Return the geometric median of each cluster. `members` holds each cell's clusters, padded with -1.

    This is Weiszfeld's iteration with the Vardi-Zhang correction, from the mean, in float64. Anderson's extrapolation
    cuts the number of passes, and is undone where it raises the sum of distances. A cluster is done when the mean of
    the unit vectors to its cells is shorter than `tolerance`.
    """
    d = rows.shape[1]
    sums = np.sum(rows.map(partial(_sum_members, n_clusters=n_clusters), members), axis=0)
    sizes = sums[:, d]
    at = sums[:, :d] / sizes[:, None]
    active, near, least = np.ones(n_clusters, dtype=bool), np.zeros(n_clusters), np.full(n_clusters, np.inf)
    points, steps = np.zeros((2, n_clusters, _MEMORY, d))
    fresh = active.copy()
    for n_passes in range(1, _MAX_PASSES + 1):
        sums = np.sum(rows.map(partial(_sum_pulls, at=at, near=near, active=active), members), axis=0)
        pull, (weight, cost, n_coincident) = sums[:, :d], sums[:, d:].T

        worse = active & ~fresh & (cost > least * (1 + 1e-12))
        at[worse] = points[worse, -1] + steps[worse, -1]

        c = np.flatnonzero(active & ~worse)
        force = np.linalg.norm(pull[c], axis=1)
        excess = np.maximum(force - n_coincident[c], 0)
        step = pull[c] * np.divide(excess, force * weight[c], out=np.zeros(len(c)), where=excess > 0)[:, None]
        for history, newest in ((points, at[c]), (steps, step)):
            history[c] = np.concatenate([history[c, 1:], newest[:, None]], axis=1)
            history[c[fresh[c]]] = newest[fresh[c], None]
        active[c] = excess > tolerance * sizes[c]
        at[c] = np.where(active[c, None], _extrapolate(points[c], steps[c]), at[c] + step)
        least[c], fresh = cost[c], worse
        near[c] = _COINCIDENT * cost[c] / sizes[c] + 1e-15 * np.abs(at[c]).sum(axis=1)

        if n_passes % _PASSES_PER_PROBE == 0 and active.any():  # the iteration only creeps towards a median on a cell
            cells, unheld = _probe_cells(rows, members, at, near, active)
            on_cell = active & (unheld <= tolerance * sizes)
            at[on_cell], active[on_cell] = cells[on_cell], False
        if not active.any():
            break
        if sizes[active].sum() < len(rows) / 16:  # go on with just the cells of the slow clusters
            left = np.flatnonzero(np.append(active, False)[members].any(axis=1))
            rows, members = Rows(rows.take(left), dtype=rows.dtype.type), members[left]
    at[active] = points[active, -1] + steps[active, -1]  # out of passes: don't end on an untested extrapolation
    return at


def geometric_median(X: Any) -> np.ndarray:
    r"""Find the point with the least sum of Euclidean distances to the rows.

    .. math:: \arg\min_y \sum_i \lVert x_i - y \rVert_2

    Parameters
    ----------
    X
        Observations x variables.

    Returns
    -------
    One float64 value per variable.

    Examples
    --------
    >>> import scquorum as scq
    >>> scq.consensus.geometric_median([[0, 0], [0, 2], [2, 0], [2, 2], [1, 1], [90, 90]]).round(3)
    array([1., 1.])
    """
    X = check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32])
    return cluster_medians(Rows(X, dtype=X.dtype.type), np.zeros((X.shape[0], 1), np.int16), 1, tolerance=1e-10)[0]
