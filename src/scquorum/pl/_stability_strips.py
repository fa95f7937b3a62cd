"""Strip plots, or rows of jittered points, which the stability plots share."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ._labels import text_inches
from ._layout import name_rows

#: A row with more points than this gets small, faint ones.
_MAX_LARGE_POINTS = 100
#: More points than this would make a PDF or SVG slow to open.
_MAX_VECTOR_POINTS = 5000
#: How far a point may lie from the middle of its row, in rows.
_JITTER = 0.3


def strips_size(rows: Mapping[str, pd.Series], row_inches: float) -> tuple[float, float]:
    """Return a figure size with room for these rows and their labels."""
    width = 4.4 + text_inches(rows.keys())
    height = max(1.7, 0.9 + row_inches * len(rows))
    return width, height


def draw_strips(ax: Axes, rows: Mapping[str, pd.Series], colors: Sequence[str]) -> None:
    """Draw every value of each row, the first row on top, with a bar over the quartiles and a tick at the median."""
    random = np.random.default_rng(0)
    for y, (row, color) in enumerate(zip(rows.values(), colors, strict=True)):
        values = row.dropna().astype(float)
        jitter = random.uniform(-_JITTER, _JITTER, len(values))
        _draw_points(ax, values, y + jitter, color)
        _draw_quartiles(ax, values, y)
    name_rows(ax, list(rows))


def _draw_points(ax: Axes, x: pd.Series, y: np.ndarray, color: str) -> None:
    if len(x) <= _MAX_LARGE_POINTS:
        points = ax.scatter(x, y, s=14, facecolors=color, edgecolors="0.3", alpha=0.8, linewidths=0.3)
    else:
        points = ax.scatter(x, y, s=6, facecolors=color, edgecolors="0.3", alpha=0.4, linewidths=0)
    points.set_rasterized(len(x) > _MAX_VECTOR_POINTS)


def _draw_quartiles(ax: Axes, values: pd.Series, y: int) -> None:
    lower, median, upper = values.quantile([0.25, 0.5, 0.75])
    # One line draws the bar and then the tick. NaN lifts the pen between them.
    xs = [lower, upper, np.nan, median, median]
    ys = [y, y, y, y - 0.25, y + 0.25]
    ax.plot(xs, ys, color="black", linewidth=1.2)
