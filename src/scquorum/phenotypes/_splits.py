"""Statistics of one marker's values: its best cuts, its lowest mode and its noise."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from scquorum._rows import means_by_label

#: A marker's distribution is taken as this many quantiles, which leaves out stray events.
_N_QUANTILES = 1000
#: A mode counts if it is this share of the highest.
_LEAST_MODE = 0.1
#: At 1 a cut is Otsu's. At 0.5 a handful of doublets could pass for the upper level.
_BALANCE = 0.58


def thinned(values: np.ndarray) -> np.ndarray:
    """Return values in rising order, thinned out evenly."""
    places = (np.arange(_N_QUANTILES) + 0.5) * len(values) / _N_QUANTILES
    return np.sort(values)[places.astype(np.intp)].astype(float)


def split(values: np.ndarray, *, favour_small: bool = True) -> tuple[float, float]:
    """Return the means on either side of the best cut of sorted values.

    Otsu (1979) maximises a * b * d ** 2, for shares a and b whose means are d apart. That would rather halve a wide
    negative mode than part a small positive one from it, so by default a * b is raised to a power below 1.
    """
    n_below = np.arange(1, len(values))
    n_above = len(values) - n_below
    sum_below = np.cumsum(values)[:-1]
    low = sum_below / n_below
    high = (values.sum() - sum_below) / n_above
    balance = (n_below * n_above) ** (_BALANCE if favour_small else 1)
    best = np.argmax(balance * (high - low) ** 2)
    return float(low[best]), float(high[best])


def three_levels(values: np.ndarray) -> tuple[float, float, float]:
    """Return the means of the three parts of sorted values that leave the most variance between them."""
    sums = np.cumsum(np.append(0, values - values.mean()))
    first, second = np.triu_indices(len(values) // 4 - 1, 1)
    ends = np.stack([0 * first, 4 * first + 4, 4 * second + 4, np.full(len(first), len(values))])
    sizes = np.diff(ends, axis=0)
    means = np.diff(sums[ends], axis=0) / sizes
    best = np.argmax((sizes * means**2).sum(axis=0))
    low, middle, high = means[:, best] + values.mean()
    return float(low), float(middle), float(high)


def lowest_mode(values: np.ndarray, step: float) -> float:
    """Return the lowest peak of sorted values, smoothed over a small part of the step from negative to positive."""
    bin_width = max(step / 40, (values[-1] - values[0]) / _N_QUANTILES)
    counts = np.bincount(((values - values[0]) / bin_width).astype(np.intp))
    density = gaussian_filter1d(np.append(counts, 0).astype(float), 2.5, mode="constant")
    starts_to_fall = (density[:-1] >= density[1:]) & (density[:-1] > _LEAST_MODE * density.max())
    return float(values[0] + (starts_to_fall.argmax() + 0.5) * bin_width)


def noise_of(values: np.ndarray, populations: np.ndarray, cut: float) -> float:
    """Return a marker's standard deviation within the clustering's populations, of those below the cut if any is."""
    extremes = thinned(values)[[0, -1]]
    values = np.clip(values, *extremes)
    means, _ = means_by_label(values[:, None], populations, populations.max() + 1)
    expected = means[populations, 0]
    is_below = expected < cut
    residuals = (values - expected)[is_below if is_below.any() else slice(None)]
    return float(np.sqrt(np.mean(residuals**2)))
