"""The GeoWaVe consensus."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from scquorum._adata import (
    Data,
    Features,
    FieldChange,
    MaskVar,
    Partitions,
    check_finite,
    check_ready,
    describe,
    describing_features,
    features_for,
    keys,
    read_partitions,
    store,
    target,
    whole_results,
)
from scquorum._rows import fingerprint
from scquorum._utils import InputError, Seed, as_categorical, as_seed, limit_threads, listing, warn
from scquorum.cluster import ClusterCounts, candidate_ks
from scquorum.consensus import Consensus, Grouping, Pool, fit_consensus

from ._geowave_tables import base_cluster_names, consensus_tables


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
        `"auto"` needs no tuning, and builds a tree of populations: see :class:`~scquorum.consensus.PopulationTree`.
        A number is the published algorithm, except that under the default options a handful of outlying cells
        doesn't count as one of the clusters; with `metaclusterer="agglomerative"` it does. A cohort's default
        ensemble is grouped by k-means, weighted by size. `"silhouette"` and
        `"consensus"` (Monti's resampling) choose that number from `k_range`.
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
        The tree's leaves: at most 100 subsets, nested in the populations. Only where there is a tree.
    `obs["geowave_confidence"]`
        From 0 to 1: how far the cell's companions in the base partitions share its label, and its mode if the
        population has two. It is not a probability.
    `uns["geowave"]`
        The parameters, the medians, the base clusters' overlap with each level, and the tree.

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
    base = read_partitions(adata, partitions)
    seed = as_seed(rng)
    own_columns = [key_added, keys.fine_column(key_added), keys.confidence_column(key_added)]
    overwritten = [column for column in own_columns if column in base.columns]
    if overwritten:
        raise InputError(f"The result would overwrite the partition {listing(overwritten)}. Pass another `key_added`.")
    base_clusters = base_cluster_names(base.methods, base.names)
    metaclusterer = _in_order_of_medians(metaclusterer, base_clusters.index)
    grouping = Grouping(n_clusters, metaclusterer, linkage, metric, scale, k_range)

    with limit_threads(n_jobs):
        features = features_for(adata, base, layer=layer, use_rep=use_rep, mask_var=mask_var)
        ensemble = _ensemble_params(base, features)
        pool = Pool.of(features.rows, base.codes, _kinds_of_methods(base))
        check_finite(adata, features)
        if ensemble is None and not allow_raw:  # `tl.ensemble` has checked its own values, or was told not to
            check_ready(adata, features)
        digest = fingerprint(features.rows, base.codes)
        pool = replace(pool, known_medians=_earlier_medians(adata, digest))
        markers = describing_features(adata, features)
        consensus = fit_consensus(features.rows, pool, grouping, seed, None if markers is features else markers.rows)

    obs = _obs_columns(consensus, key_added)
    n_found = len(obs[key_added].categories)
    if not isinstance(n_clusters, str) and n_found < n_clusters:
        warn(
            f"Of the {n_clusters} groups of medians, {n_found} won cells in the vote, so there are {n_found} clusters."
        )
    params = {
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
    store(
        adata,
        key_added,
        "geowave",
        params=params,
        features=features,
        inputs=base.columns,
        obs=obs,
        tables={"fingerprint": digest, **consensus_tables(base_clusters, pool, consensus, markers.names)},
        outdated=own_columns,
    )
    return adata if copy else None


def _in_order_of_medians(metaclusterer: Any, base_clusters: pd.Index) -> Any:
    """Put a grouping that is given by the base clusters' names in their order. Anything else stays as it is."""
    if not isinstance(metaclusterer, Mapping | pd.Series):
        return metaclusterer
    if isinstance(metaclusterer, pd.Series) and isinstance(metaclusterer.index, pd.RangeIndex):
        return metaclusterer
    groups = pd.Series(metaclusterer)
    missing = base_clusters.difference(groups.index, sort=False)
    if len(missing):
        raise InputError(f"`metaclusterer` gives no group for {listing(missing)}. Name every row of `get.medians`.")
    return groups[base_clusters].to_numpy()


def _earlier_medians(adata: Data, digest: str) -> np.ndarray | None:
    """Return the medians of an earlier run on the very same values and partitions."""
    for run in whole_results(adata, "geowave"):
        if run["fingerprint"] == digest:
            return np.array(run["medians"])
    return None


def _kinds_of_methods(base: Partitions) -> list[str]:
    """Name the class that made each partition that `tl.ensemble` made."""
    run = base.ensemble
    if run is None:
        return []
    kinds = {keys.partition_column(run.key, name): own["class"] for name, own in run.params["estimators"].items()}
    return [str(kinds[column]) for column in base.columns if column in kinds]


def _ensemble_params(base: Partitions, features: Features) -> dict[str, Any] | None:
    """Return the parameters that make these partitions from these features, if `tl.ensemble` alone did."""
    run = base.ensemble
    if run is None or not set(base.columns) <= set(run.obs_columns):
        return None
    params = run.params
    if (params["layer"], params["use_rep"]) != (features.layer, features.use_rep):
        return None
    if list(params["markers"]) != features.names:
        return None
    if any(run.change(column) is FieldChange.EDITED for column in base.columns):
        return None
    methods = [column.removeprefix(f"{run.key}_") for column in base.columns]
    return {"methods": methods, **{name: params[name] for name in ("estimators", "sample_key", "train_size", "rng")}}


def _obs_columns(consensus: Consensus, key: str) -> dict[str, Any]:
    obs: dict[str, Any] = {key: as_categorical(consensus.populations.labels)}
    if consensus.subsets is not None:
        obs[keys.fine_column(key)] = as_categorical(consensus.subsets.labels)
    obs[keys.confidence_column(key)] = consensus.confidence
    return obs


def _stored_form(grouping: Grouping) -> Any:
    if grouping.kind == "estimator":
        return describe(grouping.metaclusterer)
    if grouping.kind == "given":
        return "given"
    return grouping.metaclusterer
