"""The spread and the tails of one variable."""

import numpy as np
from scipy.special import log_ndtr

from scquorum._utils import kernel


def quantile_grid(values: np.ndarray, n: int = 1000) -> np.ndarray:
    """Return the quantiles at (i + 0.5) / n. They stand for the distribution, without its most extreme values."""
    ranks = (np.arange(n) + 0.5) * len(values) / n
    return np.sort(values)[ranks.astype(np.intp)].astype(float)


@kernel
def mean_and_variance(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Return the weighted mean, and the weighted mean squared deviation from it."""
    total = weighted_sum = squares = 0.0
    for row in range(len(values)):
        total += weights[row]
        weighted_sum += weights[row] * values[row]
    mean = weighted_sum / total
    for row in range(len(values)):
        squares += weights[row] * (values[row] - mean) ** 2
    return mean, squares / total


def anderson_darling(values: np.ndarray, weights: np.ndarray) -> float:
    """Return the statistic A² of Anderson and Darling (1954) against the normal law of the same mean and variance.

    A² = n (-1 - 2 Σ w (F log Φ(z) + (1 - F) log Φ(-z))), for weights w that sum to 1, standard scores z, the weighted
    mid-ranks F, and the effective sample size n = 1 / Σ w². SciPy's `anderson` takes no weights.
    """
    order = np.argsort(values)
    mean, variance = mean_and_variance(values, weights)
    z = (values[order] - mean) / max(np.sqrt(variance), 1e-100)
    shares = weights[order] / weights.sum()
    mid_ranks = np.cumsum(shares) - shares / 2
    per_value = -1 - 2 * shares @ (mid_ranks * log_ndtr(z) + (1 - mid_ranks) * log_ndtr(-z))
    return float(per_value / (shares @ shares))
