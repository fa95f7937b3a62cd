"""Transforms from the linear scale to one on which distances between cells make sense."""

import numbers
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scquorum._adata import FILE, MaskVar, var_positions
from scquorum._channels import (
    INSTRUMENT,
    default_markers,
    is_transformed,
    looks_transformed,
    transform_column,
    transforms,
    var_kinds,
)
from scquorum._utils import InputError, listing, suggest, thread_map, warn

from ._matrix import changeable_matrix, dense_copy, float_type, replace_matrix

#: One number for every channel, or one for each marker or channel name.
PerMarker: TypeAlias = float | Mapping[str, float] | pd.Series

_BLOCK_VALUES = 2**20
_N_PROBED = 5000


def arcsinh(
    adata: AnnData,
    *,
    cofactor: PerMarker,
    layer: str | None = None,
    mask_var: MaskVar = None,
    force: bool = False,
    copy: bool = False,
) -> AnnData | None:
    """Replace each fluorescence or metal channel x by arcsinh(x / cofactor).

    Time, scatter, pulse shape and label channels are left as they are.

    Parameters
    ----------
    adata
        Values on the linear scale, compensated if they need to be.
    cofactor
        Usually 5 for mass cytometry, about 150 for conventional flow and several thousand for spectral flow.
        A dict gives one for each marker, by marker or channel name, and must cover every marker.
    layer
        Transform this layer instead of `X`.
    mask_var
        Transform these channels and no others: a boolean `var` column, a boolean mask or a list of names.
    force
        Go on even if the values have been transformed before, or look as if they had.
    copy
        Return a changed copy.

    Returns
    -------
    `None`, or the copy. Replaces `X` or the layer, and records each channel's transform in `var["transform"]`
    (`var["transform_<layer>"]` for a layer).

    Examples
    --------
    >>> import anndata, pandas as pd, scquorum as scq
    >>> adata = anndata.AnnData(pd.DataFrame({"Time": [7.0], "CD3": [50.0]}, index=["cell"]))
    >>> scq.pp.arcsinh(adata, cofactor=5)
    >>> adata.X.round(2)
    array([[7., 3.]])
    """
    matrix = changeable_matrix(adata, layer)
    settings = _settings(adata.var, mask_var, cofactor=cofactor)
    if (wrong := settings["cofactor"] <= 0).any():
        raise InputError(f"`cofactor` must be above 0, not {settings['cofactor'][wrong].iloc[0]:g}.")
    history = _history(adata, layer, "arcsinh", settings, force)
    cofactors = settings["cofactor"].to_numpy()
    if sparse.issparse(matrix):  # zero stays zero
        result = matrix.tocsr().astype(float_type(matrix))
        result.sum_duplicates()
        each = settings["cofactor"].reindex(range(adata.n_vars)).to_numpy()[result.indices]
        np.arcsinh(result.data / each, out=result.data, where=~np.isnan(each))
        result = result.asformat(matrix.format)
    else:
        result = _apply(matrix, settings.index.to_numpy(), lambda values: np.arcsinh(values / cofactors))
    return replace_matrix(adata, layer, result, history, copy=copy)


def logicle(
    adata: AnnData,
    *,
    t: PerMarker = 262144,
    w: PerMarker = 0.5,
    m: PerMarker = 4.5,
    a: PerMarker = 0,
    layer: str | None = None,
    mask_var: MaskVar = None,
    force: bool = False,
    copy: bool = False,
) -> AnnData | None:
    """Put each fluorescence channel on the logicle scale of Gating-ML 2.0, on which `t` becomes 1.

    Time, scatter, pulse shape and label channels are left as they are. FlowUtils does the calculation.

    Parameters
    ----------
    adata
        Values on the linear scale, compensated if they need to be.
    t, w, m, a
        The top of the linear scale, the decades in the near-linear region, the decades in all, and further negative
        decades. Each is a number, or a dict by marker or channel name that covers every marker.
    layer, mask_var, force, copy
        As in :func:`arcsinh`.

    Returns
    -------
    `None`, or the copy. Replaces `X` or the layer, and records each channel's transform in `var["transform"]`
    (`var["transform_<layer>"]` for a layer).

    Examples
    --------
    >>> import anndata, pandas as pd, scquorum as scq
    >>> adata = anndata.AnnData(pd.DataFrame({"FSC-A": [900.0], "CD3": [262144.0]}, index=["cell"]))
    >>> scq.pp.logicle(adata)
    >>> adata.X.round(2)
    array([[900.,   1.]])
    """
    from flowutils.transforms import logicle as transform

    matrix = changeable_matrix(adata, layer)
    settings = _settings(adata.var, mask_var, t=t, w=w, m=m, a=a)
    rows = settings.to_dict("records")
    for row in rows:
        if not (min(row["t"], row["m"]) > 0 and row["w"] >= 0 and -row["w"] <= row["a"] <= row["m"] - 2 * row["w"]):
            raise InputError(f"The logicle scale needs t > 0, m > 0, w >= 0 and -w <= a <= m - 2w, not {row}.")
    history = _history(adata, layer, "logicle", settings, force)

    def run(values: np.ndarray) -> np.ndarray:
        for column, row in zip(values.T, rows, strict=True):
            finite = np.isfinite(column)  # FlowUtils would turn NaN into a number
            column[finite] = transform(column[finite], None, **row)
        return values

    result = _apply(matrix, settings.index.to_numpy(), run)
    return replace_matrix(adata, layer, result, history, copy=copy)


def _signals(var: pd.DataFrame) -> np.ndarray:
    return np.flatnonzero((var_kinds(var) != INSTRUMENT) | default_markers(var))


def _settings(var: pd.DataFrame, mask_var: MaskVar, **arguments: PerMarker) -> pd.DataFrame:
    """Return a row of parameters for each channel to transform, indexed by its position."""
    chosen = _signals(var) if mask_var is None else var_positions(var, mask_var)
    table = pd.DataFrame({name: _per_channel(var, name, value) for name, value in arguments.items()})
    by_name = [name for name, value in arguments.items() if isinstance(value, Mapping | pd.Series)]
    lacking = chosen[table.iloc[chosen].isna().any(axis=1)]
    if len(needed := lacking[default_markers(var)[lacking]] if mask_var is None else lacking):
        raise InputError(
            f"`{'`, `'.join(by_name)}` has no value for {listing(var.index[needed])}, which would be left raw. "
            "Give every marker one, or name the channels to transform with `mask_var`."
        )
    if len(chosen) == len(lacking):
        raise InputError(f"There is no channel to transform among {listing(var.index)}. Name them with `mask_var`.")
    if len(lacking):
        warn(f"`{'`, `'.join(by_name)}` has no value for the stains {listing(var.index[lacking])}, which stay linear.")
    if mask_var is None and len(extra := table[by_name].drop(chosen).dropna(how="all").index):
        warn(f"{listing(var.index[extra])} measure no stain and stay linear. To transform them, pass `mask_var`.")
    return table.iloc[chosen].dropna()


def _per_channel(var: pd.DataFrame, argument: str, value: PerMarker) -> np.ndarray:
    values = np.full(len(var), np.nan)
    by_name = isinstance(value, Mapping | pd.Series)
    for name, number in value.items() if isinstance(value, Mapping | pd.Series) else [("", value)]:
        if isinstance(number, bool) or not isinstance(number, numbers.Real) or not np.isfinite(float(number)):
            raise InputError(f"`{argument}` must be a number, or a dict of marker to number, not {number!r}.")
        found = np.asarray(var.index == name) | (not by_name)
        if not found.any() and "channel" in var:
            found = np.asarray(var["channel"] == name)
        if by_name and not found.any():
            raise InputError(f"`{argument}`: no marker is called {name!r}. {suggest(name, var.index)}")
        values[found] = number
    return values


def _history(adata: AnnData, layer: str | None, name: str, settings: pd.DataFrame, force: bool) -> dict[str, Any]:
    """Refuse a second transform, and return the `var` column that records this one."""
    matrix, history, chosen = changeable_matrix(adata, layer), transforms(adata, layer), settings.index.to_numpy()
    done = is_transformed(history)
    cure = "Start again from the linear values, or pass `force=True` if these are linear."
    if (again := chosen[done[chosen]]).size and not force:
        raise InputError(f"{listing(adata.var_names[again])} already had {history[again[0]]}. {cure}")
    # One dim raw channel can look transformed, so the other channels have to look it too.
    is_second = looks_transformed(matrix, chosen) and looks_transformed(matrix, np.union1d(chosen, _signals(adata.var)))
    if is_second and not force and not done.any():
        raise InputError(f"The values look transformed already: the markers stay under 15. {cure}")
    # Joining processed files to raw ones drops the record.
    if not force and layer is None and not any(history) and FILE in adata.obs:
        for file, rows in pd.DataFrame(adata.obs).groupby(FILE, observed=True).indices.items():
            if looks_transformed(matrix[rows[:_N_PROBED]], _signals(adata.var)):
                raise InputError(f"The cells of {file!r} look transformed already, and others don't. {cure}")
    for position, row in zip(chosen, settings.to_dict("records"), strict=True):
        step = f"{name}({', '.join(f'{key}={value:.10g}' for key, value in row.items())})"
        history[position] = f"{history[position]}, {step}" if is_second and done[position] else step
    return {transform_column(layer): history}


def _apply(matrix: Any, columns: np.ndarray, function: Callable[[np.ndarray], np.ndarray]) -> Any:
    """Return a copy of a dense or Dask matrix with `function` applied to some columns, in double precision."""
    if hasattr(matrix, "map_blocks"):
        meta = np.empty((0, 0), float_type(matrix))
        return matrix.rechunk({1: -1}).map_blocks(lambda block: _apply(block, columns, function), meta=meta)
    result = dense_copy(matrix)
    step = max(1, _BLOCK_VALUES // len(columns))

    def run(start: int) -> None:
        block = result[start : start + step]
        block[:, columns] = function(block[:, columns].astype(np.float64))

    thread_map(run, range(0, len(result), step))
    return result
