"""Valleys in a marker's density, where a person would draw a gate."""

from dataclasses import dataclass

import numpy as np

from scquorum._density import smooth, valley_depths

#: Places are in half steps: a marker's lower level is at -1, and its upper at 1.
_PLACES = np.linspace(-4, 4, 161)
_BIN_WIDTH = _PLACES[1] - _PLACES[0]
_BANDWIDTH = 0.1
#: With fewer cells than this, the bandwidth grows as in Scott's rule.
_MANY_CELLS = 1000
#: A cut moves into a dip to this share of the peaks beside it. A valley is plain from `PLAIN_VALLEY` down.
DIP, PLAIN_VALLEY = 0.9, 0.7
#: A cut stays this near the middle. Closer to a level, a dip is likely the foot of a spike at zero.
_REACH = 0.92
#: Moving a cut by a half step must lower the log density by this much.
_COST_OF_MOVING = 0.4
#: This share of the highest density is added to all, or a cut would pass over a rare population to the void beyond it.
_EMPTY = 0.15
#: A valley's floor ends where it has risen `_FOOT`-fold. It is wide from `_WIDE` half steps on, and a peak is tall at
#: `_TALL` times its height.
_FOOT, _WIDE, _TALL = 1.4, 0.3, 3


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

        heights = smooth(counts, sigma)
        # The noise of a peak is that of the cells under it, or of the average cell where there are none.
        weight_here = (smooth(squares, sigma) + mean_weight) / (heights + 1)
        return cls(heights, valley_depths(heights, heights * weight_here, sigma, weight_here))

    def best_cut(self, start: float) -> tuple[float, float]:
        """Return the place and depth of the best valley between the levels, or of `start` if that is emptier."""
        is_candidate = (self.depths < DIP) & (np.abs(_PLACES) < _REACH)
        is_candidate[np.abs(_PLACES - start).argmin()] = True
        cost = np.log(self.heights + _EMPTY * self.heights.max() + 1e-9) + _COST_OF_MOVING * (_PLACES - start) ** 2
        best = int(np.argmin(np.where(is_candidate, cost, np.inf)))
        depth = float(self.depths[best])
        if depth < DIP:
            best = self._foot_above(best)
        return float(_PLACES[best]), depth

    def valley_below_the_levels(self) -> tuple[float, float]:
        """Return the place and depth of the deepest valley that is too low for `best_cut`."""
        deepest = int(np.argmin(np.where(_PLACES <= -_REACH, self.depths, np.inf)))
        return float(_PLACES[deepest]), float(self.depths[deepest])

    def relative_height(self, place: float) -> float:
        """Return the density at a place as a share of the greatest."""
        return float(np.interp(place, _PLACES, self.heights) / (self.heights.max() + 1e-9))

    def share_below(self, place: float) -> float:
        """Return the share of the cells below a place."""
        return float(self.heights[place > _PLACES].sum() / (self.heights.sum() + 1e-9))

    def _foot_above(self, valley: int) -> int:
        """Return the foot of a tall peak above a valley, if its floor is wide. A person gates close round that peak."""
        above = self.heights[valley:]
        if above.max() <= _TALL * above[0]:
            return valley
        foot = valley + int(np.argmax(above > _FOOT * above[0])) - 1
        is_wide = _PLACES[foot] - _PLACES[valley] >= _WIDE
        return foot if is_wide and _PLACES[foot] < _REACH else valley
