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


def two_levels(values: np.ndarray, weights: np.ndarray | None = None) -> tuple[float, float]:
    """Return the means beside the cut that maximises a b d², for weights a and b whose means are d apart."""
    if len(values) < 2:
        return float(values[0]), float(values[0])
    if weights is None:
        weights = np.ones(len(values))
    order = np.argsort(values)
    below, low, high = class_means(values[order], weights[order])
    criterion = below * (below[-1] - below) * (high - low) ** 2
    best = np.argmax(criterion[:-1])
    return float(low[best]), float(high[best])
