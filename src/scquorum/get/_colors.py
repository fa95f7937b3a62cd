"""The colour of each cluster."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from scquorum._adata import Data, keys, obs_column
from scquorum.phenotypes import UNASSIGNED


def colors(adata: Data, key: str = "geowave") -> pd.Series:
    """Get the colour of each category of an `obs` column, the same as scanpy's plots give it.

    These are the colours in `uns[f"{key}_colors"]` if there are enough, and scanpy's default palette otherwise, except
    that "Unassigned" is then grey.

    Parameters
    ----------
    adata
        The data.
    key
        A column of labels.

    Returns
    -------
    Hex colours, indexed by category.

    Examples
    --------
    >>> import scquorum as scq
    >>> scq.get.colors(scq.datasets.simulate(), "population")["pop0"]
    '#1f77b4'
    """
    from matplotlib.colors import to_hex

    categories = _categories(obs_column(adata, key, "key"))
    stored = adata.uns.get(keys.colors_key(key), [])
    palette = _palette(stored, len(categories))
    hex_colors = [to_hex(color) for color in palette]
    found = pd.Series(hex_colors, index=pd.Index(categories).astype(str))
    if len(stored) == 0 and UNASSIGNED in found:
        found[UNASSIGNED] = to_hex("lightgrey")
    return found


def _categories(column: pd.Series) -> list[Any]:
    """Return a column's labels in the order in which scanpy colours them."""
    from natsort import natsorted

    if isinstance(column.dtype, pd.CategoricalDtype):
        return list(column.cat.categories)
    if pd.api.types.is_bool_dtype(column):
        return [False, True]
    return natsorted(column.dropna().unique())


def _palette(stored: Sequence[Any], n_colors: int) -> Sequence[Any]:
    """Return colours from the first of scanpy's choices that has enough."""
    from matplotlib import rcParams
    from scanpy.plotting import palettes

    color_cycle = rcParams["axes.prop_cycle"].by_key().get("color", [])
    for palette in (stored, color_cycle, palettes.default_20, palettes.default_28, palettes.default_102):
        if len(palette) >= n_colors:
            return palette[:n_colors]
    return ["grey"] * n_colors
