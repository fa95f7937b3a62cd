"""Another cut of the tree of populations."""

import numbers
from collections.abc import Sequence

import numpy as np
import pandas as pd

from scquorum._adata import FINE, Data, obs_column
from scquorum._results import Consensus, Cut, Subclustering
from scquorum._utils import InputError, check_count, listing
from scquorum.consensus import Tree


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
        The key of that run, of an earlier cut, or of a :func:`subcluster`. The key of names stands for the clusters
        that they were made from.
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
    adata = Cut.target(adata, key_added, copy=copy)
    run = Consensus.load_behind(adata, key)
    pooled = run.pooled
    tree = pooled.shape
    run.check_not_replaced_by(key_added)
    pooled.check_rows()
    fine_column = pooled.key + FINE
    pooled.check_labels(fine_column)
    labels = None
    if isinstance(pooled, Subclustering):  # whose tree lacks the other cells
        run.check_labels(run.key)
        labels = pd.Categorical(obs_column(adata, run.key, "key")).rename_categories(str)

    chosen = _number(tree, nodes) if isinstance(nodes, numbers.Number) else _named(tree, nodes)
    result = Cut.fit(key_added, run, chosen, labels)
    result.set_refined(run)
    result.save(
        adata, inputs=[fine_column] if fine_column in adata.obs else [], parents={run.key: run.record.lineage.id}
    )
    return adata if copy else None


def _number(tree: Tree, nodes: object) -> int:
    n_clusters = check_count("nodes", nodes)
    if n_clusters > tree.n_leaves:
        raise InputError(
            f"The tree has {tree.n_leaves} leaves, so it can't give {n_clusters} clusters. To look further into a "
            "population, use `scq.tl.subcluster`."
        )
    return n_clusters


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
