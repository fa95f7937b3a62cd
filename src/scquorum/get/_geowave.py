"""The tables of a GeoWaVe run."""

import numpy as np
import pandas as pd

from scquorum._adata import (
    Data,
    MaskVar,
    Result,
    check_finite,
    check_inputs,
    check_rows,
    check_tables,
    has_markers,
    pooling_run,
    read_features,
    read_partitions,
    stored_consensus,
    var_positions,
)
from scquorum._utils import InputError, MissingResultError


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
    run = pooling_run(stored_consensus(adata, key))
    params = run.params
    is_chosen = layer is not None or mask_var is not None
    if as_clustered and is_chosen:
        raise InputError("`as_clustered` gives the stored medians, so it can't be combined with `layer` or `mask_var`.")
    table = pd.DataFrame(run["medians"], named_base_clusters(run).index, list(params["markers"]), copy=True)

    if params["use_rep"] is not None:
        if is_chosen or (has_markers(adata) and run.kind == "geowave" and not as_clustered):
            return _computed_medians(run, layer, mask_var)
    elif is_chosen:
        markers = table.columns
        if mask_var is not None:
            markers = adata.var_names[var_positions(adata, mask_var)]
        are_stored = layer in (None, params["layer"]) and len(markers) > 0 and markers.isin(table.columns).all()
        if not are_stored:
            return _computed_medians(run, layer or params["layer"], markers)
        table = table[list(markers)]
    check_tables(run)
    return table


def _computed_medians(run: Result, layer: str | None, mask_var: MaskVar) -> pd.DataFrame:
    """Find the medians of a run's base clusters in other columns than it used."""
    from scquorum.consensus import Pool

    if run.kind == "subcluster":
        raise InputError(
            f"{run.key!r} keeps the medians of the values that it clustered, and no others. Leave out `layer` and "
            "`mask_var`, or use `scq.get.marker_medians`."
        )
    check_rows(run, strict=True)
    check_inputs(run, strict=True)
    base = read_partitions(run.data, run.lineage.inputs)
    features = read_features(run.data, layer=layer, mask_var=mask_var)
    check_finite(run.data, features)
    values = Pool.of(features.rows, base.codes).medians

    # By name, because saving an object may reorder its categories.
    clusters = named_base_clusters(run)
    names = []
    for method, labels in zip(clusters["method"].unique(), base.names, strict=True):
        names += [f"{method}:{label}" for label in labels]
    return pd.DataFrame(values, names, features.names).reindex(clusters.index)


def named_base_clusters(run: Result) -> pd.DataFrame:
    """Return the stored table of base clusters, with every cluster called as it is in `obs` now."""
    source = pooling_run(run)
    table = source["base_clusters"].copy()
    if source.kind == "geowave":  # a subclustering's partitions aren't in `obs`
        labels = []
        for method, column in zip(table["method"].unique(), source.lineage.inputs, strict=True):
            present_names = source.names(column)
            labels += [present_names[label] for label in table.loc[table["method"] == method, "cluster"]]
        table["cluster"] = labels
        table.index = [f"{method}:{label}" for method, label in zip(table["method"], labels, strict=True)]
    if source is not run:
        level = run["levels"]["coarse"]
        table["consensus"] = pd.Categorical.from_codes(level["overlap"].argmax(axis=1), level["clusters"].index)
    table["consensus"] = table["consensus"].cat.rename_categories(run.names(run.key))
    return table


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
    `consensus` cluster that it went to. With a tree, that is the one with most of its cells. Otherwise it is its
    median's group, or NaN if the group won no cell in the vote. `jaccard` is its best match among the populations and
    subsets, and it is `lost` if that is 0.5 or less.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(500, n_populations=3)
    >>> scq.tl.geowave(adata, ["population"], n_clusters=3)
    >>> scq.get.base_clusters(adata)["size"].tolist()
    [255, 153, 92]
    """
    run = stored_consensus(adata, key)
    check_tables(run, key)
    return named_base_clusters(run)


def dendrogram(adata: Data, *, key: str = "geowave") -> pd.DataFrame:
    """Get the base clusters as a dendrogram.

    Where there is a :func:`tree`, each population is one branch, and they join as they do there. Within a population,
    medians join by average linkage, at heights that are scaled to lie below the cut. Otherwise it is the tree of the
    medians under the run's `linkage`, `metric` and `scale`, which agglomerative clustering cuts.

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
    from scquorum.consensus import Tree, link_by_population

    run = stored_consensus(adata, key)
    check_tables(run)
    source = pooling_run(run)
    points = np.asarray(source["medians"])
    sizes = source["base_clusters"]["size"].to_numpy()
    order = np.lexsort((*points.T, -sizes))  # the run's own order, so that ties break alike
    points = points[order]
    if "tree" in source.entry:
        nodes = run["tree"]["populations"][run["levels"]["coarse"]["overlap"].argmax(axis=1)]
        tree = link_by_population(points, nodes[order], Tree.of(source["tree"]["children"], source["tree"]["heights"]))
    else:
        if run.params["scale"]:
            points = minmax_scale(points)
        tree = build_tree(points, run.params["linkage"], run.params["metric"])

    # Leaves go back to their rows of the medians. Inner nodes keep their numbers, which follow those of the leaves.
    node_numbers = np.append(order, len(order) + np.arange(len(tree)))
    left, right = node_numbers[tree[:, :2].astype(int)].T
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
    run = stored_consensus(adata, key)
    check_tables(run)
    if "consensus_k" not in run.entry:
        raise MissingResultError(f'{key!r} holds no scan over k. Run `scq.tl.geowave(adata, n_clusters="consensus")`.')
    scan = run["consensus_k"]
    table = scan["table"].set_index("k")
    if cdf:
        grid = pd.Index(np.linspace(0, 1, scan["cdf"].shape[1]).round(6), name="consensus")
        return pd.DataFrame(scan["cdf"], table.index, grid, copy=True)
    return table.assign(chosen=table.index == scan["chosen"])
