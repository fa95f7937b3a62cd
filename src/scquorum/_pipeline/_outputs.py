"""Reading what a step returns."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scquorum._adata import FINE, Data
from scquorum._utils import InputError

from ._tracking import RowTracker, row_names

#: The entry of `uns` that marks values which a step derived, and which are no longer the markers as measured.
DERIVED = "derived_values"


def as_data(matrix: Any, obs: pd.DataFrame, names: Any = None) -> AnnData:
    """Wrap the matrix that a step returned. All its columns are markers, whatever they are called."""
    if isinstance(matrix, pd.DataFrame):
        names = matrix.columns
    elif names is None:
        names = range(matrix.shape[1])
    var = pd.DataFrame({"is_marker": True}, index=pd.Index(names).astype(str))
    if sparse.issparse(matrix):
        return AnnData(matrix.tocsr(), obs=obs, var=var, uns={DERIVED: True})
    return AnnData(np.asarray(matrix), obs=obs, var=var, uns={DERIVED: True})


def next_data(output: Any, data: Data, tracker: RowTracker) -> Data:
    """Return the data after a step that isn't the last."""
    if output is None:
        return data
    if hasattr(output, "obs_names"):
        return output.copy() if output.is_view else output
    if getattr(output, "ndim", 0) == 2:
        rows = tracker.match(data.obs_names, row_names(output, data))
        return as_data(output, data.obs.iloc[rows])
    raise InputError(
        "A step before the last must change the data in place, or return data or a matrix, not a "
        f"{type(output).__name__}."
    )


def labels_of(output: Any, data: Data, old_columns: Collection[str]) -> Any:
    """Return the labels of the last step: those that it returned, or that it stored as `sc.tl.leiden` does."""
    if output is None:
        labels = _stored_labels(data, old_columns)
    elif hasattr(output, "obs_names"):
        labels = _stored_labels(output, old_columns)
    elif not isinstance(output, tuple) and np.ndim(output) == 1:
        labels = output
    else:
        labels = None
    if labels is None:
        raise InputError(
            f"The last step must return a label for each row, such as `adata.obs['leiden']`, not {output!r:.80}."
        )
    return labels


def _stored_labels(data: Data, old_columns: Collection[str]) -> pd.Series | None:
    obs: pd.DataFrame = data.obs
    new_columns = set(obs.select_dtypes(exclude="floating")) - set(old_columns)
    for key in new_columns.intersection(data.uns):
        if new_columns <= {key, key + FINE}:  # with any other new column, it would be a guess
            return data.obs[key]
    return None
