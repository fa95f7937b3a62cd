"""Each channel's distribution, by which to check a transform."""

from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from scquorum import get
from scquorum._utils import InputError, Seed, check_count, listing

from ._contours import AXIS_QUANTILES
from ._labels import short_name
from ._layout import label_axes, panel_grid
from ._style import BLUE, FONT_SIZE

_PANEL_WIDTH, _PANEL_HEIGHT = 1.7, 1.25
_N_BINS, _MOST_PANELS = 80, 200
_MAX_CELLS = 100_000


def channels(
    adata: AnnData,
    *,
    layer: str | None = None,
    mask_var: Any = None,
    n_columns: int = 6,
    rng: Seed = 0,
    ax: Axes | None = None,
) -> dict[str, Axes]:
    """Plot each channel's distribution with its cofactor, markers in blue and other stains in grey.

    Negative cells should make one peak. If it is split at zero, the cofactor is too small, and if dim cells are
    squeezed into it, too large. Heights are the roots of counts, which shows rare cells. The numbers are those of
    :func:`scquorum.get.channels` and :func:`scquorum.get.marker_values`, for up to 100,000 cells.

    Parameters
    ----------
    adata
        The data.
    layer
        Show this layer instead of `X`.
    mask_var
        The names of the channels to show. By default all but the instrument's, up to 200.
    n_columns
        The number of panels in a row.
    rng
        The seed that draws the cells.
    ax
        Axes to replace with the panels.

    Returns
    -------
    The axes, by channel.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.levine32_h2()
    >>> axes = scq.pl.channels(adata, mask_var=["CD3", "CD4", "CD8", "CD19"])
    """
    check_count("n_columns", n_columns)
    table = get.channels(adata, layer=layer)
    names = get.marker_names(adata, table["kind"] != "instrument" if mask_var is None else mask_var)
    if not 0 < len(names) <= _MOST_PANELS:
        raise InputError(f"Choose 1 to {_MOST_PANELS} of {listing(table.index)} with `mask_var`.")
    cells = get.marker_values(adata, names, key=None, layer=layer, max_cells=_MAX_CELLS, rng=rng)
    transforms = get.transform_names(adata, layer)

    axes = panel_grid(ax, list(cells), n_columns, (_PANEL_WIDTH, _PANEL_HEIGHT))
    for name, panel in axes.items():
        values = cells[name].to_numpy(dtype=float)
        values = values[np.isfinite(values)]
        if len(values):
            counts, edges = np.histogram(values, _N_BINS, tuple(np.quantile(values, AXIS_QUANTILES)))
            panel.stairs(
                np.sqrt(counts), edges, fill=True, color=BLUE if table.loc[name, "kind"] == "marker" else "0.6"
            )
        panel.set_title(short_name(name), fontsize=FONT_SIZE)
        panel.set_yticks([])
        panel.spines[["top", "right", "left"]].set_visible(False)
        cofactor = table.loc[name, "cofactor"]
        label_axes(panel, transforms[name] if np.isnan(cofactor) else f"cofactor {cofactor:g}")
    return axes
