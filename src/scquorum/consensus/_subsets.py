"""The fine level: subsets within each population."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from scquorum._rows import Rows
from scquorum._utils import kernel

from ._merge import Draw
from ._pool import Pool

_N_STEPS = 15


@kernel
def _nearest_within(X: np.ndarray, populations: np.ndarray, centres: np.ndarray, starts: np.ndarray) -> np.ndarray:
    nearest = np.empty(len(X), np.int16)
    for i in range(len(X)):
        least, nearest[i] = np.float32(np.inf), starts[populations[i]]
        for c in range(starts[populations[i]], starts[populations[i] + 1]):
            squared = np.float32(0)
            for j in range(X.shape[1]):
                squared += (X[i, j] - centres[c, j]) ** 2
            if squared < least:
                least, nearest[i] = squared, c
    return nearest


def _ward(centres: np.ndarray, weights: np.ndarray, parents: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Merge weighted centres that share a parent, by Ward's rule, until `k` are left. SciPy's takes neither."""
    centres, weights, parents = centres.copy(), weights.copy(), parents.copy()

    def costs(i: int) -> np.ndarray:
        cost = cdist(centres[[i]], centres, "sqeuclidean")[0] * weights[i] * weights / (weights[i] + weights)
        return np.where((parents == parents[i]) & (np.arange(len(cost)) != i), cost, np.inf)

    cost = np.array([costs(i) for i in range(len(centres))])
    cheapest = cost.min(axis=1)
    for _ in range(len(centres) - k):
        i = int(cheapest.argmin())
        j = int(cost[i].argmin())
        outdated = np.union1d(np.flatnonzero((cheapest == cost[i]) | (cheapest == cost[j])), [i, j])
        centres[i] = np.average(centres[[i, j]], axis=0, weights=weights[[i, j]])
        weights[i], parents[j] = weights[i] + weights[j], -1
        cost[i] = cost[:, i] = costs(i)
        cost[j] = cost[:, j] = np.inf
        cheapest[outdated] = cost[outdated].min(axis=1)
    return centres[parents >= 0], parents[parents >= 0]


@dataclass(frozen=True)
class Subsets:
    """The centres of the subsets. Those of population p are the rows from `starts[p]` to before `starts[p + 1]`."""

    centres: np.ndarray
    starts: np.ndarray

    @classmethod
    def fit(cls, pool: Pool, groups: np.ndarray, draw: Draw, populations: np.ndarray, k: int) -> "Subsets":
        """Group each population's medians into `k` subsets in all, then centre each on the cells nearest to it."""
        order = pool.order
        # With equal weights, stray outliers use up the subsets. With sizes, the largest populations do.
        centres, parents = _ward(pool.medians[order], np.sqrt(pool.sizes[order]), groups[order], k)
        centres = centres[np.argsort(parents, kind="stable")].astype(np.float32)
        starts = np.append(0, np.cumsum(np.bincount(parents)))
        drawn, cells = populations[draw.positions], np.arange(len(draw.X))
        for _ in range(_N_STEPS):
            nearest = _nearest_within(draw.X, drawn, centres, starts)
            shares = sparse.csc_array((draw.weights.astype(np.float32), (nearest, cells)), (len(centres), len(cells)))
            total = shares.sum(axis=1)
            centres[total > 0] += (shares @ (draw.X - centres[nearest]))[total > 0] / total[total > 0, None]
        return cls(centres, starts)

    def label(self, rows: Rows, populations: np.ndarray) -> np.ndarray:
        """Return each cell's nearest subset within its population."""
        return np.concatenate(rows.map(partial(_nearest_within, centres=self.centres, starts=self.starts), populations))
