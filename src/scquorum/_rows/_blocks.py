"""One way to read a matrix, whether it is dense, sparse, on disk or a Dask array."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from scquorum._utils import thread_map

R = TypeVar("R")

_BLOCK_ROWS = 2**14
_BLOCK_VALUES = 2**21
_READ_VALUES = 2**23


def _dense(chunk: Any, columns: np.ndarray | None, dtype: np.dtype) -> np.ndarray:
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
    function: Callable[..., R], columns: np.ndarray | None, dtype: np.dtype, step: int, chunk: Any, *aligned: np.ndarray
) -> list[R]:
    def run(start: int) -> R:
        rows = slice(start, start + step)
        return function(_dense(chunk[rows], columns, dtype), *(array[rows] for array in aligned))

    return thread_map(run, range(0, chunk.shape[0], step))


def dask_client() -> Any:
    """Return the Dask client that the user has opened, if any. Inside a worker there is none."""
    distributed = sys.modules.get("distributed")
    if distributed is None:
        return None
    try:
        distributed.get_worker()
    except ValueError:
        try:
            return distributed.default_client()
        except ValueError:
            return None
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
        self.matrix, self.columns, self.dtype = matrix, columns, np.dtype(dtype)
        self.shape: tuple[int, int] = (matrix.shape[0], matrix.shape[1] if columns is None else len(columns))
        self._step = max(64, min(_BLOCK_ROWS, _BLOCK_VALUES // max(1, self.shape[1])))
        self._chunk = self._step * max(1, _READ_VALUES // (self._step * max(1, matrix.shape[1])))
        if isinstance(matrix, np.ndarray) and (
            columns is not None or matrix.dtype != self.dtype or not matrix.flags.c_contiguous
        ):
            # One converted copy is cheaper than converting in each of many passes.
            self.matrix, self.columns = self.load(), None

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def is_dask(self) -> bool:
        """Whether the matrix is a Dask array."""
        return hasattr(self.matrix, "to_delayed")

    def map(self, function: Callable[..., R], *aligned: np.ndarray) -> list[R]:
        """Call `function(block, *aligned rows)` for each block, on threads or on the Dask cluster."""
        run = partial(_map_chunk, function, self.columns, self.dtype, self._step)
        if isinstance(self.matrix, np.ndarray):
            return run(self.matrix, *aligned)
        spans = self._spans()
        if self.is_dask and dask_client() is not None:
            import dask

            chunks = self.matrix.rechunk((self._chunk, -1)).to_delayed().ravel()
            task = dask.delayed(run, pure=False)
            tasks = [task(chunk, *(a[span] for a in aligned)) for chunk, span in zip(chunks, spans, strict=True)]
            parts = list(dask.compute(*tasks))
        else:
            parts = [run(self._read(span), *(array[span] for array in aligned)) for span in spans]
        return [result for part in parts for result in part]

    def take(self, index: np.ndarray) -> np.ndarray:
        """Return the rows at the given positions, in that order."""
        if isinstance(self.matrix, np.ndarray) or sparse.issparse(self.matrix):
            return _dense(self.matrix[index], self.columns, self.dtype)
        wanted = np.zeros(len(self), dtype=bool)
        wanted[index] = True
        found = np.concatenate(self.map(lambda block, keep: block[keep], wanted))
        return _dense(found[np.searchsorted(np.flatnonzero(wanted), index)], None, self.dtype)

    def load(self) -> np.ndarray:
        """Return every row in one array, without a copy where the matrix already is one."""
        plain = isinstance(self.matrix, np.ndarray) and self.columns is None
        if plain and self.matrix.dtype == self.dtype and self.matrix.flags.c_contiguous:
            return _dense(self.matrix, None, self.dtype)
        out = np.empty(self.shape, self.dtype)
        for span, chunk in zip(self._spans(), self.chunks(), strict=True):
            out[span] = chunk
        return _dense(out, None, self.dtype)

    def chunks(self) -> Iterator[np.ndarray]:
        """Yield the rows in order, a few blocks at a time."""
        return (_dense(self._read(span), self.columns, self.dtype) for span in self._spans())

    def _spans(self) -> list[slice]:
        return [slice(start, start + self._chunk) for start in range(0, len(self), self._chunk)]

    def _read(self, span: slice) -> Any:
        chunk = self.matrix[span]
        return chunk.compute() if self.is_dask else chunk


def count_distinct(X: np.ndarray) -> int:
    """Count the distinct rows. `np.unique` would sort them, which is far slower."""
    return len({row.tobytes() for row in X})
