"""The record in `var` of what each channel has been through."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._rows import Rows

#: The value of `var[transform_column(layer)]` for a channel read from a file and not transformed since.
LINEAR = "linear"

# arcsinh(x / 5) passes 15 only at 8 million, while raw channels pass it within a few hundred cells.
_TRANSFORMED_TOP = 15
_ENOUGH_CELLS = 200
_N_PROBED = 50_000


def transform_column(layer: str | None) -> str:
    """Name the `var` column that says which transform each channel has had, such as "arcsinh(cofactor=5)"."""
    return "transform" if layer is None else f"transform_{layer}"


def compensation_column(layer: str | None) -> str:
    """Name the boolean `var` column that says which channels have been compensated."""
    return "compensated" if layer is None else f"compensated_{layer}"


def recorded_history(adata: AnnData, layer: str | None, column: Callable[[str | None], str]) -> pd.Series | None:
    """Return a `var` column of history. A layer with none of its own that is a copy of `X` shares that of `X`."""
    if layer is not None and column(layer) not in adata.var and column(None) in adata.var and adata.X is not None:
        own, main = (Rows(matrix[:_ENOUGH_CELLS]).load() for matrix in (adata.layers[layer], adata.X))
        layer = None if np.array_equal(own, main, equal_nan=True) else layer
    return adata.var.get(column(layer))


def transforms(adata: AnnData, layer: str | None) -> np.ndarray:
    """Return each channel's recorded transform, or "" where nothing is known."""
    column = recorded_history(adata, layer, transform_column)
    entries = [""] * adata.n_vars if column is None else column
    return np.array([entry if isinstance(entry, str) else "" for entry in entries], dtype=object)


def compensated(adata: AnnData, layer: str | None) -> np.ndarray | None:
    """Return the mask of channels that have been compensated, or `None` if there is no record."""
    column = recorded_history(adata, layer, compensation_column)
    return None if column is None else column.to_numpy(dtype=object, na_value=False).astype(bool)


def exported_compensated(channels: pd.Series | pd.Index) -> np.ndarray:
    """Return the mask of channels that FlowJo's prefix marks as compensated."""
    return np.asarray(channels.astype(str).str.match("(FJ)?Comp-"), dtype=bool)


def is_transformed(history: np.ndarray) -> np.ndarray:
    """Return the mask of entries of `transforms` that name a transform."""
    return (history != "") & (history != LINEAR)


def looks_transformed(matrix: Any, columns: np.ndarray) -> bool:
    """Tell whether these columns are plainly on a logarithmic scale, bar perhaps a few."""
    if matrix.shape[0] < _ENOUGH_CELLS:
        return False
    values = Rows(matrix[:: max(1, matrix.shape[0] // _N_PROBED)], columns).load()
    tops = np.fmax.reduce(values, axis=0)
    tops = tops[tops > 0]
    are_counts = np.array_equal(values, np.rint(values), equal_nan=True)
    return len(tops) > 0 and not are_counts and bool(np.mean(tops <= _TRANSFORMED_TOP) >= 0.8)
