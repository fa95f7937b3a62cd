"""Merging small groups into populations: two stay apart if a valley parts them, or if they are far apart."""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy.ndimage import minimum_filter1d
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA

from scquorum._rows import Rows, count_distinct
from scquorum._utils import count

from ._valleys import Cells, is_gaussian, valley

_N_DRAWN, _N_DRAWN_PER_GROUP = 30_000, 500
_MAX_DIMENSIONS = 50
_N_WIDEST = 5
_N_PROBED, _LEAST_STEPS = 2000, 5
_NO_DIP, _LEAST_FOR_NO_DIP = 0.8, 500

#: Merged groups, each named by the small groups in it.
Groups: TypeAlias = dict[tuple[int, ...], Cells]


@dataclass(frozen=True)
class Rules:
    """When groups stay apart. `benchmarks/ablation.py` shows what each rule is worth."""

    #: How far is far, in the unit of `_Yardstick`.
    reach: float = 2.1
    #: A valley parts two groups if it falls to this share of the lower peak.
    depth: float = 0.4
    #: A population has at least this many cells, and this share of all.
    min_cells: int = 5
    min_share: float = 1e-4
    #: Whether groups that together are one cloud merge, however far apart.
    join_clouds: bool = True


@dataclass(frozen=True)
class Draw:
    """Cells in random order, drawn so that small groups are well covered. Each stands for `weights` cells."""

    positions: np.ndarray
    X: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, rows: Rows, labels: np.ndarray, seed: int) -> "Draw":
        """Draw from the groups that `labels` gives."""
        sizes, rng = count(labels), np.random.default_rng(seed)
        chance = np.maximum(_N_DRAWN / len(rows), _N_DRAWN_PER_GROUP / np.maximum(sizes, 1)).astype(np.float32)
        positions = rng.permutation(np.flatnonzero(rng.random(len(rows), np.float32) < chance[labels]))
        weights = sizes / np.maximum(count(labels[positions], len(sizes)), 1)
        return cls(positions, rows.take(positions), weights[labels[positions]])


def _smoothed(X: np.ndarray, seed: int) -> np.ndarray:
    """Spread each value of a discrete marker over its step, or the gaps between counts would pass for valleys."""
    X, rng = X.astype(float), np.random.default_rng(seed)
    n_distinct = count_distinct(X[:_N_PROBED])
    for column in X.T:
        if _LEAST_STEPS <= len(np.unique(column[:_N_PROBED])) < n_distinct / 2:
            values, places = np.unique(column, return_inverse=True)
            gaps = np.pad(np.diff(values), 1, mode="edge")
            steps = np.minimum(gaps, 2 * minimum_filter1d(gaps, 3))  # a gap much wider than its neighbours is real
            column += rng.uniform(-steps[places] / 2, steps[places + 1] / 2)
    return X


class _Yardstick:
    """Measures distances and valleys between groups, in a way that doesn't depend on the unit of the data."""

    def __init__(self, X: np.ndarray, weights: np.ndarray, groups: Groups) -> None:
        even = X[np.arange(len(X)) < len(X) * weights / weights.max()]  # the rows are in random order
        low, high = np.quantile(even, [0.01, 0.99], axis=0)
        span = np.median(np.sort(high - low)[-_N_WIDEST:])  # about the step from negative to positive
        within = np.average([g.variances for g in groups.values()], axis=0, weights=[g.size for g in groups.values()])
        self.prior = within + 1e-3 * within.mean() + 1e-8 * X.var(axis=0).max() + 1e-30
        # Either the span or the noise alone is a fair unit on most panels, and they err on different ones.
        noise = max(np.sqrt(within.mean()), span / 20)  # with a marker or two, small groups are thin slices
        self._unit = np.sqrt(span * noise) + 1e-30
        self._small = {name[0]: (cells.centre / self._unit, cells.size) for name, cells in groups.items()}
        self._valleys: dict[tuple[tuple[int, ...], ...], float] = {}

    def places(self, groups: Groups) -> np.ndarray:
        """Return the centres, in the unit in which `reach` is given."""
        return np.array([cells.centre for cells in groups.values()]) / self._unit

    def _distances(self, groups: Groups) -> np.ndarray:
        """Return the distance between each pair's centres, lengthened by how spread out each has become.

        A merged group's centre drifts towards its neighbours, so by centres alone it would swallow one after another.
        """
        places, spreads = self.places(groups), np.empty(len(groups))
        for i, name in enumerate(groups):
            centres, sizes = map(np.array, zip(*(self._small[part] for part in name), strict=True))
            spreads[i] = 2 * ((centres - places[i]) ** 2).sum(axis=1) @ sizes / sizes.sum()
        return np.sqrt(pdist(places, "sqeuclidean") + spreads[np.array(np.triu_indices(len(groups), 1))].sum(axis=0))

    def agglomerate(self, groups: Groups, depth: float, reach: float = np.inf, *, if_gaussian: bool = False) -> Groups:
        """Merge the nearest pair within `reach` that no valley parts, until there is none."""
        groups, refused = dict(groups), set()
        while True:
            names, distances = list(groups), self._distances(groups)
            nearest_first = np.argsort(distances, kind="stable")[: np.count_nonzero(distances <= reach)]
            for i, j in np.transpose(np.triu_indices(len(names), 1))[nearest_first].tolist():
                a, b = pair = names[i], names[j]
                if pair not in self._valleys:
                    self._valleys[pair] = valley(groups[a], groups[b], self.prior)
                if self._valleys[pair] > depth and pair not in refused:
                    if not if_gaussian or is_gaussian(groups[a], groups[b], self.prior):
                        groups[a + b] = groups.pop(a) + groups.pop(b)
                        break
                    refused.add(pair)
            else:
                return groups

    def absorb(self, groups: Groups, least: float) -> Groups:
        """Add each group of under `least` cells to its nearest neighbour, smallest first."""
        groups = dict(groups)
        while len(groups) > 1 and groups[small := min(groups, key=lambda name: groups[name].size)].size < least:
            cells = groups.pop(small)
            near = list(groups)[np.linalg.norm(self.places(groups) - self.places({small: cells}), axis=1).argmin()]
            groups[near + small] = groups.pop(near) + cells
        return groups

    def join_clouds(self, groups: Groups, depth: float) -> Groups:
        """Merge groups that together are one cloud, whose ends are far from its middle but are no populations."""
        groups = self.agglomerate(groups, depth, if_gaussian=True)
        islands = self.agglomerate(groups, depth)
        n_drawn = sum(len(half) for cells in groups.values() for half in cells.X)
        if len(islands) == 1 and n_drawn >= _LEAST_FOR_NO_DIP and len(self.agglomerate(groups, _NO_DIP)) == 1:
            return islands  # without any dip, the span is one cloud's width and not a step between populations
        for island in islands:
            parts = [name for name in groups if name[0] in island]
            rests = (reduce(add, (groups[other] for other in parts if other != part)) for part in parts)
            if len(parts) > 1 and all(is_gaussian(groups[p], r, self.prior) for p, r in zip(parts, rests, strict=True)):
                groups[island] = reduce(add, (groups.pop(part) for part in parts))
        return groups


def merge_groups(draw: Draw, labels: np.ndarray, rules: Rules, seed: int) -> np.ndarray:
    """Return the population of each group in `labels`, and -1 for a group with no cells."""
    sizes, drawn = count(labels), labels[draw.positions]
    X = _smoothed(draw.X, seed) if draw.X.shape[1] <= _MAX_DIMENSIONS else draw.X
    # Copies of a row, as a bootstrap makes, are one observation: as many they would make any gap look certain.
    copy_of = pd.factorize(
        np.array([row.tobytes() + label.tobytes() for row, label in zip(X, drawn, strict=True)], object)
    )[0]
    _, first, n_copies = np.unique(copy_of, return_index=True, return_counts=True)
    X = X - X.mean(axis=0, dtype=float).astype(X.dtype)
    if X.shape[1] > _MAX_DIMENSIONS and X.any():
        X = PCA(min(_MAX_DIMENSIONS, len(X)), random_state=0).fit_transform(X).astype(float)
    own = {g: drawn[first] == g for g in np.flatnonzero(sizes).tolist()}
    groups: Groups = {
        (g,): Cells.of(X[first[rows]], draw.weights[first[rows]] * n_copies[rows]) for g, rows in own.items()
    }

    yardstick = _Yardstick(X, draw.weights, groups)
    least = max(
        rules.min_cells, min(rules.min_cells * np.median(n_copies), len(labels) / 20), rules.min_share * len(labels)
    )
    groups = yardstick.absorb(yardstick.agglomerate(groups, rules.depth, rules.reach), least)
    if rules.join_clouds:
        groups = yardstick.join_clouds(groups, rules.depth)

    populations = np.full(len(sizes), -1)
    for population, name in enumerate(groups):
        populations[list(name)] = population
    return populations
