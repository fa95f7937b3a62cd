"""Stage 3 of the default consensus: joining the leaves into a tree, the least separate pair first."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.decomposition import PCA

from scquorum._density import dequantise
from scquorum._rows import means_by_label
from scquorum._utils import rows_by_code
from scquorum.cluster import distinct_rows
from scquorum.consensus.paper import ImportanceSample

from ._discriminant import Cells, is_gaussian, valley
from ._scaling import Scaling, of_widest, typical_span

#: Valleys are sought among this many cells of each leaf, and in this many principal components of wider data.
_CELLS_PER_LEAF, _MAX_DIMENSIONS = 300, 50
#: A valley or an overlap counts as no less than this, so that distance still orders groups that are wholly apart.
_LEAST_VALLEY, _LEAST_OVERLAP = 0.05, 0.03
#: A panel's span is usually this many times its noise, which counts as no less than this share of the span.
_SPAN_IN_NOISE, _LEAST_NOISE = 10, 0.01
#: A group is small if it has fewer cells than this, whatever its share.
_FEW_CELLS = 40
#: This factor makes a group that is too small for a population merge before any other, and still with its nearest.
_TOO_SMALL = 1e-6


@dataclass(frozen=True)
class Group:
    """One or more leaves."""

    leaves: tuple[int, ...]
    size: float
    #: The mean in the weighted space.
    centre: np.ndarray
    #: Its number of cells in each base cluster.
    in_base_clusters: np.ndarray
    cells: Cells

    @cached_property
    def shares(self) -> np.ndarray:
        """The share of its cells in each base cluster."""
        return self.in_base_clusters / self.size

    def __add__(self, other: "Group") -> "Group":
        size = self.size + other.size
        centre = (self.size * self.centre + other.size * other.centre) / size
        in_base_clusters = self.in_base_clusters + other.in_base_clusters
        return Group(self.leaves + other.leaves, size, centre, in_base_clusters, self.cells + other.cells)


class GroupStatistics:
    """The distance, overlap and valley of pairs of groups. The groups are the leaves, and then their unions."""

    def __init__(
        self,
        sample: ImportanceSample,
        scaling: Scaling,
        leaf_of_cell: np.ndarray,
        n_base: int,
        n_leaves: int,
        seed: int,
    ) -> None:
        scaled = scaling(sample.X)
        centres, sizes = means_by_label(scaled, leaf_of_cell, n_leaves, sample.weights)
        overlap = sample.overlap(leaf_of_cell, n_base, n_leaves)
        samples, self._noise = _samples_of_leaves(sample, scaling, leaf_of_cell, n_leaves, seed)
        self.groups = [
            Group((leaf,), sizes[leaf], centres[leaf], overlap[:, leaf], samples[leaf]) for leaf in range(n_leaves)
        ]
        self.n_cells = sizes.sum()
        self._n_partitions = sample.members.shape[1]
        self._valleys: dict[tuple[tuple[int, ...], ...], float] = {}

        # Either the span or the noise alone is a fair unit on most panels, and they err on different ones.
        span = typical_span(scaled[sample.is_uniform()])
        within_leaves = sample.weights @ (scaled - centres[leaf_of_cell]) ** 2 / self.n_cells
        noise = of_widest(np.sqrt(within_leaves))
        noise_span = _SPAN_IN_NOISE * max(noise, _LEAST_NOISE * span)
        self._unit = max(np.sqrt(span * noise_span), 1e-30)

    def join(self, a: int, b: int) -> int:
        """Add the union of two groups, and return its number."""
        self.groups.append(self.groups[a] + self.groups[b])
        return len(self.groups) - 1

    def distances(self, group: int, others: list[int]) -> np.ndarray:
        """Return the Euclidean distances between centres, in units of √(span * 10 noise)."""
        centres = np.array([self.groups[other].centre for other in others])
        return np.linalg.norm(centres - self.groups[group].centre, axis=1) / self._unit

    def overlaps(self, group: int, others: list[int]) -> np.ndarray:
        """Return Σ min(p, q) over two groups' shares p and q in the base clusters, per partition, plus a constant."""
        shares = np.array([self.groups[other].shares for other in others])
        in_common = np.minimum(shares, self.groups[group].shares).sum(axis=1)
        return in_common / self._n_partitions + _LEAST_OVERLAP

    def overlap_of_leaves(self, some: np.ndarray, others: np.ndarray) -> float:
        """Return the same for two sets of leaves, without the constant."""
        shares = []
        for leaves in (some, others):
            groups = [self.groups[leaf] for leaf in leaves]
            shares.append(sum(group.in_base_clusters for group in groups) / sum(group.size for group in groups))
        return float(np.min(shares, axis=0).sum() / self._n_partitions)

    def smaller_sizes(self, group: int, others: list[int]) -> np.ndarray:
        """Return the number of cells in the smaller group of each pair."""
        return np.minimum([self.groups[other].size for other in others], self.groups[group].size)

    def valley(self, a: int, b: int) -> float:
        """Return the density between two groups as a share of the lower peak: 1 if there is no valley."""
        first, second = self.groups[min(a, b)], self.groups[max(a, b)]
        pair = (first.leaves, second.leaves)  # a population that is divided and joined anew makes many groups again
        if pair not in self._valleys:
            depth = valley(first.cells, second.cells, self._noise)
            self._valleys[pair] = min(max(depth, _LEAST_VALLEY), 1.0)
        return self._valleys[pair]

    def is_one_gaussian(self, a: int, b: int) -> bool:
        """Tell whether two groups together look like one Gaussian cloud."""
        return is_gaussian(self.groups[a].cells, self.groups[b].cells, self._noise)


def _samples_of_leaves(
    sample: ImportanceSample, scaling: Scaling, leaf_of_cell: np.ndarray, n_leaves: int, seed: int
) -> tuple[list[Cells], np.ndarray]:
    """Return the cells of each leaf in which to look for valleys, and each dimension's variance within leaves."""
    chosen = [rows[:_CELLS_PER_LEAF] for rows in rows_by_code(leaf_of_cell, n_leaves)]
    positions = np.concatenate(chosen)
    X = scaling.winsorised(sample.X[positions])
    if X.shape[1] <= _MAX_DIMENSIONS:
        X = dequantise(X, seed)
    X = X - X.mean(axis=0)
    _, copy_sets = distinct_rows(X)
    if X.shape[1] > _MAX_DIMENSIONS and X.any():
        X = PCA(min(_MAX_DIMENSIONS, len(X)), random_state=0).fit_transform(X).astype(float)

    sizes = np.bincount(leaf_of_cell, sample.weights)
    samples = []
    squares = np.zeros(X.shape[1])
    for leaf, rows in enumerate(rows_by_code(leaf_of_cell[positions], n_leaves)):
        weights = sample.weights[positions[rows]]
        weights *= sizes[leaf] / weights.sum()
        # Copies of a row, as a bootstrap makes, are one observation: as many they would make any gap look certain.
        _, first, copy_of = np.unique(copy_sets[rows], return_index=True, return_inverse=True)
        samples.append(Cells.of(X[rows[first]], np.bincount(copy_of, weights)))
        squares += weights @ (X[rows] - samples[-1].mean) ** 2
    within = squares / sizes.sum()
    # No dimension may be without noise, or the axis between two groups would be undefined.
    return samples, within + 1e-3 * within.mean() + 1e-8 * X.var(axis=0).max() + 1e-30


@dataclass(frozen=True)
class Separation:
    """The rule that says how separate two groups are. Its fields are `PopulationTree`'s parameters."""

    valley_power: float
    overlap_power: float
    small_share: float
    size_power: float
    min_cells: float

    def without_valley(self, statistics: GroupStatistics, group: int, others: list[int]) -> np.ndarray:
        """Return each pair's separation if no valley parts it. A valley can only raise that."""
        overlaps = statistics.overlaps(group, others)
        size_factors = self._size_factors(statistics.smaller_sizes(group, others), statistics.n_cells)
        return size_factors * statistics.distances(group, others) * overlaps**-self.overlap_power

    def _size_factors(self, sizes: np.ndarray, n_cells: float) -> np.ndarray:
        """Return 1 for a group that is just not small, and less for a smaller one and for a larger."""
        relative = sizes / self.small_size(n_cells)
        factors = np.where(relative < 1, np.sqrt(relative), relative**-self.size_power)
        factors[sizes < self.min_cells] *= _TOO_SMALL
        return factors

    def small_size(self, n_cells: float) -> float:
        """Return the number of cells under which a group is small."""
        return max(self.small_share * n_cells, _FEW_CELLS)

    def valley_factor(self, statistics: GroupStatistics, a: int, b: int) -> float:
        """Return the factor by which a valley raises a pair's separation."""
        return float(statistics.valley(a, b) ** -self.valley_power)


@dataclass(frozen=True)
class Merge:
    """Two groups, the group that they make, and how separate they were."""

    left: int
    right: int
    union: int
    separation: float


def agglomerate(statistics: GroupStatistics, rule: Separation, groups: list[int]) -> list[Merge]:
    """Cluster groups agglomeratively by their separation, the least separate pair first, until one is left."""
    groups = list(groups)
    separations = np.full((len(groups), len(groups)), np.inf)
    for i in range(1, len(groups)):
        separations[i, :i] = rule.without_valley(statistics, groups[i], groups[:i])
    has_valley = np.zeros(separations.shape, dtype=bool)
    is_left = np.ones(len(groups), dtype=bool)

    merges: list[Merge] = []
    while is_left.sum() > 1:
        i, j = divmod(int(separations.argmin()), len(groups))
        # Valleys are costly, so one is measured only when its pair would otherwise be the next to merge.
        if not has_valley[i, j]:
            separations[i, j] *= rule.valley_factor(statistics, groups[i], groups[j])
            has_valley[i, j] = True
            continue
        union = statistics.join(groups[i], groups[j])
        merges.append(Merge(groups[i], groups[j], union, separations[i, j]))

        groups[i] = union
        is_left[j] = False
        separations[[i, j]] = separations[:, [i, j]] = np.inf
        has_valley[i] = has_valley[:, i] = False
        others = [place for place in np.flatnonzero(is_left) if place != i]
        if others:
            separations[i, others] = rule.without_valley(statistics, union, [groups[place] for place in others])
    return merges
