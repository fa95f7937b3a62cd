"""Clusterings against manual gates."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from scquorum import get
from scquorum._utils import check_choice

from ._heatmap import heatmap, heatmap_size
from ._labels import label_inches, short_names
from ._layout import label_axes, legend, name_rows, one_axes, panel_row, panels
from ._style import BLUE, FONT_SIZE, GREEN, ORANGE, ROW_INCHES

_TITLES = {"ari": "ARI", "fmi": "FMI", "ami": "AMI", "precision": "Precision", "recall": "Recall", "f1": "F1"}
#: Each matched score with its symbol, its colour and its offset from the middle of a row.
_MATCHED_SCORES = [
    ("precision", "s", BLUE, -0.24),
    ("recall", "^", ORANGE, 0.0),
    ("f1", "o", GREEN, 0.24),
]


def evaluation(
    adata: Any, scores: str | Sequence[str] | None = None, *, key: str = "evaluation", ax: Axes | None = None
) -> Axes | dict[str, Axes]:
    """Plot the clusterings' scores side by side, with the best in orange and a dotted line at its value.

    The numbers are those of :func:`scquorum.get.evaluation`.

    Parameters
    ----------
    adata
        The data, after :func:`~scquorum.tl.evaluate`.
    scores
        One or more of "ari", "fmi", "ami", "precision", "recall" and "f1". By default the first three, or the last
        three if a single population is gated.
    key
        The key of the evaluation.
    ax
        Axes to draw one score in, or to replace with a panel for each of several.

    Returns
    -------
    The axes of a single score, or those of each score by its name.

    Examples
    --------
    >>> import scquorum as scq
    >>> from sklearn.cluster import KMeans
    >>> adata = scq.datasets.levine32_h2()[::20].copy()
    >>> scq.tl.ensemble(adata, {"k5": KMeans(5), "k10": KMeans(10), "k20": KMeans(20)})
    >>> scq.tl.evaluate(adata, "population")
    >>> list(scq.pl.evaluation(adata))
    ['ari', 'fmi', 'ami']
    """
    table = get.evaluation(adata, key=key)
    names = _scores_to_show(table, scores)
    width = 2.3 * len(names) + label_inches(table.index)
    height = 1.2 * ROW_INCHES * len(table) + 0.8

    if isinstance(scores, str):
        ax = one_axes(ax, (width, height))
        _draw_score(ax, table[scores], _TITLES[scores], show_names=True)
        return ax
    axes = panels(ax, names, len(names), (width, height))
    for name, panel in axes.items():
        _draw_score(panel, table[name], _TITLES[name], show_names=name == names[0])
    return axes


def _scores_to_show(table: pd.DataFrame, scores: str | Sequence[str] | None) -> list[str]:
    available = [name for name in _TITLES if table[name].notna().all()]
    if scores is None:
        names = available[:3]
    elif isinstance(scores, str):
        names = [scores]
    else:
        names = list(dict.fromkeys(scores))
    if not names:
        check_choice("scores", "", available)  # raises, with a list of the choices
    for name in names:
        check_choice("scores", name, available)
    return names


def _draw_score(ax: Axes, values: pd.Series, title: str, *, show_names: bool) -> None:
    """Draw a bar for each clustering, with its value written to the right of 1."""
    best = values.max()
    is_best = np.isclose(values, best, rtol=1e-12)
    colors = np.where(is_best, ORANGE, BLUE)
    ax.barh(range(len(values)), values, color=colors.tolist())
    ax.axvline(best, color=ORANGE, linestyle=":")
    for row, value in enumerate(values):
        ax.text(1.18, row, f"{value:.2f}", ha="right", va="center", fontsize=FONT_SIZE - 1)
    ax.set_xlim(min(0, values.min()), 1.2)
    ax.set_xticks(np.linspace(0, 1, 5))
    name_rows(ax, short_names(values.index))
    label_axes(ax, title)
    ax.tick_params(labelleft=show_names)


def matched_scores(adata: Any, *, key: str = "evaluation", ax: Axes | None = None) -> Axes:
    """Plot each clustering's mean precision, recall and F1 over populations, with 95% bootstrap intervals.

    The numbers are those of :func:`scquorum.get.evaluation`.

    Parameters
    ----------
    adata
        The data, after :func:`~scquorum.tl.evaluate`.
    key
        The key of the evaluation.
    ax
        Axes to draw in.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scquorum as scq
    >>> from sklearn.cluster import KMeans
    >>> adata = scq.datasets.levine32_h2()[::20].copy()
    >>> scq.tl.ensemble(adata, {"k5": KMeans(5), "k10": KMeans(10), "k20": KMeans(20)})
    >>> scq.tl.evaluate(adata, "population")
    >>> ax = scq.pl.matched_scores(adata)
    """
    table = get.evaluation(adata, key=key)
    width = 3.8 + label_inches(table.index)
    height = 2 * ROW_INCHES * len(table) + 1.1
    ax = one_axes(ax, (width, height))
    for name, symbol, color, offset in _MATCHED_SCORES:
        y = np.arange(len(table)) + offset
        ax.hlines(y, table[f"{name}_low"], table[f"{name}_high"], color=color, linewidth=1)
        ax.plot(table[name], y, symbol, color=color, markersize=4, label=_TITLES[name])
    ax.set_xlim(-0.02, 1.02)
    legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    name_rows(ax, short_names(table.index), striped=True)
    label_axes(ax, "Mean over populations, with 95% interval")
    return ax


def population_f1(adata: Any, *, key: str = "evaluation", ax: Axes | None = None) -> dict[str, Axes]:
    """Plot the F1 of each population in each clustering, beside the populations' sizes.

    The numbers are those of :func:`scquorum.get.population_scores`.

    Parameters
    ----------
    adata
        The data, after :func:`~scquorum.tl.evaluate`.
    key
        The key of the evaluation.
    ax
        Axes to replace with the panels.

    Returns
    -------
    The axes "f1", "size" and "colorbar". The largest population is at the top.

    Examples
    --------
    >>> import scquorum as scq
    >>> from sklearn.cluster import KMeans
    >>> adata = scq.datasets.levine32_h2()[::20].copy()
    >>> scq.tl.ensemble(adata, {"k5": KMeans(5), "k10": KMeans(10), "k20": KMeans(20)})
    >>> scq.tl.evaluate(adata, "population")
    >>> list(scq.pl.population_f1(adata))
    ['f1', 'size', 'colorbar']
    """
    scores = get.population_scores(adata, key=key)
    sizes = scores.groupby("population", sort=False)["n_cells"].first()
    sizes = sizes.sort_values(ascending=False, kind="stable")
    clusterings = scores["key"].unique()
    f1 = scores.pivot(index="population", columns="key", values="f1")
    f1 = f1.loc[sizes.index, clusterings]

    widths = {"f1": max(1, 0.33 * len(clusterings)), "size": 1.3, "colorbar": 0.12}
    width = sum(widths.values()) + label_inches(f1.index) + 0.9
    _, height = heatmap_size(f1)
    axes = panel_row(ax, widths, (width, height))
    heatmap(axes["f1"], f1, "F1", number_format=".2f", cax=axes["colorbar"], vmin=0, vmax=1)
    _draw_sizes(axes["size"], sizes)
    return axes


def _draw_sizes(ax: Axes, sizes: pd.Series) -> None:
    bars = ax.barh(range(len(sizes)), sizes, color="0.7", log=True)
    counts = [f"{size:,}" for size in sizes]
    ax.bar_label(bars, counts, padding=2, fontsize=FONT_SIZE - 1)
    # On a log scale, a power leaves the same share of the axis free for the longest bar's label.
    ax.set_xlim(0.8, 3 * float(sizes.max()) ** 1.6)
    ax.set_xticks([])
    ax.minorticks_off()
    name_rows(ax, short_names(sizes.index))
    label_axes(ax, "Cells (log scale)")
    ax.tick_params(labelleft=False)


def confusion(
    adata: Any,
    column: str | None = None,
    *,
    normalize: Literal["cluster", "population"] | None = "population",
    key: str = "evaluation",
    ax: Axes | None = None,
) -> Axes:
    """Plot clusters against gates, to show which populations were split and which were merged.

    The numbers are those of :func:`scquorum.get.confusion`.

    Parameters
    ----------
    adata
        The data, after :func:`~scquorum.tl.evaluate`.
    column
        One of the scored `obs` columns. By default the only one, or else "geowave".
    normalize
        Show shares of each "population" or of each "cluster", or counts on a log scale with `None`.
    key
        The key of the evaluation.
    ax
        Axes to draw in.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scquorum as scq
    >>> from sklearn.cluster import KMeans
    >>> adata = scq.datasets.levine32_h2()[::20].copy()
    >>> scq.tl.ensemble(adata, {"k5": KMeans(5), "k10": KMeans(10), "k20": KMeans(20)})
    >>> scq.tl.evaluate(adata, "population")
    >>> ax = scq.pl.confusion(adata, "ensemble_k10")
    """
    table = get.confusion(adata, column, normalize=normalize, key=key)
    ax = one_axes(ax, heatmap_size(table))
    if normalize is None:
        counts = table.where(table > 0)  # a log scale has no zero, so these stay blank
        heatmap(ax, counts, "Cells", cmap="viridis_r", norm="log", vmin=1)
    else:
        heatmap(ax, table, f"Share of the {normalize}", cmap="Blues", vmin=0, vmax=1)
    label_axes(ax, "Gate", "Cluster")
    return ax
