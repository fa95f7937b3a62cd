"""A marker's density among some cells: its clouds, the valleys between them, and their edges.

Values are on the panel's scale, where negative is 0 and a bright marker is positive at 1.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from scquorum._density import smooth

GRID = np.linspace(-1.5, 3, 451)
_BIN = GRID[1] - GRID[0]
#: The bandwidth, which grows as in Scott's rule below this many cells.
_BANDWIDTH, _MANY_CELLS = 0.04, 2000
#: A valley falls to this share of the peaks on both sides, with this many standard errors added.
_DEPTH, _Z = 0.9, 2
#: Peaks nearer to each other than this are one level.
LEAST_STEP = 0.2
#: A valley's floor reaches this many times its lowest density.
_AS_EMPTY = 1.5
#: Within that floor, a cut is this share of the way from the lower peak to the upper, where people draw it.
CUT_AT = 0.4
#: They gate closer to the taller peak, by up to half of this.
_TO_TALLER = 0.3
#: A cloud is taken to follow Student's t with so many degrees of freedom, and to end where this share of it is left.
_DF, _LAST = 30, 0.001


class Valley(NamedTuple):
    """A place between two clouds, and their levels."""

    place: float
    low: float
    high: float
    merit: float


@dataclass(frozen=True)
class Histogram:
    """Weighted counts in the bins of `GRID`, and the sums of the squared weights."""

    counts: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray) -> "Histogram":
        """Count cells that stand for `weights` cells each. Those beyond the grid are left out."""
        bins = bins_of(values)
        return cls(*(np.bincount(bins, own, len(GRID) + 1)[:-1] for own in (weights, weights**2)))

    @cached_property
    def n_cells(self) -> float:
        """The effective sample size."""
        return float(self.counts.sum() ** 2 / max(self.squares.sum(), 1))

    @cached_property
    def _bandwidth(self) -> float:
        return _BANDWIDTH * max(1, _MANY_CELLS / max(self.n_cells, 30)) ** 0.2

    @cached_property
    def density(self) -> np.ndarray:
        """The counts, smoothed with a Gaussian kernel."""
        return smooth(self.counts, self._bandwidth / _BIN)

    @cached_property
    def mode(self) -> float:
        """The highest peak."""
        return float(GRID[self.density.argmax()])

    def lowest_mode(self, least_height: float) -> float:
        """Return the leftmost peak of those that reach a share of the highest."""
        starts_to_fall = (np.diff(self.density) <= 0) & (self.density[:-1] > least_height * self.density.max())
        return float(GRID[starts_to_fall.argmax()])

    def height(self, place: float) -> float:
        """Return the density at a place as a share of the highest."""
        return float(np.interp(place, GRID, self.density) / (self.density.max() + 1e-30))

    def share_above(self, place: float) -> float:
        """Return the share of the cells above a place."""
        return float(self.counts[place < GRID].sum() / (self.counts.sum() + 1e-30))

    def between(self, low: float, high: float) -> "Histogram":
        """Return the part between two places."""
        is_within = (low < GRID) & (high >= GRID)
        return Histogram(self.counts * is_within, self.squares * is_within)

    def quantile(self, share: float) -> float:
        """Return the place below which a share of the cells lies."""
        cumulative = np.cumsum(self.counts)
        return float(GRID[np.searchsorted(cumulative, share * cumulative[-1])])

    @property
    def spread(self) -> float:
        """The interquartile range."""
        return self.quantile(0.75) - self.quantile(0.25)

    def _separation(self, place: float) -> float:
        """Return √(a b) d² for the shares a and b on either side of a cut, and the distance d between their medians.

        This is Otsu's criterion with a root, without which it would rather halve a cloud than part a small one from it.
        """
        above = self.share_above(place)
        distance = self.between(place, np.inf).quantile(0.5) - self.between(-np.inf, place).quantile(0.5)
        return float(max(0, above * (1 - above)) ** 0.5 * distance**2)

    @cached_property
    def valleys(self) -> list[Valley]:
        """Every significant valley, from left to right."""
        density, bandwidth = self.density, self._bandwidth / _BIN
        squares = smooth(self.squares, bandwidth)
        mean_weight = max(1, self.squares.sum() / max(self.counts.sum(), 1))
        local_weights = (squares + 0.01 * mean_weight) / (density + 0.01)

        # The highest peak is one cloud. Any other must be parted by a valley from the clouds beside it.
        tops = np.flatnonzero((np.diff(density, prepend=0) > 0) & (np.diff(density, append=0) <= 0))
        peaks: list[int] = []
        for top in tops[np.argsort(-density[tops], kind="stable")]:
            floor = max((density[min(top, peak) : max(top, peak)].min() for peak in peaks), default=0)
            error = np.sqrt((density[top] + floor) * local_weights[top] / (2 * np.sqrt(np.pi) * bandwidth))
            is_apart = all(abs(top - peak) * _BIN >= LEAST_STEP for peak in peaks)
            if not peaks or (is_apart and floor + _Z * error < _DEPTH * density[top]):
                peaks.append(top)
        peaks.sort()
        return [self._valley(left, right) for left, right in pairwise(peaks)]

    def _valley(self, left: int, right: int) -> Valley:
        """Place a cut on the valley's floor. Its lowest point would move far more with the cells that are drawn."""
        places, density = GRID[left : right + 1], self.density[left : right + 1]
        lower_peak = min(density[0], density[-1])
        floor = places[density <= _AS_EMPTY * density.min()]
        upper_share = density[-1] / (density[0] + density[-1])
        way = CUT_AT + _TO_TALLER * (upper_share - 0.5)
        place = float(np.clip(places[0] + way * np.ptp(places), floor[0], floor[-1]))
        depth = 1 - density.min() / lower_peak
        return Valley(place, float(places[0]), float(places[-1]), depth * self._separation(place))

    def edge(self, mode: float, side: int = 1) -> float:
        """Return where the cloud at `mode` explains under half of the density, or has all but ended.

        That is a local false discovery rate of 0.5 under an empirical null (Efron 2004). The cloud's width is taken
        from its steeper side, since the other may have a shoulder.
        """
        peak = int(bins_of(np.array([mode]))[0])
        is_low = np.r_[True, self.density[1:-1] <= self.density[peak] / 2, True]
        half_width = max(_BIN * min(is_low[peak:].argmax(), is_low[peak::-1].argmax()), _BANDWIDTH)
        power = (_DF + 1) / 2
        distances = side * (GRID - mode)
        null = (1 + (2 ** (1 / power) - 1) * (distances / half_width) ** 2) ** -power
        is_beyond = (null * self.density[peak] < self.density / 2) | (null < _LAST)
        return mode + side * float(distances[is_beyond & (distances > 0)].min(initial=np.ptp(GRID)))

    def as_empty_as(self, place: float) -> tuple[float, float]:
        """Return the stretch round a place in which a cut would pass through hardly more cells."""
        at = int(bins_of(np.clip([place], GRID[0], GRID[-1]))[0])
        is_barred = (self.density > _AS_EMPTY * self.density[at]) | (np.abs(GRID - place) > LEAST_STEP / 2)
        is_barred[[0, -1]] = True
        return place - _BIN * is_barred[at::-1].argmax(), place + _BIN * is_barred[at:].argmax()


def bins_of(values: np.ndarray) -> np.ndarray:
    """Return each value's bin, or one past the last if it lies beyond the grid."""
    bins = np.rint((np.clip(values, GRID[0] - 1, GRID[-1] + 1) - GRID[0]) / _BIN).astype(np.intp)
    bins[(bins < 0) | (bins >= len(GRID))] = len(GRID)
    return bins
