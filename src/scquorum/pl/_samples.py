"""The samples of a study: how large each is, and which is unlike the others."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter
from matplotlib.transforms import Bbox

from scquorum import get

from ._conditions import condition_colors, conditions_of
from ._heatmap import name_ticks
from ._labels import label_inches, short_name, short_names, text_inches
from ._layout import label_axes, legend, panel_row
from ._style import FONT_SIZE, MIN_COLUMN_INCHES, symbol_of

_MAP_INCHES = 3.8
_BARS_INCHES = 2.2
_MARGIN = 0.15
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
    ax.margins(_MARGIN)
    points = table[["x", "y"]].to_numpy()
    # Places and sizes are in points, as far as they can be known before the figure is laid out.
    height = 72 * (_MAP_INCHES - 0.6)
    places = points * height / (1 + 2 * _MARGIN) / (np.ptp(points, axis=0).max() or 1)
    taken = [Bbox.from_bounds(x - 3, y - 3, 6, 6) for x, y in places]
    # A label may reach beyond the sides of the frame, but not beyond its top or bottom.
    middle = (places.min(axis=0) + places.max(axis=0)) / 2
    left, bottom = middle - height / 2
    taken += [Bbox.from_bounds(left, bottom + shift, height, height) for shift in (height, -height)]
    names = short_names(table.index)
    for row in np.argsort(~table["outlier"].to_numpy(), kind="stable"):
        is_outlier, markers = table[["outlier", "outlying_on"]].iloc[row]
        if not is_outlier and len(table) > _MOST_ON_MAP:
            break
        text = f"{names[row]}\n({short_name(markers)})" if is_outlier and markers else names[row]
        font_size = FONT_SIZE if is_outlier else FONT_SIZE - 2
        size = font_size * np.array([72 * text_inches([text]) / FONT_SIZE, 1.2 * len(text.splitlines())])
        offset = _free_offset(places[row], size, 9 if is_outlier else 4, taken)
        line = {"arrowstyle": "-", "linewidth": 0.4, "color": "0.5", "shrinkA": 0, "shrinkB": 3}
        style: dict[str, Any] = {"ha": "center", "va": "center", "arrowprops": line, "in_layout": False}
        color = "black" if is_outlier else "0.3"
        ax.annotate(
            text, points[row], tuple(offset), textcoords="offset points", fontsize=font_size, color=color, **style
        )
    ax.set_aspect("equal", adjustable="datalim")
    first, second = table.attrs["explained"]
    label_axes(ax, f"MDS 1 ({first:.0%})", f"MDS 2 ({second:.0%})")


def _free_offset(place: np.ndarray, size: np.ndarray, gap: float, taken: list[Bbox]) -> np.ndarray:
    """Return the nearest offset at which a label of this size covers the fewest others, and add its box to those."""
    beside = size / 2 + gap
    offsets = [np.array(side) * beside for side in [(0, 1), (0, -1), (1, 0), (-1, 0)]]
    offsets += [np.array([0, side * (beside[1] + lines * size[1])]) for lines in range(1, 8) for side in (1, -1)]
    boxes = [Bbox([place + offset - size / 2, place + offset + size / 2]) for offset in offsets]
    best = int(np.argmin([box.count_overlaps(taken) for box in boxes]))
    taken.append(boxes[best])
    return offsets[best]
