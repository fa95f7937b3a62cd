"""Training samples."""

import numpy as np

from ._labels import rows_by_code


def balanced_sample(n: int, size: int | None, seed: int, groups: np.ndarray | None = None) -> np.ndarray:
    """Draw the sorted positions of up to `size` of `n` rows.

    Each group (codes from 0) gives the same number of rows. What small groups can't give is shared among the others.
    """
    if size is None or n <= size:
        return np.arange(n)
    rng = np.random.default_rng(seed)
    if groups is None:
        return np.sort(rng.choice(n, size, replace=False, shuffle=False))
    sizes = np.bincount(groups)
    members = rows_by_code(groups)
    drawn = []
    rows_left = size
    groups_left = len(sizes)
    for group in np.argsort(sizes, kind="stable"):  # smallest first, so that a shortfall passes to larger groups
        share = min(sizes[group], rows_left // groups_left)
        drawn.append(rng.choice(members[group], share, replace=False, shuffle=False))
        rows_left -= share
        groups_left -= 1
    return np.sort(np.concatenate(drawn))
