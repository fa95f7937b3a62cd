"""Stage 4 of the default consensus: choosing the populations, and completing the tree above them."""

import numpy as np

from ._joining import Evidence, Merge, Separation, agglomerate
from ._tree import Tree

#: Above this, the density between two groups has no dip to speak of.
_NO_VALLEY = 0.8
#: With fewer cells, the lack of any valley says too little.
_ENOUGH_CELLS = 500


def grow_tree(evidence: Evidence, rule: Separation, blocks: np.ndarray) -> tuple[Tree, int]:
    """Join the leaves of each block into populations, and those into one tree. Return it and their number.

    The populations are the tree's cut at the rule's threshold.
    """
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

    above = agglomerate(evidence, rule, sorted(populations))
    between = [(max(merge.separation, np.nextafter(threshold, np.inf)), merge) for merge in above]
    return _as_tree(len(blocks), within + between), len(populations)


def _clouds(evidence: Evidence, merges: list[Merge], marker_step: float, *, is_all_data: bool) -> set[int]:
    """Find the merges of groups that are far apart only because they are the ends of one cloud.

    A branch is a cloud if no valley runs through it and it is Gaussian. If no valley runs through any of the data, it
    is one cloud whatever its shape: its span is then its own width, and no step from negative to positive.
    """
    has_valley: dict[int, bool] = {}
    for merge in merges:
        is_parted = evidence.valley(merge.left, merge.right) < _NO_VALLEY
        is_parted |= evidence.is_parted_by_a_marker(merge.left, merge.right, marker_step)
        has_valley[merge.union] = is_parted or has_valley.get(merge.left, False) or has_valley.get(merge.right, False)

    clouds: set[int] = set()
    if merges and is_all_data and evidence.n_cells >= _ENOUGH_CELLS and not has_valley[merges[-1].union]:
        clouds.add(merges[-1].union)
    for merge in reversed(merges):
        if has_valley[merge.union]:
            continue
        if merge.union in clouds or evidence.is_one_gaussian(merge.left, merge.right):
            clouds.update([merge.union, merge.left, merge.right])
    return clouds


def _as_tree(n_leaves: int, merges: list[tuple[float, Merge]]) -> Tree:
    node_of_group = {leaf: leaf for leaf in range(n_leaves)}
    children = []
    for node, (_, merge) in enumerate(merges, start=n_leaves):
        children.append((node_of_group[merge.left], node_of_group[merge.right]))
        node_of_group[merge.union] = node
    return Tree.of(children, [height for height, _ in merges])
