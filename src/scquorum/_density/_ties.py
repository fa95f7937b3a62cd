"""Tied values, whose gaps would pass for valleys: counts, and a spike where values were censored from below."""

import numpy as np
from scipy.ndimage import minimum_filter1d

from scquorum._rows import count_distinct
from scquorum._utils import derive_seed, rows_by_code

_N_PROBED = 2000
#: A column with fewer distinct values is categorical, and its gaps are real.
_LEAST_STEPS = 5
#: A column is censored at its minimum if this share of the rows has that value.
SPIKE = 0.05
#: A sample with fewer rows doesn't show the steps of its scale.
_LEAST_ROWS = 300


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
    has_spike = is_floor.sum(axis=0) > max(_LEAST_STEPS, SPIKE * len(X))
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


def dequantise_by_sample(X: np.ndarray, samples: np.ndarray, seed: int) -> np.ndarray:
    """Do that within each sample, and within the small ones together. Corrected batches have steps of their own."""
    is_large = np.bincount(samples) >= _LEAST_ROWS
    groups = np.where(is_large[samples], samples + 1, 0)
    result = np.empty(X.shape)
    for number, rows in enumerate(rows for rows in rows_by_code(groups) if len(rows)):
        result[rows] = dequantise(X[rows], seed + number)
    return result
