"""Replacing the values of `X` or a layer."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from anndata import AnnData

from scquorum._adata import all_or_nothing, is_mudata
from scquorum._channels import HISTORY_COLUMNS, recorded_history
from scquorum._inputs import matrix_of
from scquorum._utils import InputError


def changeable_matrix(adata: AnnData, layer: str | None) -> Any:
    """Return `X` or a layer, unless its values can't be replaced."""
    if is_mudata(adata):
        raise InputError("A MuData has no single matrix. Pass one modality, as in `mdata['protein']`.")
    if adata.isbacked:
        raise InputError("The values of a backed object can't be changed. Call `.to_memory()` first.")
    return matrix_of(adata, layer)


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
