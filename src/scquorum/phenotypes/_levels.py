"""What negative and positive are for each marker."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d

from scquorum._rows import means_by_label

from ._sample import Sample
from ._valleys import PLAIN_VALLEY, Density

#: What a cut rests on.
TWO_LEVELS, VALLEY, ALL_NEGATIVE, ALL_POSITIVE, FIXED = "two levels", "valley", "all negative", "all positive", "fixed"

#: A marker's distribution is taken as this many quantiles, which leaves out stray events.
_N_QUANTILES = 1000
#: Distances are in units of the panel's step from negative to positive. Two levels are at least `_LEAST_STEP` apart,
#: and need no further evidence from `_LARGE_STEP` on, if the upper is bright.
_LEAST_STEP, _LARGE_STEP = 0.2, 0.5
#: Otherwise they need a valley, or to be more standard deviations apart than the halves of one mode are. The nearer
#: they are, the more: the distance in steps times that in standard deviations must be `_LEAST_EVIDENCE`.
_LEAST_DISTANCE, _LEAST_EVIDENCE = 2.1, 0.7
#: A level this far above the panel's negative one is positive itself.
_BRIGHT = 0.5
#: Two bright levels must be this far apart for the lower to count as negative, as CD45 does on progenitors. They
#: must be further apart if no definition asks for a negative, since the user may then mean both.
_STEP_IF_BRIGHT, _STEP_IF_UNASKED = 0.35, 0.6
#: Two levels set the panel's step if they are this many standard deviations apart.
_CLEAR = 3
#: The step is at least this share of the height of a marker that is positive in every cell.
_OF_BRIGHTEST = 0.75
#: A marker's negative level may be its own, as after CLR, so values are raised no further than this above its mode.
_ABOVE_MODE = 0.25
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

    def places(self, values: Any) -> Any:
        """Return values in half steps from the middle of the two levels."""
        return (values - (self.low + self.high) / 2) / self.half_step

    def value_at(self, place: float) -> float:
        """Do the reverse of `places`."""
        return (self.low + self.high) / 2 + place * self.half_step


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
        levels = self._two_levels(marker)
        if levels is not None:
            low, high = levels
            least_step = _STEP_IF_BRIGHT if is_asked_negative else _STEP_IF_UNASKED
            if not panel.is_bright(low) or high - low >= least_step * panel.step:
                return self._cut(marker, low, high)
            if is_asked_negative and self._has_valley(marker, low, high):
                return self._cut(marker, low, high)
        level = float(np.median(self.quantiles(marker)))
        if panel.is_bright(level):
            return Threshold.between(level - panel.step, level, ALL_POSITIVE)
        return Threshold.between(level, level + panel.step, ALL_NEGATIVE)

    def within_parent(self, marker: int, inherited: Threshold, signs: set[int]) -> Threshold:
        """Return the cut among a parent's cells, which is the inherited one unless they have two levels of their own.

        `signs` are the sides of the cut that the children ask for.
        """
        levels = self._two_levels(marker)
        if levels is None:
            return inherited
        low, high = levels
        if low < inherited.cut < high:
            return self._cut(marker, low, high)
        # Both are on one side of the inherited cut. They may be two batches, so take them only if the other side is
        # asked for, and a valley shows two populations.
        empty_side = 1 if high <= inherited.cut else -1
        if empty_side in signs and self._has_valley(marker, low, high):
            return self._cut(marker, low, high)
        return inherited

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
            return self._cut(marker, low, high)
        return inherited

    def _two_levels(self, marker: int) -> tuple[float, float] | None:
        """Return the means on either side of a marker's best cut, if they are two levels.

        After compensation the negative cells spread far below their mode, which says nothing. So values are first
        raised to the marker's lowest mode, or if that leaves no second level above, to the panel's negative level.
        """
        panel = self._panel
        values = self.quantiles(marker)
        mode = _lowest_mode(values, panel.step)
        floors = [min(panel.negative, mode + _ABOVE_MODE * panel.step)]
        if mode > floors[0] and not panel.is_bright(mode):
            floors.insert(0, mode)
        for floor in floors:
            low, high = _split(np.maximum(values, floor))
            if self._are_apart(marker, low, high):
                return low, high
        return None

    def _are_apart(self, marker: int, low: float, high: float) -> bool:
        """Tell two levels from the two halves of one level's noise."""
        in_steps = (high - low) / self._panel.step
        if in_steps < _LEAST_STEP:
            return False
        if in_steps >= _LARGE_STEP and self._panel.is_bright(high):
            return True
        noise = _noise(self._cells.X[:, marker], self._cells.populations, (low + high) / 2)
        if high - low >= noise * max(_LEAST_DISTANCE, _LEAST_EVIDENCE / in_steps):
            return True
        return self._has_valley(marker, low, high)

    def _has_valley(self, marker: int, low: float, high: float) -> bool:
        return self._valley(marker, Threshold.between(low, high)) is not None

    def _valley(self, marker: int, threshold: Threshold) -> float | None:
        """Return the value at a plain valley between two levels, if there is one."""
        density = Density.of(threshold.places(self._cells.X[:, marker]), self._cells.weights)
        place, depth = density.best_cut(0)
        return threshold.value_at(place) if depth < PLAIN_VALLEY else None

    def _cut(self, marker: int, low: float, high: float) -> Threshold:
        """Cut in the valley between two levels, or else halfway."""
        halfway = Threshold.between(low, high)
        valley = self._valley(marker, halfway)
        return halfway if valley is None else replace(halfway, cut=valley)


@dataclass(frozen=True)
class Panel:
    """Where most markers of a panel have their negative level, and how far above it a bright one is positive."""

    negative: float
    step: float

    @classmethod
    def of(cls, cells: Sample, markers: np.ndarray) -> "Panel":
        """Measure the panel by the given columns."""
        cells = cells.evened()
        quantiles = np.array([_quantiles(cells.X[:, marker]) for marker in markers])
        rough_step = np.median(np.diff(np.quantile(quantiles, [0.05, 0.95], axis=1), axis=0)) or np.ptp(quantiles) or 1
        modes = [_lowest_mode(values, rough_step) for values in quantiles]
        negative = float(np.quantile(modes, 1 / 3))

        steps, are_clear = [], []
        for marker, values, mode in zip(markers, quantiles, modes, strict=True):
            floor = min(mode, negative)  # or a long tail of negative cells would pass for a step
            low, high = _split(np.maximum(values, floor), favour_small=False)
            noise = _noise(np.maximum(cells.X[:, marker], floor), cells.populations, (low + high) / 2)
            steps.append(high - low)
            are_clear.append(high - low > _CLEAR * noise)
        clear_steps = np.sort(np.array(steps)[are_clear])
        step = clear_steps[-2:].mean() if len(clear_steps) else max(steps)
        # Among cells of one kind, markers differ more from each other than any does between cells.
        return cls(negative, float(max(step, _OF_BRIGHTEST * (max(modes) - negative)) or 1))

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
