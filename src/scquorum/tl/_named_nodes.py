"""Names given by hand to nodes of the tree of populations."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from scquorum._results import Consensus
from scquorum._utils import InputError, relabel

from ._mapping import cluster_text


def with_named_nodes(
    run: Consensus, codes: np.ndarray, clusters: np.ndarray, name_of: Mapping[str, str]
) -> tuple[np.ndarray, np.ndarray, dict[str, str]]:
    """Make a cluster of the cells whose smallest named node or population is the same.

    Return the codes and labels of those and of the unnamed rest, and the name that each name lies within, or "".
    """
    tree = run.pooled.shape
    node_of = {name: node for node, name in enumerate(tree.names())}
    node_of |= dict(zip(map(cluster_text, run.population_labels()), run.populations, strict=True))

    label_of_node: dict[int, str] = {}
    for label in name_of.keys() & node_of.keys():
        other = label_of_node.setdefault(node_of[label], label)
        if name_of[other] != name_of[label]:
            raise InputError(f"{other!r} and {label!r} are the same cells, and are given different names. Keep one.")

    # A node has a higher number than those within it, so they paint over it.
    nodes = sorted(label_of_node, reverse=True)
    units = np.array([*clusters, *(label_of_node[node] for node in nodes)], dtype=object)
    unit_of_leaf = np.full(tree.n_leaves, -1)
    holds = tree.holds()
    within: dict[str, set[str]] = {}
    for unit, node in enumerate(nodes, start=len(clusters)):
        name = name_of[units[unit]]
        enclosing = unit_of_leaf[holds[node].argmax()]
        above = "" if enclosing < 0 else name_of[units[enclosing]]
        if above != name:
            within.setdefault(name, set()).add(above)
        unit_of_leaf[holds[node]] = unit

    in_nodes = relabel(run.pooled.leaves, unit_of_leaf)
    codes = np.where(in_nodes >= 0, in_nodes, codes)
    used, codes[codes >= 0] = np.unique(codes[codes >= 0], return_inverse=True)
    return codes, units[used], {name: above.pop() if len(above) == 1 else "" for name, above in within.items()}


def nesting_table(parent_of: Mapping[str, str]) -> pd.DataFrame:
    """Return the stored table of nested names, with each after its parent."""

    def family(parent: str) -> list[str]:
        children = [name for name, own_parent in parent_of.items() if own_parent == parent]
        return [member for child in children for member in (child, *family(child))]

    names = pd.Index(family(""), name="population", dtype=object)
    return pd.DataFrame({"parent": [parent_of[name] for name in names], "phenotype": ""}, names, dtype=object)
