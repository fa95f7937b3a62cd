"""Naming and merging clusters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from scquorum._adata import Data, FieldChange, RowChange, obs_column, origin_of, writer_of
from scquorum._results import Annotation, Consensus, source_of
from scquorum._tables import Table
from scquorum._utils import InputError, StaleResultError, encode, listing, warn
from scquorum.metrics import contingency

from ._mapping import cluster_text, read_mapping
from ._named_nodes import nesting_table, with_named_nodes

#: A name has moved if more than this share of the cluster that gets it had another name. A rerun shifts a few cells.
_MOVED_SHARE = 0.2


def annotate(
    adata: Data,
    mapping: Mapping[Any, Any] | pd.Series | Table,
    *,
    key: str = "geowave",
    key_added: str = "cell_type",
    force: bool = False,
    copy: bool = False,
) -> Data | None:
    """Name clusters or nodes of the tree by hand, and merge those that get the same name.

    Such names hold for one run. For names that every rerun learns for itself, see :func:`identify`.

    A cluster that is given no name keeps its own, with a warning. A cluster that doesn't exist is refused, since
    the mapping is then probably for another run. So is the mapping of an earlier call, if the clusters have been
    made anew and its names would go to other cells.

    Parameters
    ----------
    adata
        The data.
    mapping
        `{cluster: name}` or `{name: [clusters]}`, or a table: a DataFrame, or a CSV, TSV or xlsx file. The table has a
        column "cluster" and a column of names. If it has more, the names are those under `key_added`, "cell type",
        "population", "annotation", "name" or "label". A node of :func:`scquorum.get.tree`, such as "n12", may stand for
        a cluster. Named nodes and clusters may lie within each other: a cell gets the deepest name, and the names nest.
    key
        The `obs` column of clusters.
    key_added
        The `obs` column for the names. One of your own by that name is kept as `<key_added>_previous`, as are
        earlier names that you have corrected.
    force
        Apply an earlier mapping even if its names go to other cells than they did.
    copy
        Return a changed copy.

    Returns
    -------
    `None`, or the copy. Sets `obs[key_added]`, with the largest population first, and `uns[key_added]`, whose table
    `mapping` has each cluster's name and size. If nodes are named, `obs[f"{key_added}_lineage"]` has the topmost name.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(1000, n_populations=3)
    >>> scq.tl.annotate(adata, {"T cells": ["pop0", "pop2"], "B cells": ["pop1"]}, key="population")
    >>> adata.obs["cell_type"].value_counts().to_dict()
    {'T cells': 694, 'B cells': 306}
    """
    adata = Annotation.target(adata, key_added, copy=copy)
    if key_added == key:
        raise InputError(f"The names would replace the clusters in `obs[{key!r}]`. Pass another `key_added`.")
    codes, clusters = encode(obs_column(adata, key, "key"))
    known = _known_clusters(adata, key)
    run = Consensus.in_column(adata, key)
    nodes = []
    if run is not None and run.pooled.tree is not None:
        nodes = [node for node in run.pooled.shape.names() if node not in known]
    name_of = read_mapping(mapping, known, nodes, key, key_added)
    populations = None
    if run is not None and not name_of.keys().isdisjoint(nodes):
        run.check_labels(key)
        codes, clusters, parent_of = with_named_nodes(run, codes, clusters, name_of)
        populations = nesting_table(parent_of)
    names = pd.Series(_name_each(clusters, name_of), clusters)
    if not force:
        for earlier in Annotation.all(adata):
            if _named_other_clusters(earlier, key, key_added):
                _refuse_old_mapping(earlier, key, codes, clusters, name_of)

    result = Annotation.fit(key_added, key, source_of(adata, key), codes, names, populations)
    result.save(adata, inputs=[key], origin=origin_of(adata, key))  # for clusters that keep their number
    return adata if copy else None


def _known_clusters(adata: Data, key: str) -> list[str]:
    """Return the clusters that a mapping may name. A subset of the cells may lack some of their run's."""
    known = list(pd.Categorical(adata.obs[key]).categories)
    run = writer_of(adata, key)
    if run is not None and run.row_change is RowChange.SUBSET:
        known += run.names(key).values()
    return list(dict.fromkeys(cluster_text(name) for name in known))


def _name_each(clusters: np.ndarray, name_of: Mapping[str, str]) -> np.ndarray:
    """Return the name of each cluster. One that the mapping leaves out keeps its own."""
    unnamed = [cluster for cluster in clusters if cluster_text(cluster) not in name_of]
    taken = [cluster for cluster in unnamed if cluster in name_of.values()]
    if taken:
        raise InputError(f"Cluster {listing(taken)} has no name, and its own is given to another. Name it too.")
    if unnamed:
        warn(f"`mapping` has no name for the clusters {listing(unnamed, 20)}, which keep their own.")
    return np.array([name_of.get(cluster_text(cluster), cluster) for cluster in clusters], dtype=object)


def _named_other_clusters(earlier: Annotation, key: str, key_added: str) -> bool:
    """Tell whether an earlier call named what `obs[key]` has taken the place of."""
    if earlier.made_from != key:
        return earlier.key == key_added
    if earlier.record.change(key) is FieldChange.NONE:
        return False
    # Clusters that were only corrected by hand are still those that were named.
    run = writer_of(earlier.data, key)
    if run is None or not earlier.record.is_made_from(run):
        return True
    return run.change(key) is not FieldChange.EDITED


def _refuse_old_mapping(
    earlier: Annotation, key: str, codes: np.ndarray, clusters: np.ndarray, name_of: Mapping[str, str]
) -> None:
    """Refuse a mapping that was written for the clusters of an earlier run, if its names would go to other cells."""
    old_name_of = {cluster_text(cluster): name for cluster, name in earlier.mapping["name"].items()}
    old_labels = earlier.columns.get("")
    if old_labels is None:
        return
    old_names = old_labels.categories
    overlap = contingency(codes, old_labels.codes, shape=(len(clusters), len(old_names)))

    moved, n_revised = [], 0
    for cluster, cells_by_old_name in zip(clusters, overlap, strict=True):
        name = name_of.get(cluster_text(cluster))
        old_name = old_name_of.get(cluster_text(cluster))
        if name is None or old_name is None:
            continue
        if name != old_name:
            n_revised += 1
            continue
        n_same = cells_by_old_name[old_names == name].sum()
        if n_same < (1 - _MOVED_SHARE) * cells_by_old_name.sum():
            moved.append(name)

    # Whoever has revised as many names as have moved has looked at the new clusters.
    if len(moved) > n_revised:
        raise StaleResultError(
            f"This mapping repeats that of `uns[{earlier.key!r}]`, which was written for other clusters than those in "
            f"`obs[{key!r}]`: {listing(dict.fromkeys(moved))} would now name other cells. Look at the new clusters, "
            "and run `scq.tl.annotate` with a mapping for them. If this one is right for them too, pass `force=True`."
        )
