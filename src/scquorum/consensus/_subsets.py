"""The fine level: subsets within each population."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from scquorum._rows import Rows, lloyd
from scquorum._utils import kernel

from ._merge import Draw
from ._pool import Pool

_N_KMEANS_STEPS = 15
#: The population of a centre that has been merged into another.
_MERGED = -1


@kernel
def _nearest_within(X: np.ndarray, populations: np.ndarray, centres: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return each cell's nearest centre among those of its own population."""
    nearest = np.empty(len(X), np.int16)
    for i in range(len(X)):
        first = starts[populations[i]]
        end = starts[populations[i] + 1]
        least = np.float32(np.inf)
        nearest[i] = first
        for centre in range(first, end):
            squared = np.float32(0)
            for marker in range(X.shape[1]):
                squared += (X[i, marker] - centres[centre, marker]) ** 2
            if squared < least:
                least = squared
                nearest[i] = centre
    return nearest


def _merging_costs(i: int, centres: np.ndarray, weights: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """Return Ward's cost of merging centre `i` with each centre. It is infinite where they may not merge."""
    squared = cdist(centres[[i]], centres, "sqeuclidean")[0]
    costs = squared * weights[i] * weights / (weights[i] + weights)
    costs[parents != parents[i]] = np.inf
    costs[i] = np.inf
    return costs


def _ward(centres: np.ndarray, weights: np.ndarray, parents: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Merge weighted centres that share a parent, by Ward's rule, until `k` are left. Return those and their parents.

    SciPy's `linkage` takes neither weights nor parents.
    """
    centres = centres.copy()
    weights = weights.copy()
    parents = parents.copy()
    costs = np.array([_merging_costs(i, centres, weights, parents) for i in range(len(centres))])
    cheapest = costs.min(axis=1)

    for _ in range(len(centres) - k):
        kept = int(cheapest.argmin())
        merged = int(costs[kept].argmin())
        pair = [kept, merged]
        # Only the pair, and centres whose cheapest partner was one of them, need to look for another.
        is_outdated = (cheapest == costs[kept]) | (cheapest == costs[merged])
        is_outdated[pair] = True

        centres[kept] = np.average(centres[pair], axis=0, weights=weights[pair])
        weights[kept] += weights[merged]
        parents[merged] = _MERGED

        costs[kept] = _merging_costs(kept, centres, weights, parents)
        costs[:, kept] = costs[kept]
        costs[merged] = np.inf
        costs[:, merged] = np.inf
        cheapest[is_outdated] = costs[is_outdated].min(axis=1)

    is_left = parents != _MERGED
    return centres[is_left], parents[is_left]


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
        weights = np.sqrt(pool.sizes[order])
        centres, parents = _ward(pool.medians[order], weights, groups[order], k)
        centres = centres[np.argsort(parents, kind="stable")]
        starts = np.append(0, np.cumsum(np.bincount(parents)))
        drawn_populations = populations[draw.positions]

        def assign(X: np.ndarray, centres: np.ndarray) -> np.ndarray:
            return _nearest_within(X, drawn_populations, centres, starts)

        centres = lloyd(draw.X, centres, _N_KMEANS_STEPS, weights=draw.weights, assign=assign, keep_empty=True)
        return cls(centres, starts)

    def label(self, rows: Rows, populations: np.ndarray) -> np.ndarray:
        """Return each cell's nearest subset within its population."""
        label_block = partial(_nearest_within, centres=self.centres, starts=self.starts)
        return np.concatenate(rows.map(label_block, populations))
