"""The conditions of samples, and their colours, which the plots of a study share."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps

from scquorum._utils import InputError, listing

from ._style import PALETTE

MAX_CONDITIONS = 20


def conditions_of(table: pd.DataFrame, by: str | None) -> pd.Categorical:
    """Return each sample's condition. Without `by`, all have the same one."""
    if not by:
        return pd.Categorical([""] * len(table))
    conditions = pd.Categorical(table[by]).remove_unused_categories()
    if conditions.isna().any():
        lacking = table.index[conditions.isna()]
        raise InputError(f"`obs[{by!r}]` is empty for {listing(lacking)}. Fill it in, or drop them.")
    n_conditions = len(conditions.categories)
    if n_conditions > MAX_CONDITIONS:
        raise InputError(
            f"`obs[{by!r}]` has {n_conditions} values, and the plot can tell {MAX_CONDITIONS} apart. Group them."
        )
    return conditions


def condition_colors(n_conditions: int) -> Any:
    """Return a colour for each condition."""
    if n_conditions > len(PALETTE):
        return colormaps["viridis"](np.linspace(0, 1, n_conditions))
    return PALETTE
