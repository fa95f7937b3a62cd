"""Telling quickly whether an array has changed."""

import hashlib
from collections.abc import Iterable

import numpy as np

from scquorum._utils import kernel

from ._blocks import Rows

# Odd multipliers from the SplitMix64 generator, which spread a change in one bit over the whole word.
_FIRST_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SECOND_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)


@kernel
def _mix(words: np.ndarray) -> int:
    """Sum the words, each scrambled with its position. `hashlib` on the whole matrix would outlast the vote."""
    total = np.uint64(0)
    for i in range(len(words)):
        word = np.uint64(words[i]) | (np.uint64(i) << np.uint64(32))  # the position fills the upper half
        word *= _FIRST_MULTIPLIER
        word ^= word >> np.uint64(29)
        total += word * _SECOND_MULTIPLIER
    return int(total >> np.uint64(1))  # so that it fits a signed integer


def _mix_block(block: np.ndarray) -> int:
    return _mix(block.ravel().view(np.uint32))


def fingerprint(rows: Rows, codes: Iterable[np.ndarray]) -> str:
    """Return a digest of every value of the matrix and of the label codes, in order."""
    block_sums = rows.map(_mix_block)
    summary = np.array([*rows.shape, *block_sums], dtype=np.int64)
    digest = hashlib.sha256(summary.tobytes())
    for labels in codes:
        digest.update(np.ascontiguousarray(labels).data)
    return digest.hexdigest()


def _sum_of_bits(block: np.ndarray) -> int:
    return int(block.view(np.uint32).sum(dtype=np.uint64))


def unordered_fingerprint(rows: Rows) -> int:
    """Return a number that tells data sets apart, and is the same for any order of their rows."""
    return sum(rows.map(_sum_of_bits))
