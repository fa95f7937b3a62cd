"""What a person gating would see between two groups of cells: a valley, or one smooth cloud."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import log_ndtr

_BANDWIDTH = 0.3  # of the spread within the two groups
_BINS_PER_BANDWIDTH = 2
_MOST_BANDWIDTHS = 40  # between the two centres
_KERNEL_SQUARED = 1 / (2 * np.sqrt(np.pi) * _BINS_PER_BANDWIDTH)  # the sum of a Gaussian kernel's squared weights
_LEAST_TESTED = 10
_NOT_GAUSSIAN = 3.0  # Anderson and Darling's statistic. Normal data passes it but for one time in millions.


@dataclass(frozen=True)
class Half:
    """Half of a weighted sample of a group's cells."""

    X: np.ndarray
    weights: np.ndarray
    #: The weighted sums of the rows, and of their outer products.
    sums: np.ndarray
    products: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, weights: np.ndarray) -> "Half":
        """Sum the rows."""
        return cls(X, weights, weights @ X, (X.T * weights) @ X)

    def __add__(self, other: "Half") -> "Half":
        X = np.concatenate([self.X, other.X])
        weights = np.concatenate([self.weights, other.weights])
        return Half(X, weights, self.sums + other.sums, self.products + other.products)

    @property
    def mean(self) -> np.ndarray:
        """The mean of each marker."""
        return self.sums / self.weights.sum()

    def covariance(self, noise: np.ndarray) -> np.ndarray:
        """Return the covariance. The fewer the cells, the nearer it is to that of independent `noise`."""
        mean = self.mean
        observed = self.products / self.weights.sum() - np.outer(mean, mean)
        trust = len(self.X) / (len(self.X) + len(mean))
        return trust * observed + (1 - trust) * np.diag(noise)


@dataclass(frozen=True)
class Cells:
    """A weighted sample of a group's cells, in two halves."""

    first: Half
    second: Half

    @classmethod
    def of(cls, X: np.ndarray, weights: np.ndarray) -> "Cells":
        """Take distinct rows, in random order, with the number of cells that each stands for."""
        if len(X) == 1:
            return cls(Half.of(X, weights / 2), Half.of(X, weights / 2))
        return cls(Half.of(X[::2], weights[::2]), Half.of(X[1::2], weights[1::2]))

    def __add__(self, other: "Cells") -> "Cells":
        return Cells(self.first + other.first, self.second + other.second)

    @property
    def mean(self) -> np.ndarray:
        """The mean of each marker."""
        return (self.first.sums + self.second.sums) / (self.first.weights.sum() + self.second.weights.sum())


class _OnAxis(NamedTuple):
    """A group's cells as places on a line."""

    places: np.ndarray
    weights: np.ndarray

    @property
    def mean(self) -> float:
        return float(self.places @ self.weights / self.weights.sum())

    @property
    def variance(self) -> float:
        return float((self.places - self.mean) ** 2 @ self.weights / self.weights.sum())


def _fishers_axis(a: Half, b: Half, noise: np.ndarray) -> np.ndarray:
    """Return the direction that best parts two groups, scaled so that their means lie 1 apart."""
    step = b.mean - a.mean
    axis = np.linalg.solve(a.covariance(noise) + b.covariance(noise), step)
    return axis / max(axis @ step, 1e-7)


def _project(a: Cells, b: Cells, noise: np.ndarray) -> tuple[_OnAxis, _OnAxis]:
    """Place two groups on Fisher's axis from `a` to `b`.

    Each half is placed on the axis of the other: one fitted to the same cells would separate any two small groups.
    """
    for_first = _fishers_axis(a.second, b.second, noise)
    for_second = _fishers_axis(a.first, b.first, noise)
    middle = (a.mean + b.mean) / 2

    def place(cells: Cells) -> _OnAxis:
        first = cells.first.X @ for_first - middle @ for_first
        second = cells.second.X @ for_second - middle @ for_second
        return _OnAxis(np.concatenate([first, second]), np.concatenate([cells.first.weights, cells.second.weights]))

    return place(a), place(b)


def valley(a: Cells, b: Cells, noise: np.ndarray) -> float:
    """Return the lowest density between two groups as a share of the lower peak, plus its standard error."""
    left, right = _project(a, b, noise)
    distance = right.mean - left.mean
    spread = np.sqrt((left.variance + right.variance) / 2)
    if distance <= 1e-3 * spread:
        return 1.0

    step = max(_BANDWIDTH * spread, distance / _MOST_BANDWIDTHS) / _BINS_PER_BANDWIDTH
    margin = int(2 * spread / step) + 4 * _BINS_PER_BANDWIDTH + 1
    between = slice(margin, margin + int(distance / step) + 1)
    n_bins = between.stop + margin
    places = np.concatenate([left.places, right.places])
    weights = np.concatenate([left.weights, right.weights])
    # One more bin at each end takes whatever lies beyond.
    bins = np.clip((places - left.mean) / step + margin + 1, 0, n_bins + 1).astype(np.intp)
    counts = np.bincount(bins, weights, n_bins + 2)[1:-1]
    squares = np.bincount(bins, weights**2, n_bins + 2)[1:-1]
    density, variance = gaussian_filter1d([counts, squares], _BINS_PER_BANDWIDTH, mode="constant")

    peak = lower_peak(density) + 1e-100
    # An empty stretch has no variance of its own, yet between a handful of cells it shows nothing.
    least_variance = peak / 4 * min(left.weights.mean(), right.weights.mean())
    error = np.sqrt(_KERNEL_SQUARED * (variance + least_variance))
    return float(np.min(((density + error) / peak)[between]))


def lower_peak(density: np.ndarray) -> np.ndarray:
    """Return, for each place along the last axis, the lower of the highest densities to its left and to its right."""
    to_left = np.maximum.accumulate(density, axis=-1)
    to_right = np.maximum.accumulate(density[..., ::-1], axis=-1)[..., ::-1]
    return np.minimum(to_left, to_right)


def is_gaussian(a: Cells, b: Cells, noise: np.ndarray) -> bool:
    """Tell whether two groups together pass the Anderson-Darling test of normality on the axis between them."""
    left, right = _project(a, b, noise)
    both = _OnAxis(np.concatenate([left.places, right.places]), np.concatenate([left.weights, right.weights]))
    if len(both.places) < _LEAST_TESTED:
        return False
    order = np.argsort(both.places)
    z = (both.places[order] - both.mean) / max(np.sqrt(both.variance), 1e-100)
    weights = both.weights[order] / both.weights.sum()
    # SciPy's `anderson` takes no weights. This is its sum with weighted ranks, times the effective number of cells.
    below = np.cumsum(weights) - weights / 2
    misfit = -1 - 2 * weights @ (below * log_ndtr(z) + (1 - below) * log_ndtr(-z))
    return bool(misfit / (weights @ weights) < _NOT_GAUSSIAN)
