"""A result's stamp: a few bytes for each row, which say which run labelled it, and how.

`uns` stays whole when rows are dropped, and is lost when objects are joined. `obsm` follows the rows through both. So
only a record there can tell dropped rows from labels edited by hand, or two joined runs from one. It is an array and
not a DataFrame, whose index would be saved a second time, and would break when `obs.index` is set.

Its columns are `_MARK`, three bytes of the origin (the run's identity, shortened), one for each field that the result
wrote or read, and two for the 16-bit checksum that `read_values` takes of each row of the markers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from scquorum._utils import count, relabel, size_order

from ._lineage import identity

#: The origin of labels from other tools, and that of rows which were added to the object without a stamp.
UNKNOWN_ORIGIN, NO_ORIGIN = 0, -1

_MARK = -99  # tells a stamp from a user's array, and a stamped row from one that a join has filled in
_ORIGIN_BYTES = 3
_HEADER = 1 + _ORIGIN_BYTES
_CHECKSUM_MODULUS = 127  # a prime that fits a signed byte
_CHECKSUM_ROWS = 2**15


@dataclass(frozen=True)
class Labels:
    """A column of labels, coded by falling size so that the codes don't depend on the names. -1 is no label."""

    codes: np.ndarray
    names: list[str]
    sizes: list[int]

    @classmethod
    def of(cls, column: Any) -> "Labels":
        """Code a column of any type."""
        categorical = pd.Categorical(column)
        codes, n_categories = categorical.codes, len(categorical.categories)
        rank = size_order(codes, n_categories)
        used = np.flatnonzero(rank >= 0)
        used = used[np.argsort(rank[used])]
        names = [str(name) for name in categorical.categories[used]]
        sizes = count(codes, n_categories)[used].tolist()
        if not np.array_equal(rank, np.arange(n_categories)):  # our own columns are in this order already
            codes = relabel(codes, rank)
        return cls(codes, names, sizes)


def checksums(values: Any) -> np.ndarray:
    """Return a byte for each row of a numeric field: Σ (2j + 1) bits(xⱼ) mod 127.

    It misses one change in 127, those between NaN and 0, and those below float32's precision.
    """
    matrix = np.asarray(values).reshape(len(values), -1)
    weights = 2 * np.arange(matrix.shape[1], dtype=np.uint32) + 1
    result = np.empty(len(matrix), dtype=np.int8)
    for start in range(0, len(matrix), _CHECKSUM_ROWS):
        rows = slice(start, start + _CHECKSUM_ROWS)
        # As float32 and without NaN, the bits are the same after saving or joining has changed the type.
        block = matrix[rows].astype(np.float32, order="C")
        block[np.isnan(block)] = 0
        result[rows] = (block.view(np.uint32) * weights).sum(axis=1, dtype=np.uint32) % _CHECKSUM_MODULUS
    return result


def as_bytes(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the two fields that hold checksums of 16 bits."""
    return (sums >> 8).astype(np.int8), sums.astype(np.int8)


def origin_of_id(result_id: str) -> int:
    """Shorten a result's identity to the number that its stamp has room for."""
    return max(int(result_id[: 2 * _ORIGIN_BYTES], 16), UNKNOWN_ORIGIN + 1)


def origin_from(**facts: Any) -> int:
    """Return an origin that is the same whenever the facts are."""
    return origin_of_id(identity(facts))


def make_stamp(origin: int, fields: Sequence[np.ndarray], n_rows: int) -> np.ndarray:
    """Return the array for `obsm`. `fields` are codes of labels, or checksums."""
    highest = max((int(field.max(initial=0)) for field in fields), default=0)
    smallest_signed_type = np.min_scalar_type(-highest - 1)
    stamp = np.empty((n_rows, _HEADER + len(fields)), dtype=smallest_signed_type, order="F")
    stamp[:, 0] = _MARK
    stamp[:, 1:_HEADER] = np.frombuffer(origin.to_bytes(_ORIGIN_BYTES, "big"), dtype=np.int8)
    for column, field in enumerate(fields, start=_HEADER):
        stamp[:, column] = field
    return stamp


def is_stamp(value: Any) -> TypeGuard[np.ndarray]:
    """Tell a stamp from any other entry of `obsm`."""
    if not isinstance(value, np.ndarray) or value.ndim != 2 or value.shape[1] < _HEADER:
        return False
    return value.dtype.kind in "if" and bool(np.any(value[:, 0] == _MARK))


class Stamp:
    """A stamp as it is found in an object."""

    def __init__(self, array: np.ndarray) -> None:
        # For rows that had no stamp, anndata fills in NaN and mudata a mask.
        array = np.asarray(np.ma.filled(array, -1))
        if array.dtype.kind == "f":
            array = np.nan_to_num(array, nan=-1).astype(np.int32)
        self._array = array
        self.n_fields = array.shape[1] - _HEADER

    def only_origin(self) -> int | None:
        """Return the origin of all rows, or `None` if they have several."""
        for column in self._array[:, :_HEADER].T:
            if (column != column[0]).any():
                return None
        return int(_origins(self._array[:1])[0])

    def origins(self) -> np.ndarray:
        """Return each row's origin."""
        return _origins(self._array)

    def field(self, position: int) -> np.ndarray:
        """Return the codes or checksums of one field."""
        return self._array[:, _HEADER + position]


def _origins(array: np.ndarray) -> np.ndarray:
    origins = np.zeros(len(array), dtype=np.int32)
    for byte in array[:, 1:_HEADER].T:
        origins = 256 * origins + byte.astype(np.uint8)
    origins[array[:, 0] != _MARK] = NO_ORIGIN
    return origins
