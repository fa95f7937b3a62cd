"""Choosing a cofactor for each channel from its values."""

import numpy as np

MASS_COFACTOR = 5.0

#: The cofactor is this many times the typical distance of a negative value from zero, or about 2.5 standard deviations.
_OF_NEGATIVES = 3.7
_LEAST_NEGATIVES = 10
#: It is at least this quantile of the positive values, for a channel whose unstained cells lie above zero,
_LOW_QUANTILE = 0.05
#: and at least this share of the brightest.
_OF_BRIGHTEST = 1e-4
#: Where every cell is stained, the lowest aren't background, and the cofactor stays this far below the brightest.
_LEAST_RANGE = 30

#: In mass cytometry a typical marker has no ions in this share of the cells, and counts that stay under `_MOST_IONS`.
_WITHOUT_IONS, _MOST_IONS = 0.1, 10_000
#: Its zeros may be spread evenly down to -1, so that the lowest is about twice the typical. Noise has a longer tail.
_EVEN_TAIL = 2.5


def estimate_cofactor(values: np.ndarray) -> float:
    """Return the cofactor under which a channel's negative cells make one narrow peak. It scales with the unit."""
    values = values[np.isfinite(values)].astype(float)
    negative, positive = -values[values < 0], values[values > 0]
    candidates = []
    if len(negative) >= min(_LEAST_NEGATIVES, len(values) // 4 + 1):
        candidates.append(_OF_NEGATIVES * np.median(negative))
    if len(positive):
        low, brightest = np.quantile(positive, [_LOW_QUANTILE, 0.999])
        candidates += [min(low, brightest / _LEAST_RANGE), _OF_BRIGHTEST * brightest]
    return float(f"{max(candidates, default=1):.3g}")


def are_ion_counts(values: np.ndarray) -> bool:
    """Tell mass cytometry by its values, which are cells x markers."""
    values = np.nan_to_num(values)
    if np.median(np.mean(values <= 0, axis=0)) < _WITHOUT_IONS or values.min() < -1.001:
        return False
    negative = -values[values < 0]
    is_even = len(negative) == 0 or negative.max() < _EVEN_TAIL * np.median(negative)
    return bool(is_even and np.median(np.quantile(values, 0.99, axis=0)) < _MOST_IONS)
