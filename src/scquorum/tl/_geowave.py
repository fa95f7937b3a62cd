"""The GeoWaVe consensus."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from scquorum._adata import (
    Data,
    Features,
    MaskVar,
    Partitions,
    check_finite,
    check_transformed,
    describe,
    features_for,
    is_result,
    keys,
    read_partitions,
    store,
    target,
)
from scquorum._rows import fingerprint
from scquorum._utils import InputError, Seed, as_categorical, as_seed, count, limit_threads, listing, warn
from scquorum.cluster import ClusterCounts, candidate_ks
from scquorum.consensus import Consensus, Grouping, Level, Pool, fit_consensus


def geowave(
    adata: Data,
    partitions: str | Sequence[str] = "ensemble",
    *,
    n_clusters: int | str = "auto",
    metaclusterer: Any = None,
    linkage: str = "average",
    metric: str = "euclidean",
    scale: bool = False,
    k_range: ClusterCounts = (2, 50),
    layer: str | None = None,
    use_rep: str | None = None,
    mask_var: MaskVar = None,
    allow_raw: bool = False,
    key_added: str = "geowave",
    n_jobs: int | None = None,
    rng: Seed = 0,
    copy: bool = False,
) -> Data | None:
    """Find the clusters that several partitions agree on (Burton et al. 2023).

    The clusters of all partitions are pooled, their geometric medians are grouped, and each cell goes to a group by a
    vote of its own clusters, weighted by its distance to their medians. A second call reuses the stored medians,
    unless the data or the partitions have changed.

    Parameters
    ----------
    adata
        An AnnData, or a MuData with a joint representation.
    partitions
        The key of a :func:`ensemble` run, or a list of `obs` columns from any tool. NaN and -1 abstain.
    n_clusters
        `"auto"` needs no tuning and also gives a fine level. A number is the published algorithm and nothing more.
        `"silhouette"` and `"consensus"` (Monti's resampling) choose that number from `k_range`.
    metaclusterer
        `"agglomerative"`, `"kmeans"`, `"affinity_propagation"`, `"mean_shift"`, any estimator with `fit_predict`, or
        your own group for each row of :func:`scquorum.get.medians` (a list, dict or Series). With `n_clusters="auto"`,
        the first two choose by the silhouette and an estimator is used as you set it up.
    linkage, metric
        For agglomerative clustering, as in SciPy.
    scale
        Scale each marker of the medians to the range 0 to 1 before grouping them, as CytoCluster does.
    k_range
        A `(smallest, largest)` pair, or a range or list of numbers of clusters.
    layer, use_rep, mask_var, allow_raw
        As in :func:`ensemble`. By default, what that run used.
    key_added
        The key in `uns` and `obs`.
    n_jobs
        The number of threads; by default every core. It doesn't change the labels.
    rng
        The seed.
    copy
        Return a changed copy instead of changing `adata`.

    Returns
    -------
    `None`, or the copy. Sets:

    `obs["geowave"]`
        The populations, numbered by falling size.
    `obs["geowave_fine"]`
        At most 60 subsets, nested in the populations. Only with the default `n_clusters` and `metaclusterer`.
    `obs["geowave_confidence"]`
        From 0 to 1: how far the cell's companions in the base partitions share its label. It is not a probability.
    `uns["geowave"]`
        The parameters, the medians, and the base clusters' overlap with each level.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(1000, n_populations=3)
    >>> scq.tl.ensemble(adata)
    >>> scq.tl.geowave(adata)
    >>> adata.obs["geowave"].value_counts().to_dict()
    {'0': 510, '1': 306, '2': 184}
    """
    adata = target(adata, key_added, "geowave", copy=copy)
    base, seed = read_partitions(adata, partitions), as_seed(rng)
    written = (key_added, keys.fine_column(key_added), keys.confidence_column(key_added))
    if overwritten := set(written) & set(base.columns):
        raise InputError(f"The result would overwrite the partition {listing(overwritten)}. Pass another `key_added`.")
    table = _base_clusters(base)
    grouping = Grouping(n_clusters, _aligned(metaclusterer, table.index), linkage, metric, scale, k_range)

    with limit_threads(n_jobs):
        features = features_for(adata, base, layer=layer, use_rep=use_rep, mask_var=mask_var)
        ensemble = _ensemble_params(adata, base, features)
        digest = fingerprint(features.rows, base.codes)
        earlier = (run for run in adata.uns.values() if is_result(run, "geowave") and run["fingerprint"] == digest)
        medians = next((np.array(run["medians"]) for run in earlier), None)
        if medians is None:
            check_finite(adata, features)
        if ensemble is None and not allow_raw:
            check_transformed(adata, features)
        pool = Pool.of(features.rows, base.codes, medians)
        consensus = fit_consensus(features.rows, pool, grouping, seed)

    obs = {key_added: as_categorical(consensus.populations.labels)}
    if consensus.subsets is not None:
        obs[keys.fine_column(key_added)] = as_categorical(consensus.subsets.labels)
    obs[keys.confidence_column(key_added)] = consensus.confidence
    n_found = len(obs[key_added].categories)
    if not isinstance(n_clusters, str) and n_found < n_clusters:
        warn(
            f"Of the {n_clusters} groups of medians, {n_found} won cells in the vote, so there are {n_found} clusters."
        )
    params = {
        **features.params,
        "partitions": base.columns,
        "ensemble": ensemble,
        "n_clusters": n_clusters,
        "metaclusterer": _stored_form(grouping),
        "linkage": linkage,
        "metric": metric,
        "scale": scale,
        "k_range": candidate_ks(k_range),
        "allow_raw": allow_raw,
        "rng": seed,
    }
    tables = {"fingerprint": digest, **_tables(table, pool, consensus)}
    store(adata, key_added, "geowave", params=params, obs=obs, tables=tables, outdated=written)
    return adata if copy else None


def _base_clusters(base: Partitions) -> pd.DataFrame:
    method = np.repeat(base.methods, [len(names) for names in base.names]).astype(object)
    cluster = np.concatenate(base.names)
    return pd.DataFrame({"method": method, "cluster": cluster}, index=method + ":" + cluster)


def _aligned(metaclusterer: Any, index: pd.Index) -> Any:
    """Put a grouping that is given by name in the order of the medians."""
    if not isinstance(metaclusterer, Mapping | pd.Series) or isinstance(
        getattr(metaclusterer, "index", 0), pd.RangeIndex
    ):
        return metaclusterer
    groups = pd.Series(metaclusterer)
    if len(missing := index.difference(groups.index, sort=False)):
        raise InputError(f"`metaclusterer` gives no group for {listing(missing)}. Name every row of `get.medians`.")
    return groups[index].to_numpy()


def _stored_form(grouping: Grouping) -> Any:
    if grouping.kind == "estimator":
        return describe(grouping.metaclusterer)
    return "given" if grouping.kind == "given" else grouping.metaclusterer


def _ensemble_params(adata: Data, base: Partitions, features: Features) -> dict[str, Any] | None:
    """Return the parameters that make these partitions from these features, if `tl.ensemble` alone did."""
    if base.ensemble is None:
        return None
    run = adata.uns[base.ensemble]
    params = run["params"]
    same_features = (params["layer"], params["use_rep"], list(params["markers"])) == (
        features.layer,
        features.use_rep,
        features.names,
    )
    if not same_features or not set(base.columns) <= set(run["obs_columns"]):
        return None
    methods = [column.removeprefix(f"{base.ensemble}_") for column in base.columns]
    return {"methods": methods, **{name: params[name] for name in ("estimators", "sample_key", "train_size", "rng")}}


def _tables(table: pd.DataFrame, pool: Pool, consensus: Consensus) -> dict[str, Any]:
    levels = {"coarse": _level(consensus.populations)}
    names, label = levels["coarse"]["clusters"].index, consensus.numbering[consensus.groups]
    table = table.assign(
        size=pool.sizes, consensus=pd.Categorical.from_codes(np.where(label < len(names), label, -1), names)
    )
    if consensus.subsets is not None:
        levels["fine"] = _level(consensus.subsets)
        parents = np.empty(consensus.subsets.overlap.shape[1], np.intp)
        parents[consensus.subsets.labels] = consensus.populations.labels
        levels["fine"]["clusters"]["population"] = pd.Categorical.from_codes(parents, names)

    matches = []
    for level in levels.values():
        shared = level["overlap"]
        matches.append((shared / (pool.sizes[:, None] + level["clusters"]["size"].to_numpy() - shared)).max(axis=1))
    table["jaccard"] = np.max(matches, axis=0)
    table["lost"] = table["jaccard"] <= 0.5
    tables = {"medians": pool.medians, "base_clusters": table, "levels": levels}
    if (scan := consensus.scan) is not None:
        tables["consensus_k"] = {"chosen": scan.k, "table": scan.table, "cdf": scan.cdf}
    return tables


def _level(level: Level) -> dict[str, Any]:
    sizes = count(level.labels)
    return {
        "clusters": pd.DataFrame({"size": sizes}, index=np.arange(len(sizes)).astype(str)),
        "overlap": level.overlap,
    }
