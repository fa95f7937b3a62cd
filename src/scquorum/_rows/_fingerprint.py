"""Telling quickly whether an array has changed."""

import hashlib
from collections.abc import Iterable

import numpy as np

from scquorum._utils import kernel

from ._blocks import Rows


@kernel
def _mix(words: np.ndarray) -> int:
    """Sum the words, each scrambled with its position. `hashlib` on the whole matrix would outlast the vote."""
    total = np.uint64(0)
    for i in range(len(words)):
        word = (np.uint64(words[i]) | (np.uint64(i) << np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        total += (word ^ (word >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return int(total >> np.uint64(1))


def _mix_block(block: np.ndarray) -> int:
    return _mix(block.ravel().view(np.uint32))


def fingerprint(rows: Rows, codes: Iterable[np.ndarray]) -> str:
    """Return a digest of every value of the matrix and of the label codes, in order."""
    digest = hashlib.sha256(np.array([*rows.shape, *rows.map(_mix_block)], dtype=np.int64).tobytes())
    for labels in codes:
        digest.update(np.ascontiguousarray(labels).data)
    return digest.hexdigest()
