"""The record in `var` of what each channel has been through."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._rows import Rows

#: The value of `var[transform_column(layer)]` for a channel read from a file and not transformed since.
LINEAR = "linear"

_N_COMPARED = 200
_COMPENSATED_NAME = re.compile(r"(FJ)?Comp-.+|<.+>|.+-Compensated")


def transform_column(layer: str | None) -> str:
    """Name the `var` column that says which transform each channel has had, such as "arcsinh(cofactor=5)"."""
    return "transform" if layer is None else f"transform_{layer}"


def compensation_column(layer: str | None) -> str:
    """Name the boolean `var` column that says which channels have been compensated."""
    return "compensated" if layer is None else f"compensated_{layer}"


def recorded_history(adata: AnnData, layer: str | None, column: Callable[[str | None], str]) -> pd.Series | None:
    """Return a `var` column of history. A layer with none of its own that is a copy of `X` shares that of `X`."""
    if layer is not None and column(layer) not in adata.var and column(None) in adata.var and adata.X is not None:
        own, main = (Rows(matrix[:_N_COMPARED]).load() for matrix in (adata.layers[layer], adata.X))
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


def exported_compensated(channels: Iterable[object]) -> np.ndarray:
    """Return the mask of channels whose names FlowJo or an instrument has marked as compensated."""
    return np.array([_COMPENSATED_NAME.fullmatch(str(channel)) is not None for channel in channels], dtype=bool)


def is_transformed(history: np.ndarray) -> np.ndarray:
    """Return the mask of entries of `transforms` that name a transform."""
    return (history != "") & (history != LINEAR)


def cofactors(adata: AnnData, layer: str | None) -> np.ndarray:
    """Return the cofactor of each channel whose one transform is arcsinh, and NaN for the others."""
    found = pd.Series(transforms(adata, layer), dtype=object).str.extract(r"^arcsinh\(cofactor=([^)]+)\)$")[0]
    return found.to_numpy(dtype=float, na_value=np.nan)
