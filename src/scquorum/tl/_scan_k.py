"""Choosing the number of consensus clusters by internal indices."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any, Literal

import numpy as np

from scquorum._adata import (
    Data,
    Features,
    MaskVar,
    Partitions,
    check_finite,
    check_ready,
    describe,
    features_for,
    read_partitions,
    store,
    target,
)
from scquorum._rows import Rows
from scquorum._utils import InputError, Seed, as_seed, by_size, check_choice, derive_seed, limit_threads
from scquorum.consensus import Grouping, IndexScan, Pool, values_to_try, vote
from scquorum.consensus.graph import METHODS, GraphEnsemble


def scan_k(
    adata: Data,
    partitions: str | Sequence[str] = "ensemble",
    *,
    method: Literal["geowave", "mcla", "hgpa", "hbgf", "cspa"] = "geowave",
    values: Iterable[int] | None = None,
    criterion: Literal["all", "calinski_harabasz", "davies_bouldin", "distortion", "silhouette"] = "all",
    n_resamples: int = 100,
    sample_size: int = 1000,
    balanced: bool = False,
    metaclusterer: Any = None,
    linkage: str = "average",
    metric: str = "euclidean",
    scale: bool = False,
    layer: str | None = None,
    use_rep: str | None = None,
    mask_var: MaskVar = None,
    allow_raw: bool = False,
    key_added: str = "scan_k",
    n_jobs: int | None = None,
    rng: Seed = 0,
    copy: bool = False,
) -> Data | None:
    """Score a consensus at each number of clusters by four internal indices, as the GeoWaVe paper does.

    Each k is scored on the same resamples of cells by Calinski-Harabasz, Davies-Bouldin, distortion and silhouette.
    All four favour a few round, well-separated clusters, and a resample holds few cells of a rare population. No labels
    are stored: pass the number to :func:`geowave` or :func:`graph_consensus`.

    Parameters
    ----------
    adata
        An AnnData, or a MuData with a joint representation.
    partitions
        The key of an :func:`ensemble` run, or a list of `obs` columns from any tool.
    method
        "geowave", or a method of :func:`graph_consensus`.
    values
        The numbers of clusters to try. By default, from the fewest to the most that a base partition has, thinned to
        60 if there are more.
    criterion
        The index whose median over resamples picks the number. For distortion, that is the elbow of its curve. "all"
        ranks the numbers by each index and takes the best median rank.
    n_resamples, sample_size
        The number of resamples and the cells in each, drawn without replacement. A resample takes at most 80% of them.
    balanced
        As in :func:`graph_consensus`.
    metaclusterer, linkage, metric, scale
        As in :func:`geowave`. The meta-clusterer must take a number of clusters.
    layer, use_rep, mask_var, allow_raw
        As in :func:`ensemble`. By default, what that run used.
    key_added
        The key in `uns`.
    n_jobs
        The number of threads. It doesn't change the result.
    rng
        The seed.
    copy
        Return a copy and leave `adata` as it is.

    Returns
    -------
    The copy if `copy=True`, otherwise `None`. Sets this field:

    `uns[key_added]`
        `params`, the chosen `n_clusters`, and the `scan` that :func:`~scquorum.get.scan_k` reads.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(300, n_populations=4)
    >>> adata.obs["high"] = adata.X[:, 0] > 0.3
    >>> scq.tl.scan_k(adata, ["population", "high"], n_resamples=10)
    >>> adata.uns["scan_k"]["n_clusters"]
    4
    """
    check_choice("method", method, ["geowave", *METHODS])
    scan = IndexScan(criterion, n_resamples, sample_size)
    grouping = Grouping(2, metaclusterer, linkage, metric, scale)  # the scan sets the number of clusters
    if method == "geowave" and balanced:
        raise InputError("`balanced` applies to the graph methods only. Leave it out.")
    if method != "geowave" and grouping != Grouping(2):
        raise InputError("`metaclusterer`, `linkage`, `metric` and `scale` apply to GeoWaVe only. Leave them out.")
    adata = target(adata, key_added, "scan_k", copy=copy)
    seed = as_seed(rng)
    base = read_partitions(adata, partitions)

    with limit_threads(n_jobs):
        features = checked_features(adata, base, allow_raw, layer=layer, use_rep=use_rep, mask_var=mask_var)
        if method == "geowave":
            labels_at, most_clusters = _geowave_at_any_k(features.rows, base, grouping, seed)
        else:
            ensemble = GraphEnsemble(base.codes, method, balanced=balanced, seed=derive_seed(seed, "cut"))
            labels_at, most_clusters = ensemble.labels, ensemble.most_clusters
        values = values_to_try(values, [len(names) for names in base.names], most_clusters)
        chosen, table = scan.run(features.rows, labels_at, values, derive_seed(seed, "scan"))

    params = {
        **asdict(scan),
        "partitions": base.columns,
        "method": method,
        "values": values,
        "balanced": balanced,
        "metaclusterer": describe(metaclusterer) if grouping.kind == "estimator" else metaclusterer,
        "linkage": linkage,
        "metric": metric,
        "scale": scale,
        "allow_raw": allow_raw,
        "rng": seed,
    }
    tables = {"n_clusters": chosen, "scan": table}
    store(adata, key_added, "scan_k", params=params, features=features, inputs=base.columns, tables=tables)
    return adata if copy else None


def checked_features(
    data: Data, base: Partitions, allow_raw: bool, *, layer: str | None, use_rep: str | None, mask_var: MaskVar
) -> Features:
    """Read the values on which clusters are judged, and refuse those on which distances mean nothing."""
    features = features_for(data, base, layer=layer, use_rep=use_rep, mask_var=mask_var)
    check_finite(data, features)
    # `tl.ensemble` has checked its own values, or was told not to.
    are_checked = base.ensemble is not None and layer is None and use_rep is None and mask_var is None
    if not allow_raw and not are_checked:
        check_ready(data, features)
    return features


def _geowave_at_any_k(
    rows: Rows, base: Partitions, grouping: Grouping, seed: int
) -> tuple[Callable[[int, np.ndarray], np.ndarray], int]:
    """Pool the medians once. Return a function that labels some cells at any k, and the largest k."""
    pool = Pool.of(rows, base.codes)

    def labels_at(k: int, cells: np.ndarray) -> np.ndarray:
        groups, _ = replace(grouping, n_clusters=k)(pool, seed)
        winners = vote(rows, pool.members, pool.medians, groups)
        return by_size(winners[cells])

    return labels_at, len(np.unique(pool.medians, axis=0))
