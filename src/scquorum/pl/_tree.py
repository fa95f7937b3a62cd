"""The tree of populations beside a heatmap of its leaves."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from scquorum import get
from scquorum._utils import check_choice

from ._branches import branches_inches, draw_branches, lay_out
from ._clusters import (
    MAX_NAMED_MARKERS,
    MIXED_COLOR,
    draw_dividers,
    frame_mixed,
    line_up,
    mixed_legend_entry,
    set_cells_axis,
)
from ._color_scale import marker_color_scale
from ._heatmap import heatmap, text_color_on
from ._labels import label_inches, percent, short_name, short_names, text_inches
from ._layout import legend, panel_row, size_in_inches
from ._style import FONT_SIZE, GREY, MIN_COLUMN_INCHES

#: The sizes of the heatmap, in inches.
_ROW_INCHES = 0.16
_COLUMN_INCHES = 0.16
_MIN_SIDE_INCHES = 1.6
#: The room for the legend, which is below the phenotypes.
_LEGEND_WIDTH = 1.6
_LEGEND_HEIGHT = 0.75
#: The columns of `get.tree` that get a panel of bars, and their titles.
_BAR_TITLES = {"size": "Cells", "support": "Support", "found": "Found"}
#: The colour of the lines between populations, in each panel that has them.
_DIVIDER_COLORS = {"subset": "0.8", "name": "0.8", "heatmap": "white", "marked_by": "0.8"}
_MAX_PHENOTYPE_CHARACTERS = 80
#: At most this many of a row's `mixed_on` markers are written out.
_MAX_MIXED_NAMED = 2
_NEARLY_ALL = 0.9


def tree(
    adata: Any,
    *,
    key: str = "geowave",
    level: Literal["coarse", "fine"] = "fine",
    layer: str | None = None,
    mask_var: Any = None,
    scale: bool = False,
    ax: Axes | None = None,
) -> dict[str, Axes]:
    """Plot the tree of populations, with what each leaf is and how far to trust it.

    From left to right:

    - The tree, with the larger branch on top. It shows the order of the splits, not their heights. Dots mark the cut.
      Names such as "n12" are those that :func:`~scquorum.tl.cut` takes. Inner nodes have theirs where there is room.
    - The populations, each with its label, its node and its share of the tree's cells.
    - Each leaf's label, node and marker medians, on the colour scale of :func:`markers`. A red frame marks a leaf or
      a population that has two modes on that marker (`mixed_on`).
    - If the cells have been named, each row's name, with the share of its cells that have it if that is under 90%.
    - `size`, `support` and, after `scq.tl.stability(adata, key)`, `found`: bars for populations, dots for leaves.
    - The markers that set each leaf apart (`marked_by`).

    The numbers are those of :func:`scquorum.get.tree` and :func:`scquorum.get.marker_medians`.

    Parameters
    ----------
    adata
        The data, after :func:`~scquorum.tl.geowave` with the default `n_clusters`.
    key
        The key of that run, of a :func:`~scquorum.tl.cut`, or of a :func:`~scquorum.tl.subcluster`, whose tree is that
        of the chosen cells. The key of names stands for the clusters that they were made from.
    level
        `"fine"` for a row per leaf, or `"coarse"` to stop at the populations.
    layer
        The values to use. By default they are those that were clustered, or else `X`.
    mask_var
        The markers, by default all. A list of names also sets their order. For a MuData, or if `X` has over 500
        columns, the default is the representation that was clustered.
    scale
        Stretch each marker's medians from 0 to 1. This shows dim markers, and exaggerates negative ones.
    ax
        Axes to replace with the panels.

    Returns
    -------
    The axes "tree", "population", "subset" (at the fine level), "name" (if drawn), "heatmap", "size", "support",
    "found" (if drawn), "marked_by" and "colorbar".

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.levine32_h2()[::20].copy()
    >>> scq.tl.ensemble(adata)
    >>> scq.tl.geowave(adata)
    >>> axes = scq.pl.tree(adata, level="coarse")
    """
    check_choice("level", level, ("coarse", "fine"))
    is_fine = level == "fine"
    nodes = get.tree(adata, key=key)
    key = nodes.attrs["key"]
    nodes["mixed_on"] = pd.Series(get.mixed_markers(adata, key))
    layout = lay_out(nodes, stop_at_populations=not is_fine)
    tips = layout[layout["steps"] == 0]
    populations = layout.dropna(subset="population")
    n_cells = layout["size"].max()
    colors = get.colors(adata, key).reindex(populations["population"], fill_value=GREY)

    table = get.marker_medians(adata, key=key, level=level, layer=layer, mask_var=mask_var)
    table = table.reindex(tips["subset" if is_fine else "population"])
    table, color_scale = marker_color_scale(table, tips["size"].to_numpy() / n_cells, scale=scale)

    texts = {"population": _population_texts(populations, n_cells), "marked_by": _phenotype_texts(tips)}
    if is_fine:
        labels = short_names(tips["subset"])
        texts["subset"] = [f"{label} ({node})" for label, node in zip(labels, tips.index, strict=True)]
    if "name" in tips:
        texts["name"] = _name_texts(tips)

    # Make the panels. In the user's axes they may be smaller than they need, and the text shrinks with them.
    widths = _panel_widths(layout, texts, n_markers=table.shape[1])
    height = max(_MIN_SIDE_INCHES, _ROW_INCHES * len(tips))
    room_below = max(label_inches(table.columns), _LEGEND_HEIGHT)
    size = (sum(widths.values()) + 0.1 * len(widths) + 0.7, height + room_below + 0.15)
    axes = panel_row(ax, widths, size, wspace=0 if ax is None else 0.1)
    shrink = 1.0
    if ax is not None:
        heatmap_width, height = size_in_inches(axes["heatmap"])
        shrink = heatmap_width / widths["heatmap"]
    row_shrink = height / len(tips) / _ROW_INCHES
    font_size = (FONT_SIZE - 1) * min(1, shrink, row_shrink)

    # Fill them.
    draw_branches(axes["tree"], layout, colors, shrink * widths["tree"], with_names=row_shrink > 0.75)
    _draw_populations(axes["population"], populations, texts["population"], colors, font_size)
    n_named_markers = max(1, shrink * widths["heatmap"] / MIN_COLUMN_INCHES)
    heatmap(axes["heatmap"], table, cax=axes["colorbar"], max_named_columns=n_named_markers, **color_scale)
    judged = layout[(layout["steps"] == 0) | layout["population"].notna()]
    is_framed = np.array([table.columns.isin(markers) for markers in judged["mixed_on"]])
    frame_mixed(axes["heatmap"], is_framed, judged["first_row"].to_numpy(), judged["last_row"].to_numpy())
    for name in _BAR_TITLES:
        if name in axes:
            _draw_bars(axes[name], name, populations, tips if is_fine else tips.iloc[:0], colors)
    for name in ("subset", "name"):
        if name in axes:
            _write_rows(axes[name], texts[name], ["black"] * len(tips), font_size)
            axes[name].set_xticks([0.4], [name.capitalize()], rotation=90)
            axes[name].tick_params(length=0)
    phenotype_colors = np.where(tips["mixed_on"].map(bool), MIXED_COLOR, "black").tolist()
    _write_rows(axes["marked_by"], texts["marked_by"], phenotype_colors, font_size)
    _draw_legend(axes["marked_by"], has_leaves=is_fine, has_frames=bool(is_framed.any()))
    draw_dividers(axes, _DIVIDER_COLORS, populations["first_row"].to_numpy()[1:] - 0.5, linewidth=0.7)
    line_up(axes, len(tips), n_color_steps=5)
    return axes


def _population_texts(populations: pd.DataFrame, n_cells: int) -> list[str]:
    labels = short_names(populations["population"])
    texts = []
    for label, (node, size) in zip(labels, populations["size"].items(), strict=True):
        texts.append(f"{label} ({node}, {percent(size / n_cells)})")
    return texts


def _name_texts(tips: pd.DataFrame) -> list[str]:
    """Return each row's name, with the share of its cells that have it if many don't."""
    texts = []
    for name, share in zip(short_names(tips["name"].fillna("")), tips["name_share"], strict=True):
        texts.append(f"{name} ({share:.0%})" if share < _NEARLY_ALL else name)
    return texts


def _phenotype_texts(tips: pd.DataFrame) -> list[str]:
    """Return each row's `marked_by`, and then its `mixed_on`, whose markers the heatmap may not show."""
    texts = []
    for marked_by, markers in zip(tips["marked_by"], tips["mixed_on"], strict=True):
        words = [short_name(marked_by, _MAX_PHENOTYPE_CHARACTERS)]
        if markers:
            named = [short_name(marker) for marker in markers[:_MAX_MIXED_NAMED]]
            if len(markers) > _MAX_MIXED_NAMED:
                named.append("…")
            words.append(f"(mixed on {', '.join(named)})")
        texts.append(" ".join(words).strip())
    return texts


def _panel_widths(layout: pd.DataFrame, texts: dict[str, list[str]], n_markers: int) -> dict[str, float]:
    """Return the width of each panel in inches, from left to right."""
    widths = {"tree": branches_inches(layout), "population": text_inches(texts["population"]) + 0.05}
    for name in ("subset", "name"):
        if name in texts:
            widths[name] = max(0.2, text_inches(texts[name]))
    widths["heatmap"] = max(_MIN_SIDE_INCHES, _COLUMN_INCHES * min(n_markers, MAX_NAMED_MARKERS))
    widths["size"] = 0.85
    widths["support"] = 0.55
    if "found" in layout:
        widths["found"] = 0.55
    widths["marked_by"] = max(_LEGEND_WIDTH, text_inches(texts["marked_by"]))
    widths["colorbar"] = 0.13
    return widths


def _draw_populations(
    ax: Axes, populations: pd.DataFrame, texts: list[str], colors: pd.Series, font_size: float
) -> None:
    middles, n_rows = populations["middle_row"], populations["n_rows"]
    ax.barh(middles, 1, height=n_rows, color=colors.tolist(), edgecolor="white", linewidth=0.8)
    for middle, text, color in zip(middles, texts, colors, strict=True):
        text_color = text_color_on(color)
        ax.text(0.5, middle, text, ha="center", va="center", color=text_color, fontsize=font_size, in_layout=False)
    ax.set_xlim(0, 1)
    ax.set_xticks([0.5], ["Population"], rotation=90)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


def _draw_bars(ax: Axes, column: str, populations: pd.DataFrame, leaves: pd.DataFrame, colors: pd.Series) -> None:
    """Draw a column of `get.tree` as a bar across the rows of each population, and a dot for each leaf."""
    middles, n_rows = populations["middle_row"], populations["n_rows"]
    ax.barh(middles, populations[column], height=n_rows - 0.2, color=colors.tolist(), alpha=0.55, linewidth=0)
    ax.plot(leaves[column], leaves["y"], "o", color="black", markersize=2.5)
    if column == "size":
        set_cells_axis(ax, 0.7, 2 * populations["size"].max())
    else:
        ax.set_xlim(-0.08, 1.08)
        ax.set_xticks([0, 1])
    ax.set_xlabel(_BAR_TITLES[column])
    ax.spines[["top", "right"]].set_visible(False)


def _write_rows(ax: Axes, texts: list[str], colors: list[str], font_size: float) -> None:
    for row, (text, color) in enumerate(zip(texts, colors, strict=True)):
        ax.text(0, row, text, va="center", color=color, fontsize=font_size, in_layout=False)
    ax.set_xlim(0, 1)
    ax.set_xticks([])
    ax.spines[:].set_visible(False)


def _draw_legend(ax: Axes, *, has_leaves: bool, has_frames: bool) -> None:
    entries: list[Any] = []
    if has_leaves:
        entries.append(Patch(color=GREY, label="Population"))
        entries.append(Line2D([], [], color="black", marker="o", markersize=2.5, linestyle="none", label="Subset"))
    if has_frames:
        entries.append(mixed_legend_entry())
    if entries:
        legend(ax, handles=entries, bbox_to_anchor=(0, 0), borderaxespad=0.2, handlelength=1, labelspacing=0.3)
