"""The class means at the thresholds of Otsu (1979), which maximise the variance between classes."""

import numpy as np


def class_means(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For a cut after each of the rising `values`, return the weight below it, the mean below and the mean above."""
    terms = weights * values
    below = np.cumsum(weights, axis=-1)
    above = weights.sum(axis=-1, keepdims=True) - below
    sum_below = np.cumsum(terms, axis=-1)
    sum_above = terms.sum(axis=-1, keepdims=True) - sum_below
    return below, sum_below / np.maximum(below, 1e-100), sum_above / np.maximum(above, 1e-100)


def two_levels(values: np.ndarray, weights: np.ndarray | None = None, *, balance: float = 1) -> tuple[float, float]:
    """Return the means on either side of the cut that maximises (a b) ** `balance` d².

    a and b are the two sides' weights, and d is the distance between their means. A `balance` of 1 is Otsu's criterion.
    That would rather halve a wide mode than part a small one from it, which a lower `balance` favours.
    """
    if len(values) < 2:
        return float(values[0]), float(values[0])
    if weights is None:
        weights = np.ones(len(values))
    order = np.argsort(values)
    below, low, high = class_means(values[order], weights[order])
    criterion = (below * (below[-1] - below)) ** balance * (high - low) ** 2
    best = np.argmax(criterion[:-1])
    return float(low[best]), float(high[best])


def three_levels(values: np.ndarray) -> tuple[float, float, float]:
    """Return the means of the best three classes of sorted values. A cut is tried after every fourth value."""
    sums = np.cumsum(np.append(0, values - values.mean()))
    first, second = np.triu_indices(len(values) // 4 - 1, 1)
    ends = np.stack([0 * first, 4 * first + 4, 4 * second + 4, np.full(len(first), len(values))])
    sizes = np.diff(ends, axis=0)
    means = np.diff(sums[ends], axis=0) / sizes
    best = np.argmax((sizes * means**2).sum(axis=0))
    low, middle, high = means[:, best] + values.mean()
    return float(low), float(middle), float(high)
