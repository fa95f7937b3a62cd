"""Two markers against each other."""

from collections.abc import Sequence

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from scquorum import get
from scquorum._utils import InputError, Seed

from ._contours import AXIS_QUANTILES, Density
from ._labels import short_names
from ._layout import label_axes
from ._points import scatter_by_label, scatter_by_value, with_children
from ._raw_axes import label_raw
from ._style import GREY


def biaxial(
    adata: AnnData,
    x: str,
    y: str,
    *,
    key: str | None = "geowave",
    groups: str | Sequence[str] | None = None,
    size: float | None = None,
    layer: str | None = None,
    max_cells: int | None = 100_000,
    rng: Seed = 0,
    ax: Axes | None = None,
) -> Axes:
    """Plot two markers as a cytometrist would to check a gate: cells coloured by cluster, under density contours.

    The contours enclose 25%, 50%, 75%, 90% and 97% of the cells. The outer 0.05% at each end of an axis are piled on
    its edge. Where the transform is known, the axes are labelled in the instrument's units. The numbers are
    those of :func:`scquorum.get.marker_values`.

    Parameters
    ----------
    adata
        The data.
    x, y
        Markers or other channels.
    key
        An `obs` column of labels, or `None` to colour cells by density.
    groups
        The clusters to colour, with any that are nested in them. The others are grey.
    size
        The area of a point. By default it falls with the number of cells.
    layer
        The values to use. By default they are those that were clustered, or else `X`.
    max_cells, rng
        Draw at most this many cells, chosen with this seed.
    ax
        Axes to draw in.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.levine32_h2()
    >>> ax = scq.pl.biaxial(adata, "CD4", "CD8", key="population", groups=["CD4_T_cells", "CD8_T_cells"])
    """
    (x,), (y,) = get.marker_names(adata, [x]), get.marker_names(adata, [y])
    if x == y:
        raise InputError(f"`x` and `y` must be two markers, but both are {x!r}.")
    if groups is not None and key is None:
        raise InputError("`groups` needs `key` to be an `obs` column of labels.")
    table = get.marker_values(adata, [x, y], key=key, layer=layer, max_cells=max_cells, rng=rng)
    is_finite = np.isfinite(table[[x, y]]).all(axis=1)
    table = table[is_finite]
    if table.empty:
        raise InputError(f"No cell has finite values of both {x!r} and {y!r}.")

    points = table[[x, y]].to_numpy(dtype=float)
    low, high = np.quantile(points, AXIS_QUANTILES, axis=0)
    points = points.clip(low, high)
    density = Density.of(points, low, high)

    if key is None:
        order = np.argsort(density.at_points)
        shade = np.sqrt(density.at_points[order] / density.at_points.max())
        ax = scatter_by_value(ax, points[order], shade, "Density, square root", size)
    else:
        labels = table[key]
        codes = labels.cat.codes.to_numpy()
        # Large clusters go first, so that they don't hide small ones.
        cluster_sizes = np.bincount(codes)
        order = np.argsort(-cluster_sizes[codes], kind="stable")
        colors = get.colors(adata, key).reindex(labels.cat.categories, fill_value=GREY)
        if groups is not None:
            groups = with_children(get.populations(adata, key=key), groups)
        ax = scatter_by_label(ax, points[order], labels.iloc[order], colors, groups, size)

    density.draw_contours(ax)
    x_label, y_label = short_names([x, y])
    label_axes(ax, x_label, y_label)
    for axis, marker in ((ax.xaxis, x), (ax.yaxis, y)):
        label_raw(axis, get.raw_ticks(adata, marker, key, layer))
    return ax
