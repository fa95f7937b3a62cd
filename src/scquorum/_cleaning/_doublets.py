"""Doublets in flow cytometry: pulses that are too long for their height.

Two cells in a row give the height of one and the area of both. A single large cell's pulse is longer too, but also
higher, so the singlets' width is a function of the height. Among events of one height, doublets are always few.
"""

from dataclasses import dataclass, replace

import numpy as np

from scquorum._density import one_sided_sd

_MOST_KNOTS, _EVENTS_PER_KNOT = 12, 200
#: Height grows as a cell's cross-section, and width at most as its diameter.
_STEEPEST = 0.5
#: At one height, a granular cell is wider by this power of its side scatter, as far as that is this many times the
#: others'. Measured by its height, a doublet's is not.
_GRANULARITY_POWER, _GRANULAR_FROM = 0.2, 1.35
#: A doublet is this many standard deviations wider than a singlet, and this many times as wide, at least.
_Z, _LEAST_RATIO = 5, 1.12
#: Of real doublets, this share lies twice as far out as that.
_FAR_SHARE = 0.2


@dataclass(frozen=True)
class Singlets:
    """The width and the height of side scatter of single cells, at some heights. All are logarithms."""

    heights: np.ndarray
    widths: np.ndarray
    sides: np.ndarray
    #: The relative width from which an event is a doublet.
    cut: float

    @classmethod
    def fit(cls, height: np.ndarray, width: np.ndarray, side: np.ndarray) -> "Singlets":
        """Follow the densest width through the quantiles of height. `side` is the log area of side scatter."""
        order = np.argsort(height)
        # More knots go to the highest events, which may be a small population of large cells.
        levels = 1 - np.linspace(1, 0, int(np.clip(len(order) // _EVENTS_PER_KNOT, 1, _MOST_KNOTS)) + 1) ** 1.5
        groups = np.split(order, (levels[1:-1] * len(order)).astype(int))
        heights = np.array([np.median(height[group]) for group in groups])
        sides = np.array([np.quantile(side[group] - width[group], 0.3) for group in groups])
        widths = np.zeros(len(groups))
        for _ in range(3):  # within a group, the width has a slope too
            residuals = width - _interpolate(height, heights, widths)
            widths = widths + np.array([_shorth(residuals[group]) for group in groups])
        for knot in range(1, len(widths)):
            widths[knot] = min(widths[knot], widths[knot - 1] + _STEEPEST * (heights[knot] - heights[knot - 1]))
        singlets = cls(heights, widths, sides, np.inf)
        edge = max(np.log(_LEAST_RATIO), _Z * one_sided_sd(width - _interpolate(height, heights, widths)))
        excess = np.log(singlets.relative_width(height, width, side))
        # A tail that soon ends is the singlets' own, or what a gate has left.
        reaches_far = np.count_nonzero(excess > 2 * edge) >= _FAR_SHARE * np.count_nonzero(excess > edge)
        cut = edge if reaches_far else 2 * edge
        return replace(singlets, cut=float(np.exp(cut)))

    def relative_width(self, height: np.ndarray, width: np.ndarray, side: np.ndarray) -> np.ndarray:
        """Return each event's width, in those of a singlet of its height and granularity."""
        granularity = side - width - np.interp(height, self.heights, self.sides) - np.log(_GRANULAR_FROM)
        allowance = _GRANULARITY_POWER * granularity.clip(0, 2)
        return np.exp(width - _interpolate(height, self.heights, self.widths) - allowance)


def _interpolate(height: np.ndarray, heights: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Return the singlets' width. Beyond the last knot, it grows on at the last slope."""
    slope = 0.0
    if len(heights) > 1 and heights[-1] > heights[-2]:
        slope = float(np.clip((widths[-1] - widths[-2]) / (heights[-1] - heights[-2]), 0, _STEEPEST))
    return np.interp(height, heights, widths) + slope * np.maximum(height - heights[-1], 0)


def _shorth(values: np.ndarray) -> float:
    """Return the mean of the shortest interval that holds a third of the values, which estimates their mode."""
    return float(_closest_values(values, max(1, len(values) // 3)).mean())


def _closest_values(values: np.ndarray, n: int) -> np.ndarray:
    """Return the `n` values that lie in the shortest interval, in rising order."""
    ordered = np.sort(values)
    start = np.argmin(ordered[n - 1 :] - ordered[: len(ordered) - n + 1])
    return ordered[start : start + n]


def height_and_width(area: np.ndarray, others: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the logarithms of both, from the area and either. Names may be swapped, so values tell which is which."""
    log_area = positive_log(area)
    other = max(map(positive_log, others), key=_spread)
    # A height varies nearly as much as the area does, and a width far less.
    if _spread(log_area - other) < _spread(other):
        return other, log_area - other
    return log_area - other, other


def positive_log(values: np.ndarray) -> np.ndarray:
    """Return logarithms, with a floor far below any cell's value."""
    floor = float(np.nanmedian(np.abs(values[:: 1 + len(values) // 20_000]))) / 1000
    return np.log(np.maximum(values, max(floor, 1e-30)))


def _spread(values: np.ndarray) -> float:
    """Return the length of the shortest interval that holds half of the values, which doublets don't lengthen."""
    probed = np.nan_to_num(values[:: 1 + len(values) // 20_000])
    return float(np.ptp(_closest_values(probed, len(probed) // 2 + 1)))
