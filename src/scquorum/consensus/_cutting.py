"""Stage 4 of the default consensus: choosing the populations, and completing the tree above them."""

from dataclasses import dataclass

import numpy as np

from ._joining import Evidence, Merge, Separation, agglomerate
from ._tree import Tree

#: Above this, the density between two groups has no dip to speak of.
_NO_VALLEY = 0.8
#: Among the many small pieces of one cloud, some have a dip by chance, but none as deep as this.
_CLEAR_VALLEY = 0.45
#: A shallow dip counts against one cloud of all the data only between groups of this share of it.
_LARGE_SHARE = 0.1
#: With fewer cells, the lack of any valley says too little.
_ENOUGH_CELLS = 500


@dataclass(frozen=True)
class Grown:
    """A tree, of which the last merges join the populations."""

    tree: Tree
    n_populations: int
    #: The nodes of the rare populations that are one cloud each. Leaves within them would be arbitrary.
    undivided: np.ndarray


def grow_tree(evidence: Evidence, rule: Separation, blocks: np.ndarray) -> Grown:
    """Join the leaves of each block into populations, and those into one tree, whose cut at the threshold they are."""
    threshold = rule.threshold
    within: list[tuple[float, Merge]] = []
    populations = set(range(len(blocks)))
    for block in np.unique(blocks):
        merges = agglomerate(evidence, rule, np.flatnonzero(blocks == block).tolist())
        # A merge that only a higher one made possible is no lower than that.
        heights = np.maximum.accumulate([merge.separation for merge in merges])
        n_below = int(np.sum(heights <= threshold))
        clouds = _clouds(evidence, merges[n_below:], rule.marker_step)
        if (blocks == block).all() and _is_all_one_cloud(evidence, merges[n_below:], rule.marker_step):
            clouds = {merge.union for merge in merges}
        for merge, height in zip(merges, heights, strict=True):
            if height <= threshold or merge.union in clouds:
                within.append((min(height, threshold), merge))
                populations -= {merge.left, merge.right}
                populations.add(merge.union)
    within.sort(key=lambda pair: pair[0])  # which keeps the order of equal heights

    undivided = []
    for node, (_, merge) in enumerate(within, start=len(blocks)):
        is_rare = evidence.groups[merge.union].size < rule.small_share * evidence.n_cells
        if merge.union in populations and is_rare and _is_one_cloud(evidence, merge):
            undivided.append(node)

    above = agglomerate(evidence, rule, sorted(populations))
    between = [(max(merge.separation, np.nextafter(threshold, np.inf)), merge) for merge in above]
    return Grown(_as_tree(len(blocks), within + between), len(populations), np.array(undivided, dtype=np.intp))


def _is_one_cloud(evidence: Evidence, merge: Merge) -> bool:
    return evidence.valley(merge.left, merge.right) >= _NO_VALLEY and evidence.is_one_gaussian(merge.left, merge.right)


def _clouds(evidence: Evidence, merges: list[Merge], marker_step: float) -> set[int]:
    """Find the merges of groups that are far apart only because they are the ends of one Gaussian cloud."""
    is_parted: dict[int, bool] = {}
    for merge in merges:
        has_valley = evidence.valley(merge.left, merge.right) < _CLEAR_VALLEY
        has_valley |= evidence.is_parted_by_a_marker(merge.left, merge.right, marker_step)
        is_parted[merge.union] = has_valley or is_parted.get(merge.left, False) or is_parted.get(merge.right, False)

    clouds: set[int] = set()
    for merge in reversed(merges):
        if not is_parted[merge.union] and (merge.union in clouds or _is_one_cloud(evidence, merge)):
            clouds.update([merge.union, merge.left, merge.right])
    return clouds


def _is_all_one_cloud(evidence: Evidence, merges: list[Merge], marker_step: float) -> bool:
    """Tell whether the data is one cloud, of any shape, from its merges above the threshold.

    Its span is then its own width, and no step from negative to positive, so distances and small dips mean nothing.
    """
    for merge in merges:
        pair = (merge.left, merge.right)
        if evidence.valley(*pair) < _CLEAR_VALLEY:
            return False
        if min(evidence.groups[group].size for group in pair) < _LARGE_SHARE * evidence.n_cells:
            continue
        if evidence.is_parted_by_a_marker(*pair, marker_step):
            return False
        if evidence.valley(*pair) < _NO_VALLEY and not evidence.is_one_gaussian(*pair):
            return False
    if evidence.n_cells >= _ENOUGH_CELLS:
        return True
    return len(merges) > 0 and evidence.is_one_gaussian(merges[-1].left, merges[-1].right)


def _as_tree(n_leaves: int, merges: list[tuple[float, Merge]]) -> Tree:
    node_of_group = {leaf: leaf for leaf in range(n_leaves)}
    children = []
    for node, (_, merge) in enumerate(merges, start=n_leaves):
        children.append((node_of_group[merge.left], node_of_group[merge.right]))
        node_of_group[merge.union] = node
    return Tree.of(children, [height for height, _ in merges])
