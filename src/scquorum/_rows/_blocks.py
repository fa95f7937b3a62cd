"""One way to read a matrix, whether it is dense, sparse, on disk or a Dask array."""

import hashlib
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from scquorum._utils import progress, thread_map

from ._digests import Digest, digest

R = TypeVar("R")

#: A block is what one thread works on at a time. It has at most this many rows and, if it can, this many values.
_BLOCK_ROWS = 2**14
_BLOCK_VALUES = 2**21
_LEAST_BLOCK_ROWS = 64
#: A chunk is the whole blocks that are read from storage at once, with about this many values.
_READ_VALUES = 2**23
#: The evenly spaced rows by which a matrix is judged: at most this many and, if that leaves enough, this many values.
_SPACED_ROWS, _SPACED_VALUES, _LEAST_SPACED_ROWS = 10_000, 5 * 10**6, 200


def frozen(X: np.ndarray, dtype: DTypeLike = np.float32) -> np.ndarray:
    """Return `X` as the one kind of array that kernels are compiled for: contiguous and read-only."""
    X = np.ascontiguousarray(X, dtype=dtype).view()
    # numba compiles once per kind of array, and read-only is the kind that every input can become.
    X.flags.writeable = False
    return X


def _dense(chunk: Any, columns: np.ndarray | None, dtype: np.dtype) -> np.ndarray:
    """Return the chosen columns as a contiguous, read-only array."""
    if columns is not None:
        chunk = chunk[:, columns] if sparse.issparse(chunk) else np.asarray(chunk).take(columns, axis=1)
    if sparse.issparse(chunk):
        chunk = chunk.toarray()
    with np.errstate(over="ignore"):  # a value too large becomes infinity, which callers refuse
        return frozen(chunk, dtype)


def _map_chunk(
    function: Callable[..., R],
    columns: np.ndarray | None,
    dtype: np.dtype,
    block_rows: int,
    chunk: Any,
    *aligned: np.ndarray,
    description: str | None = None,
) -> list[R]:
    """Call `function` for each block of a chunk. It isn't a method, or Dask would send each worker the whole matrix."""

    def run(start: int) -> R:
        span = slice(start, start + block_rows)
        block = _dense(chunk[span], columns, dtype)
        return function(block, *_sliced(aligned, span))

    return thread_map(run, range(0, chunk.shape[0], block_rows), description)


def _kept_and_digest(block: np.ndarray, is_kept: np.ndarray) -> tuple[np.ndarray, Digest]:
    return block[is_kept], digest(block)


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

    Block bounds depend on the shape alone, so a sum over blocks is the same for every kind of storage. What is
    learned of the values is remembered, so an instance serves one call of the user's, and no longer.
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
        self._digests: list[Digest] | None = None
        self._only_chunk: Any = None

        n_rows, n_stored_columns = matrix.shape
        n_columns = n_stored_columns if columns is None else len(columns)
        self.shape: tuple[int, int] = (n_rows, n_columns)
        rows_that_fit = _BLOCK_VALUES // max(1, n_columns)
        self._block_rows = max(_LEAST_BLOCK_ROWS, min(_BLOCK_ROWS, rows_that_fit))
        values_read_per_block = self._block_rows * max(1, n_stored_columns)
        self._chunk_rows = self._block_rows * max(1, _READ_VALUES // values_read_per_block)

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def is_dask(self) -> bool:
        """Whether the matrix is a Dask array."""
        return hasattr(self.matrix, "to_delayed")

    def map(self, function: Callable[..., R], *aligned: np.ndarray, description: str | None = None) -> list[R]:
        """Call `function(block, *aligned rows)` for each block, on threads or on the Dask cluster.

        With a `description`, slow work shows a bar.
        """
        self._convert_array()
        run = partial(_map_chunk, function, self.columns, self.dtype, self._block_rows)
        if isinstance(self.matrix, np.ndarray):
            return run(self.matrix, *aligned, description=description)
        return self._by_chunk(run, aligned, description)

    def map_chunks(self, function: Callable[..., R], *aligned: np.ndarray) -> list[R]:
        """Do the same for each chunk, with a function that spreads its own work over the threads."""
        self._convert_array()
        return self._by_chunk(partial(_map_chunk, function, self.columns, self.dtype, self._chunk_rows), aligned)

    def _by_chunk(
        self, run: Callable[..., list[R]], aligned: tuple[np.ndarray, ...], description: str | None = None
    ) -> list[R]:
        if self.is_dask and dask_client() is not None:
            return self._map_on_cluster(run, aligned)
        results = []
        for span in self._spans() if description is None else progress(self._spans(), description):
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
        if self._is_in_memory():
            return _dense(self.matrix[index], self.columns, self.dtype)
        # On disk and in Dask, one pass in order is far faster than fetching scattered rows.
        spaced = self._spaced_positions()
        is_wanted = np.zeros(len(self), dtype=bool)
        is_wanted[index] = is_wanted[spaced] = True
        kept, digests = zip(*self.map(_kept_and_digest, is_wanted), strict=True)
        in_stored_order, positions = np.concatenate(kept), np.flatnonzero(is_wanted)
        # Which saves these a pass of their own.
        self._digests = list(digests)
        self.spaced = spaced, frozen(in_stored_order[np.searchsorted(positions, spaced)], self.dtype)
        return frozen(in_stored_order[np.searchsorted(positions, index)], self.dtype)

    def _spaced_positions(self) -> np.ndarray:
        n_rows = min(len(self), _SPACED_ROWS, max(_LEAST_SPACED_ROWS, _SPACED_VALUES // self.shape[1]))
        return np.linspace(0, len(self) - 1, n_rows).astype(np.intp)

    @cached_property
    def spaced(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions of some evenly spaced rows, and those rows."""
        positions = self._spaced_positions()
        return positions, self.take(positions)

    def digests(self) -> list[Digest]:
        """Return the digest of each block."""
        if self._digests is None and not self._is_in_memory():
            _ = self.spaced  # one pass gives both
        if self._digests is None:
            self._digests = self.map(digest)
        return self._digests

    def checksums(self) -> np.ndarray:
        """Return 16 bits for each row, which nearly any change to its values changes."""
        return np.concatenate([block.of_rows for block in self.digests()])

    def fingerprint(self, codes: Iterable[np.ndarray]) -> str:
        """Return a digest of every value and of some label codes, in order."""
        summary = np.array([*self.shape, *(block.of_block for block in self.digests())], dtype=np.int64)
        found = hashlib.sha256(summary.tobytes())
        for labels in codes:
            found.update(np.ascontiguousarray(labels).data)
        return found.hexdigest()

    def load(self) -> np.ndarray:
        """Return every row in one array, without a copy where the matrix already is one."""
        self._convert_array()
        if isinstance(self.matrix, np.ndarray):
            return frozen(self.matrix, self.dtype)
        out = np.empty(self.shape, self.dtype)
        for span, chunk in zip(self._spans(), self.chunks(), strict=True):
            out[span] = chunk
        return frozen(out, self.dtype)

    def chunks(self) -> Iterator[np.ndarray]:
        """Yield the rows in order, a few blocks at a time."""
        for span in self._spans():
            yield _dense(self._read(span), self.columns, self.dtype)

    def _is_in_memory(self) -> bool:
        return isinstance(self.matrix, np.ndarray) or sparse.issparse(self.matrix)

    def _convert_array(self) -> None:
        """Replace an array that kernels can't use as it is. One copy is cheaper than converting in each pass."""
        matrix = self.matrix
        if not isinstance(matrix, np.ndarray):
            return
        if self.columns is None and matrix.dtype == self.dtype and matrix.flags.c_contiguous:
            return
        converted = np.empty(self.shape, self.dtype)
        _map_chunk(
            lambda block, out: np.copyto(out, block), self.columns, self.dtype, self._block_rows, matrix, converted
        )
        self.matrix, self.columns = converted, None

    def _spans(self) -> list[slice]:
        """Return the rows of each chunk."""
        starts = range(0, len(self), self._chunk_rows)
        return [slice(start, start + self._chunk_rows) for start in starts]

    def _read(self, span: slice) -> Any:
        if self._only_chunk is not None:
            return self._only_chunk
        chunk = self.matrix[span]
        if self.is_dask:
            chunk = chunk.compute()
        if len(self) <= self._chunk_rows and not self._is_in_memory():
            self._only_chunk = chunk
        return chunk


def count_distinct(X: np.ndarray) -> int:
    """Count the distinct rows. `np.unique` would sort them, which is far slower."""
    return len({row.tobytes() for row in X})
