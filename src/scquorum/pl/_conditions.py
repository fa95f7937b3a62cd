"""The conditions of samples, and their colours, which the plots of a study share."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps

from scquorum._utils import InputError, listing

from ._style import PALETTE

MAX_CONDITIONS = 20


def conditions_of(table: pd.DataFrame, by: str | None, split_by: str | None = None) -> pd.Categorical:
    """Return each sample's condition, within its value of `split_by`. Without either, all have the same one."""
    if split_by and by and split_by != by:
        outer, inner = conditions_of(table, split_by), conditions_of(table, by)
        names = [f"{first}, {second}" for first in outer.categories for second in inner.categories]
        both = pd.Categorical.from_codes(outer.codes.astype(int) * len(inner.categories) + inner.codes, names)
        return conditions_of(pd.DataFrame({f"{split_by}, {by}": both}, table.index), f"{split_by}, {by}")
    by = by or split_by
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
