"""The columns and tables that a GeoWaVe consensus stores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from scquorum._utils import count
from scquorum.consensus import Consensus, Level, Nodes, Pool, phenotypes

#: A base cluster is lost if no population or subset matches it with a higher Jaccard index.
_LOST = 0.5


def base_cluster_names(methods: Sequence[str], names: Sequence[np.ndarray]) -> pd.DataFrame:
    """Return the method and the label of each base cluster, indexed by "method:label"."""
    method = np.repeat(methods, [len(labels) for labels in names]).astype(object)
    cluster = np.concatenate(names)
    return pd.DataFrame({"method": method, "cluster": cluster}, index=method + ":" + cluster)


def consensus_tables(
    base_clusters: pd.DataFrame, pool: Pool, consensus: Consensus, markers: Sequence[str], prefix: str = ""
) -> dict[str, Any]:
    """Return the entries of `uns` that `get` reads. Each label is `prefix` and a number."""
    levels = {"coarse": _level(consensus.populations, markers, prefix)}
    populations = levels["coarse"]["clusters"].index
    if consensus.subsets is not None:
        levels["fine"] = _level(consensus.subsets, markers, prefix)
        parents = np.empty(len(levels["fine"]["clusters"]), np.intp)
        parents[consensus.subsets.labels] = consensus.populations.labels
        levels["fine"]["clusters"]["population"] = pd.Categorical.from_codes(parents, populations)

    jaccard = np.max([_best_jaccard(level, pool.sizes) for level in levels.values()], axis=0)
    base_clusters = base_clusters.assign(
        size=pool.sizes,
        consensus=pd.Categorical.from_codes(consensus.of_base_clusters, populations),
        jaccard=jaccard,
        lost=jaccard <= _LOST,
    )

    tables = {"medians": pool.medians, "base_clusters": base_clusters, "levels": levels}
    if consensus.nodes is not None:
        tables["tree"] = _tree(consensus.nodes, levels["fine"]["clusters"]["size"].to_numpy(), markers)
    if consensus.scan is not None:
        tables["consensus_k"] = {"chosen": consensus.scan.k, "table": consensus.scan.table, "cdf": consensus.scan.cdf}
    return tables


def _level(level: Level, markers: Sequence[str], prefix: str) -> dict[str, Any]:
    sizes = count(level.labels)
    labels = [f"{prefix}{number}" for number in range(len(sizes))]
    clusters = pd.DataFrame({"size": sizes, "mixed_on": _listed(level.merges.mixed_on, markers)}, index=labels)
    return {"clusters": clusters, "overlap": level.overlap, "parted": level.merges.is_parted}


def _tree(nodes: Nodes, leaf_sizes: np.ndarray, markers: Sequence[str]) -> dict[str, Any]:
    tree = nodes.tree
    sizes = tree.sum_up(leaf_sizes)
    phenotype, marked_by = phenotypes(tree, nodes.expression, sizes, markers)
    mixed_on = _listed(nodes.merges.mixed_on, markers)
    columns = {"size": sizes, "phenotype": phenotype, "marked_by": marked_by, "mixed_on": mixed_on}
    return {
        "children": tree.children,
        "heights": tree.heights,
        "populations": nodes.of_populations,
        "nodes": pd.DataFrame(columns, index=tree.names()),
        "parted": nodes.merges.is_parted,
    }


def _listed(mixed_on: list[np.ndarray], markers: Sequence[str]) -> list[str]:
    return [", ".join(markers[i] for i in columns) for columns in mixed_on]


def _best_jaccard(level: dict[str, Any], base_sizes: np.ndarray) -> np.ndarray:
    """Return each base cluster's best match among the clusters of one level."""
    shared = level["overlap"]
    in_either = base_sizes[:, None] + level["clusters"]["size"].to_numpy() - shared
    return (shared / in_either).max(axis=1)
