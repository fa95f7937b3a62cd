"""Valleys in a marker's density, where a person would draw a gate."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

#: Places are in half steps: a marker's lower level is at -1, and its upper at 1.
_PLACES = np.linspace(-4, 4, 161)
_BIN_WIDTH = _PLACES[1] - _PLACES[0]
_BANDWIDTH = 0.1
#: With fewer cells than this, the bandwidth grows as in Scott's rule.
_MANY_CELLS = 1000
#: A cut moves into a dip to this share of the peaks beside it. A valley is plain from `PLAIN_VALLEY` down.
_DIP, PLAIN_VALLEY = 0.9, 0.7
#: Moving a cut by a half step must lower the log density by this much.
_COST_OF_MOVING = 0.2
#: Densities below this share of the highest are all as good as empty.
_EMPTY = 0.02


@dataclass(frozen=True)
class Density:
    """A smoothed histogram of one marker."""

    heights: np.ndarray
    #: Each height as a share of the lower of the peaks to its left and right, plus its standard error.
    depths: np.ndarray

    @classmethod
    def of(cls, places: np.ndarray, weights: np.ndarray, memberships: np.ndarray | float = 1.0) -> "Density":
        """Count cells that stand for `weights` cells each, and are in the gate with a probability of `memberships`."""
        bins = np.clip(np.rint((places - _PLACES[0]) / _BIN_WIDTH), 0, len(_PLACES) - 1).astype(np.intp)
        counts = np.bincount(bins, weights * memberships, len(_PLACES))
        squares = np.bincount(bins, weights**2 * memberships, len(_PLACES))
        mean_weight = max(1, squares.sum() / max(counts.sum(), 1e-9))
        n_cells = max(1, counts.sum() / mean_weight)
        sigma = _BANDWIDTH / _BIN_WIDTH * max(1, (_MANY_CELLS / n_cells) ** 0.2)
        counts[[0, -1]] = 0  # or the cells beyond the ends would make peaks there

        heights = gaussian_filter1d(counts, sigma, mode="constant")
        peaks = np.minimum(np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1]) + 1e-9
        # The noise of a peak is that of the cells under it, or of the average cell where there are none.
        weight_here = (gaussian_filter1d(squares, sigma, mode="constant") + mean_weight) / (heights + 1)
        variance = (heights + peaks) * weight_here / (2 * np.sqrt(np.pi) * sigma)
        return cls(heights, (heights + np.sqrt(variance)) / peaks)

    def best_cut(self) -> tuple[float, float]:
        """Return the place and depth of the best valley between the levels, or of their middle if that is emptier."""
        is_candidate = (self.depths < _DIP) & (np.abs(_PLACES) < 1)
        is_candidate[len(_PLACES) // 2] = True
        cost = np.log(self.heights + _EMPTY * self.heights.max() + 1e-9) + _COST_OF_MOVING * _PLACES**2
        best = np.argmin(np.where(is_candidate, cost, np.inf))
        return float(_PLACES[best]), float(self.depths[best])
