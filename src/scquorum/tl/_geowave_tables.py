"""The tables that a GeoWaVe consensus stores."""

from typing import Any

import numpy as np
import pandas as pd

from scquorum._adata import Partitions
from scquorum._utils import count
from scquorum.consensus import Consensus, Level, Pool

#: A base cluster is lost if no population or subset matches it with a higher Jaccard index.
_LOST = 0.5


def base_cluster_names(base: Partitions) -> pd.DataFrame:
    """Return the method and the label of each base cluster, indexed by "method:label"."""
    method = np.repeat(base.methods, [len(names) for names in base.names]).astype(object)
    cluster = np.concatenate(base.names)
    return pd.DataFrame({"method": method, "cluster": cluster}, index=method + ":" + cluster)


def consensus_tables(base_clusters: pd.DataFrame, pool: Pool, consensus: Consensus) -> dict[str, Any]:
    """Return the entries of `uns` that `get` reads."""
    levels = {"coarse": _level(consensus.populations)}
    populations = levels["coarse"]["clusters"].index
    if consensus.subsets is not None:
        levels["fine"] = _level(consensus.subsets)
        parents = np.empty(len(levels["fine"]["clusters"]), np.intp)
        parents[consensus.subsets.labels] = consensus.populations.labels
        levels["fine"]["clusters"]["population"] = pd.Categorical.from_codes(parents, populations)

    population = consensus.numbering[consensus.groups]
    population[population >= len(populations)] = -1  # its group won no cell
    jaccard = np.max([_best_jaccard(level, pool.sizes) for level in levels.values()], axis=0)
    base_clusters = base_clusters.assign(
        size=pool.sizes,
        consensus=pd.Categorical.from_codes(population, populations),
        jaccard=jaccard,
        lost=jaccard <= _LOST,
    )

    tables = {"medians": pool.medians, "base_clusters": base_clusters, "levels": levels}
    if consensus.scan is not None:
        tables["consensus_k"] = {"chosen": consensus.scan.k, "table": consensus.scan.table, "cdf": consensus.scan.cdf}
    return tables


def _level(level: Level) -> dict[str, Any]:
    sizes = count(level.labels)
    clusters = pd.DataFrame({"size": sizes}, index=np.arange(len(sizes)).astype(str))
    return {"clusters": clusters, "overlap": level.overlap}


def _best_jaccard(level: dict[str, Any], base_sizes: np.ndarray) -> np.ndarray:
    """Return each base cluster's best match among the clusters of one level."""
    shared = level["overlap"]
    in_either = base_sizes[:, None] + level["clusters"]["size"].to_numpy() - shared
    return (shared / in_either).max(axis=1)
