"""What one reading of a block tells of its values: whether they are finite, and whether they have changed."""

from typing import NamedTuple

import numpy as np

from scquorum._utils import kernel

# Odd multipliers from the SplitMix64 generator, which spread a change in one bit over the whole word.
_FIRST_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SECOND_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)


class Digest(NamedTuple):
    """A block in three values."""

    in_order: int
    in_any_order: int
    is_finite: bool


@kernel
def _sums(words: np.ndarray) -> tuple[int, int]:
    """Sum the words scrambled with their positions, and as they are. `hashlib` would outlast the vote."""
    scrambled = np.uint64(0)
    plain = np.uint64(0)
    for i in range(len(words)):
        plain += np.uint64(words[i])
        word = np.uint64(words[i]) | (np.uint64(i) << np.uint64(32))  # the position fills the upper half
        word *= _FIRST_MULTIPLIER
        word ^= word >> np.uint64(29)
        scrambled += word * _SECOND_MULTIPLIER
    return int(scrambled >> np.uint64(1)), int(plain)  # the shift makes it fit a signed integer


def digest(block: np.ndarray) -> Digest:
    """Digest a contiguous block."""
    in_order, in_any_order = _sums(block.ravel().view(np.uint32))
    return Digest(in_order, in_any_order, bool(np.isfinite(block).all()))
