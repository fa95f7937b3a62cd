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


def _name_column(layer: str | None) -> str:
    return "transformed_by" if layer is None else f"transformed_by_{layer}"


def _cofactor_column(layer: str | None) -> str:
    return "arcsinh_cofactor" if layer is None else f"arcsinh_cofactor_{layer}"


#: The functions that name a matrix's columns of history.
HISTORY_COLUMNS = (transform_column, _name_column, _cofactor_column, compensation_column)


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


def last_transforms(adata: AnnData, layer: str | None) -> pd.DataFrame:
    """Return the `name` of each channel's last transform, and its `cofactor` if its only one is arcsinh."""
    history = transforms(adata, layer)
    names, cofactors = (recorded_history(adata, layer, column) for column in (_name_column, _cofactor_column))
    if names is None or cofactors is None:  # objects of schema 1 and 2 hold only the text
        names = pd.Series(history).str.extract(r"(\w+)\([^()]*\)$")[0]
        cofactors = pd.Series(history).str.extract(r"^arcsinh\(cofactor=([^)]+)\)$")[0]
    was_transformed = is_transformed(history)
    columns = {
        "name": np.where(was_transformed, names.to_numpy(dtype=object, na_value=""), history),
        "cofactor": np.where(was_transformed, cofactors.to_numpy(dtype=float, na_value=np.nan), np.nan),
    }
    return pd.DataFrame(columns, adata.var_names)


def transform_record(
    adata: AnnData, layer: str | None, name: str, parameters: pd.DataFrame, is_second: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the columns of `var` after a transform, whose `parameters` are indexed by the channels' positions.

    `is_second` marks the channels whose earlier transform still holds.
    """
    history = transforms(adata, layer)
    last = last_transforms(adata, layer)
    names, cofactors = last["name"].to_numpy(dtype=object, copy=True), last["cofactor"].to_numpy(copy=True)
    for position, own in parameters.to_dict("index").items():
        arguments = ", ".join(f"{parameter}={value:.10g}" for parameter, value in own.items())
        earlier = f"{history[position]}, " if is_second[position] else ""
        history[position] = f"{earlier}{name}({arguments})"
        names[position] = name
        cofactors[position] = np.nan if is_second[position] else own.get("cofactor", np.nan)
    return {transform_column(layer): history, _name_column(layer): names, _cofactor_column(layer): cofactors}
