"""Choosing a cofactor for each channel from its values."""

import numpy as np

from scquorum._channels import MASS_COFACTOR
from scquorum._density import lower_side_sd, lowest_mode

#: A channel's own estimate is this many standard deviations of its lowest peak, which keeps that peak narrow,
_OF_NOISE = 10
#: but stays this far below its brightest cells, for a channel that is all one peak,
_LEAST_RANGE = 15
#: and at most this far, for one whose negative cells are cut off.
_MOST_RANGE = 10_000
#: Transformed values reach less than this many standard deviations of their noise.
_LINEAR_RANGE = 45
_BIN_WIDTH = 0.15

#: In mass cytometry a typical marker has no ions in this share of the cells, and counts that stay under `_MOST_IONS`.
_WITHOUT_IONS, _MOST_IONS = 0.1, 10_000
#: Its zeros may be spread evenly down to -1, so that the lowest is about twice the typical. Noise has a longer tail.
_EVEN_TAIL = 2.5


def estimate_cofactors(values: np.ndarray) -> tuple[list[float], bool]:
    """Return, for cells x channels, the cofactors under which each channel's negative cells make one narrow peak.

    They scale with the unit. Also tell whether the typical channel reaches as far above its noise as only linear values
    do.
    """
    noise, brightest = np.array([_noise_and_brightest(channel) for channel in values.T]).T
    has_signal = brightest > 0
    if not has_signal.any():
        return [1.0] * len(brightest), False
    own = np.clip(_OF_NOISE * noise, brightest / _MOST_RANGE, brightest / _LEAST_RANGE)
    cofactors = np.where(has_signal, own, np.median(own[has_signal]))
    spans_decades = np.median((noise / np.maximum(brightest, 1e-300))[has_signal]) < 1 / _LINEAR_RANGE
    return [float(f"{cofactor:.3g}") for cofactor in cofactors], bool(spans_decades)


def _noise_and_brightest(values: np.ndarray) -> tuple[float, float]:
    """Return the standard deviation of a channel's lowest peak, by its lower side, and how far the channel reaches."""
    values = values[np.isfinite(values)].astype(float)
    brightest = float(np.quantile(np.abs(values), 0.999)) if len(values) else 0
    if brightest == 0:
        return 0, 0
    return lower_side_sd(values, _lowest_peak(values, brightest)), brightest


def _lowest_peak(values: np.ndarray, brightest: float) -> float:
    """Return where the unstained cells lie, from their density under a rough cofactor."""
    negative, positive = -values[values < 0], values[values > 0]
    rough = brightest / _MOST_RANGE
    if len(negative) > len(values) / 100:
        rough = max(rough, 4 * np.median(negative))  # enough that the peak isn't split at zero
    if len(positive):
        rough = max(rough, min(np.quantile(positive, 0.05), brightest / _LEAST_RANGE))

    scaled = np.arcsinh(values / rough)
    low, high = np.quantile(scaled, [0.0005, 0.9995])
    return float(rough * np.sinh(lowest_mode(scaled.clip(low, high), _BIN_WIDTH)))


def are_ion_counts(values: np.ndarray) -> bool:
    """Tell mass cytometry by its values, which are cells x markers."""
    values = np.nan_to_num(values)
    if np.median(np.mean(values <= 0, axis=0)) < _WITHOUT_IONS or values.min() < -1.001:
        return False
    negative = -values[values < 0]
    is_even = len(negative) == 0 or negative.max() < _EVEN_TAIL * np.median(negative)
    has_single_ions = np.mean(values[values > 0] < MASS_COFACTOR) >= _WITHOUT_IONS  # unlike flow that was cut off at 0
    return bool(is_even and has_single_ions and np.median(np.quantile(values, 0.99, axis=0)) < _MOST_IONS)
