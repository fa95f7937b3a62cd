"""Contingency tables of two partitions."""

import numpy as np

from scquorum._utils import InputError, kernel

_BLOCK_SIZE = 2**16


@kernel
def _add_counts(padded: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    """Count into a table whose first row and column take negative codes, and whose last take codes that are too large.

    No code can then fall outside the table, and the loop needs no branch.
    """
    n_rows = padded.shape[0] - 2
    n_columns = padded.shape[1] - 2
    for i in range(len(a)):
        row = min(max(a[i], -1), n_rows) + 1
        column = min(max(b[i], -1), n_columns) + 1
        padded[np.uintp(row), np.uintp(column)] += 1  # numba checks signed positions for counting from the end


def jaccard_indices(shared: np.ndarray, row_sizes: np.ndarray, column_sizes: np.ndarray) -> np.ndarray:
    """Return intersection over union for each pair of sets, from the `shared` counts. Two empty sets give 0."""
    return shared / np.maximum(np.add.outer(row_sizes, column_sizes) - shared, 1)


def _n_codes(codes: np.ndarray) -> int:
    if codes.size == 0:
        return 0
    return max(0, int(codes.max()) + 1)


def contingency(a: np.ndarray, b: np.ndarray, *, shape: tuple[int, int] | None = None) -> np.ndarray:
    """Count the observations in each pair of clusters.

    Parameters
    ----------
    a, b
        Integer codes, one for each observation. An observation that is negative in either is left out.
    shape
        The numbers of codes of `a` and `b`, if the last ones may be unused.

    Returns
    -------
    A table with a row for each code of `a` and a column for each code of `b`.

    Examples
    --------
    >>> import numpy as np, scquorum as scq
    >>> scq.metrics.contingency(np.array([0, 0, 1, -1]), np.array([1, 1, 0, 0])).tolist()
    [[0, 2], [1, 0]]
    """
    # scikit-learn's `contingency_matrix` sorts both arrays, counts -1 as a cluster and drops unused codes.
    a = np.asarray(a)
    b = np.asarray(b)
    if a.ndim != 1 or a.shape != b.shape:
        raise InputError(
            f"`a` and `b` must each have one code per observation, not the shapes {a.shape} and {b.shape}."
        )
    if a.dtype.kind not in "biu" or b.dtype.kind not in "biu":
        raise InputError(f"`a` and `b` must be integer codes, not {a.dtype} and {b.dtype}. Try `pandas.factorize`.")
    if shape is None:
        shape = (_n_codes(a), _n_codes(b))
    n_rows, n_columns = int(shape[0]), int(shape[1])
    if n_rows < 0 or n_columns < 0:
        raise InputError(f"`shape` must be two numbers of codes, not {shape}.")

    padded = np.zeros((n_rows + 2, n_columns + 2), dtype=np.int64)
    # Copies of small blocks take little memory, and let two compiled versions of the kernel serve every kind of array.
    dtype: type = np.int64
    if np.can_cast(a.dtype, np.int16) and np.can_cast(b.dtype, np.int16):
        dtype = np.int16
    for start in range(0, len(a), _BLOCK_SIZE):
        block = slice(start, start + _BLOCK_SIZE)
        _add_counts(padded, a[block].astype(dtype), b[block].astype(dtype))
    if padded[-1, 1:].any() or padded[1:, -1].any():
        raise InputError(f"`shape` is {shape}, but the codes need {(_n_codes(a), _n_codes(b))}.")
    return padded[1:-1, 1:-1].copy()
