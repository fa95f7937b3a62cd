"""Each marker's density by batch, before and after their correction."""

from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy.ndimage import gaussian_filter1d

from scquorum import get
from scquorum._utils import InputError, check_count

from ._conditions import condition_colors
from ._contours import AXIS_QUANTILES
from ._labels import short_name
from ._layout import label_axes, legend, panel_grid
from ._style import FONT_SIZE, LEGEND_ROWS

_PANEL_WIDTH, _PANEL_HEIGHT = 1.7, 1.6
_N_BINS, _MOST_PANELS = 100, 200
#: The share of its row that the highest curve fills.
_FILL = 0.8


def batches(
    adata: AnnData, batch_key: str | None = None, *, mask_var: Any = None, n_columns: int = 6, ax: Axes | None = None
) -> dict[str, Axes]:
    """Plot each marker's density in each batch: as measured above, and after :func:`scquorum.pp.correct_batches` below.

    The peaks should line up, and their heights may differ. Heights are the roots of densities, which shows rare cells.
    Each row gives the distance between batches of :func:`scquorum.get.batches`.

    Parameters
    ----------
    adata
        The data. Without a correction there is one row, which shows whether it needs one.
    batch_key, mask_var
        As in :func:`scquorum.get.batches`.
    n_columns
        The number of panels in a row.
    ax
        Axes to replace with the panels.

    Returns
    -------
    The axes, by marker.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(6000, n_markers=6, n_donors=3, donor_shift=0.5)
    >>> scq.pp.correct_batches(adata, "sample")
    >>> axes = scq.pl.batches(adata, n_columns=3)
    """
    check_count("n_columns", n_columns)
    cells = get.batch_values(adata, batch_key, mask_var)
    if len(cells.markers) > _MOST_PANELS:
        raise InputError(f"Choose up to {_MOST_PANELS} markers with `mask_var`.")
    distances = cells.distances()
    colors = condition_colors(len(cells.batches))[: len(cells.batches)]

    axes = panel_grid(ax, cells.markers, n_columns, (_PANEL_WIDTH, _PANEL_HEIGHT))
    for column, (marker, panel) in enumerate(axes.items()):
        by_stage = {stage: [X[:, column] for X in of_batches] for stage, of_batches in cells.values.items()}
        pooled = np.concatenate([values for of_batches in by_stage.values() for values in of_batches])
        edges = np.histogram_bin_edges([], _N_BINS, tuple(np.nanquantile(pooled, AXIS_QUANTILES)))
        for row, (stage, of_batches) in enumerate(by_stage.items()):
            heights = np.array([_root_density(values, edges) for values in of_batches])
            heights *= _FILL / (heights.max() or 1)
            for own, color in zip(heights, colors, strict=True):
                panel.plot((edges[1:] + edges[:-1]) / 2, own - row, color=color, linewidth=0.9)
            text = f"{stage}: {distances.loc[marker, stage]:.2g}"
            place = panel.get_yaxis_transform()
            panel.text(1, 0.97 - row, text, transform=place, ha="right", va="top", fontsize=FONT_SIZE - 1, color="0.3")
        panel.set(ylim=(1 - len(by_stage), 1), yticks=[])
        panel.set_title(short_name(marker), fontsize=FONT_SIZE)
        panel.spines[["top", "right", "left"]].set_visible(False)
        label_axes(panel)

    handles = [Line2D([], [], color=color) for color in colors]
    names = [short_name(name) for name in cells.batches]
    last_in_first_row = list(axes.values())[:n_columns][-1]
    legend(last_in_first_row, handles, names, title=short_name(cells.batch_key), ncols=1 + len(names) // LEGEND_ROWS)
    return axes


def _root_density(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    counts, _ = np.histogram(values, edges)
    return np.sqrt(gaussian_filter1d(counts / len(values), 1.5))
