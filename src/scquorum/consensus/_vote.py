"""Step 3 of GeoWaVe: the distance-weighted vote."""

from functools import partial

import numpy as np

from scquorum._rows import Rows
from scquorum._utils import kernel


@kernel
def _manhattan(X: np.ndarray, i: int, medians: np.ndarray, c: int) -> float:
    total = np.float32(0)
    for j in range(X.shape[1]):
        total += abs(X[i, j] - medians[c, j])
    return float(total)


@kernel
def _vote(X: np.ndarray, members: np.ndarray, medians: np.ndarray, groups: np.ndarray) -> np.ndarray:
    n, n_partitions = members.shape
    winners = np.empty(n, np.int16)
    candidates, votes, distances = np.empty(n_partitions, np.intp), np.empty(n_partitions), np.empty(n_partitions)
    for i in range(n):
        first, unanimous = -1, True
        for c in members[i]:
            if c >= 0:
                first = groups[c] if first < 0 else first
                unanimous &= groups[c] == first
        if first < 0:
            least = np.inf
            for c in range(len(medians)):
                distance = _manhattan(X, i, medians, c)
                if distance < least or (distance == least and groups[c] < first):
                    least, first = distance, groups[c]
        if unanimous:
            winners[i] = first
            continue

        n_candidates = 0
        for c in members[i]:
            if c >= 0:
                k = 0
                while k < n_candidates and candidates[k] != groups[c]:
                    k += 1
                if k == n_candidates:
                    candidates[k], votes[k], distances[k] = groups[c], 0, 0
                    n_candidates += 1
                votes[k] += 1
                distances[k] += _manhattan(X, i, medians, c)
        best, top = 0, -1.0
        for k in range(n_candidates):
            score = votes[k] / max(distances[k] / votes[k], 1e-100)
            if score > top or (score == top and (votes[k], -candidates[k]) > (votes[best], -candidates[best])):
                best, top = k, score
        winners[i] = candidates[best]
    return winners


def vote(rows: Rows, members: np.ndarray, medians: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Give each cell to a group of medians.

    A group scores |C| / p, where C are those of the cell's own base clusters that are in the group, and p is the mean
    Manhattan distance from the cell to their medians. p = 0 beats every p > 0. A tie goes to the larger |C|, then to
    the lower group number. A cell with no vote goes to its nearest median's group.
    """
    cast = partial(_vote, medians=medians.astype(np.float32), groups=groups.astype(np.intp))
    return np.concatenate(rows.map(cast, members))
