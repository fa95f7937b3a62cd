"""A few rows of a matrix, by which to judge it."""

from typing import Any

import h5py
import numpy as np

from scquorum._rows import Rows


def probe(matrix: Any, n_rows: int, columns: np.ndarray | None = None) -> np.ndarray:
    """Return up to about `n_rows` rows, evenly spaced and in their order."""
    step = max(1, matrix.shape[0] // n_rows)
    if isinstance(matrix, np.ndarray | h5py.Dataset):
        return Rows(matrix[::step], columns).load()
    return Rows(matrix, columns).take(np.arange(0, matrix.shape[0], step))
