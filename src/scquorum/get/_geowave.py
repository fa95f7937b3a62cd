"""The tables of a GeoWaVe run."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from scquorum._adata import (
    Data,
    MaskVar,
    check_current,
    check_finite,
    is_mudata,
    read_features,
    read_partitions,
    stored,
    var_positions,
)
from scquorum._channels import MAX_CHANNELS
from scquorum._utils import InputError, MissingResultError, StaleResultError, count


def medians(
    adata: Data,
    *,
    key: str = "geowave",
    layer: str | None = None,
    mask_var: MaskVar = None,
    as_clustered: bool = False,
) -> pd.DataFrame:
    """Get the geometric median of each base cluster, unscaled.

    After a run on a representation (`use_rep`), the medians of the markers are computed now, if `X` has at most 500
    columns or `layer` or `mask_var` is given. Otherwise, and for a MuData, they are those of the representation.

    Parameters
    ----------
    adata
        The data, after :func:`~scquorum.tl.geowave`.
    key
        The key of that run.
    layer
        The values to use. By default they are those that were clustered, or else `X`.
    mask_var
        The markers. If all of them were clustered, these are columns of the stored medians. Otherwise the medians are
        computed over just these markers.
    as_clustered
        Return the medians that were grouped, even if they are of a representation.

    Returns
    -------
    Base clusters x markers, with the rows of :func:`base_clusters`.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(500, n_populations=3)
    >>> scq.tl.geowave(adata, ["population"], n_clusters=2)
    >>> scq.get.medians(adata).index.tolist()
    ['population:pop0', 'population:pop1', 'population:pop2']
    """
    run = stored(adata, key, "geowave")
    params, is_named = run["params"], layer is not None or mask_var is not None
    if as_clustered and is_named:
        raise InputError("`as_clustered` gives the stored medians, so it can't be combined with `layer` or `mask_var`.")
    table = pd.DataFrame(run["medians"], run["base_clusters"].index, list(params["markers"]), copy=True)

    if params["use_rep"] is not None:
        has_markers = not is_mudata(adata) and 0 < adata.n_vars <= MAX_CHANNELS and adata.X is not None
        if is_named or (has_markers and not as_clustered):
            return _computed(adata, key, layer, mask_var)
    elif is_named:
        names = table.columns if mask_var is None else adata.var_names[var_positions(adata.var, mask_var)]
        if layer not in (None, params["layer"]) or len(names) == 0 or not names.isin(table.columns).all():
            return _computed(adata, key, layer or params["layer"], names)
        table = table[list(names)]
    check_current(adata, key, strict=False)
    return table


def _computed(adata: Data, key: str, layer: str | None, mask_var: MaskVar) -> pd.DataFrame:
    """Find the medians of a run's base clusters in other columns than it used."""
    from scquorum.consensus import Pool

    check_current(adata, key, strict=True)
    run = adata.uns[key]
    clusters = run["base_clusters"]
    base = read_partitions(adata, list(run["params"]["partitions"]))
    # By name, because saving an object may reorder its categories.
    methods = zip(clusters["method"].unique(), base.names, strict=True)
    sizes = pd.Series(
        np.concatenate([count(codes) for codes in base.codes]),
        [f"{method}:{name}" for method, names in methods for name in names],
    )
    if sizes.to_dict() != clusters["size"].to_dict():
        raise StaleResultError(
            f"The partitions in `obs` have changed since `uns[{key!r}]` was made. Rerun `tl.geowave`, or pass "
            "`as_clustered=True` for the stored medians."
        )
    features = read_features(adata, layer=layer, mask_var=mask_var)
    check_finite(adata, features)
    return pd.DataFrame(Pool.of(features.rows, base.codes).medians, sizes.index, features.names).reindex(clusters.index)


def _run(adata: Data, key: str) -> Mapping[str, Any]:
    run = stored(adata, key, "geowave")
    check_current(adata, key, strict=False)
    return run


def base_clusters(adata: Data, *, key: str = "geowave") -> pd.DataFrame:
    """Get the origin, size and fate of each base cluster.

    Parameters
    ----------
    adata
        The data, after :func:`~scquorum.tl.geowave`.
    key
        The key of that run.

    Returns
    -------
    A row for each base cluster, named "method:cluster", with its `method`, its `cluster` there, its `size` and the
    `consensus` cluster that its median was grouped into. That is NaN if the group won no cell in the vote. `jaccard`
    is its best match among the populations and subsets, and it is `lost` if that is 0.5 or less.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(500, n_populations=3)
    >>> scq.tl.geowave(adata, ["population"], n_clusters=3)
    >>> scq.get.base_clusters(adata)["size"].tolist()
    [255, 153, 92]
    """
    return _run(adata, key)["base_clusters"].copy()


def dendrogram(adata: Data, *, key: str = "geowave") -> pd.DataFrame:
    """Get the tree of the medians, under the run's `linkage`, `metric` and `scale`.

    Agglomerative clustering at a given `n_clusters` is a cut of this tree. Other groupings, the default among
    them, needn't follow it.

    Parameters
    ----------
    adata
        The data, after :func:`~scquorum.tl.geowave`.
    key
        The key of that run.

    Returns
    -------
    SciPy's linkage matrix, with the columns `left`, `right`, `height` and `size`. Leaves are rows of :func:`medians`.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(500, n_populations=3)
    >>> scq.tl.geowave(adata, ["population"], n_clusters=2)
    >>> scq.get.dendrogram(adata)["size"].tolist()
    [2, 3]
    """
    from sklearn.preprocessing import minmax_scale

    from scquorum.cluster import build_tree

    run = _run(adata, key)
    params, points = run["params"], np.asarray(run["medians"])
    order = np.lexsort((*points.T, -run["base_clusters"]["size"].to_numpy()))  # the run's order, so ties break alike
    points = minmax_scale(points[order]) if params["scale"] else points[order]
    tree = build_tree(points, params["linkage"], params["metric"])
    left, right = np.append(order, len(order) + np.arange(len(tree)))[tree[:, :2].astype(int)].T
    return pd.DataFrame({"left": left, "right": right, "height": tree[:, 2], "size": tree[:, 3].astype(int)})


def consensus_k(adata: Data, *, key: str = "geowave", cdf: bool = False) -> pd.DataFrame:
    """Get the evidence on which `n_clusters="consensus"` chose the number of clusters.

    Parameters
    ----------
    adata
        The data, after :func:`~scquorum.tl.geowave` with `n_clusters="consensus"`.
    key
        The key of that run.
    cdf
        Return the CDFs instead: for consensus values from 0 to 1, the share of pairs of medians at or below each.

    Returns
    -------
    A row for each `k` (the index), with the `area` under its CDF, the relative gain on the k before (`delta_area`),
    the share of ambiguous pairs (`pac`) and whether it was `chosen`.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(500, n_populations=6)
    >>> scq.tl.geowave(adata, ["population"], n_clusters="consensus", k_range=(2, 4))
    >>> list(scq.get.consensus_k(adata)), scq.get.consensus_k(adata, cdf=True).shape
    (['area', 'delta_area', 'pac', 'chosen'], (3, 101))
    """
    run = _run(adata, key)
    if "consensus_k" not in run:
        raise MissingResultError(f'{key!r} holds no scan over k. Run `scq.tl.geowave(adata, n_clusters="consensus")`.')
    scan = run["consensus_k"]
    table = scan["table"].set_index("k")
    if cdf:
        grid = pd.Index(np.linspace(0, 1, scan["cdf"].shape[1]).round(6), name="consensus")
        return pd.DataFrame(scan["cdf"], table.index, grid, copy=True)
    return table.assign(chosen=table.index == scan["chosen"])
