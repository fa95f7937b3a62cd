"""The cells that methods train on, with the neighbour search that they share."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from scquorum._rows import NeighborIndex, Rows, distance_to_centres, lloyd, nearest_centre
from scquorum._utils import balanced_sample, derive_seed, rows_by_code

T = TypeVar("T")

#: The share of a sample that is kept for outliers. With much more, they take the clusters of small populations.
_OUTLIER_SHARE = 0.04
#: Outliers are far from every centre of a short k-means on evenly spaced rows.
_N_CENTRES = 64
_N_KMEANS_STEPS = 5
_LEAST_CELLS_PER_CENTRE = 20


class Sample:
    """Up to `size` rows, equally many from each of `groups`. The index and neighbours are computed once, when needed.

    With `outlier_scores`, a small part of each group's quota goes to its cells of highest score. A population of 0.05%
    has ten cells in a uniform sample of 20,000, which is barely enough for a cluster.
    """

    def __init__(
        self,
        rows: Rows,
        size: int | None,
        seed: int,
        groups: np.ndarray | None = None,
        outlier_scores: np.ndarray | None = None,
    ) -> None:
        self._seed = derive_seed(seed, "sample")
        self.positions = balanced_sample(len(rows), size, self._seed, groups)
        if outlier_scores is not None and len(self.positions) < len(rows):
            self.positions = self._with_outliers(outlier_scores, groups)
        if len(self.positions) == len(rows):
            self.X = rows.load()
        else:
            self.X = rows.take(self.positions)
        self._index: NeighborIndex | None = None
        self._neighbors: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._derived: dict[Callable[[np.ndarray], Any], Any] = {}

    def derived(self, function: Callable[[np.ndarray], T]) -> T:
        """Return `function(X)`, which is computed once for all methods."""
        if function not in self._derived:
            self._derived[function] = function(self.X)
        return self._derived[function]

    def _with_outliers(self, outlier_scores: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        """Return the positions after a few of each group's drawn cells are replaced by its outliers."""
        priority = outlier_scores.copy()
        chosen = []
        if groups is None:
            groups = np.zeros(len(outlier_scores), np.int8)
        shuffled = np.random.default_rng(self._seed).permutation(self.positions)
        for group, cells in enumerate(rows_by_code(groups)):
            drawn = shuffled[groups[shuffled] == group]
            quota = len(drawn)
            if quota == 0:
                continue
            # A few drawn cells compete by their scores with those that weren't drawn.
            n_replaceable = int(_OUTLIER_SHARE * quota)
            priority[drawn[n_replaceable:]] = np.inf
            highest = np.argpartition(priority[cells], -quota)[-quota:]
            chosen.append(cells[highest])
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
            self._neighbors[k] = self._find_neighbors(k)
        return self._neighbors[k]

    def _find_neighbors(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        n_cells = len(self.X)
        found, distances = self.index.query(self.X, k + 1)
        is_kept = found != np.arange(n_cells)[:, None]
        # Among many identical cells, a cell may not find itself. It then drops its last neighbour instead.
        missed_itself = is_kept.all(axis=1)
        is_kept[missed_itself, -1] = False
        return found[is_kept].reshape(n_cells, k), distances[is_kept].reshape(n_cells, k)


def distinct_rows(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the position of the first of each set of identical rows, and for each row the number of its set."""
    first_copy_of: dict[bytes, int] = {}
    first_copies = [first_copy_of.setdefault(row.tobytes(), position) for position, row in enumerate(X)]
    return np.unique(first_copies, return_inverse=True)


def outlier_scores(rows: Rows, seed: int) -> np.ndarray:
    """Return each cell's squared distance to the nearest of a few centres of common cells."""
    _, spaced = rows.spaced
    X = np.random.default_rng(seed).permutation(spaced)
    centres = lloyd(X, X[:_N_CENTRES], _N_KMEANS_STEPS)

    # A centre that happened to start in a rare population would hide it.
    sizes = np.bincount(nearest_centre(X, centres), minlength=len(centres))
    least_size = min(_LEAST_CELLS_PER_CENTRE, int(sizes.max()))
    common_centres = centres[sizes >= least_size]
    return np.concatenate(rows.map(partial(distance_to_centres, centres=common_centres)))
