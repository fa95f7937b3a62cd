"""The samples of a study: how large each is, and which is unlike the others."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from scquorum import get

from ._conditions import condition_colors, conditions_of
from ._heatmap import name_ticks
from ._labels import label_inches, short_name, short_names
from ._layout import label_axes, legend, panel_row
from ._style import FONT_SIZE, MIN_COLUMN_INCHES, symbol_of

_MAP_INCHES = 3.8
_BARS_INCHES = 2.2
_MOST_NAMED = 60
#: The map names every sample if there are no more than this.
_MOST_ON_MAP = 40


def samples(
    adata: Any, by: str | None = None, *, sample_key: str = "sample", ax: Axes | None = None, **options: Any
) -> dict[str, Axes]:
    """Plot the cells in each sample, and a map (MDS) on which similar samples lie together.

    Samples should group by condition or donor, and not by batch. One that is far from all others is ringed and named,
    with any marker that sets it apart, which two axes may not show. The numbers are those of
    :func:`scquorum.get.samples`.

    Parameters
    ----------
    adata
        The data, clustered or not.
    by
        An `obs` column with one value for each sample, such as the condition or the batch.
    sample_key
        An `obs` column of samples.
    ax
        Axes whose place the panels take.
    **options
        `layer`, `use_rep`, `mask_var` and `allow_raw`, for :func:`scquorum.get.samples`.

    Returns
    -------
    The axes "cells" and "mds".

    Examples
    --------
    >>> import scquorum as scq
    >>> list(scq.pl.samples(scq.datasets.simulate_study(), "condition"))
    ['cells', 'mds']
    """
    table = get.samples(adata, sample_key=sample_key, obs_keys=[by] if by else [], **options)
    conditions = conditions_of(table, by)
    order = np.argsort(conditions.codes, kind="stable")
    table, conditions = table.iloc[order], conditions[order]

    width = label_inches(table.index) + _BARS_INCHES + _MAP_INCHES + 0.9
    if by:
        width += label_inches([by, *conditions.categories]) + 0.3
    height = max(_MAP_INCHES, MIN_COLUMN_INCHES * min(len(table), _MOST_NAMED) + 0.6)
    axes = panel_row(ax, {"cells": _BARS_INCHES, "mds": _MAP_INCHES}, (width, height))
    colors = condition_colors(len(conditions.categories))
    _draw_sizes(axes["cells"], table, [colors[code] for code in conditions.codes])

    handles = []
    for code in range(len(conditions.categories)):
        own = table[conditions.codes == code]
        handles.append(axes["mds"].scatter(own["x"], own["y"], s=28, color=colors[code], marker=symbol_of(code)))
    _label_map(axes["mds"], table)
    if by:
        legend(axes["mds"], handles, short_names(conditions.categories), title=short_name(by))
    return axes


def _draw_sizes(ax: Axes, table: pd.DataFrame, colors: list[Any]) -> None:
    ax.barh(range(len(table)), table["n_cells"], color=colors)
    name_ticks(ax.yaxis, table.index, _MOST_NAMED)
    ax.set_ylim(len(table) - 0.5, -0.5)
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.spines[["top", "right"]].set_visible(False)
    label_axes(ax, "Cells")


def _label_map(ax: Axes, table: pd.DataFrame) -> None:
    outliers = table[table["outlier"]]
    ax.scatter(outliers["x"], outliers["y"], s=150, facecolors="none", edgecolors="black", gid="outliers")
    middle = (table["x"].min() + table["x"].max()) / 2
    for row, name in enumerate(short_names(table.index)):
        x, y, is_outlier = table[["x", "y", "outlier"]].iloc[row]
        style: dict[str, Any] = {"textcoords": "offset points", "in_layout": False}
        if is_outlier:
            markers = table["outlying_on"].iloc[row]
            text = f"{name}\n({short_name(markers)})" if markers else name
            side = "right" if x > middle else "left"
            ax.annotate(text, (x, y), (0, 8), ha=side, fontsize=FONT_SIZE, **style)
        elif len(table) <= _MOST_ON_MAP:
            ax.annotate(name, (x, y), (0, 4), ha="center", fontsize=FONT_SIZE - 2, color="0.3", **style)
    ax.margins(0.15)
    ax.set_aspect("equal", adjustable="datalim")
    first, second = table.attrs["explained"]
    label_axes(ax, f"MDS 1 ({first:.0%})", f"MDS 2 ({second:.0%})")
