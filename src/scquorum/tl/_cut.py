"""Another cut of the tree of populations."""

import numbers
from collections.abc import Sequence

import numpy as np
import pandas as pd

from scquorum._adata import (
    Data,
    Result,
    check_has_tree,
    check_labels,
    check_rows,
    feature_params,
    keys,
    leaves_of,
    obs_column,
    pooling_run,
    store,
    stored_consensus,
    target,
)
from scquorum._utils import InputError, check_count, listing, relabel
from scquorum.consensus import Tree

from ._refinement import check_new_key, renaming


def cut(
    adata: Data, nodes: int | str | Sequence[str], *, key: str = "geowave", key_added: str, copy: bool = False
) -> Data | None:
    """Cut the tree of populations somewhere else. Nothing is clustered again.

    Parameters
    ----------
    adata
        The data, after :func:`geowave` with the default `n_clusters`.
    nodes
        A number of clusters, up to the number of leaves, or names from :func:`scquorum.get.tree`. Each named node
        becomes a cluster. Other cells stay in their populations or, where a node was taken out of one, in the largest
        branches that are left of it.
    key
        The key of that run, of an earlier cut, or of a :func:`subcluster`.
    key_added
        The key in `uns` and `obs`.
    copy
        Return a changed copy instead of changing `adata`.

    Returns
    -------
    `None`, or the copy. Sets:

    `obs[key_added]`
        The clusters, in order of falling size. For a number they are numbered, and for names each has its node's.
    `uns[key_added]`
        The parameters and the nodes. Pass `key_added` as `key` to any other function, or to :func:`stability`.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(1000, n_populations=3)
    >>> scq.tl.ensemble(adata)
    >>> scq.tl.geowave(adata)
    >>> scq.tl.cut(adata, 2, key_added="lineage")
    >>> adata.obs["lineage"].nunique()
    2
    """
    adata = target(adata, key_added, "cut", copy=copy)
    run = stored_consensus(adata, key)
    source = pooling_run(run)
    check_has_tree(source)
    check_new_key(run, key_added)
    check_rows(source)
    fine_column = keys.fine_column(source.key)
    check_labels(source, fine_column)
    leaf_of_cell = leaves_of(source)

    tree = Tree.of(source["tree"]["children"], source["tree"]["heights"])
    of_nodes = source["tree"]["nodes"]
    is_number = isinstance(nodes, numbers.Number)
    if is_number:
        chosen = _at_number(tree, nodes)
    else:
        named = _named(tree, nodes)
        chosen = tree.completed(named, run["tree"]["populations"])
    chosen = chosen[np.lexsort((-chosen, -of_nodes["size"].to_numpy()[chosen]))]
    suffixes = range(len(chosen)) if is_number else of_nodes.index[chosen]
    labels = [f"{source.params.get('prefix', '')}{suffix}" for suffix in suffixes]

    population_of_leaf = tree.label_leaves(chosen)
    clusters = pd.Categorical.from_codes(relabel(leaf_of_cell, population_of_leaf), labels)
    level = {
        "clusters": of_nodes.iloc[chosen][["size", "mixed_on"]].set_axis(labels),
        "overlap": tree.sum_up(source["levels"]["fine"]["overlap"].T)[chosen].T.copy(),
        "parted": source["tree"]["parted"][chosen],
    }
    params = {
        **feature_params(adata, fine_column),
        "key": key,
        "refines_consensus": True,
        "nodes": nodes if is_number else list(of_nodes.index[named]),
    }
    store(
        adata,
        key_added,
        "cut",
        params=params,
        inputs=[fine_column] if fine_column in adata.obs else [],
        parents={key: run.lineage.id},
        obs={key_added: _with_kept(clusters, _kept_labels(run, source))},
        tables={
            "levels": {"coarse": level},
            "tree": {"populations": chosen, "population_of_leaf": population_of_leaf},
            "parent_labels": renaming(run),
        },
    )
    return adata if copy else None


def _at_number(tree: Tree, nodes: object) -> np.ndarray:
    n_clusters = check_count("nodes", nodes)
    if n_clusters > tree.n_leaves:
        raise InputError(
            f"The tree has {tree.n_leaves} leaves, so it can't give {n_clusters} clusters. To look further into a "
            "population, use `scq.tl.subcluster`."
        )
    return tree.cut(n_clusters)


def _named(tree: Tree, nodes: object) -> np.ndarray:
    """Return the numbers of named nodes, none of which may hold another."""
    names = pd.Index(np.atleast_1d(np.asarray(nodes, dtype=object))).unique()
    all_names = pd.Index(tree.names())
    unknown = names.difference(all_names, sort=False)
    if len(unknown) or len(names) == 0:
        raise InputError(
            f"`nodes` must be a number, or names from the index of `scq.get.tree`, 'n0' to {all_names[0]!r}, not "
            f"[{listing(unknown)}]. Its column `population` says which node each population is."
        )
    chosen = all_names.get_indexer(names)
    holds = tree.holds()[chosen]
    is_shared = holds.sum(axis=0) > 1
    if is_shared.any():
        nested = names[holds[:, is_shared.argmax()]]
        raise InputError(f"The nodes {listing(nested)} share cells, since one lies within another. Keep one of them.")
    return chosen


def _kept_labels(run: Result, source: Result) -> pd.Categorical | None:
    """Return today's labels of the cells that a subclustering left alone, or `None` if the tree has every cell."""
    if source.kind != "subcluster":
        return None
    check_labels(run, run.key)
    labels = pd.Categorical(obs_column(run.data, run.key, "key")).rename_categories(str)
    names = run.names(run.key)
    in_tree = [names[label] for label in run["levels"]["coarse"]["clusters"].index if label in names]
    return labels.remove_categories(labels.categories.intersection(in_tree))


def _with_kept(clusters: pd.Categorical, kept: pd.Categorical | None) -> pd.Categorical:
    if kept is None:
        return clusters
    taken = kept.categories.intersection(clusters.categories)
    if len(taken):
        raise InputError(f"Other cells have the labels {listing(taken)} already. Rename those first.")
    codes = np.where(clusters.codes >= 0, len(kept.categories) + clusters.codes.astype(np.intp), kept.codes)
    return pd.Categorical.from_codes(codes, [*kept.categories, *clusters.categories])
