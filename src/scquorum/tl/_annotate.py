"""Naming and merging clusters."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from scquorum._adata import Data, feature_params, obs_column, run_behind, store, target
from scquorum._tables import Table, check_spelling, plain, read_table, tidy
from scquorum._utils import InputError, count, encode, listing, relabel, size_order, warn

_NAME_TITLES = ("celltype", "population", "annotation", "name", "label", "newcluster")


def annotate(
    adata: Data,
    mapping: Mapping[Any, Any] | pd.Series | Table,
    *,
    key: str = "geowave",
    key_added: str = "cell_type",
    copy: bool = False,
) -> Data | None:
    """Name clusters, and merge those that get the same name.

    A cluster that is given no name keeps its own, with a warning. A cluster that doesn't exist is refused, since
    the mapping is then probably for another run.

    Parameters
    ----------
    adata
        The data.
    mapping
        `{cluster: name}` or `{name: [clusters]}`, or a table: a DataFrame, or a CSV, TSV or xlsx file. The table has a
        column "cluster" and a column of names. If it has more, the names are those under `key_added`, "cell type",
        "population", "annotation", "name" or "label".
    key
        The `obs` column of clusters.
    key_added
        The `obs` column for the names. One of your own by that name is kept as `<key_added>_previous`.
    copy
        Return a changed copy.

    Returns
    -------
    `None`, or the copy. Sets `obs[key_added]`, with the largest population first, and `uns[key_added]`, whose table
    `mapping` has each cluster's name and size.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(1000, n_populations=3)
    >>> scq.tl.annotate(adata, {"T cells": ["pop0", "pop2"], "B cells": ["pop1"]}, key="population")
    >>> adata.obs["cell_type"].value_counts().to_dict()
    {'T cells': 694, 'B cells': 306}
    """
    adata = target(adata, key_added, "annotate", copy=copy)
    if key_added == key:
        raise InputError(f"The names would replace the clusters in `obs[{key!r}]`. Pass another `key_added`.")
    column = obs_column(adata, key, "key")
    codes, clusters = encode(column)
    known = {_cluster(name) for name in pd.Categorical(column).categories} | _clusters_of_run(adata, key)
    pairs = _pairs(mapping, known, key, key_added).dropna().map(tidy)
    pairs = pd.DataFrame({"cluster": pairs.index.map(_cluster), "name": pairs.to_numpy()}).drop_duplicates()
    given = pairs[pairs["name"] != ""].set_index("cluster")["name"]
    if unknown := [cluster for cluster in given.index if cluster not in known]:
        raise InputError(
            f"`obs[{key!r}]` has no cluster {listing(unknown)}. Its clusters are {listing(clusters, 60)}. "
            "Check that the mapping was made for this run."
        )
    if len(torn := given.index[given.index.duplicated()]):
        raise InputError(f"Cluster {torn[0]!r} is given more than one name: {listing(given[torn[0]])}. Keep one.")
    if given.empty:
        raise InputError("`mapping` names no cluster.")
    check_spelling(given, "`mapping`")
    if unnamed := [cluster for cluster in clusters if _cluster(cluster) not in given]:
        if merged := set(unnamed) & set(given):
            raise InputError(f"Cluster {listing(merged)} has no name, and its own is given to another. Name it too.")
        warn(f"`mapping` has no name for the clusters {listing(unnamed, 20)}, which keep their own.")

    names = np.array([given.get(_cluster(cluster), cluster) for cluster in clusters], dtype=object)
    groups, populations = pd.factorize(names)
    order = size_order(relabel(codes, groups))
    labels = pd.Categorical.from_codes(relabel(codes, order[groups]), list(populations[np.argsort(order)]))
    table = pd.DataFrame({"name": names, "n_cells": count(codes, len(clusters))}, pd.Index(clusters, name="cluster"))
    params = {"key": key, **feature_params(adata, key)}
    store(adata, key_added, "annotate", params=params, obs={key_added: labels}, tables={"mapping": table})
    return adata if copy else None


def _cluster(name: object) -> str:
    """Return a cluster's name as text, without the ".0" that a spreadsheet may add to a number."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", tidy(name))


def _clusters_of_run(adata: Data, key: str) -> set[str]:
    """Return the clusters that `tl.geowave` made, some of which a subset of its cells may lack."""
    run = run_behind(adata, key)
    if "levels" not in run or run["n_obs"] == adata.n_obs:
        return set()
    return set(run["levels"]["coarse" if key == run["obs_columns"][0] else "fine"]["clusters"].index)


def _pairs(mapping: Mapping[Any, Any] | pd.Series | Table, known: set[str], key: str, key_added: str) -> pd.Series:
    """Return names indexed by cluster."""
    if isinstance(mapping, Mapping | pd.Series):
        pairs = []
        for left, right in mapping.items():
            if pd.api.types.is_list_like(right):
                pairs += [(cluster, left) for cluster in right]
            else:
                is_name_first = _cluster(right).isdigit() and not (_cluster(left).isdigit() or _cluster(left) in known)
                pairs.append((right, left) if is_name_first else (left, right))
        return pd.Series([name for _, name in pairs], [str(cluster) for cluster, _ in pairs], dtype=object)
    if isinstance(mapping, pd.DataFrame) and mapping.shape[1] == 1:
        return mapping.iloc[:, 0]
    titles = ("cluster", plain(key), "clusters", "clusterid", "metacluster", "originalcluster", "oldcluster")
    what = f"the clusters of `obs[{key!r}]`"
    table = read_table(mapping, titles, lambda cell: _cluster(cell) if _cluster(cell) in known else None, what)
    headings = {plain(heading): heading for heading in table}
    found = [headings[title] for title in (plain(key_added), *_NAME_TITLES) if title in headings]
    if not found and table.shape[1] != 1:
        raise InputError(f"The table needs a column {key_added!r} with the names. It has [{listing(table)}].")
    return table[found[0] if found else table.columns[0]].astype(object)
