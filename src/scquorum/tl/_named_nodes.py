"""Names given by hand to nodes of the tree of populations."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from scquorum._adata import CONSENSUS_KINDS, Data, Result, leaves_of, pooling_run, writer_of
from scquorum._utils import InputError, relabel
from scquorum.consensus import Tree

from ._mapping import cluster_text


def run_with_tree(adata: Data, key: str) -> Result | None:
    """Return the consensus whose populations are in `obs[key]`, if it has a tree."""
    run = writer_of(adata, key)
    if run is None or run.key != key or run.kind not in CONSENSUS_KINDS or "tree" not in run.entry:
        return None
    return run


def node_names(run: Result) -> list[str]:
    """Return the names of the nodes of a consensus's tree."""
    return [str(name) for name in pooling_run(run)["tree"]["nodes"].index]


def with_named_nodes(
    run: Result, codes: np.ndarray, clusters: np.ndarray, name_of: Mapping[str, str]
) -> tuple[np.ndarray, np.ndarray, dict[str, str]]:
    """Make a cluster of the cells whose smallest named node or population is the same.

    Return the codes and labels of those and of the unnamed rest, and the name that each name lies within, or "".
    """
    source = pooling_run(run)
    tree = Tree.of(source["tree"]["children"], source["tree"]["heights"])
    node_of = {name: node for node, name in enumerate(node_names(run))}
    labels = run["levels"]["coarse"]["clusters"].rename(index=run.names(run.key)).index
    node_of |= dict(zip(map(cluster_text, labels), run["tree"]["populations"], strict=True))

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

    in_nodes = relabel(leaves_of(source), unit_of_leaf)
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
