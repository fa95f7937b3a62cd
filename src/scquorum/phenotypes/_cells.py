"""The cells from which cuts are learned."""

from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from scquorum._rows import Rows
from scquorum._utils import derive_seed

#: This many cells are drawn, or this many for each sample, up to a limit.
_N_DRAWN, _N_PER_SAMPLE, _MOST_DRAWN = 60_000, 1500, 300_000


@dataclass(frozen=True)
class Groups:
    """Each cell's sample, its population in the clustering, and its leaf within that, as codes from 0."""

    samples: np.ndarray
    populations: np.ndarray
    leaves: np.ndarray

    @classmethod
    def of(cls, samples: np.ndarray, clusters: np.ndarray, subsets: np.ndarray | None = None) -> "Groups":
        """Give codes in order of appearance, so that names can't matter. -1 is a code like any other."""
        populations = pd.factorize(clusters)[0]
        leaves = populations
        if subsets is not None:
            leaves = pd.factorize(populations * (int(subsets.max()) + 2) + subsets)[0]
        return cls(samples.astype(np.intp), populations, leaves)


@dataclass(frozen=True)
class Cells:
    """A stratified sample in random order. Each cell stands for `weights` cells."""

    X: np.ndarray
    weights: np.ndarray
    samples: np.ndarray
    populations: np.ndarray
    leaves: np.ndarray

    @classmethod
    def draw(cls, rows: Rows, groups: Groups, seed: int) -> "Cells":
        """Draw from each leaf in proportion to the root of its size, so that small ones are well covered."""
        n_wanted = np.clip(_N_PER_SAMPLE * (groups.samples.max() + 1), _N_DRAWN, _MOST_DRAWN)
        root_sizes = np.sqrt(np.bincount(groups.leaves))
        chances = np.minimum(1, n_wanted / root_sizes.sum() / root_sizes)
        if len(rows) <= n_wanted:
            chances[:] = 1
        rng = np.random.default_rng(derive_seed(seed, "identify"))
        drawn = rng.permutation(np.flatnonzero(rng.random(len(rows), np.float32) < chances[groups.leaves]))
        leaves = groups.leaves[drawn]
        return cls(rows.take(drawn), 1 / chances[leaves], groups.samples[drawn], groups.populations[drawn], leaves)

    def __len__(self) -> int:
        return len(self.X)

    def take(self, cells: np.ndarray | slice) -> "Cells":
        """Return some of the cells."""
        return Cells(*(getattr(self, own.name)[cells] for own in fields(self)))
