"""Tables as heatmaps, which several plots share."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_rgb
from matplotlib.image import AxesImage

from ._labels import label_inches, short_names, text_inches
from ._layout import colorbar, label_axes, one_axes
from ._style import FONT_SIZE, MAX_NAMED, ROW_INCHES

_MIN_SIDE_INCHES = 1.6
_COLORBAR_INCHES = 1.4
#: A square heatmap with up to this many rows has its values written in, in tiles of this size.
_MAX_ROWS_WITH_NUMBERS = 20
_NUMBER_INCHES = 0.4
#: Column names that are narrower than this fit under such a tile without being turned.
_NARROW_NAME_INCHES = 0.3
#: How bright red, green and blue look.
_LUMA_WEIGHTS = [0.299, 0.587, 0.114]


def heatmap_size(table: pd.DataFrame, tile_inches: float = ROW_INCHES) -> tuple[float, float]:
    """Return a figure size at which no label of `heatmap` overlaps another."""
    n_rows, n_columns = table.shape
    image_width = max(_MIN_SIDE_INCHES, tile_inches * min(n_columns, MAX_NAMED))
    image_height = max(_MIN_SIDE_INCHES, tile_inches * min(n_rows, MAX_NAMED))
    width = image_width + label_inches(table.index) + _COLORBAR_INCHES
    height = image_height + label_inches(table.columns) + 0.5
    return width, height


def heatmap(
    ax: Axes,
    table: pd.DataFrame,
    label: str,
    *,
    number_format: str | None = None,
    cax: Axes | None = None,
    max_named_columns: float = MAX_NAMED,
    extend: str = "neither",
    cmap: str = "viridis",
    **style: Any,
) -> None:
    """Draw a labelled table with a colour bar. With a `number_format` such as ".2f", each value is written in."""
    values = table.to_numpy(dtype=float)
    image = ax.imshow(values, aspect="auto", interpolation="nearest", cmap=cmap, **style)
    name_ticks(ax.xaxis, table.columns, max_named_columns)
    name_ticks(ax.yaxis, table.index, MAX_NAMED)
    ax.tick_params(axis="x", labelrotation=90)
    label_axes(ax)
    # A taller heatmap gets a more slender bar, so that the bar keeps its width.
    bar_aspect = max(12, min(len(table), MAX_NAMED))
    colorbar(ax, image, label, cax=cax, fraction=0.06, aspect=bar_aspect, extend=extend)
    if number_format is not None:
        _write_values(ax, image, values, number_format)


def name_ticks(axis: Axis, names: pd.Index, max_named: float) -> None:
    """Name the positions 0, 1 and so on, or every second or third if they are more than `max_named`."""
    step = math.ceil(len(names) / max_named)
    axis.set_ticks(range(0, len(names), step), short_names(names[::step]))


def _write_values(ax: Axes, image: AxesImage, values: np.ndarray, number_format: str) -> None:
    tile_colors = image.to_rgba(values)
    for row, column in np.argwhere(np.isfinite(values)):
        color = text_color_on(tile_colors[row, column])
        text = format(values[row, column], number_format)
        ax.text(column, row, text, ha="center", va="center", color=color, fontsize=FONT_SIZE - 1)


def text_color_on(background: Any) -> str:
    """Return black or white, whichever is easier to read on a colour."""
    brightness = np.dot(to_rgb(background), _LUMA_WEIGHTS)
    return "white" if brightness < 0.5 else "black"


def square_heatmap(ax: Axes | None, table: pd.DataFrame, label: str) -> Axes:
    """Draw a table of pairs on a scale from 0 to 1, with the values written in if they are few."""
    if len(table) > _MAX_ROWS_WITH_NUMBERS:
        ax = one_axes(ax, heatmap_size(table))
        heatmap(ax, table, label, vmin=0, vmax=1)
        return ax

    ax = one_axes(ax, heatmap_size(table, _NUMBER_INCHES))
    heatmap(ax, table, label, number_format="z.2f", vmin=0, vmax=1)  # "z" writes -0.00 as 0.00
    if text_inches(short_names(table.columns)) < _NARROW_NAME_INCHES:
        ax.tick_params(axis="x", labelrotation=0)
    return ax
