"""Plots of a stability assessment."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from scquorum import get
from scquorum._utils import InputError, check_choice
from scquorum.stability import DISSOLVED, RECOVERED, REFIT

from ._layout import FONT_SIZE, GREY, SYMBOLS, color_of, colorbar, finish, legend, one_axes, short_name, square_heatmap
from ._stability_strips import strip_size, strips


def stability(data: Any, *, metric: str = "ari", key: str = "stability", ax: Axes | None = None) -> Axes:
    """Plot the agreement of every pair of runs in each arm, with its median and quartiles, and the null beside it.

    The numbers are `pairs` and `null` of :func:`scquorum.get.stability`.

    Parameters
    ----------
    data
        The data.
    metric
        "ari", or "ami" or "fmi" if they were computed. The null is shown for ARI.
    key
        The `key_added` of :func:`scquorum.tl.stability`.
    ax
        Axes to draw in.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(100)
    >>> scq.tl.stability(adata, lambda a: a.X[:, 0] > a.X[:, 0].mean(), n_resamples=4)
    >>> ax = scq.pl.stability(adata)
    """
    result = get.stability(data, key=key)
    rows, colors = {}, []
    for i, arm in enumerate(result.summary(metric).itertuples()):
        n_left_out = arm.n_too_small + arm.n_one_cluster_pairs
        notes = [f"{arm.n_comparisons:,} pairs", f"{n_left_out:,} left out" * bool(n_left_out)]
        notes.append(f"{arm.n_failed} runs failed" * bool(arm.n_failed))
        label = f"{short_name(arm.Index)}\n{', '.join(filter(None, notes))}"
        rows[label] = result.pairs.loc[result.pairs["arm"] == arm.Index, metric]
        colors.append(color_of(i))
        if metric == "ari" and len(result.null) and arm.Index == result.null_arm:
            test = result.null_test
            rows[f"null\nmeans of {test['n_null']} sets, p = {test['p_value']:.2g}"] = result.null["mean"]
            colors.append("0.45")
    ax = one_axes(ax, strip_size(rows, 0.55))
    strips(ax, rows, colors)
    ax.set_xlim(min(0, ax.dataLim.x0) - 0.03, 1.03)
    return finish(ax, f"{metric.upper()} between runs")


def stability_overlap(data: Any, *, metric: str = "ari", key: str = "stability", ax: Axes | None = None) -> Axes:
    """Plot the agreement of each pair of runs against the number of observations that they share.

    The numbers are `pairs` of :func:`scquorum.get.stability`. Pairs that were left out are ticks along the bottom.

    Parameters
    ----------
    data
        The data.
    metric
        "ari", or "ami" or "fmi" if they were computed.
    key
        The `key_added` of :func:`scquorum.tl.stability`.
    ax
        Axes to draw in.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(100)
    >>> scq.tl.stability(adata, lambda a: a.X[:, 0] > a.X[:, 0].mean(), n_resamples=4)
    >>> ax = scq.pl.stability_overlap(adata)
    """
    result = get.stability(data, key=key)
    arms, ax = result.summary(metric).index, one_axes(ax, (6.5, 3.6))
    for i, arm in enumerate(arms):
        pairs = result.pairs[result.pairs["arm"] == arm]
        style: dict[str, Any] = {"s": 12, "alpha": 0.6, "linewidths": 0, "marker": SYMBOLS[i % len(SYMBOLS)]}
        style |= {"zorder": 2 + (arm == REFIT), "rasterized": True}
        ax.scatter(pairs["n_shared"], pairs[metric], color=color_of(i), label=short_name(arm), **style)
    if len(sizes := result.pairs.loc[result.pairs[metric].isna(), "n_shared"]):
        ax.plot(
            sizes, np.full(len(sizes), 0.02), "|", color="0.3", transform=ax.get_xaxis_transform(), label="left out"
        )
    ax.set_ylim(min(0, result.pairs[metric].min()) - 0.06, 1.03)
    ax.locator_params(axis="x", integer=True, nbins=5, min_n_ticks=1)
    ax.ticklabel_format(axis="x", useOffset=False, style="plain")
    legend(ax)
    return finish(ax, "Observations that both runs clustered", f"{metric.upper()} between runs")


def stability_clusters(data: Any, *, arm: str = REFIT, key: str = "stability", ax: Axes | None = None) -> Axes:
    """Plot each all-data cluster's best Jaccard match in every run, with its median and quartiles.

    The numbers are `jaccard` and `clusters` of :func:`scquorum.get.stability`.

    Parameters
    ----------
    data
        The data.
    arm
        "refit" or "frozen:<step>".
    key
        The `key_added` of :func:`scquorum.tl.stability`.
    ax
        Axes to draw in.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(100)
    >>> scq.tl.stability(adata, lambda a: a.X[:, 0] > a.X[:, 0].mean(), n_resamples=4)
    >>> ax = scq.pl.stability_clusters(adata)
    """
    result = get.stability(data, key=key)
    check_choice("arm", arm, result.arms)
    clusters, jaccard = (table[table["arm"] == arm] for table in (result.clusters, result.jaccard))
    if jaccard.empty:
        raise InputError("The pipeline returned one cluster or none, so there are no clusters to match.")
    rows = {
        f"{name} (n = {size:,})": jaccard.loc[jaccard["cluster"] == name, "jaccard"]
        for name, size in zip(clusters["cluster"], clusters["size"], strict=True)
    }
    ax = one_axes(ax, strip_size(rows, 0.2))
    strips(ax, rows, list(get.colors(data, key).reindex(clusters["cluster"], fill_value=GREY)))
    for bound in (DISSOLVED, RECOVERED):
        ax.axvline(bound, color="0.5", linestyle=":", linewidth=1, zorder=0)
    top = ax.secondary_xaxis("top")
    top.set_xticks([DISSOLVED / 2, (RECOVERED + 1) / 2], ["dissolved", "recovered"], fontsize=FONT_SIZE)
    top.tick_params(length=0)
    ax.set_xlim(-0.03, 1.03)
    return finish(ax, f"Best Jaccard match in each run ({short_name(arm)})", "Cluster")


def coclustering(
    data: Any, *, between: str = "clusters", arm: str = REFIT, key: str = "stability", ax: Axes | None = None
) -> Axes:
    """Plot how often runs put observations together, as a heatmap.

    The numbers are `coclustering()` of :func:`scquorum.get.stability`, or :func:`scquorum.get.coclustering`.

    Parameters
    ----------
    data
        The data.
    between
        "clusters", or "observations" for the full matrix of up to 10,000, ordered by cluster and falling score.
    arm
        "refit" or "frozen:<step>".
    key
        The `key_added` of :func:`scquorum.tl.stability`.
    ax
        Axes to draw in.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(100)
    >>> scq.tl.stability(adata, lambda a: a.X[:, 0] > a.X[:, 0].mean(), n_resamples=4)
    >>> ax = scq.pl.coclustering(adata)
    """
    check_choice("between", between, ["clusters", "observations"])
    label = "Share of runs together"
    if between == "clusters":
        table = get.stability(data, key=key).coclustering(arm)
        if table.isna().all(axis=None):
            raise InputError("The pipeline returned one cluster or none, so there are no clusters to compare.")
        return finish(square_heatmap(ax, table, label), "Cluster", "Cluster")

    table, codes = get.coclustering(data, arm=arm, key=key), data.obs[key].cat.codes.to_numpy()
    order = np.lexsort((-data.obs[f"{key}_score"], codes, codes < 0))
    ax = one_axes(ax, (5.4, 4.6))
    image = ax.imshow(table.to_numpy(np.float32)[np.ix_(order, order)], cmap="viridis", vmin=0, vmax=1)
    colorbar(ax, image, label, fraction=0.05)
    places = pd.Series(np.arange(len(order))).groupby(data.obs[key].array[order], observed=True)
    middles = places.mean()[places.size() >= len(order) / 25]  # smaller clusters leave no room for a name
    ax.set_xticks(middles, middles.index)
    ax.set_yticks(middles, middles.index)
    return finish(ax, f"Observations by cluster (PAC = {table.attrs['pac']:.2f})")
