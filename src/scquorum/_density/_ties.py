"""Tied values, whose gaps would pass for valleys: counts, and a spike where values were censored from below."""

import numpy as np
from scipy.ndimage import minimum_filter1d

from scquorum._rows import count_distinct
from scquorum._utils import derive_seed

_N_PROBED = 2000
#: A column with fewer distinct values is categorical, and its gaps are real.
_LEAST_STEPS = 5
#: A column is censored at its minimum if this share of the rows has that value.
_SPIKE = 0.05


def discrete_columns(X: np.ndarray, most_values: float = np.inf) -> np.ndarray:
    """Return the columns that hold counts or other steps on a scale. The rows must be in random order."""
    probed = X[:_N_PROBED]
    n_values = np.array([len(np.unique(column)) for column in probed.T])
    return np.flatnonzero((n_values >= _LEAST_STEPS) & (n_values < min(most_values, count_distinct(probed) / 2)))


def dequantise(X: np.ndarray, seed: int) -> np.ndarray:
    """Jitter discrete values uniformly up to halfway to their neighbours, and give censored ones a half-normal tail."""
    X = X.astype(float)
    rng = np.random.default_rng(derive_seed(seed, "spread"))
    discrete = discrete_columns(X)
    is_floor = X.min(axis=0) == X
    has_spike = is_floor.sum(axis=0) > max(_LEAST_STEPS, _SPIKE * len(X))
    for marker in np.setdiff1d(np.flatnonzero(has_spike), discrete):
        above = X[~is_floor[:, marker], marker] - X[:, marker].min()
        if len(above):
            width = min(above.std(), 1.5 * np.quantile(above, 0.25))  # so that the density is about even at the floor
            X[is_floor[:, marker], marker] -= np.abs(rng.normal(0, width, is_floor[:, marker].sum()))
    for marker in discrete:
        column = X[:, marker]
        values, ranks = np.unique(column, return_inverse=True)
        gaps = np.pad(np.diff(values), 1, mode="edge")
        steps = np.minimum(gaps, 2 * minimum_filter1d(gaps, 3))  # a gap much wider than its neighbours is real
        column += rng.uniform(-steps[ranks] / 2, steps[ranks + 1] / 2)
    return X
