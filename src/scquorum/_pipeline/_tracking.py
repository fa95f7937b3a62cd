"""Following each row through a step, which may drop, reorder or renumber rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from scquorum._adata import Data, orientation
from scquorum._utils import InputError, listing

#: The name that a new AnnData gives to its first row.
FIRST_NUMBER = "0"

_KEEP_NAMES = "It may drop and reorder rows, but must keep their names."


class RowTracker:
    """Remembers the rows that a step was given, to find those that it returns among them.

    Rows are found by name. Rows that are merely numbered, as in a new AnnData, haven't moved. Where the given rows
    were named by those very numbers, the step may either have sorted or renumbered them, and `renumbers` finds out.
    """

    def __init__(self, data: Data, renumbers: Callable[[], bool]) -> None:
        self._names = data.obs_names
        self._obs = data.obs
        self._X = data.X
        self._renumbers = renumbers

    def find(self, output: Any, data: Data) -> np.ndarray | slice:
        """Return where each row of the step's output was. `data` is what it was given, and may have changed."""
        names = row_names(output, data)
        rows = self.match(self._names, names)
        if isinstance(rows, slice) and hasattr(output, "obs_names") and self._has_moved(output):
            raise InputError(f"The step reordered the rows and left their names behind. {_KEEP_NAMES}")
        return rows

    def match(self, before: pd.Index, after: pd.Index) -> np.ndarray | slice:
        """Return the place in `before` of each name in `after`, or a slice if no row has moved."""
        if after.equals(before):
            return slice(None)
        places = before.get_indexer(after)
        are_known = bool((places >= 0).all())

        if _is_numbering(after) and (not are_known or self._renumbers()):
            if len(after) != len(before):
                raise InputError(f"The step dropped rows and then numbered the rest anew. {_KEEP_NAMES}")
            return slice(None)
        if not are_known:
            raise InputError(f"The step returned unknown rows, {listing(after[places < 0], 3)}. {_KEEP_NAMES}")
        if after.has_duplicates:
            raise InputError(f"The step returned some rows twice. {_KEEP_NAMES}")
        return places

    def _has_moved(self, output: Data) -> bool:
        """Look for evidence that rows which seem to be in their old order aren't."""
        if output.X is not self._X and _is_reordered(_leading_columns(self._X), _leading_columns(output.X)):
            return True
        if output.obs_names.equals(self._names):  # a step is free to shuffle a column of rows that keep their names
            return False
        shared = output.obs.columns.intersection(self._obs.columns)
        return any(_is_reordered(self._obs[column], output.obs[column]) for column in shared)


def _is_numbering(names: pd.Index) -> bool:
    if len(names) == 0 or str(names[0]) != FIRST_NUMBER or str(names[-1]) != str(len(names) - 1):
        return False  # which spares a million comparisons
    return names.astype(str).equals(pd.RangeIndex(len(names)).astype(str))


def _leading_columns(matrix: Any) -> pd.DataFrame:
    """Return enough of a matrix to know its rows by. With two columns, shuffling each apart isn't taken for a move."""
    if matrix is None:
        return pd.DataFrame()
    columns = matrix[:, :2]
    return pd.DataFrame(columns.toarray() if sparse.issparse(columns) else np.asarray(columns), dtype=np.float32)


def _is_reordered(before: pd.Series | pd.DataFrame, after: pd.Series | pd.DataFrame) -> bool:
    """Tell whether two tables hold the same rows in another order."""
    if before.shape != after.shape or before.empty:
        return False
    old = pd.util.hash_pandas_object(before, index=False).to_numpy()
    new = pd.util.hash_pandas_object(after, index=False).to_numpy()
    return bool(old.sum() == new.sum()) and not np.array_equal(old, new)


def row_names(output: Any, data: Data) -> pd.Index:
    """Name the rows of what a step returned: by their own names if they have any, and otherwise by their order."""
    if output is None:
        return data.obs_names
    if hasattr(output, "obs_names"):
        return output.obs_names
    if isinstance(output, pd.Series | pd.DataFrame):
        index = output.index
    else:
        index = pd.RangeIndex(np.shape(output)[0])
    if not pd.api.types.is_integer_dtype(index):
        return index

    if len(index) != data.n_obs:
        raise InputError(
            f"The step returned {len(index):,} rows for {data.n_obs:,} observations. If it drops some, return a Series "
            f"or DataFrame indexed by `obs_names`. {orientation(data)}"
        )
    # Integers could be positions as well as names, and are taken only where it is plain which, or makes no difference.
    if isinstance(index, pd.RangeIndex) and index.equals(pd.RangeIndex(len(index))):
        return data.obs_names
    names = index.astype(str)
    are_positions = _is_numbering(names) and not names.isin(data.obs_names).all()
    if are_positions or names.equals(data.obs_names):
        return data.obs_names
    raise InputError("The step returned rows that are numbered out of order. Index them by `obs_names`.")
