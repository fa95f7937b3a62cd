"""Saying in marker terms what each node of a tree is."""

from collections.abc import Sequence

import numpy as np

from ._histograms import Expression
from ._tree import Tree

#: A node is positive or negative for a marker if this share of its cells is.
_MOST_CELLS = 0.75
_MOST_TERMS, _MOST_DEFINING_TERMS = 50, 4


def phenotypes(
    tree: Tree, expression: Expression, sizes: np.ndarray, names: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Return each node's phenotype, such as "CD3+ CD4- CD7+", and the few terms of it that most set it apart.

    `sizes` are the nodes' numbers of cells, and `names` those of all columns.
    """
    shares = expression.positive_shares
    names = [names[column] for column in expression.markers]
    parents = tree.parents()
    full, defining = [], []
    for node in range(tree.n_nodes):
        is_positive = shares[node] >= _MOST_CELLS
        is_negative = (shares[node] <= 1 - _MOST_CELLS) & expression.has_negatives
        contrast = np.zeros(len(names))
        if parents[node] >= 0:
            # It must differ from its sibling to be a node at all, and from all other cells to be recognised.
            sibling = tree.children[parents[node] - tree.n_leaves].sum() - node
            of_others = (shares[-1] * sizes[-1] - shares[node] * sizes[node]) / (sizes[-1] - sizes[node])
            contrast = np.abs(shares[node] - shares[sibling]) + np.abs(shares[node] - of_others)
            contrast += is_positive / 2  # populations are known by what they express

        clear = np.flatnonzero(is_positive | is_negative)
        markers = clear[np.argsort(-contrast[clear], kind="stable")].tolist()
        terms = {marker: names[marker] + ("+" if is_positive[marker] else "-") for marker in markers}
        full.append(" ".join(terms[marker] for marker in sorted(markers[:_MOST_TERMS])))
        defining.append(" ".join(terms[marker] for marker in markers[:_MOST_DEFINING_TERMS]))
    return full, defining
