"""A sample of cells in two dimensions."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from scquorum import get
from scquorum._utils import InputError

from ._labels import short_name
from ._layout import label_axes, panel_grid
from ._points import (
    MAX_LABELS,
    default_size,
    legend_inches,
    scatter_by_label,
    scatter_by_value,
    share_key,
    with_children,
)
from ._style import FONT_SIZE

_PANEL_INCHES = 3.4
_PANELS_IN_ROW = 4


def embedding(
    adata: Any,
    color: str | None = None,
    *,
    method: Literal["umap", "tsne", "phate"] = "umap",
    coordinates: pd.DataFrame | str | None = None,
    key: str | None = None,
    split_by: str | None = None,
    groups: str | Sequence[str] | None = None,
    size: float | None = None,
    ax: Axes | None = None,
    **options: Any,
) -> Axes | dict[str, Axes]:
    """Plot a UMAP, t-SNE or PHATE embedding of a sample of cells, by density, by labels or by a marker.

    The numbers are those of :func:`scquorum.get.embedding`. To colour one embedding in several ways, get it once and
    pass it as `coordinates`.

    Parameters
    ----------
    adata
        The data, clustered or not.
    color
        An `obs` column or a marker. Whole numbers count as labels if there are few. By default, the density.
    method
        "phate" needs the extra of that name.
    coordinates
        A table from :func:`scquorum.get.embedding`, or an `obsm` key such as "X_umap".
    key
        The run whose markers, layer or representation are embedded.
    split_by
        An `obs` column, such as the condition, for a panel of each of its values on the same axes and colour scale.
    groups
        The labels to colour, with any that are nested in them. The others are grey.
    size
        The area of a point. By default it falls with the number of cells.
    ax
        Axes to draw in.
    **options
        `max_cells`, `sample_key`, `layer`, `use_rep`, `mask_var`, `allow_raw` and `rng`, for
        :func:`scquorum.get.embedding`.

    Returns
    -------
    The axes or, with `split_by`, those of each value.

    Examples
    --------
    >>> import scquorum as scq
    >>> ax = scq.pl.embedding(scq.datasets.simulate(), "population", method="tsne", max_cells=200)
    """
    has_labels = isinstance(color, str) and color in adata.obs and _are_labels(adata.obs[color])
    if groups is not None and not has_labels:
        raise InputError("`groups` needs `color` to be an `obs` column of labels.")
    table = get.embedding(adata, color, method=method, coordinates=coordinates, key=key, split_by=split_by, **options)
    # In file order, the last sample or population would hide the others.
    shuffled = np.random.default_rng(0).permutation(len(table))
    table = table.iloc[shuffled]
    axis_name = short_name(table.attrs.get("method", "Dimension"))
    if color is not None and groups is not None:
        groups = with_children(get.populations(adata, key=color), groups)
    colors = get.colors(adata, color) if color is not None and has_labels else None

    def draw(panel: Axes | None, cells: pd.DataFrame, point_size: float | None, title: str) -> Axes:
        points = cells[["x", "y"]].to_numpy()
        if colors is not None:
            panel = scatter_by_label(panel, points, cells["color"], colors, groups, point_size)
        else:
            values = cells["density" if color is None else "color"].to_numpy(dtype=float, na_value=np.nan)
            panel = scatter_by_value(panel, points, values, "", point_size)
        panel.set_title(short_name(title), fontsize=FONT_SIZE + 2)
        panel.set(xticks=[], yticks=[])
        label_axes(panel, f"{axis_name} 1", f"{axis_name} 2")
        return panel

    if split_by is None:
        return draw(ax, table, size, color or "Density")

    names = list(table["split"].cat.remove_unused_categories().cat.categories)
    key_inches = 0.8 if colors is None else legend_inches(colors.index)
    n_columns = min(len(names), _PANELS_IN_ROW)
    axes = panel_grid(ax, names, n_columns, (_PANEL_INCHES + key_inches / n_columns, _PANEL_INCHES + 0.2))
    for name, panel in axes.items():
        cells = table[table["split"] == name]
        draw(panel, cells, size or default_size(2 * len(table) // len(names)), name)
        panel.set_title(f"{panel.get_title()} ({len(cells):,} cells)", fontsize=FONT_SIZE + 2)
        panel.update_datalim(table[["x", "y"]].to_numpy())
        panel.autoscale_view()
    share_key(list(axes.values()), n_columns - 1, short_name(color or "Density"))
    return axes


def _are_labels(column: pd.Series) -> bool:
    if pd.api.types.is_integer_dtype(column):
        return column.nunique() <= MAX_LABELS
    return not pd.api.types.is_float_dtype(column)
