"""Dendrograms. SciPy's recurses, which a long chain of merges overflows, and it can't order leaves by cluster.

A linkage table has a row for each merge, with the nodes `left` and `right` and the `height` at which they join.
As in SciPy, the leaves are the nodes 0 to n - 1, and merge i makes node n + i.
"""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator


def order_leaves(linkage: pd.DataFrame, labels: np.ndarray) -> list[int]:
    """Order the leaves, flipping branches so that leaves with the same label lie side by side where they can."""
    n_leaves = len(labels)
    branches = {leaf: [leaf] for leaf in range(n_leaves)}
    for node, merge in enumerate(linkage.itertuples(), start=n_leaves):
        left = branches.pop(merge.left)
        right = branches.pop(merge.right)
        branches[node] = _join_branches(left, right, labels)
    _, leaves_of_root = branches.popitem()
    return leaves_of_root


def _join_branches(left: list[int], right: list[int], labels: np.ndarray) -> list[int]:
    """Put two branches' leaves end to end, flipped if that makes the two leaves that meet share a label."""
    for first in (left, left[::-1]):
        for second in (right, right[::-1]):
            if labels[first[-1]] == labels[second[0]]:
                return first + second
    return left + right


def in_steps(linkage: pd.DataFrame) -> pd.DataFrame:
    """Put each merge one step above the higher of its children, so that tied and tiny heights hide no branch."""
    steps = [0] * (len(linkage) + 1)
    for merge in linkage.itertuples():
        steps.append(1 + max(steps[merge.left], steps[merge.right]))
    return linkage.assign(height=steps[len(linkage) + 1 :])


def draw_dendrogram(ax: Axes, linkage: pd.DataFrame, leaf_order: list[int]) -> None:
    """Draw a dendrogram with its root at the left, and the leaf `leaf_order[i]` at y = i."""
    # Both lists are indexed by node. They start with the leaves, and each merge adds its own node.
    positions = np.argsort(leaf_order).astype(float).tolist()
    heights = [0.0] * len(leaf_order)
    links = []
    for merge in linkage.itertuples():
        y_left = positions[merge.left]
        y_right = positions[merge.right]
        link = [
            (heights[merge.left], y_left),
            (merge.height, y_left),
            (merge.height, y_right),
            (heights[merge.right], y_right),
        ]
        links.append(link)
        positions.append((y_left + y_right) / 2)
        heights.append(merge.height)

    ax.add_collection(LineCollection(links, colors="black", linewidths=0.5))
    limit = 1.03 * max(heights)
    if limit == 0:  # all leaves are alike
        limit = 1
    ax.set_xlim(limit, 0)
    ax.xaxis.set_major_locator(MaxNLocator(2))
    ax.set_xlabel("Distance")
    ax.spines[["top", "left", "right"]].set_visible(False)
