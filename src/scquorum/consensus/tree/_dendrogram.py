"""A dendrogram of the base clusters that agrees with the tree of populations."""

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist

from ._tree import Tree

#: The highest merge within a population is at this share of the lowest between two.
_BELOW_CUT = 0.9


def link_by_population(medians: np.ndarray, nodes: np.ndarray, tree: Tree) -> np.ndarray:
    """Return SciPy's linkage matrix, in which the medians of each of the tree's `nodes` are one branch."""
    if len(medians) < 2:
        return np.empty((0, 4))
    first, second = np.triu_indices(len(medians), 1)
    is_within = nodes[first] == nodes[second]

    distances = pdist(medians)
    ancestors = _common_ancestors(tree)[nodes[first[~is_within]], nodes[second[~is_within]]]
    if len(ancestors):
        # Each merge is raised a little over the one before, so that those of equal height keep the tree's order.
        heights = tree.heights + 1e-9 * (1 + tree.heights.max()) * np.arange(1, len(tree.heights) + 1)
        distances[~is_within] = heights[ancestors - tree.n_leaves]
        widest = distances[is_within].max(initial=0) or 1
        distances[is_within] *= _BELOW_CUT * distances[~is_within].min() / widest
    return linkage(distances, "average")


def _common_ancestors(tree: Tree) -> np.ndarray:
    """Return the lowest common ancestor of each pair of nodes on different branches."""
    ancestors = np.zeros((tree.n_nodes, tree.n_nodes), np.intp)
    below = [[node] for node in range(tree.n_leaves)]
    for node, (left, right) in enumerate(tree.children, start=tree.n_leaves):
        ancestors[np.ix_(below[left], below[right])] = node
        ancestors[np.ix_(below[right], below[left])] = node
        below.append([*below[left], *below[right], node])
    return ancestors
