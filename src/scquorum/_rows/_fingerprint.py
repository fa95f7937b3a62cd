"""Telling quickly whether an array has changed."""

import hashlib
from collections.abc import Iterable

import numpy as np

from ._blocks import Rows


def fingerprint(rows: Rows, codes: Iterable[np.ndarray]) -> str:
    """Return a digest of every value of the matrix and of the label codes, in order."""
    block_sums = [block.in_order for block in rows.digests()]
    summary = np.array([*rows.shape, *block_sums], dtype=np.int64)
    digest = hashlib.sha256(summary.tobytes())
    for labels in codes:
        digest.update(np.ascontiguousarray(labels).data)
    return digest.hexdigest()


def unordered_fingerprint(rows: Rows) -> int:
    """Return a number that tells data sets apart, and is the same for any order of their rows."""
    return sum(block.in_any_order for block in rows.digests())
