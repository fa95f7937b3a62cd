"""Reading what a step returns, and which observation each of its rows is."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scquorum._adata import Data, keys, orientation
from scquorum._utils import InputError, listing


def as_data(matrix: Any, obs: pd.DataFrame, names: Any = None) -> AnnData:
    """Wrap the matrix that a step returned. All its columns are markers, whatever they are called."""
    names = getattr(matrix, "columns", names)
    index = pd.Index(range(matrix.shape[1]) if names is None else names).astype(str)
    matrix = matrix.tocsr() if sparse.issparse(matrix) else np.asarray(matrix)
    return AnnData(matrix, obs=obs, var=pd.DataFrame({"is_marker": True}, index=index))


def match(before: pd.Index, after: pd.Index) -> np.ndarray | slice:
    """Return where each row of `after` was. Rows that are merely numbered, as in a new AnnData, haven't moved."""
    if after.equals(before):
        return slice(None)
    if len(after) == len(before) and after.astype(str).equals(pd.RangeIndex(len(after)).astype(str)):
        return slice(None)
    if len(unknown := after[(where := before.get_indexer(after)) < 0]) or after.has_duplicates:
        raise InputError(
            f"The step returned {f'unknown rows, {listing(unknown, 3)}' if len(unknown) else 'some rows twice'}. "
            "It may drop and reorder rows, but must keep their names."
        )
    return where


def row_names(output: Any, data: Data) -> pd.Index:
    """Name the rows of a step's labels or matrix: by their index if it holds names, and otherwise by their order."""
    index = output.index if isinstance(output, pd.Series | pd.DataFrame) else pd.RangeIndex(np.shape(output)[0])
    if not pd.api.types.is_integer_dtype(index):
        return index
    if len(index) != data.n_obs:
        raise InputError(
            f"The step returned {len(index):,} rows for {data.n_obs:,} observations. If it drops some, return a Series "
            f"or DataFrame indexed by `obs_names`. {orientation(data)}"
        )
    if not (index.equals(pd.RangeIndex(len(index))) or index.astype(str).equals(data.obs_names)):
        raise InputError("The step returned rows that are numbered out of order. Index them by `obs_names`.")
    return data.obs_names


def next_data(output: Any, data: Data) -> Data:
    """Return the data after a step that isn't the last."""
    if output is None:
        return data
    if hasattr(output, "obs_names"):
        return output.copy() if output.is_view else output
    if getattr(output, "ndim", 0) == 2:
        return as_data(output, data.obs.iloc[match(data.obs_names, row_names(output, data))])
    raise InputError(
        "A step before the last must change the data in place, or return data or a matrix, not a "
        f"{type(output).__name__}."
    )


def labels_of(output: Any, data: Data, old_columns: pd.Index) -> Any:
    """Return the labels of the last step: those that it returned, or that it stored as `sc.tl.leiden` does."""
    if output is None or hasattr(output, "obs_names"):
        data = data if output is None else output
        new = set(data.obs.select_dtypes(exclude="floating").columns) - set(old_columns)
        for key in new.intersection(data.uns):
            if new <= {key, keys.fine_column(key)}:  # with any other new column, it would be a guess
                return data.obs[key]
    elif not isinstance(output, tuple) and np.ndim(output) == 1:
        return output
    raise InputError(
        f"The last step must return a label for each row, such as `adata.obs['leiden']`, not {output!r:.80}."
    )
