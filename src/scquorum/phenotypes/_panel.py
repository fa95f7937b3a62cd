"""The scale of a panel, against which each marker is judged."""

from dataclasses import dataclass

import numpy as np

from scquorum._density import lowest_mode, quantile_grid, two_levels
from scquorum._rows import means_by_label

from ._sample import Sample

#: Two levels set the panel's step if they are this many standard deviations apart.
_CLEAR = 3
#: The step is at least this share of the height of a marker that is positive in every cell.
_OF_BRIGHTEST = 0.75
#: A level this share of the step above the negative one is positive itself.
_BRIGHT = 0.5
#: From this share on, a level is positive too if three cells in four are `_APART` standard deviations above negative.
_DIM, _APART = 0.25, 1.5
_FEW = 0.05
#: Between `_DIM` and this, the sign of a marker with one level is a close call.
_PLAINLY_BRIGHT = 0.6


@dataclass(frozen=True)
class Panel:
    """Where most markers have their negative level, how far above it a bright one is positive, and their noise."""

    negative: float
    step: float
    noise: float

    @classmethod
    def of(cls, cells: Sample, markers: np.ndarray) -> "Panel":
        """Measure the panel by the given columns."""
        cells = cells.evened()
        quantiles = np.array([quantile_grid(cells.X[:, marker]) for marker in markers])
        rough_step = np.median(np.diff(np.quantile(quantiles, [0.05, 0.95], axis=1), axis=0)) or np.ptp(quantiles) or 1
        modes = [negative_mode(values, rough_step) for values in quantiles]
        negative = float(np.quantile(modes, 0.4, method="lower"))

        steps, noises = np.empty((2, len(markers)))
        for position, marker in enumerate(markers):
            floor = min(modes[position], negative)  # or a long tail of negative cells would pass for a step
            low, high = two_levels(np.maximum(quantiles[position], floor))
            steps[position] = high - low
            noises[position] = noise_of(np.maximum(cells.X[:, marker], floor), cells.populations, (low + high) / 2)
        clear_steps = np.sort(steps[steps > _CLEAR * noises])
        step = float(clear_steps[-2:].mean() if len(clear_steps) else steps.max())
        # Among cells of one kind, markers differ more from each other than any does between cells.
        step = max(step, _OF_BRIGHTEST * (max(modes) - negative))
        return cls(negative, float(step or 1), float(np.median(noises)))

    def height(self, level: float) -> float:
        """Return how many steps a level is above negative."""
        return (level - self.negative) / self.step

    def is_bright(self, level: float) -> bool:
        """Tell whether a level is positive on the panel's scale."""
        return self.height(level) >= _BRIGHT

    def is_positive(self, values: np.ndarray) -> bool:
        """Tell whether a marker that has one level is positive."""
        lower_quartile, level = np.quantile(values, [0.25, 0.5]).tolist()
        is_apart = self.height(level) >= _DIM and lower_quartile > self.negative + _APART * self.noise
        return self.is_bright(level) or is_apart

    def reaches_negative(self, values: np.ndarray) -> bool:
        """Tell whether more than a few of a marker's values are plainly negative."""
        return self.height(float(np.quantile(values, _FEW))) < _DIM

    def is_close_call(self, level: float) -> bool:
        """Tell whether a marker's one level could be either."""
        return _DIM <= self.height(level) < _PLAINLY_BRIGHT


def negative_mode(quantiles: np.ndarray, step: float) -> float:
    """Return a marker's lowest peak, smoothed over a small part of the step from negative to positive."""
    return lowest_mode(quantiles, bin_width=max(step / 40, np.ptp(quantiles) / len(quantiles)))


def noise_of(values: np.ndarray, populations: np.ndarray, cut: float) -> float:
    """Return a marker's standard deviation within the clustering's populations, of those below the cut if any is."""
    extremes = quantile_grid(values)[[0, -1]]
    values = np.clip(values, *extremes)
    means, _ = means_by_label(values[:, None], populations, populations.max() + 1)
    expected = means[populations, 0]
    is_below = expected < cut
    residuals = (values - expected)[is_below if is_below.any() else slice(None)]
    return float(np.sqrt(np.mean(residuals**2)))
