"""An arm on data without clusters."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats

from scquorum._adata import Data, obs_column
from scquorum._utils import InputError, derive_seed
from scquorum.stability import WIDE, NullModel, check_size, detection_rate

from ._job import Job
from ._snapshot import Snapshot

_MOST_CODES, _MOST_CLASSES = 12, 200


class Nulls:
    """Copies of an arm on data without clusters. All matrices of its state are drawn together, as one wide one."""

    def __init__(self, job: Job, kind: str, covariates: np.ndarray) -> None:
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
        noisy = []
        kept = [covariates[job.rows]]
        for (matrix, own_names), end in zip(matrices, np.cumsum(widths), strict=True):
            dense = matrix.toarray() if sparse.issparse(matrix) else matrix
            columns = slice(end - matrix.shape[1], end)
            rows = names.get_indexer(own_names)
            wide[rows[rows >= 0], columns] = dense[rows >= 0]
            self._columns.append(columns)
            keeps_values.append(kind == "marginal" or (kind == "auto" and _are_counts_or_fractions(dense)))
            if kind == "auto" and not keeps_values[-1] and matrix.shape[1] >= WIDE:
                noisy.append(columns)
                kept += _detection_rates(wide[:, columns])

        if all(keeps_values):
            self.kind = "marginal"
        elif any(keeps_values):
            self.kind = "mixed"
        else:
            self.kind = "gaussian"
        #: Whether each row keeps its noise and its share of zeros.
        self.keeps_quality = bool(noisy)
        marginal = np.repeat(keeps_values, widths)
        self._model = NullModel(wide, marginal, job.draws.units[job.rows], np.column_stack(kept), noisy)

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


def _detection_rates(values: np.ndarray) -> list[np.ndarray]:
    """Return that covariate, if the matrix has one. A row that lacks the matrix gets the mean."""
    is_present = ~np.isnan(values).all(axis=1)
    rates = detection_rate(values[is_present])
    if rates is None:
        return []
    of_all = np.full(len(values), rates.mean())
    of_all[is_present] = rates
    return [of_all]


def _are_counts_or_fractions(values: np.ndarray) -> bool:
    """Tell values that a Gaussian is nothing like: counts, and fractions such as methylation's betas."""
    if (values < 0).any():
        return False
    return not np.nan_to_num(values % 1).any() or (values.shape[1] >= WIDE and not (values > 1).any())


def covariate_columns(data: Data, names: Sequence[str]) -> np.ndarray:
    """Return observations x columns: measurements as they are, and an indicator for each class of the rest."""
    columns = [np.empty((data.n_obs, 0))]
    for name in names:
        values = obs_column(data, name, "null_covariates")
        is_number = pd.api.types.is_numeric_dtype(values)
        if values.isna().any() or (is_number and np.isinf(values.astype(float)).any()):
            raise InputError(f"`obs[{name!r}]` is empty or infinite for some rows. Fill it in, or drop those rows.")
        # A few numbers may be the codes of batches, and as classes they also cover any trend.
        if is_number and values.nunique() > _MOST_CODES:
            columns.append(stats.zscore(values.to_numpy(dtype=float))[:, None])
        elif values.nunique() <= _MOST_CLASSES:
            columns.append(pd.get_dummies(values.astype(str)).to_numpy(dtype=float))
        else:
            raise InputError(f"`obs[{name!r}]` has over {_MOST_CLASSES} classes, too many for `null_covariates`.")
    return np.hstack(columns)
