"""From pooled clusters to labelled cells."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from scquorum._rows import Rows, count_distinct, nearest_centre
from scquorum._utils import by_size, count, derive_seed, full_size_order, relabel
from scquorum.cluster import Scan, build_tree, cut_tree

from ._grouping import Grouping
from ._merge import Draw, Rules, merge_groups
from ._pool import Pool
from ._subsets import Subsets
from ._support import confidence, overlap, typicality
from ._vote import vote

MAX_SUBSETS = 60
_CELLS_PER_GROUP, _N_PROBED = 10, 5000


@dataclass(frozen=True)
class Level:
    """A label for each cell, numbered by falling size, and how many cells of each base cluster have each label."""

    labels: np.ndarray
    overlap: np.ndarray

    @classmethod
    def of(cls, pool: Pool, labels: np.ndarray) -> "Level":
        """Count the overlap."""
        return cls(labels, overlap(pool.members, labels, len(pool.sizes), int(labels.max()) + 1))


@dataclass(frozen=True)
class Consensus:
    """The labels of the pooled cells, and what it takes to label further ones."""

    medians: np.ndarray
    groups: np.ndarray
    #: The label of each group. Those that won no cell come last.
    numbering: np.ndarray
    populations: Level
    confidence: np.ndarray
    subsets: Level | None = None
    scan: Scan | None = None

    @classmethod
    def of(cls, pool: Pool, groups: np.ndarray, winners: np.ndarray) -> "Consensus":
        """Give the groups their labels, by the number of cells that they won."""
        numbering = full_size_order(winners, groups.max() + 1)
        level = Level.of(pool, relabel(winners, numbering))
        return cls(pool.medians, groups, numbering, level, confidence(pool.members, level.labels, level.overlap))

    def label(self, rows: Rows, members: np.ndarray) -> np.ndarray:
        """Return the population of further cells, from their base clusters."""
        return relabel(vote(rows, members, self.medians, self.groups), self.numbering)


def fit_consensus(rows: Rows, pool: Pool, grouping: Grouping, seed: int) -> Consensus:
    """Group the medians, and let the cells vote."""
    if grouping.is_default:
        return fit_default(rows, pool, seed, Rules())
    groups, scan = grouping(pool, seed)
    return replace(Consensus.of(pool, groups, vote(rows, pool.members, pool.medians, groups)), scan=scan)


def _regrouped(pool: Pool, groups: np.ndarray, winners: np.ndarray, populations: np.ndarray) -> np.ndarray:
    """Put each median in its group's population. If that is -1, it goes where most of its cells are, or the nearest."""
    order, labels = pool.order, relabel(winners, populations)
    joined = np.pad(populations, (0, len(groups)), constant_values=-1)[groups]
    table = overlap(pool.members, labels + 1, len(groups), int(populations.max()) + 2)[:, 1:]
    placed = order[joined[order] >= 0]
    nearest = joined[placed[nearest_centre(pool.medians, pool.medians[placed])]]
    joined = np.where(joined >= 0, joined, np.where(table.any(axis=1), table.argmax(axis=1), nearest))
    joined[order] = pd.factorize(joined[order])[0]
    return joined


def _most_groups(rows: Rows) -> int:
    """Return how many groups there are cells enough to judge. A row counts once, unless it has a great many copies."""
    n_distinct = count_distinct(rows.take(np.arange(0, len(rows), 1 + len(rows) // _N_PROBED)))
    return max(4, n_distinct // _CELLS_PER_GROUP, min(n_distinct, len(rows) // _CELLS_PER_GROUP**2))


def fit_default(rows: Rows, pool: Pool, seed: int, rules: Rules) -> Consensus:
    """Cut the tree of medians too finely, vote, merge the groups by looking at their cells, and vote again."""
    # More groups would only tell apart different methods' versions of one cluster, or be too small to judge.
    most = min(len(pool.sizes), 3 * int(np.bincount(pool.partition).max()) // 2, _most_groups(rows))
    order, groups, k = pool.order, np.empty(len(pool.sizes), np.intp), min(MAX_SUBSETS, most)
    tree = build_tree(pool.medians[order], "ward")
    while True:
        groups[order] = cut_tree(tree, [k])[0]
        winners = vote(rows, pool.members, pool.medians, groups)
        draw = Draw.of(rows, winners, derive_seed(seed, "draw"))
        populations = merge_groups(draw, winners, rules, derive_seed(seed, "merge"))
        if k == most or populations.max() < 0.8 * k:
            break
        k = min(2 * k, most)  # next to nothing merged, so the cut was too coarse

    while True:
        groups = _regrouped(pool, groups, winners, populations)
        winners = vote(rows, pool.members, pool.medians, groups)
        sizes = count(winners, int(groups.max()) + 1)
        is_kept = sizes >= np.clip(rules.min_cells, 1, sizes.max())  # a small group can lose its cells in the vote
        if is_kept.all():
            break
        populations = np.where(is_kept, np.arange(len(sizes)), -1)

    subsets = Subsets.fit(pool, groups, draw, winners, max(min(k, MAX_SUBSETS), len(sizes))).label(rows, winners)
    found = Consensus.of(pool, groups, winners)
    level = found.populations
    return replace(
        found,
        subsets=Level.of(pool, by_size(subsets)),
        confidence=found.confidence * typicality(rows, level.labels, pool.medians, level.overlap),
    )
