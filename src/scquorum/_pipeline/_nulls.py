"""An arm on data without clusters."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from scquorum._utils import InputError, derive_seed
from scquorum.stability import NullModel, check_size

from ._job import Job


class Nulls:
    """Copies of an arm on data without clusters. All matrices of its state are drawn together, as one wide one."""

    def __init__(self, job: Job, kind: str) -> None:
        self.job, names = job, job.state.obs.index
        found: list[tuple[Any, pd.Index]] = []
        job.state.map_matrices(lambda matrix, index: found.append((matrix, index)) or matrix)  # type: ignore[func-returns-value]
        widths = [matrix.shape[1] for matrix, _ in found]
        if not widths:
            raise InputError("`n_null` needs a numeric matrix in `X`, `layers` or `obsm` to imitate.")
        check_size(len(names), sum(widths))
        X = np.full((len(names), sum(widths)), np.nan, np.result_type(np.float32, *(m.dtype for m, _ in found)))
        self.columns = [slice(end - width, end) for end, width in zip(np.cumsum(widths), widths, strict=True)]
        marginal = []
        for (matrix, index), columns in zip(found, self.columns, strict=True):
            dense = matrix.toarray() if sparse.issparse(matrix) else matrix
            where = names.get_indexer(index)
            X[where[where >= 0], columns] = dense[where >= 0]
            is_counts = not (dense < 0).any() and not np.nan_to_num(dense % 1).any()
            marginal.append(kind == "marginal" or (kind == "auto" and is_counts))
        self.kind = "marginal" if all(marginal) else "mixed" if any(marginal) else "gaussian"
        self.model = NullModel(X, np.repeat(marginal, widths), job.draws.units[job.rows])

    def __getitem__(self, number: int) -> Job:
        X = self.model.draw(derive_seed(self.job.draws.seed, "null", number))
        spans: Iterator[slice] = iter(self.columns)

        def imitate(matrix: Any, index: pd.Index) -> Any:
            values = X[self.job.state.obs.index.get_indexer(index), next(spans)]
            if matrix.dtype.kind == "f" or not (values % 1).any():
                values = values.astype(matrix.dtype, copy=False)
            return type(matrix)(values) if sparse.issparse(matrix) else values

        return replace(self.job, state=self.job.state.map_matrices(imitate))
