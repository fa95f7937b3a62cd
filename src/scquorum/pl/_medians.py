"""The heatmap of the base clusters' medians."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from scquorum import get
from scquorum._utils import MissingResultError, StaleResultError

from ._clusters import MAX_NAMED_MARKERS, draw_dividers, line_up, set_cells_axis
from ._color_scale import marker_color_scale
from ._consensus_strip import LABEL_INCHES, consensus_blocks, draw_consensus_strip, label_blocks
from ._dendrogram import draw_dendrogram, in_steps, order_leaves
from ._heatmap import heatmap
from ._labels import label_inches, short_names, text_inches
from ._layout import panel_row, size_in_inches
from ._style import FONT_SIZE, MAX_NAMED, MIN_COLUMN_INCHES, ROW_INCHES, color_of

#: The least room for the name of a base cluster.
_MIN_ROW_INCHES = 0.088
#: The figure stops growing at this many blocks of consensus clusters.
_MAX_NAMED_BLOCKS = 110
#: The colour of the lines between consensus clusters, in each panel that has them.
_DIVIDER_COLORS = {"heatmap": "white", "method": "0.6", "size": "white"}


def medians(
    adata: Any,
    *,
    key: str = "geowave",
    layer: str | None = None,
    mask_var: Any = None,
    as_clustered: bool = False,
    scale: bool = False,
    dendrogram: bool = True,
    ax: Axes | None = None,
) -> dict[str, Axes]:
    """Plot each base cluster's median, with its place in the tree, its consensus cluster, its method and its size.

    White lines divide the consensus clusters, which are labelled with their name and their share of all cells. Up to
    160 rows are named. The numbers are those of :func:`scquorum.get.medians` and :func:`scquorum.get.base_clusters`,
    and the colour scale is that of :func:`markers`.

    The dendrogram is :func:`scquorum.get.dendrogram`. With a tree of populations, each population is one branch, and
    the order of the merges is drawn, not their heights. A population in which no base cluster has the most cells has
    no row: :func:`tree` shows them all. After `n_clusters` or `metaclusterer`, the dendrogram is that of the medians
    as they were clustered, and a consensus cluster that isn't one branch of it appears in several places.

    Parameters
    ----------
    adata
        The data, after :func:`~scquorum.tl.geowave`.
    key
        The key of that run, of a :func:`~scquorum.tl.cut`, or of a :func:`~scquorum.tl.subcluster`, whose rows are
        the base clusters of the chosen cells.
    layer, mask_var, as_clustered
        What the heatmap shows, as in :func:`scquorum.get.medians`. They don't change the tree.
    scale
        Stretch each marker's medians from 0 to 1. This shows dim markers, and exaggerates negative ones.
    dendrogram
        With `False` there is no tree, and each consensus cluster is one block, the largest on top.
    ax
        Axes to replace with the panels.

    Returns
    -------
    The axes "dendrogram" (if drawn), "consensus", "heatmap", "method", "size" and "colorbar".

    Examples
    --------
    >>> import scquorum as scq
    >>> from sklearn.cluster import KMeans
    >>> adata = scq.datasets.simulate(500)
    >>> scq.tl.ensemble(adata, {"k6": KMeans(6), "k9": KMeans(9)})
    >>> scq.tl.geowave(adata)
    >>> axes = scq.pl.medians(adata)
    """
    table = get.medians(adata, key=key, layer=layer, mask_var=mask_var, as_clustered=as_clustered)
    clusters = get.base_clusters(adata, key=key)
    linkage = get.dendrogram(adata, key=key)
    colors = get.colors(adata, key)
    methods = pd.Index(clusters["method"].astype(str).unique())

    # Put the rows in order.
    codes = clusters["consensus"].cat.codes.to_numpy()
    order = order_leaves(linkage, codes)
    if not dendrogram:
        order.sort(key=lambda row: (codes[row] < 0, codes[row]))  # rows of no consensus cluster go last
    clusters = clusters.iloc[order]
    cells_per_method = clusters["size"].sum() / len(methods)
    shares = clusters["size"].to_numpy() / cells_per_method
    table, color_scale = marker_color_scale(table.iloc[order], shares, scale=scale)
    blocks = consensus_blocks(clusters["consensus"], get.support(adata, key=key)["size"])
    n_rows = len(table)

    # Make the panels. `width` and `height` are the heatmap's, in inches.
    widths = _panel_widths(table, blocks, methods, dendrogram=dendrogram)
    width = widths["heatmap"]
    height = _heatmap_height(n_rows, len(blocks))
    show_names = ax is None and n_rows <= MAX_NAMED  # the user's grid leaves no room for names
    size = _figure_size(table, methods, widths, height, show_names=show_names)
    gap = 0 if ax is None else 0.1
    axes = panel_row(ax, widths, size, wspace=gap)
    if ax is not None:
        width, height = size_in_inches(axes["heatmap"])

    # Fill them.
    if dendrogram and _has_tree(adata, key):
        draw_dendrogram(axes["dendrogram"], in_steps(linkage), order)
        axes["dendrogram"].set(xticks=[], xlabel="")
        axes["dendrogram"].spines["bottom"].set_visible(False)
    elif dendrogram:
        draw_dendrogram(axes["dendrogram"], linkage, order)
    draw_consensus_strip(axes["consensus"], clusters["consensus"], colors, widths["consensus"])
    label_blocks(axes["consensus"], blocks, n_rows, height)
    heatmap(axes["heatmap"], table, cax=axes["colorbar"], max_named_columns=width / MIN_COLUMN_INCHES, **color_scale)
    _draw_methods(axes["method"], clusters["method"], methods)
    _draw_sizes(axes["size"], clusters["size"].to_numpy())
    boundaries = np.flatnonzero(np.diff(codes[order])) + 0.5
    linewidth = min(0.8, 20 * height / n_rows)  # in points: under a third of a row
    draw_dividers(axes, _DIVIDER_COLORS, boundaries, linewidth)
    line_up(axes, n_rows, n_color_steps=6)
    if show_names:
        _name_base_clusters(axes["size"], table.index, height)
    return axes


def _has_tree(adata: Any, key: str) -> bool:
    try:
        get.tree(adata, key=key)
    except MissingResultError:
        return False
    except StaleResultError:  # there is one, and edits to its leaves' labels don't matter here
        return True
    return True


def _panel_widths(
    table: pd.DataFrame, blocks: pd.DataFrame, methods: pd.Index, *, dendrogram: bool
) -> dict[str, float]:
    """Return the width of each panel in inches, from left to right."""
    n_markers = min(table.shape[1], MAX_NAMED_MARKERS)
    widths = {}
    if dendrogram:
        widths["dendrogram"] = 1.2
    widths["consensus"] = text_inches(blocks["text"]) + 0.45
    widths["heatmap"] = max(1.0, 0.17 * n_markers)
    widths["method"] = max(0.2, 0.16 * len(methods))
    widths["size"] = 0.8
    widths["colorbar"] = 0.13
    return widths


def _heatmap_height(n_rows: int, n_blocks: int) -> float:
    """Return a height in inches that fits a page, unless the labels need more."""
    preferred = min(ROW_INCHES * n_rows, 7)
    for_row_names = _MIN_ROW_INCHES * min(n_rows, MAX_NAMED)
    for_block_labels = LABEL_INCHES * min(n_blocks, _MAX_NAMED_BLOCKS)
    return max(1.6, preferred, for_row_names, for_block_labels)


def _figure_size(
    table: pd.DataFrame, methods: pd.Index, widths: dict[str, float], heatmap_height: float, *, show_names: bool
) -> tuple[float, float]:
    width = sum(widths.values()) + 1.1
    if show_names:
        width += 0.75 * label_inches(table.index)  # they are in a smaller font
    labels_below = max(label_inches(table.columns), label_inches(methods), 0.85)
    return width, heatmap_height + labels_below + 0.15


def _draw_methods(ax: Axes, method_of_row: pd.Series, methods: pd.Index) -> None:
    """Give each method a column, which needs no legend however many methods there are."""
    columns = methods.get_indexer(method_of_row.astype(str))
    rows = np.arange(len(columns))
    pixels = np.ones((len(rows), len(methods), 4))  # white, as RGBA
    pixels[rows, columns] = to_rgba_array([color_of(column) for column in columns])
    ax.imshow(pixels, aspect="auto", interpolation="nearest")
    ax.set_xticks(range(len(methods)), short_names(methods), rotation=90)


def _draw_sizes(ax: Axes, sizes: np.ndarray) -> None:
    row_edges = np.arange(len(sizes) + 1) - 0.5
    ax.stairs(sizes, row_edges, orientation="horizontal", baseline=0.5, fill=True, color="grey")
    set_cells_axis(ax, 0.5, 1.3 * sizes.max())
    ax.set_xlabel("Cells")
    ax.spines[["top", "right"]].set_visible(False)


def _name_base_clusters(ax: Axes, names: pd.Index, height: float) -> None:
    ax.set_yticks(range(len(names)), short_names(names))
    font_size = min(FONT_SIZE - 1, 62 * height / len(names))  # in points: a little under a row
    ax.tick_params(axis="y", length=0, labelleft=False, labelright=True, labelsize=font_size)
