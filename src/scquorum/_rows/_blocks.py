"""One way to read a matrix, whether it is dense, sparse, on disk or a Dask array."""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from scquorum._utils import thread_map

R = TypeVar("R")

#: A block is what one thread works on at a time. It has at most this many rows and, if it can, this many values.
_BLOCK_ROWS = 2**14
_BLOCK_VALUES = 2**21
_LEAST_BLOCK_ROWS = 64
#: A chunk is the whole blocks that are read from storage at once, with about this many values.
_READ_VALUES = 2**23


def _dense(chunk: Any, columns: np.ndarray | None, dtype: np.dtype) -> np.ndarray:
    """Return the chosen columns as a contiguous, read-only array."""
    if columns is not None:
        chunk = chunk[:, columns]
    if sparse.issparse(chunk):
        chunk = chunk.toarray()
    with np.errstate(over="ignore"):  # a value too large becomes infinity, which callers refuse
        block = np.ascontiguousarray(chunk, dtype=dtype).view()
    # numba compiles once per kind of array, and read-only is the kind that every input can become.
    block.flags.writeable = False
    return block


def _map_chunk(
    function: Callable[..., R],
    columns: np.ndarray | None,
    dtype: np.dtype,
    block_rows: int,
    chunk: Any,
    *aligned: np.ndarray,
) -> list[R]:
    """Call `function` for each block of a chunk. It isn't a method, or Dask would send each worker the whole matrix."""

    def run(start: int) -> R:
        span = slice(start, start + block_rows)
        block = _dense(chunk[span], columns, dtype)
        return function(block, *_sliced(aligned, span))

    return thread_map(run, range(0, chunk.shape[0], block_rows))


def _sliced(arrays: tuple[np.ndarray, ...], span: slice) -> list[np.ndarray]:
    return [array[span] for array in arrays]


def dask_client() -> Any:
    """Return the Dask client that the user has opened, if any. Inside a worker there is none."""
    distributed = sys.modules.get("distributed")
    if distributed is None:
        return None
    # Each of these calls raises ValueError if there is no such thing.
    with suppress(ValueError):
        distributed.get_worker()
        return None
    with suppress(ValueError):
        return distributed.default_client()
    return None


class Rows:
    """Chosen columns of a matrix, read as dense, read-only blocks of rows.

    Block bounds depend on the shape alone, so a sum over blocks is the same for every kind of storage.
    """

    def __init__(self, matrix: Any, columns: np.ndarray | None = None, dtype: type = np.float32) -> None:
        if columns is not None and np.array_equal(columns, np.arange(matrix.shape[1])):
            columns = None
        if sparse.issparse(matrix):
            matrix = matrix.tocsr()
        elif getattr(matrix, "format", None) == "csc":
            matrix = matrix.to_memory().tocsr()  # reading any row of a backed CSC matrix reads all of it
        self.matrix = matrix
        self.columns = columns
        self.dtype = np.dtype(dtype)

        n_rows, n_stored_columns = matrix.shape
        n_columns = n_stored_columns if columns is None else len(columns)
        self.shape: tuple[int, int] = (n_rows, n_columns)
        rows_that_fit = _BLOCK_VALUES // max(1, n_columns)
        self._block_rows = max(_LEAST_BLOCK_ROWS, min(_BLOCK_ROWS, rows_that_fit))
        values_read_per_block = self._block_rows * max(1, n_stored_columns)
        self._chunk_rows = self._block_rows * max(1, _READ_VALUES // values_read_per_block)

        if isinstance(matrix, np.ndarray) and not self._is_ready_array():
            # One converted copy is cheaper than converting in each of many passes.
            self.matrix = self.load()
            self.columns = None

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def is_dask(self) -> bool:
        """Whether the matrix is a Dask array."""
        return hasattr(self.matrix, "to_delayed")

    def map(self, function: Callable[..., R], *aligned: np.ndarray) -> list[R]:
        """Call `function(block, *aligned rows)` for each block, on threads or on the Dask cluster."""
        run = partial(_map_chunk, function, self.columns, self.dtype, self._block_rows)
        if isinstance(self.matrix, np.ndarray):
            return run(self.matrix, *aligned)
        if self.is_dask and dask_client() is not None:
            return self._map_on_cluster(run, aligned)
        results = []
        for span in self._spans():
            results.extend(run(self._read(span), *_sliced(aligned, span)))
        return results

    def _map_on_cluster(self, run: Callable[..., list[R]], aligned: tuple[np.ndarray, ...]) -> list[R]:
        import dask

        chunks = self.matrix.rechunk((self._chunk_rows, -1)).to_delayed().ravel()
        delayed_run = dask.delayed(run, pure=False)
        tasks = []
        for chunk, span in zip(chunks, self._spans(), strict=True):
            tasks.append(delayed_run(chunk, *_sliced(aligned, span)))
        results = []
        for chunk_results in dask.compute(*tasks):
            results.extend(chunk_results)
        return results

    def take(self, index: np.ndarray) -> np.ndarray:
        """Return the rows at the given positions, in that order."""
        if isinstance(self.matrix, np.ndarray) or sparse.issparse(self.matrix):
            return _dense(self.matrix[index], self.columns, self.dtype)
        # On disk and in Dask, one pass in order is far faster than fetching scattered rows.
        is_wanted = np.zeros(len(self), dtype=bool)
        is_wanted[index] = True
        in_stored_order = np.concatenate(self.map(lambda block, keep: block[keep], is_wanted))
        places = np.searchsorted(np.flatnonzero(is_wanted), index)
        return _dense(in_stored_order[places], None, self.dtype)

    def load(self) -> np.ndarray:
        """Return every row in one array, without a copy where the matrix already is one."""
        if self._is_ready_array():
            return _dense(self.matrix, None, self.dtype)
        out = np.empty(self.shape, self.dtype)
        for span, chunk in zip(self._spans(), self.chunks(), strict=True):
            out[span] = chunk
        return _dense(out, None, self.dtype)

    def chunks(self) -> Iterator[np.ndarray]:
        """Yield the rows in order, a few blocks at a time."""
        for span in self._spans():
            yield _dense(self._read(span), self.columns, self.dtype)

    def _is_ready_array(self) -> bool:
        """Tell whether kernels can use the matrix as it is."""
        if not isinstance(self.matrix, np.ndarray) or self.columns is not None:
            return False
        return self.matrix.dtype == self.dtype and self.matrix.flags.c_contiguous

    def _spans(self) -> list[slice]:
        """Return the rows of each chunk."""
        starts = range(0, len(self), self._chunk_rows)
        return [slice(start, start + self._chunk_rows) for start in starts]

    def _read(self, span: slice) -> Any:
        chunk = self.matrix[span]
        if self.is_dask:
            return chunk.compute()
        return chunk


def count_distinct(X: np.ndarray) -> int:
    """Count the distinct rows. `np.unique` would sort them, which is far slower."""
    return len({row.tobytes() for row in X})
