"""Stage 4 of the default consensus: choosing the populations, and completing the tree above them."""

from dataclasses import dataclass

import numpy as np

from ._joining import Evidence, Merge, Separation, agglomerate
from ._tree import Tree

#: Above this, the density between two groups has no dip to speak of.
_NO_VALLEY = 0.8
#: Among the many small pieces of one cloud, some have a dip by chance, but none as deep as this.
_CLEAR_VALLEY = 0.45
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
        clouds = _clouds(evidence, merges[n_below:], rule.marker_step, is_all_data=bool((blocks == block).all()))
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


def _clouds(evidence: Evidence, merges: list[Merge], marker_step: float, *, is_all_data: bool) -> set[int]:
    """Find the merges of groups that are far apart only because they are the ends of one cloud.

    A branch is a cloud if it is Gaussian and no clear valley runs through it. If no valley at all runs through any of
    the data, it is one cloud whatever its shape: its span is then its own width, and no step from negative to positive.
    """
    deepest: dict[int, float] = {}
    for merge in merges:
        own = evidence.valley(merge.left, merge.right)
        if evidence.is_parted_by_a_marker(merge.left, merge.right, marker_step):
            own = 0
        deepest[merge.union] = min(own, deepest.get(merge.left, 1), deepest.get(merge.right, 1))

    clouds: set[int] = set()
    if merges and is_all_data:
        root = merges[-1]
        has_no_valley = evidence.n_cells >= _ENOUGH_CELLS and deepest[root.union] >= _NO_VALLEY
        if has_no_valley or evidence.is_one_gaussian(root.left, root.right):
            clouds.add(root.union)
    for merge in reversed(merges):
        if deepest[merge.union] < _CLEAR_VALLEY:
            clouds.discard(merge.union)
        elif merge.union in clouds or _is_one_cloud(evidence, merge):
            clouds.update([merge.union, merge.left, merge.right])
    return clouds


def _as_tree(n_leaves: int, merges: list[tuple[float, Merge]]) -> Tree:
    node_of_group = {leaf: leaf for leaf in range(n_leaves)}
    children = []
    for node, (_, merge) in enumerate(merges, start=n_leaves):
        children.append((node_of_group[merge.left], node_of_group[merge.right]))
        node_of_group[merge.union] = node
    return Tree.of(children, [height for height, _ in merges])
