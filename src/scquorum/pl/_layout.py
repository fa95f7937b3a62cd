"""Figures, panels, axis labels, legends and colour bars."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable

from scquorum._utils import InputError

from ._style import FONT_SIZE


def one_axes(ax: Axes | None, size: tuple[float, float]) -> Axes:
    """Return the user's axes, or those of a new figure of `size` inches."""
    if ax is None:
        _, ax = plt.subplots(figsize=size, layout="constrained")
    return ax


def panels(
    ax: Axes | None, names: Sequence[str | None], n_columns: int, size: tuple[float, float], **options: Any
) -> dict[str, Axes]:
    """Return named panels in rows of `n_columns`, in a new figure of `size` inches or in the place of the user's axes.

    A name that is repeated spans its places, and `None` leaves a place blank.
    """
    n_rows = math.ceil(len(names) / n_columns)
    grid: Any
    if ax is None:
        grid = plt.figure(figsize=size, layout="constrained").add_gridspec(n_rows, n_columns, **options)
    else:
        place = ax.get_subplotspec()
        if place is None:
            raise InputError("This plot has several panels, so `ax` must come from `subplots` or a GridSpec.")
        grid = place.subgridspec(n_rows, n_columns, **options)
        ax.remove()

    last_places = {name: place for place, name in enumerate(names) if name is not None}
    return {name: grid.figure.add_subplot(grid[names.index(name) : last + 1]) for name, last in last_places.items()}


def panel_row(ax: Axes | None, widths: dict[str, float], size: tuple[float, float], **options: Any) -> dict[str, Axes]:
    """Return panels side by side, with these names and relative widths."""
    return panels(ax, list(widths), len(widths), size, width_ratios=list(widths.values()), **options)


def panel_grid(ax: Axes | None, names: list[str], n_columns: int, size: tuple[float, float]) -> dict[str, Axes]:
    """Return a panel of `size` inches for each name, in rows of up to `n_columns`."""
    n_columns = min(n_columns, len(names))
    n_rows = math.ceil(len(names) / n_columns)
    return panels(ax, names, n_columns, (n_columns * size[0], n_rows * size[1]))


def size_in_inches(ax: Axes) -> tuple[float, float]:
    """Return the width and height that `ax` has now."""
    dpi = ax.figure.dpi
    return ax.bbox.width / dpi, ax.bbox.height / dpi


def label_axes(ax: Axes, x: str = "", y: str = "") -> None:
    """Label the axes, in a font size that doesn't follow the user's style, since figures are sized for it."""
    ax.set_xlabel(x, fontsize=FONT_SIZE)
    ax.set_ylabel(y, fontsize=FONT_SIZE)
    ax.tick_params(labelsize=FONT_SIZE)
    for axis in (ax.xaxis, ax.yaxis):
        axis.get_offset_text().set_fontsize(FONT_SIZE)
    ax.grid(visible=False)


def name_rows(ax: Axes, labels: list[str], *, striped: bool = False) -> None:
    """Label the rows at y = 0, 1 and so on, with the first on top."""
    n_rows = len(labels)
    ax.set_yticks(range(n_rows), labels)
    ax.set_ylim(n_rows - 0.5, -0.5)
    ax.spines[["top", "right"]].set_visible(False)
    if striped:
        for row in range(1, n_rows, 2):
            ax.axhspan(row - 0.5, row + 0.5, color="0.95", linewidth=0, zorder=0)


def write_column(
    ax: Axes, title: str, y: Iterable[float], texts: Iterable[str], is_bold: Iterable[bool], inches_away: float = 0
) -> None:
    """Write a column of texts to the right of the axes, beside their rows."""
    offset = (6 + 72 * inches_away, 0)
    style: dict[str, Any] = {"textcoords": "offset points", "fontsize": FONT_SIZE - 1}
    ax.annotate(title, (1, 1), offset, xycoords="axes fraction", va="bottom", fontstyle="italic", **style)
    for place, text, bold in zip(y, texts, is_bold, strict=True):
        ink: dict[str, Any] = {"fontweight": "bold", "color": "black"} if bold else {"color": "0.4"}
        ax.annotate(text, (1, place), offset, xycoords=("axes fraction", "data"), va="center", **style | ink)


def legend(ax: Axes, *entries: Any, **style: Any) -> None:
    """Put the legend where it hides nothing: to the right of the axes, unless `style` says otherwise."""
    style.setdefault("loc", "upper left")
    style.setdefault("bbox_to_anchor", (1, 1))
    ax.legend(*entries, fontsize=FONT_SIZE, title_fontsize=FONT_SIZE, alignment="left", frameon=False, **style)


def colorbar(ax: Axes, scale: ScalarMappable, label: str, **style: Any) -> None:
    """Add a colour bar beside `ax`, or in `cax`."""
    bar = ax.figure.colorbar(scale, ax=ax, **style)
    label_axes(bar.ax, y=label)
