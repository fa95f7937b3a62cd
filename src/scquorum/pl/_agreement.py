"""The partitions against each other."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from scquorum import get

from ._heatmap import square_heatmap


def agreement(
    adata: Any, partitions: str | Sequence[str] | None = None, *, key: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot the adjusted Rand index between each pair of partitions.

    The numbers are those of :func:`scquorum.get.agreement`.

    Parameters
    ----------
    adata
        The data.
    partitions
        `obs` columns from any tool, or the key of a :func:`~scquorum.tl.ensemble` run, instead of those of `key`.
    key
        A consensus, for its base partitions and itself, or an ensemble. By default "geowave", or else "ensemble".
    ax
        Axes to draw in.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(500)
    >>> scq.tl.ensemble(adata)
    >>> scq.tl.geowave(adata)
    >>> ax = scq.pl.agreement(adata)
    """
    table = get.agreement(adata, partitions, key=key)
    return square_heatmap(ax, table, "Adjusted Rand index")
