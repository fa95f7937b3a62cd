"""Reading the names of clusters from a dict or a table."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from scquorum._tables import Table, check_spelling, plain, read_table, tidy
from scquorum._utils import InputError, listing

_CLUSTER_TITLES = ("clusters", "clusterid", "metacluster", "node", "originalcluster", "oldcluster")
_NAME_TITLES = ("celltype", "population", "annotation", "name", "label", "newcluster")


def cluster_text(name: object) -> str:
    """Return a cluster's name as text, without the ".0" that a spreadsheet may add to a number."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", tidy(name))


def read_mapping(
    mapping: Mapping[Any, Any] | pd.Series | Table,
    clusters: Sequence[str],
    nodes: Sequence[str],
    key: str,
    key_added: str,
) -> dict[str, str]:
    """Return the name that is given to each of some `clusters` of `obs[key]`, or `nodes` of their tree."""
    known = [*clusters, *nodes]
    if isinstance(mapping, Mapping | pd.Series):
        pairs = _pairs_in_dict(mapping, known)
    else:
        pairs = list(_column_of_names(mapping, known, key, key_added).items())

    name_of: dict[str, str] = {}
    for given_cluster, given_name in pairs:
        if pd.isna(given_name) or tidy(given_name) in ("", "NA"):  # R writes NA for a gap
            continue
        cluster = cluster_text(given_cluster)
        name = tidy(given_name)
        if name_of.setdefault(cluster, name) != name:
            both = listing([name_of[cluster], name])
            raise InputError(f"Cluster {cluster!r} is given more than one name: {both}. Keep one.")

    unknown = [cluster for cluster in name_of if cluster not in known]
    if unknown:
        and_nodes = f", and the nodes of its tree {nodes[-1]!r} to {nodes[0]!r}" if nodes else ""
        raise InputError(
            f"`obs[{key!r}]` has no cluster {listing(unknown)}. Its clusters are {listing(clusters, 60)}{and_nodes}. "
            "Check that the mapping was made for this run."
        )
    if not name_of:
        raise InputError("`mapping` names no cluster.")
    check_spelling(pd.Series(name_of), "`mapping`")
    return name_of


def _pairs_in_dict(mapping: Mapping[Any, Any] | pd.Series, clusters: Sequence[str]) -> list[tuple[Any, Any]]:
    """Return pairs of a cluster and its name, from a dict that may have them either way round."""
    pairs = []
    for left, right in mapping.items():
        if pd.api.types.is_list_like(right):
            pairs += [(cluster, left) for cluster in right]
            continue
        could_be_cluster = cluster_text(left).isdigit() or cluster_text(left) in clusters
        if re.fullmatch(r"n?\d+", cluster_text(right)) and not could_be_cluster:
            pairs.append((right, left))
        else:
            pairs.append((left, right))
    return pairs


def _column_of_names(source: Table, clusters: Sequence[str], key: str, key_added: str) -> pd.Series:
    """Return the names in a table, indexed by cluster."""
    if isinstance(source, pd.DataFrame) and source.shape[1] == 1:
        return source.iloc[:, 0]
    known = set(clusters)

    def identify(cell: str) -> str | None:
        cluster = cluster_text(cell)
        return cluster if cluster in known else None

    titles = ("cluster", plain(key), *_CLUSTER_TITLES)
    table = read_table(source, titles, identify, f"the clusters of `obs[{key!r}]`")
    headings = {plain(heading): heading for heading in table}
    for title in (plain(key_added), *_NAME_TITLES):
        if title in headings:
            return table[headings[title]]
    if table.shape[1] != 1:
        raise InputError(f"The table needs a column {key_added!r} with the names. It has [{listing(table)}].")
    return table.iloc[:, 0]
