"""Labels as integer codes, where -1 means no label."""

from typing import Any

import numpy as np
import pandas as pd

from ._errors import InputError

_NO_LABEL = np.array(["-1", "-1.0", "nan", "<NA>"], dtype=object)
_COUNTED_AT_ONCE = 2**16


def encode(labels: Any) -> tuple[np.ndarray, np.ndarray]:
    """Turn labels of any type into codes 0 to k - 1 and the k names, in the labels' own order.

    Missing values and -1, also when turned into text, get the code -1. Unused categories are dropped.
    """
    if np.ndim(labels) != 1:
        raise InputError(f"Labels must have one value per observation, but these have the shape {np.shape(labels)}.")
    if isinstance(labels, np.ndarray) and labels.dtype == np.float16:
        labels = labels.astype(np.float32)  # pandas has no float16 index
    categorical = pd.Categorical(labels)
    names = np.array([str(name) for name in categorical.categories], dtype=object)
    is_used = count(categorical.codes, len(names)) > 0
    is_kept = is_used & ~np.isin(names, _NO_LABEL)
    new_codes = np.where(is_kept, np.cumsum(is_kept) - 1, -1)
    return relabel(categorical.codes, new_codes), names[is_kept]


def without_unused(labels: Any) -> pd.Categorical:
    """Return labels as a categorical whose categories are all used. pandas alone would sort them to find that out."""
    categorical = pd.Categorical(labels)
    if count(categorical.codes, len(categorical.categories)).all():
        return categorical
    return categorical.remove_unused_categories()


def code_dtype(n_codes: int) -> np.dtype:
    """Return the smallest type in use here for codes below `n_codes` and for -1."""
    if n_codes < np.iinfo(np.int16).max:
        return np.dtype(np.int16)
    return np.dtype(np.int32)


def count(codes: np.ndarray, n_codes: int = 0) -> np.ndarray:
    """Count each code, leaving out -1."""
    counts = np.zeros(max(n_codes, int(codes.max(initial=-1)) + 1) + 1, np.intp)
    for start in range(0, len(codes), _COUNTED_AT_ONCE):  # whose copy stays in the cache
        shifted = np.add(codes[start : start + _COUNTED_AT_ONCE], 1, dtype=np.intp)  # `bincount` takes no -1
        counts += np.bincount(shifted, minlength=len(counts))
    return counts[1:]


def rows_by_code(codes: np.ndarray, n_codes: int = 0) -> list[np.ndarray]:
    """Return the positions that hold each of the codes from 0."""
    ends = np.cumsum(np.bincount(codes, minlength=n_codes))
    codes = codes.astype(code_dtype(len(ends)), copy=False)  # 16 bits sort in one pass
    return np.split(np.argsort(codes, kind="stable"), ends[:-1])


def relabel(codes: np.ndarray, mapping: np.ndarray) -> np.ndarray:
    """Replace each code by `mapping[code]`, keeping -1."""
    n_new_codes = int(np.max(mapping, initial=0)) + 1
    lookup = np.append(mapping, -1).astype(code_dtype(n_new_codes))  # the code -1 reads the last entry
    return lookup.take(codes)


def without_gaps(labels: np.ndarray) -> np.ndarray:
    """Renumber labels from 0, in the same order."""
    _, renumbered = np.unique(labels, return_inverse=True)
    return renumbered


def size_order(codes: np.ndarray, n_codes: int = 0) -> np.ndarray:
    """Return the mapping that numbers clusters by falling size, with -1 for empty ones.

    Equal sizes go by first appearance, so the numbering depends on the partition alone and not on its old names.
    """
    sizes = count(codes, n_codes)
    used_sizes = sizes[sizes > 0]
    appearance = np.zeros(len(sizes), dtype=np.intp)
    has_ties = len(np.unique(used_sizes)) < len(used_sizes)
    if has_ties:  # only then is it worth another pass over the cells
        seen = pd.unique(codes)
        seen = seen[seen >= 0]
        appearance[seen] = np.arange(len(seen))
    largest_first = np.lexsort((appearance, -sizes))
    ranks = np.argsort(largest_first)
    return np.where(sizes > 0, ranks, -1)


def full_size_order(codes: np.ndarray, n_codes: int) -> np.ndarray:
    """Return `size_order`, with empty clusters numbered last, since a new cell may yet fall in one."""
    order = size_order(codes, n_codes)
    order[order < 0] = np.arange(order.max() + 1, n_codes)
    return order


def by_size(codes: np.ndarray) -> np.ndarray:
    """Renumber clusters by falling size."""
    return relabel(codes, size_order(codes))


def as_categorical(codes: np.ndarray) -> pd.Categorical:
    """Return codes as a categorical of the strings "0", "1" and so on, as scanpy stores clusters."""
    n_clusters = int(codes.max(initial=-1)) + 1
    names = [str(code) for code in range(n_clusters)]
    return pd.Categorical.from_codes(codes, names)
