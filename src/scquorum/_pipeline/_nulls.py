"""An arm on data without clusters."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from scquorum._utils import InputError, derive_seed
from scquorum.stability import NullModel, check_size

from ._job import Job
from ._snapshot import Snapshot


class Nulls:
    """Copies of an arm on data without clusters. All matrices of its state are drawn together, as one wide one."""

    def __init__(self, job: Job, kind: str) -> None:
        self._job = job
        matrices = _matrices(job.state)
        if not matrices:
            raise InputError("`n_null` needs a numeric matrix in `X`, `layers` or `obsm` to imitate.")
        names = job.state.obs.index
        widths = [matrix.shape[1] for matrix, _ in matrices]
        check_size(len(names), sum(widths))

        # A subject that lacks a modality is NaN in its columns.
        dtype = np.result_type(np.float32, *(matrix.dtype for matrix, _ in matrices))
        wide = np.full((len(names), sum(widths)), np.nan, dtype)
        self._columns: list[slice] = []
        keeps_values = []
        for (matrix, own_names), end in zip(matrices, np.cumsum(widths), strict=True):
            dense = matrix.toarray() if sparse.issparse(matrix) else matrix
            columns = slice(end - matrix.shape[1], end)
            rows = names.get_indexer(own_names)
            wide[rows[rows >= 0], columns] = dense[rows >= 0]
            self._columns.append(columns)
            keeps_values.append(kind == "marginal" or (kind == "auto" and _are_counts(dense)))

        if all(keeps_values):
            self.kind = "marginal"
        elif any(keeps_values):
            self.kind = "mixed"
        else:
            self.kind = "gaussian"
        self._model = NullModel(wide, np.repeat(keeps_values, widths), job.draws.units[job.rows])

    def job(self, number: int) -> Job:
        """Return the arm on one null data set."""
        state = self._job.state
        wide = self._model.draw(derive_seed(self._job.draws.seed, "null", number))
        remaining_columns = iter(self._columns)

        def imitate(matrix: Any, names: pd.Index) -> Any:
            values = wide[state.obs.index.get_indexer(names), next(remaining_columns)]
            if matrix.dtype.kind == "f" or not (values % 1).any():  # an integer type would cut fractions off
                values = values.astype(matrix.dtype, copy=False)
            return type(matrix)(values) if sparse.issparse(matrix) else values

        return replace(self._job, state=state.map_matrices(imitate))


def _matrices(state: Snapshot) -> list[tuple[Any, pd.Index]]:
    """List each matrix with its row names, in the order in which `map_matrices` visits them."""
    found = []

    def collect(matrix: Any, names: pd.Index) -> Any:
        found.append((matrix, names))
        return matrix

    state.map_matrices(collect)
    return found


def _are_counts(values: np.ndarray) -> bool:
    has_fractions = np.nan_to_num(values % 1).any()
    return not has_fractions and not (values < 0).any()
