"""A binary tree over leaves."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from scquorum.metrics import jaccard_indices


@dataclass(frozen=True)
class Tree:
    """Nodes as SciPy numbers them: the n leaves are 0 to n - 1, and merge i makes the node n + i of its children."""

    #: Merges x 2.
    children: np.ndarray
    #: The height of each merge. It never falls from one to the next.
    heights: np.ndarray

    @classmethod
    def of(cls, merges: Iterable[tuple[int, int]], heights: Iterable[float]) -> "Tree":
        """Make a tree of merges, whose heights are raised where they would fall."""
        children = np.array(list(merges), dtype=np.intp).reshape(-1, 2)
        return cls(children, np.maximum.accumulate(np.array(list(heights), dtype=float)))

    @property
    def n_leaves(self) -> int:
        """The number of leaves."""
        return len(self.children) + 1

    @property
    def n_nodes(self) -> int:
        """The number of nodes, leaves included. The last is the root."""
        return 2 * self.n_leaves - 1

    def names(self) -> list[str]:
        """Return each node's name. The root is "n0", and a node's number is lower than its children's."""
        return [f"n{number}" for number in reversed(range(self.n_nodes))]

    def parents(self) -> np.ndarray:
        """Return each node's parent, and -1 for the root."""
        parents = np.full(self.n_nodes, -1)
        parents[self.children] = np.arange(self.n_leaves, self.n_nodes)[:, None]
        return parents

    def sum_up(self, of_leaves: np.ndarray) -> np.ndarray:
        """Return, for each node, the sum of the rows of its leaves."""
        sums = np.zeros((self.n_nodes, *of_leaves.shape[1:]), dtype=of_leaves.dtype)
        sums[: self.n_leaves] = of_leaves
        for node, (left, right) in enumerate(self.children, start=self.n_leaves):
            sums[node] = sums[left] + sums[right]
        return sums

    def holds(self) -> np.ndarray:
        """Return the mask of each node's leaves, nodes x leaves."""
        return self.sum_up(np.eye(self.n_leaves, dtype=bool))

    def cut(self, n_clusters: int) -> np.ndarray:
        """Return the nodes that are left when the last `n_clusters` - 1 merges are undone."""
        first_undone = self.n_nodes - (n_clusters - 1)
        parents = self.parents()[:first_undone]
        return np.flatnonzero((parents >= first_undone) | (parents < 0))

    def branches(self, label_of_leaf: np.ndarray) -> np.ndarray:
        """Return the largest nodes whose leaves all have one label."""
        labels = np.unique(label_of_leaf, return_inverse=True)[1]
        has_label = self.sum_up(np.eye(labels.max() + 1, dtype=bool)[labels])
        is_pure = has_label.sum(axis=1) == 1
        parents = self.parents()
        return np.flatnonzero(is_pure & ((parents < 0) | ~is_pure[parents]))

    def completed(self, nodes: np.ndarray, populations: np.ndarray) -> np.ndarray:
        """Return the cut that has `nodes`, and elsewhere `populations` or the largest branches left of them."""
        in_nodes = self.label_leaves(nodes)
        return self.branches(np.where(in_nodes >= 0, in_nodes, len(nodes) + self.label_leaves(populations)))

    def label_leaves(self, nodes: np.ndarray) -> np.ndarray:
        """Return, for each leaf, the position among `nodes` of the one that holds it, or -1."""
        labels = np.full(self.n_leaves, -1)
        positions, leaves = np.nonzero(self.holds()[nodes])
        labels[leaves] = positions
        return labels

    def one_leaf_for_each(self, nodes: np.ndarray) -> np.ndarray:
        """Return, for each leaf, the first leaf of the one among `nodes` that holds it, or else itself."""
        stand_ins = np.arange(self.n_leaves)
        for holds in self.holds()[nodes]:
            stand_ins[holds] = holds.argmax()
        return stand_ins

    def with_leaves(self, new_numbers: np.ndarray) -> "Tree":
        """Return the tree with its leaves numbered anew, and without those whose new number is -1."""
        n_kept = int(new_numbers.max()) + 1
        new_node = list(new_numbers)
        merges: list[tuple[int, int]] = []
        heights = []
        for (left, right), height in zip(self.children, self.heights, strict=True):
            pair = (new_node[left], new_node[right])
            if min(pair) < 0:
                new_node.append(max(pair))  # the other child takes this node's place
                continue
            new_node.append(n_kept + len(merges))
            merges.append(pair)
            heights.append(height)
        return Tree.of(merges, heights)


def best_matches(
    tree: Tree, other: Tree, shared: np.ndarray, sizes: np.ndarray, other_sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's best match in another tree and their Jaccard index, which is NaN for a node without cells.

    `shared` counts the cells in each leaf of `tree` (rows) and of `other` (columns). The sizes are the leaves'.
    """
    in_both = tree.sum_up(other.sum_up(shared.T).T)
    node_sizes = tree.sum_up(sizes)
    jaccard = jaccard_indices(in_both, node_sizes, other.sum_up(other_sizes))
    return jaccard.argmax(axis=1), np.where(node_sizes > 0, jaccard.max(axis=1), np.nan)
