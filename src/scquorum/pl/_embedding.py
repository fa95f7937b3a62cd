"""A sample of cells in two dimensions."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from scquorum import get
from scquorum._utils import InputError

from ._labels import short_name
from ._layout import label_axes
from ._points import MAX_LABELS, scatter_by_label, scatter_by_value, with_children
from ._style import FONT_SIZE


def embedding(
    adata: Any,
    color: str | None = None,
    *,
    method: Literal["umap", "tsne", "phate"] = "umap",
    coordinates: pd.DataFrame | str | None = None,
    key: str | None = None,
    groups: str | Sequence[str] | None = None,
    size: float | None = None,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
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
    The axes.

    Examples
    --------
    >>> import scquorum as scq
    >>> scq.pl.embedding(scq.datasets.simulate(), "population", method="tsne", max_cells=50).get_xlabel()
    't-SNE 1'
    """
    has_labels = isinstance(color, str) and color in adata.obs and _are_labels(adata.obs[color])
    if groups is not None and not has_labels:
        raise InputError("`groups` needs `color` to be an `obs` column of labels.")
    table = get.embedding(adata, color, method=method, coordinates=coordinates, key=key, **options)
    # In file order, the last sample or population would hide the others.
    shuffled = np.random.default_rng(0).permutation(len(table))
    table = table.iloc[shuffled]
    points = table[["x", "y"]].to_numpy()

    if color is not None and has_labels:
        if groups is not None:
            groups = with_children(get.populations(adata, key=color), groups)
        ax = scatter_by_label(ax, points, table["color"], get.colors(adata, color), groups, size)
    else:
        column = "density" if color is None else "color"
        values = table[column].to_numpy(dtype=float, na_value=np.nan)
        ax = scatter_by_value(ax, points, values, "", size)

    ax.set_title(short_name(color or "Density"), fontsize=FONT_SIZE + 2)
    ax.set(xticks=[], yticks=[])
    axis_name = short_name(table.attrs.get("method", "Dimension"))
    label_axes(ax, f"{axis_name} 1", f"{axis_name} 2")
    return ax


def _are_labels(column: pd.Series) -> bool:
    if pd.api.types.is_integer_dtype(column):
        return column.nunique() <= MAX_LABELS
    return not pd.api.types.is_float_dtype(column)
