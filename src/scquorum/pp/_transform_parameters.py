"""Which channels a transform changes, and its parameters for each."""

import numbers
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._channels import INSTRUMENT, channel_kinds, default_markers
from scquorum._inputs import MaskVar, find_markers, marker_positions
from scquorum._utils import InputError, listing, suggest, warn

#: One number for every channel, or one for each marker or channel name.
PerMarker: TypeAlias = float | Mapping[str, float] | pd.Series


def stain_positions(adata: AnnData) -> np.ndarray:
    """Return the positions of the channels that are transformed by default: markers, and stains such as DNA."""
    is_stain = channel_kinds(adata) != INSTRUMENT
    return np.flatnonzero(is_stain | default_markers(adata))


def channel_parameters(adata: AnnData, mask_var: MaskVar, **arguments: PerMarker) -> pd.DataFrame:
    """Return a row of parameters for each channel to transform, indexed by its position."""
    var: pd.DataFrame = adata.var
    chosen = stain_positions(adata) if mask_var is None else marker_positions(adata, mask_var)
    table = pd.DataFrame({name: _per_channel(adata, name, value) for name, value in arguments.items()})
    given_by_name = [name for name, value in arguments.items() if isinstance(value, Mapping | pd.Series)]
    quoted_names = ", ".join(f"`{name}`" for name in given_by_name)

    # Markers, and channels that the user named, must have a value. Other stains may go without.
    lacks_value = table.iloc[chosen].isna().any(axis=1)
    lacking = chosen[lacks_value]
    required = lacking
    if mask_var is None:
        is_marker = default_markers(adata)
        required = lacking[is_marker[lacking]]
    if len(required):
        raise InputError(
            f"{quoted_names} has no value for {listing(var.index[required])}, which would be left raw. "
            "Give every marker one, or name the channels to transform with `mask_var`."
        )
    if len(lacking) == len(chosen):
        raise InputError(f"There is no channel to transform among {listing(var.index)}. Name them with `mask_var`.")
    if len(lacking):
        warn(f"{quoted_names} has no value for the stains {listing(var.index[lacking])}, which stay linear.")

    if mask_var is None:
        not_chosen = table[given_by_name].drop(chosen)
        ignored = not_chosen.dropna(how="all").index
        if len(ignored):
            warn(f"{listing(var.index[ignored])} measure no stain and stay linear. To transform them, pass `mask_var`.")
    return table.iloc[chosen].dropna()


def _per_channel(adata: AnnData, argument: str, value: PerMarker) -> np.ndarray:
    """Return an argument's value for each channel, or NaN where it gives none."""
    var = adata.var
    if not isinstance(value, Mapping | pd.Series):
        return np.full(len(var), _as_number(argument, value))

    values = np.full(len(var), np.nan)
    for (name, given), own_name in zip(value.items(), find_markers(adata, value.keys()), strict=True):
        if isinstance(value, pd.Series) and pd.isna(given):
            continue  # as in a column of `get.channels`
        number = _as_number(argument, given)
        if own_name is None:
            raise InputError(f"`{argument}`: no marker is called {name!r}. {suggest(name, var.index)}")
        is_named = var.index == own_name
        if not np.all(np.isnan(values[is_named]) | (values[is_named] == number)):
            raise InputError(f"`{argument}` gives {own_name!r} two values, one of them as {name!r}. Keep one.")
        values[is_named] = number
    return values


def _as_number(argument: str, value: Any) -> float:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not is_number or not np.isfinite(float(value)):
        raise InputError(f"`{argument}` must be a number, or a dict of marker to number, not {value!r}.")
    return float(value)
