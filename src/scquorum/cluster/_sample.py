"""The cells that methods train on, with the neighbour search that they share."""

from functools import partial

import numpy as np

from scquorum._rows import NeighborIndex, Rows, distance_to_centres, lloyd, nearest_centre
from scquorum._utils import balanced_sample, derive_seed, rows_by_code

_UNUSUAL_SHARE = 0.04  # at 0.1, stray cells took clusters that small real populations needed
_N_CENTRES, _N_FOR_CENTRES, _LEAST_PER_CENTRE = 64, 10_000, 20


class Sample:
    """Up to `size` rows, drawn evenly from `groups`. The index and the neighbours are computed once, when needed.

    With `unusualness`, a small part of each group's share goes to its most unusual cells. A population of 0.05% has ten
    cells in an even sample of 20,000, which is barely enough for a cluster.
    """

    def __init__(
        self,
        rows: Rows,
        size: int | None,
        seed: int,
        groups: np.ndarray | None = None,
        unusualness: np.ndarray | None = None,
    ) -> None:
        self._seed = derive_seed(seed, "sample")
        self.positions = balanced_sample(len(rows), size, self._seed, groups)
        if unusualness is not None and len(self.positions) < len(rows):
            self.positions = self._with_unusual(unusualness, groups)
        self.X = rows.load() if len(self.positions) == len(rows) else rows.take(self.positions)
        self._index: NeighborIndex | None = None
        self._neighbors: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def _with_unusual(self, unusualness: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        if groups is None:
            groups = np.zeros(len(unusualness), np.int8)
        drawn = np.random.default_rng(self._seed).permutation(self.positions)
        scores, chosen = unusualness.copy(), []
        for group, cells in enumerate(rows_by_code(groups)):
            own = drawn[groups[drawn] == group]
            scores[own[int(_UNUSUAL_SHARE * len(own)) :]] = np.inf
            if len(own):
                chosen.append(cells[np.argpartition(scores[cells], -len(own))[-len(own) :]])
        return np.sort(np.concatenate(chosen))

    @property
    def index(self) -> NeighborIndex:
        """The search among the sample's cells."""
        if self._index is None:
            self._index = NeighborIndex(self.X, self._seed)
        return self._index

    def owns(self, index: NeighborIndex) -> bool:
        """Tell whether `index` is the search among the sample's cells, without building that."""
        return index is self._index

    def neighbors(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of each cell's `k` nearest other cells, and the distances to them."""
        k = min(k, len(self.X) - 1)
        if k not in self._neighbors:
            found, distances = self.index.query(self.X, k + 1)
            other = found != np.arange(len(found))[:, None]
            other[other.all(axis=1), -1] = False  # among many identical cells, a cell may not find itself
            self._neighbors[k] = found[other].reshape(len(found), k), distances[other].reshape(len(found), k)
        return self._neighbors[k]


def unusualness(rows: Rows, seed: int) -> np.ndarray:
    """Return each cell's squared distance to the nearest of a few centres of common cells."""
    X = np.random.default_rng(seed).permutation(Sample(rows, _N_FOR_CENTRES, derive_seed(seed, "centres")).X)
    centres = lloyd(X, X[:_N_CENTRES], n_steps=5)
    sizes = np.bincount(nearest_centre(X, centres), minlength=len(centres))
    # A centre that happened to start in a rare population would hide it.
    common = centres[sizes >= min(_LEAST_PER_CENTRE, int(sizes.max()))]
    return np.concatenate(rows.map(partial(distance_to_centres, centres=common)))
