"""The cells from which levels are learned."""

from dataclasses import dataclass

import numpy as np

from scquorum._rows import Rows, frozen
from scquorum._utils import derive_seed

_N_DRAWN = 60_000
_N_EVENED = 20_000


@dataclass(frozen=True)
class Sample:
    """Cells in random order, drawn so that small subsets are well covered. Each stands for `weights` cells."""

    X: np.ndarray
    weights: np.ndarray
    #: Each cell's subset and population in the clustering.
    subsets: np.ndarray
    populations: np.ndarray

    @classmethod
    def of(cls, rows: Rows, subsets: np.ndarray, population_of_subset: np.ndarray, seed: int) -> "Sample":
        """Draw from each subset in proportion to the root of its size."""
        root_sizes = np.sqrt(np.maximum(np.bincount(subsets), 1))
        chance_in = np.minimum(1, _N_DRAWN / root_sizes.sum() / root_sizes)
        if len(rows) <= _N_DRAWN:
            chance_in[:] = 1
        rng = np.random.default_rng(derive_seed(seed, "identify"))
        positions = rng.permutation(np.flatnonzero(rng.random(len(rows), np.float32) < chance_in[subsets]))
        drawn = subsets[positions]
        return cls(rows.take(positions), 1 / chance_in[drawn], drawn, population_of_subset[drawn])

    def __len__(self) -> int:
        return len(self.X)

    def take(self, cells: np.ndarray) -> "Sample":
        """Return some of the cells."""
        return Sample(frozen(self.X[cells]), self.weights[cells], self.subsets[cells], self.populations[cells])

    def evened(self) -> "Sample":
        """Return cells of equal weight, among which a subset counts as the root of its size.

        A marker of a rare population is then not lost in the noise of the many negative cells.
        """
        sizes = np.bincount(self.subsets, self.weights)
        cumulative = np.cumsum(self.weights / np.sqrt(sizes[self.subsets]))
        n_cells = min(len(self), _N_EVENED)
        cells = np.searchsorted(cumulative, (np.arange(n_cells) + 0.5) * cumulative[-1] / n_cells)
        return Sample(self.X[cells], np.ones(n_cells), self.subsets[cells], self.populations[cells])
