"""Stage 4 of the default consensus: choosing the populations, and completing the tree above them."""

from dataclasses import dataclass, replace

import numpy as np

from ._histograms import Histograms
from ._joining import GroupStatistics, Merge, Separation, agglomerate
from ._tree import Tree

#: Above this, the density between two groups has no dip to speak of.
_NO_VALLEY = 0.8
#: Among the many small pieces of one cloud, some have a dip by chance, but none as deep as this.
_CLEAR_VALLEY = 0.45
#: A shallow dip counts against one cloud of all the data only between groups of this share of it.
_LARGE_SHARE = 0.1
#: The base methods keep two groups apart if their overlap is below this.
_MOSTLY_APART = 0.5
#: With fewer cells, the lack of any valley says too little.
_ENOUGH_CELLS = 500
_FEW_ROWS = 100


@dataclass(frozen=True)
class CutTree:
    """A tree, of which the last merges join the populations."""

    tree: Tree
    n_populations: int
    #: The nodes of the rare populations that are one cloud each. Leaves within them would be arbitrary.
    undivided: np.ndarray


@dataclass(frozen=True)
class TreeCutter:
    """Chooses the populations."""

    statistics: GroupStatistics
    rule: Separation
    #: The leaves' histograms, or `None` for data so wide that no single feature decides.
    histograms: Histograms | None
    threshold: float
    marker_step: float

    def grow_tree(self, blocks: np.ndarray, *, are_whole: bool = False) -> CutTree:
        """Join the leaves of each block into populations, and those into one tree, of which they are a cut.

        Blocks that `are_whole` are the populations as they stand.
        """
        branches: dict[int, list[Merge]] = {}
        for block in np.unique(blocks):
            leaves = np.flatnonzero(blocks == block)
            if are_whole:
                branches |= self._one_population(leaves)
            else:
                branches |= self._populations(leaves, is_all_data=len(leaves) == len(blocks))
        within = [merge for merges in branches.values() for merge in merges]
        within.sort(key=lambda merge: merge.separation)  # which keeps the order of equal heights

        undivided = []
        for node, merge in enumerate(within, start=len(blocks)):
            is_rare = self.statistics.groups[merge.union].size < self.rule.small_share * self.statistics.n_cells
            if merge.union in branches and is_rare and _is_one_cloud(self.statistics, merge):
                undivided.append(node)

        least_height = np.nextafter(self.threshold, np.inf)
        between = agglomerate(self.statistics, self.rule, sorted(branches))
        between = [replace(merge, separation=max(merge.separation, least_height)) for merge in between]
        return CutTree(_as_tree(len(blocks), within + between), len(branches), np.array(undivided, dtype=np.intp))

    def _one_population(self, leaves: np.ndarray) -> dict[int, list[Merge]]:
        merges = agglomerate(self.statistics, self.rule, leaves.tolist())
        heights = np.minimum(np.maximum.accumulate([merge.separation for merge in merges]), self.threshold)
        merges = [replace(merge, separation=height) for merge, height in zip(merges, heights, strict=True)]
        return {merges[-1].union if merges else int(leaves[0]): merges}

    def _populations(self, leaves: np.ndarray, *, is_all_data: bool = False) -> dict[int, list[Merge]]:
        """Return the groups that some leaves make below the threshold, each with the merges that made it."""
        merges = agglomerate(self.statistics, self.rule, leaves.tolist())
        # A merge that only a higher one made possible is no lower than that.
        heights = np.maximum.accumulate([merge.separation for merge in merges])
        above = merges[int(np.sum(heights <= self.threshold)) :]
        clouds = _clouds(self.statistics, above)
        if is_all_data and _is_all_one_cloud(self.statistics, above):
            clouds = {merge.union for merge in above}

        branches: dict[int, list[Merge]] = {leaf: [] for leaf in leaves.tolist()}
        for merge, height in zip(merges, heights, strict=True):
            if height <= self.threshold or merge.union in clouds:
                last = replace(merge, separation=min(height, self.threshold))
                branches[merge.union] = [*branches.pop(merge.left), *branches.pop(merge.right), last]

        for group in list(branches):
            sides = self._sides_of_a_marker(np.array(self.statistics.groups[group].leaves))
            if sides:
                del branches[group]
            for side in sides:
                branches |= self._populations(side)
        return branches

    def _sides_of_a_marker(self, leaves: np.ndarray) -> list[np.ndarray]:
        """Return the negative and the positive leaves, if a marker and the base methods part them."""
        is_upper = None if self.histograms is None else self.histograms.upper_side(leaves, self.marker_step)
        if is_upper is None:
            return []
        sides = [np.sort(leaves[~is_upper]), np.sort(leaves[is_upper])]
        sizes = [sum(self.statistics.groups[leaf].size for leaf in side) for side in sides]
        if min(sizes) < self.rule.small_size(self.statistics.n_cells):
            return []
        return sides if self.statistics.overlap_of_leaves(*sides) < _MOSTLY_APART else []


def _is_one_cloud(statistics: GroupStatistics, merge: Merge) -> bool:
    return statistics.valley(merge.left, merge.right) >= _NO_VALLEY and statistics.is_one_gaussian(
        merge.left, merge.right
    )


def _clouds(statistics: GroupStatistics, merges: list[Merge]) -> set[int]:
    """Find the merges of groups that are far apart only because they are the ends of one Gaussian cloud."""
    is_parted: dict[int, bool] = {}
    for merge in merges:
        has_valley = statistics.valley(merge.left, merge.right) < _CLEAR_VALLEY
        is_parted[merge.union] = has_valley or is_parted.get(merge.left, False) or is_parted.get(merge.right, False)

    clouds: set[int] = set()
    for merge in reversed(merges):
        if not is_parted[merge.union] and (merge.union in clouds or _is_one_cloud(statistics, merge)):
            clouds.update([merge.union, merge.left, merge.right])
    return clouds


def _is_all_one_cloud(statistics: GroupStatistics, merges: list[Merge]) -> bool:
    """Tell whether the data is one cloud, of any shape, from its merges above the threshold.

    Its span is then its own width, and no step from negative to positive, so distances and small dips mean nothing.
    """
    for merge in merges:
        pair = (merge.left, merge.right)
        # Among a few dozen rows even a clear valley can be chance, unless the base methods see it too.
        may_be_chance = (
            statistics.n_cells < _FEW_ROWS and statistics.overlaps(merge.left, [merge.right])[0] > _MOSTLY_APART
        )
        if statistics.valley(*pair) < _CLEAR_VALLEY and not may_be_chance:
            return False
        are_large = min(statistics.groups[group].size for group in pair) >= _LARGE_SHARE * statistics.n_cells
        if are_large and statistics.valley(*pair) < _NO_VALLEY and not statistics.is_one_gaussian(*pair):
            return False
    if statistics.n_cells >= _ENOUGH_CELLS:
        return True
    return len(merges) > 0 and statistics.is_one_gaussian(merges[-1].left, merges[-1].right)


def _as_tree(n_leaves: int, merges: list[Merge]) -> Tree:
    node_of_group = {leaf: leaf for leaf in range(n_leaves)}
    children = []
    for node, merge in enumerate(merges, start=n_leaves):
        children.append((node_of_group[merge.left], node_of_group[merge.right]))
        node_of_group[merge.union] = node
    return Tree.of(children, [merge.separation for merge in merges])
