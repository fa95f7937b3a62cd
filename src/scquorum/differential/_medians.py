"""Each marker's median in each sample's populations."""

from itertools import product

import numpy as np

from scquorum._utils import rows_by_code, thread_map


def medians_and_steps(values: np.ndarray, samples: np.ndarray, codes: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Return the medians and, where one is a tie, the step to the next value. Both are samples x populations x markers.

    They are NaN for no cell. `parts` is the mask of labels x populations.
    """
    n_labels, n_populations = parts.shape
    n_samples = int(samples.max()) + 1
    by_label = rows_by_code(samples.astype(np.intp) * n_labels + codes, n_samples * n_labels)

    def median(group: tuple[int, np.ndarray]) -> np.ndarray:
        sample, own_labels = group
        rows = np.concatenate([np.empty(0, np.intp), *(by_label[sample * n_labels + label] for label in own_labels)])
        if len(rows) == 0:
            return np.full((2, values.shape[1]), np.nan, np.float32)
        by_marker = values[rows].T.copy()
        by_marker.sort()  # which has SIMD, as `np.median` has not
        middle = (by_marker[:, (len(rows) - 1) // 2] + by_marker[:, len(rows) // 2]) / 2
        return np.where(np.isnan(by_marker[:, -1]), np.nan, [middle, _steps(by_marker)])

    medians = thread_map(median, product(range(n_samples), map(np.flatnonzero, parts.T)))
    return np.reshape(medians, (n_samples, n_populations, 2, -1)).transpose(2, 0, 1, 3)


def _steps(ascending: np.ndarray) -> np.ndarray:
    """Return, for each sorted row whose middle value is a tie, the distance to the nearest other value."""
    half = ascending.shape[1] // 2
    steps = np.zeros(len(ascending), ascending.dtype)
    middle = ascending[:, max(half - 2, 0) : half + 2]
    for row in np.flatnonzero((np.diff(middle) == 0).any(axis=1)):
        values, median = ascending[row], ascending[row, half]
        others = np.array([values.searchsorted(median) - 1, values.searchsorted(median, "right")])
        distances = np.abs(values[others[(others >= 0) & (others < len(values))]] - median)
        steps[row] = distances.min() if len(distances) else 0
    return steps
