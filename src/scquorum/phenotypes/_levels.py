"""What negative and positive are for each marker."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from scquorum._rows import means_by_label

from ._sample import Sample
from ._valleys import PLAIN_VALLEY, Density

#: What a cut rests on.
TWO_LEVELS, VALLEY, ALL_NEGATIVE, ALL_POSITIVE, FIXED = "two levels", "valley", "all negative", "all positive", "fixed"

#: A marker's distribution is taken as this many quantiles, which leaves out stray events.
_N_QUANTILES = 1000
#: All that follows is in units of the panel's step from negative to positive. A marker has two levels if they are
#: this far apart,
_LARGE_STEP = 0.5
#: or at least this far, and their distance in steps times their distance in standard deviations is `_LEAST_EVIDENCE`.
_LEAST_STEP, _LEAST_EVIDENCE = 0.18, 0.55
#: A level this far above the panel's negative one is positive itself.
_BRIGHT = 0.5
#: Two bright levels must be this far apart for the lower to count as negative, as CD45 does on progenitors. They
#: must be further apart if no definition asks for a negative, since the user may then mean both.
_STEP_IF_BRIGHT, _STEP_IF_UNASKED = 0.35, 0.6
#: Two levels set the panel's step if they are this many standard deviations apart.
_CLEAR = 3
#: A mode counts if it is this share of the highest.
_LEAST_MODE = 0.1
#: A third level counts if it is this share of the marker's range from both others.
_LEAST_GAP = 0.25


@dataclass(frozen=True)
class Threshold:
    """A cut between two levels of a marker."""

    low: float
    high: float
    cut: float
    basis: str

    @classmethod
    def between(cls, low: float, high: float, basis: str = TWO_LEVELS) -> "Threshold":
        """Cut halfway."""
        return cls(low, high, (low + high) / 2, basis)

    @property
    def half_step(self) -> float:
        """The unit in which distances from the cut are measured."""
        return (self.high - self.low) / 2

    def places(self, values: np.ndarray) -> np.ndarray:
        """Return values in half steps from the middle of the two levels."""
        return (values - (self.low + self.high) / 2) / self.half_step


class Levels:
    """The levels of each marker among some cells, judged on the scale of the whole panel."""

    def __init__(self, cells: Sample, panel: "Panel") -> None:
        self._cells = cells.evened()
        self._panel = panel
        self._quantiles: dict[int, np.ndarray] = {}

    def quantiles(self, marker: int) -> np.ndarray:
        """Return a marker's values in rising order, thinned out evenly."""
        if marker not in self._quantiles:
            self._quantiles[marker] = _quantiles(self._cells.X[:, marker])
        return self._quantiles[marker]

    def threshold(self, marker: int, *, is_asked_negative: bool) -> Threshold:
        """Return the cut between a marker's two levels.

        If it has only one, the other is put where it is for the rest of the panel. No cell is then on that side of
        the cut, unless it plainly is an exception.
        """
        panel = self._panel
        low, high = self._two_levels(marker)
        if panel.is_bright(low):
            has_two = high - low >= panel.step * (_STEP_IF_BRIGHT if is_asked_negative else _STEP_IF_UNASKED)
        else:
            has_two = self._are_apart(marker, low, high)
        if has_two:
            return Threshold.between(low, high)
        level = float(np.median(self.quantiles(marker)))
        if panel.is_bright(level):
            return Threshold.between(level - panel.step, level, ALL_POSITIVE)
        return Threshold.between(level, level + panel.step, ALL_NEGATIVE)

    def within_parent(self, marker: int, inherited: Threshold, signs: set[int]) -> Threshold:
        """Return the cut among a parent's cells, which is the inherited one unless they have two levels of their own.

        `signs` are the sides of the cut that the children ask for.
        """
        low, high = self._two_levels(marker)
        if not self._are_apart(marker, low, high):
            return inherited
        own = Threshold.between(low, high)
        if low < inherited.cut < high:
            return own
        # Both are on one side of the inherited cut. They may be two batches, so take them only if the other side is
        # asked for, and a valley shows two populations.
        empty_side = 1 if high <= inherited.cut else -1
        _, depth = Density.of(own.places(self._cells.X[:, marker]), self._cells.weights).best_cut()
        return own if empty_side in signs and depth < PLAIN_VALLEY else inherited

    def around_dim(self, marker: int) -> tuple[Threshold, Threshold]:
        """Return the cuts between negative and dim, and between dim and bright."""
        panel = self._panel
        low, middle, high = _three_levels(self.quantiles(marker))
        has_three = min(middle - low, high - middle) >= max(_LEAST_GAP * (high - low), _LEAST_STEP * panel.step)
        if not has_three or panel.is_bright(low):
            two = self.threshold(marker, is_asked_negative=True)
            low, middle, high = two.low, two.cut, two.high
            if panel.is_bright(low):
                low, middle = panel.negative, low
        return Threshold.between(low, middle), Threshold.between(middle, high)

    def dim_or_bright(self, marker: int, inherited: Threshold) -> Threshold:
        """Return the cut between dim and bright among cells that are all positive."""
        low, high = _split(self.quantiles(marker))
        if self._are_apart(marker, low, high):
            return Threshold.between(low, high)
        return inherited

    def _two_levels(self, marker: int) -> tuple[float, float]:
        """Return the means on either side of a marker's best cut.

        After compensation the negative cells spread far below their mode, which says nothing. So what lies below the
        lowest mode is first raised to it, if that mode is negative and leaves a second level above.
        """
        values = self.quantiles(marker)
        mode = _lowest_mode(values, self._panel.step)
        if not self._panel.is_bright(mode):
            low, high = _split(np.maximum(values, mode))
            if high - low >= _LEAST_STEP * self._panel.step:
                return low, high
        return _split(values)

    def _are_apart(self, marker: int, low: float, high: float) -> bool:
        """Tell two levels from the two halves of one level's noise."""
        in_steps = (high - low) / self._panel.step
        if not _LEAST_STEP <= in_steps < _LARGE_STEP:
            return in_steps >= _LARGE_STEP
        values = self._cells.X[:, marker]
        if in_steps * (high - low) >= _LEAST_EVIDENCE * _noise(values, self._cells.populations, (low + high) / 2):
            return True
        places = Threshold.between(low, high).places(values)
        return Density.of(places, self._cells.weights).best_cut()[1] < PLAIN_VALLEY


@dataclass(frozen=True)
class Panel:
    """Where most markers of a panel have their negative level, and how far above it a bright one is positive."""

    negative: float
    step: float

    @classmethod
    def of(cls, cells: Sample, markers: np.ndarray) -> "Panel":
        """Measure the panel by the given columns."""
        cells = cells.evened()
        lows, steps, are_clear = [], [], []
        for marker in markers:
            values = cells.X[:, marker]
            low, high = _split(_quantiles(values), favour_small=False)
            lows.append(low)
            steps.append(high - low)
            are_clear.append(high - low > _CLEAR * _noise(values, cells.populations, (low + high) / 2))
        negative = float(np.quantile(lows, 1 / 3))
        clear_steps = np.sort(np.array(steps)[are_clear])
        if len(clear_steps):
            return cls(negative, float(clear_steps[-2:].mean()))
        # The cells may be of one kind, whose markers differ only from each other.
        return cls(negative, float(max(*steps, np.ptp(lows)) or 1))

    def is_bright(self, level: float) -> bool:
        """Tell whether a level is positive on the panel's scale."""
        return level - self.negative >= _BRIGHT * self.step


def _quantiles(values: np.ndarray) -> np.ndarray:
    places = (np.arange(_N_QUANTILES) + 0.5) * len(values) / _N_QUANTILES
    return np.sort(values)[places.astype(np.intp)].astype(float)


def _split(values: np.ndarray, *, favour_small: bool = True) -> tuple[float, float]:
    """Return the means on either side of the best cut of sorted values.

    Otsu (1979) maximises a * b * d ** 2, for shares a and b whose means are d apart. That would rather halve a wide
    negative mode than part a small positive one from it, so by default the root of a * b takes its place.
    """
    n_below = np.arange(1, len(values))
    n_above = len(values) - n_below
    sum_below = np.cumsum(values)[:-1]
    low = sum_below / n_below
    high = (values.sum() - sum_below) / n_above
    balance = (n_below * n_above) ** (0.5 if favour_small else 1)
    best = np.argmax(balance * (high - low) ** 2)
    return float(low[best]), float(high[best])


def _three_levels(values: np.ndarray) -> tuple[float, float, float]:
    """Return the means of the three parts of sorted values that leave the most variance between them."""
    sums = np.cumsum(np.append(0, values - values.mean()))
    first, second = np.triu_indices(len(values) // 4 - 1, 1)
    ends = np.stack([0 * first, 4 * first + 4, 4 * second + 4, np.full(len(first), len(values))])
    sizes = np.diff(ends, axis=0)
    means = np.diff(sums[ends], axis=0) / sizes
    best = np.argmax((sizes * means**2).sum(axis=0))
    low, middle, high = means[:, best] + values.mean()
    return float(low), float(middle), float(high)


def _lowest_mode(values: np.ndarray, step: float) -> float:
    bin_width = max(step / 40, (values[-1] - values[0]) / _N_QUANTILES)
    counts = np.bincount(((values - values[0]) / bin_width).astype(np.intp))
    density = gaussian_filter1d(np.append(counts, 0).astype(float), 2.5, mode="constant")
    starts_to_fall = (density[:-1] >= density[1:]) & (density[:-1] > _LEAST_MODE * density.max())
    return float(values[0] + (starts_to_fall.argmax() + 0.5) * bin_width)


def _noise(values: np.ndarray, populations: np.ndarray, cut: float) -> float:
    """Return a marker's standard deviation within the clustering's populations, of those below the cut if any is."""
    extremes = _quantiles(values)[[0, -1]]
    values = np.clip(values, *extremes)
    means, _ = means_by_label(values[:, None], populations, populations.max() + 1)
    expected = means[populations, 0]
    is_below = expected < cut
    residuals = (values - expected)[is_below if is_below.any() else slice(None)]
    return float(np.sqrt(np.mean(residuals**2)))
