"""The sample of cells on which a consensus is shaped and judged."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from scquorum._density import discrete_columns
from scquorum._rows import Rows, count_distinct
from scquorum._utils import derive_seed

_N_DrawN_EVENLY = 20_000
#: Each base cluster gives at least this many cells, unless that would come to more than `_MOST_FOR_CLUSTERS`.
_N_PER_CLUSTER, _MOST_FOR_CLUSTERS = 300, 50_000
_N_PROBED = 2000
_MANY_COPIES, _FEW_MARKERS, _FEW_VALUES = 3, 10, 64


@dataclass(frozen=True)
class ImportanceSample:
    """Cells in random order, drawn so that small base clusters are well covered. Each stands for `weights` cells."""

    positions: np.ndarray
    X: np.ndarray
    #: Their base clusters, as in `Pool.members`.
    members: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, rows: Rows, members: np.ndarray, sizes: np.ndarray, seed: int) -> "ImportanceSample":
        """Draw each cell with a chance that its smallest base cluster sets."""
        per_cluster = min(_N_PER_CLUSTER, _MOST_FOR_CLUSTERS / len(sizes))
        chance_in = np.append(per_cluster / sizes, 0).astype(np.float32)  # the last is for no cluster
        chance = np.full(len(rows), _N_DrawN_EVENLY / len(rows), dtype=np.float32)
        for clusters in members.T:
            np.maximum(chance, chance_in[clusters], out=chance)

        # Not the seed's own stream, which would follow the rows of data that was shuffled or drawn with that seed.
        rng = np.random.default_rng(derive_seed(seed, "draw"))
        positions = rng.permutation(np.flatnonzero(rng.random(len(rows), np.float32) < chance))
        weights = 1 / np.minimum(chance[positions], 1).astype(float)
        return cls(positions, rows.take(positions), members[positions], weights)

    def take(self, cells: np.ndarray) -> "ImportanceSample":
        """Return some of the drawn cells, without their values."""
        return ImportanceSample(self.positions[cells], self.X[:0], self.members[cells], self.weights[cells])

    def evenly(self) -> np.ndarray:
        """Return the mask of a part of the draw in which every cell of the data had the same chance."""
        place = np.arange(len(self.weights)) / len(self.weights)  # which is random
        return place < self.weights / self.weights.max()

    def even_members(self, n_base: int) -> np.ndarray:
        """Return `members` with -1 for some, so that all cells of a base cluster had the same chance to be in it."""
        heaviest = np.ones(n_base + 1)  # the last is for no cluster
        for clusters in self.members.T:
            np.maximum.at(heaviest, clusters, self.weights)
        place = np.arange(len(self.weights)) / len(self.weights)
        is_kept = (place / self.weights)[:, None] < 1 / heaviest[self.members]
        return np.where(is_kept, self.members, -1).astype(self.members.dtype)

    def copies_per_row(self) -> float:
        """Estimate how often the average row occurs, as after a bootstrap."""
        probed = self.X[:_N_PROBED]
        return len(probed) / count_distinct(probed)

    def is_on_a_grid(self) -> bool:
        """Tell whether the cells lie on so few points, being copies or a few counts, that all methods cut alike."""
        if self.copies_per_row() >= _MANY_COPIES:
            return True
        return self.X.shape[1] <= _FEW_MARKERS and len(discrete_columns(self.X, _FEW_VALUES)) > 0

    def overlap(self, labels: np.ndarray, n_base: int, n_labels: int) -> np.ndarray:
        """Estimate how many cells of each base cluster (rows) have each of the draw's labels (columns)."""
        table = np.zeros((n_base + 1) * n_labels)
        for clusters in self.members.T:
            places = (clusters.astype(np.intp) + 1) * n_labels + labels  # the first row is for no cluster
            table += np.bincount(places, self.weights, minlength=len(table))
        return table.reshape(-1, n_labels)[1:]


def count_copies(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the position of the first of each set of identical rows, and for each row the number of its set."""
    sets, _ = pd.factorize(np.array([row.tobytes() for row in X], dtype=object))
    _, first = np.unique(sets, return_index=True)
    return first, sets
