"""Replacing the values of `X` or a layer."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scquorum._adata import all_or_nothing, is_mudata
from scquorum._channels import HISTORY_COLUMNS, recorded_history
from scquorum._inputs import matrix_of
from scquorum._utils import InputError, thread_map

_VALUES_PER_TASK = 2**22


def changeable_matrix(adata: AnnData, layer: str | None) -> Any:
    """Return `X` or a layer, unless its values can't be replaced."""
    if is_mudata(adata):
        raise InputError("A MuData has no single matrix. Pass one modality, as in `mdata['protein']`.")
    if adata.isbacked:
        raise InputError("The values of a backed object can't be changed. Call `.to_memory()` first.")
    return matrix_of(adata, layer)


def float_type(matrix: Any) -> np.dtype:
    """Return the type of a matrix's new values: double precision only if it has that already."""
    if matrix.dtype == np.float64:
        return np.dtype(np.float64)
    return np.dtype(np.float32)


def dense_copy(matrix: Any) -> np.ndarray:
    """Return a matrix as an array that can be written to."""
    dtype = float_type(matrix)
    if sparse.issparse(matrix):
        return matrix.toarray(order="C").astype(dtype, copy=False)
    source = np.asarray(matrix)
    result = np.empty(source.shape, dtype)
    # Most of the time goes to touching new memory, which threads can share.
    n_parts = 1 + source.size // _VALUES_PER_TASK
    parts = zip(np.array_split(result, n_parts), np.array_split(source, n_parts), strict=True)
    thread_map(lambda pair: np.copyto(*pair), parts)
    return result


def replace_matrix(
    adata: AnnData,
    layer: str | None,
    matrix: Any,
    record: Mapping[str, Any],
    stamps: Mapping[str, Any],
    *,
    uns: Mapping[str, Any] | None = None,
    copy: bool,
) -> AnnData | None:
    """Put new values and their records in place. The old array, which others may share, isn't written to."""
    # A layer that is a copy of `X` keeps the history that it has shared so far.
    columns = {}
    for column_name in HISTORY_COLUMNS:
        history = recorded_history(adata, layer, column_name)
        if history is not None:
            columns[column_name(layer)] = history
    columns.update(record)

    if copy:
        adata = adata.copy()
    with all_or_nothing(adata):
        # Assigning first makes a view into an object of its own, so that its parent isn't touched.
        adata.var = pd.DataFrame(adata.var).assign(**columns)
        adata.obsm.update(stamps)
        adata.uns.update(uns or {})
        if layer is None:
            adata.X = matrix
        else:
            adata.layers[layer] = matrix
    return adata if copy else None
