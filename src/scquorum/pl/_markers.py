"""Populations against markers."""

from typing import Any

import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from scquorum import get

from ._heatmap import heatmap, heatmap_size, scale_markers
from ._labels import percent, short_name
from ._layout import label_axes, one_axes
from ._style import FONT_SIZE, GREY, MAX_NAMED

#: The room for the populations' shares, to the right of the heatmap.
_SHARES_INCHES = 0.6


def markers(
    adata: AnnData,
    *,
    key: str = "geowave",
    layer: str | None = None,
    mask_var: Any = None,
    scale: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Plot the median of each marker in each population, with the populations' colours and sizes.

    The numbers are those of :func:`scquorum.get.marker_medians`.

    Parameters
    ----------
    adata
        The data.
    key
        An `obs` column of labels.
    layer
        The values to use. By default they are those that were clustered, or else `X`.
    mask_var
        The markers, by default all. A list of names also sets their order.
    scale
        Stretch each marker's medians from 0 to 1. This shows dim markers, and exaggerates negative ones.
    ax
        Axes to draw in.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scquorum as scq
    >>> ax = scq.pl.markers(scq.datasets.simulate(), key="population")
    """
    table = get.marker_medians(adata, key=key, layer=layer, mask_var=mask_var)
    table = table.dropna(how="all")
    table, colorbar_label = scale_markers(table, scale)
    sizes = adata.obs[key].value_counts().rename(str).reindex(table.index)
    # The row that matches no label is that of the cells without one.
    n_unlabelled = adata.n_obs - sizes.sum()
    shares = sizes.fillna(n_unlabelled) / adata.n_obs

    width, height = heatmap_size(table)
    ax = one_axes(ax, (width + _SHARES_INCHES, height))
    heatmap(ax, table, colorbar_label)
    colors = get.colors(adata, key).reindex(table.index, fill_value=GREY)
    _draw_color_strip(ax, colors, n_markers=table.shape[1])
    _write_shares(ax, shares)
    label_axes(ax, y=short_name(key))
    return ax


def _draw_color_strip(ax: Axes, colors: pd.Series, n_markers: int) -> None:
    """Draw each population's colour to the left of the heatmap's first column."""
    n_populations = len(colors)
    # The strip keeps its width when there are so many markers that columns get thinner.
    unit = max(1, n_markers / MAX_NAMED)
    left = -0.5 - 0.7 * unit
    ax.barh(range(n_populations), width=0.6 * unit, height=1, left=left, color=colors)
    ax.set_xlim(left, n_markers - 0.5)
    ax.set_ylim(n_populations - 0.5, -0.5)


def _write_shares(ax: Axes, shares: pd.Series) -> None:
    named_rows = ax.get_yticks().astype(int)
    texts = [percent(share) for share in shares.iloc[named_rows]]
    right_axis = ax.secondary_yaxis("right")
    right_axis.set_yticks(named_rows, texts, fontsize=FONT_SIZE - 1)
