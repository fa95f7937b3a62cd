"""What a person gating would see between two groups of cells: a valley, or one smooth cloud."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, softmax

from scquorum._utils import kernel

_BANDWIDTH = 0.3  # of the spread within the two groups
_BINS_PER_BANDWIDTH = 2
_MOST_BANDWIDTHS = 40  # between the two centres
_KERNEL = softmax(-0.5 * np.linspace(-4, 4, 8 * _BINS_PER_BANDWIDTH + 1) ** 2)  # a Gaussian, to 4 bandwidths
_KERNEL_SQUARED = 1 / (2 * np.sqrt(np.pi) * _BINS_PER_BANDWIDTH)  # the sum of a Gaussian kernel's squared weights
_LEAST_TESTED = 10
_NOT_GAUSSIAN = 3.0  # Anderson and Darling's statistic. Normal data passes it but for one time in millions.


class Moments(NamedTuple):
    """What Fisher's axis needs of some cells."""

    mean: np.ndarray
    #: The weight of the observed covariance. The rest goes to independent noise, so more for fewer cells.
    trust: float
    #: The observed covariance times that weight.
    trusted_covariance: np.ndarray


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
        return cls(np.ascontiguousarray(X), weights, weights @ X, (X.T * weights) @ X)

    def __add__(self, other: "Half") -> "Half":
        X = np.concatenate([self.X, other.X])
        weights = np.concatenate([self.weights, other.weights])
        return Half(X, weights, self.sums + other.sums, self.products + other.products)

    @cached_property
    def moments(self) -> Moments:
        """The mean and the covariance."""
        total = self.weights.sum()
        mean = self.sums / total
        trust = len(self.X) / (len(self.X) + len(mean))
        return Moments(mean, trust, trust * (self.products / total - np.outer(mean, mean)))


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

    @cached_property
    def weights(self) -> np.ndarray:
        """The weights of both halves."""
        return np.concatenate([self.first.weights, self.second.weights])

    @cached_property
    def mean_weight(self) -> float:
        """The number of cells that a row stands for."""
        return float(self.weights.mean())

    @cached_property
    def mean(self) -> np.ndarray:
        """The mean of each marker."""
        return (self.first.sums + self.second.sums) / self.weights.sum()


class _OnAxis(NamedTuple):
    """A group's cells as places on a line."""

    places: np.ndarray
    weights: np.ndarray


@kernel
def _mean_and_variance(places: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    total = 0.0
    mean = 0.0
    for cell in range(len(places)):
        total += weights[cell]
        mean += weights[cell] * places[cell]
    mean /= total
    squares = 0.0
    for cell in range(len(places)):
        squares += weights[cell] * (places[cell] - mean) ** 2
    return mean, squares / total


@kernel
def _solve(matrix: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Solve a positive definite system by elimination, in place, from within another kernel."""
    n = len(target)
    solution = target.copy()
    for pivot in range(n):
        for row in range(pivot + 1, n):
            factor = matrix[row, pivot] / matrix[pivot, pivot]
            solution[row] -= factor * solution[pivot]
            for column in range(n):
                matrix[row, column] -= factor * matrix[pivot, column]
    for row in range(n - 1, -1, -1):
        for column in range(row + 1, n):
            solution[row] -= matrix[row, column] * solution[column]
        solution[row] /= matrix[row, row]
    return solution


@kernel
def _fishers_axis(a: Moments, b: Moments, noise: np.ndarray) -> np.ndarray:
    """Return the direction that best parts two groups, scaled so that their means lie 1 apart."""
    step = b.mean - a.mean
    covariance = a.trusted_covariance + b.trusted_covariance
    for marker in range(len(step)):
        covariance[marker, marker] += (2 - a.trust - b.trust) * noise[marker]
    axis = _solve(covariance, step)
    return axis / max((axis * step).sum(), 1e-7)


@kernel
def _place(X: np.ndarray, axis: np.ndarray, middle: np.ndarray, places: np.ndarray) -> None:
    for cell in range(len(X)):
        place = 0.0
        for marker in range(len(axis)):
            place += (X[cell, marker] - middle[marker]) * axis[marker]
        places[cell] = place


def _project(a: Cells, b: Cells, noise: np.ndarray) -> tuple[_OnAxis, _OnAxis]:
    """Place two groups on Fisher's axis from `a` to `b`.

    Each half is placed on the axis of the other: one fitted to the same cells would separate any two small groups.
    """
    for_first = _fishers_axis(a.second.moments, b.second.moments, noise)
    for_second = _fishers_axis(a.first.moments, b.first.moments, noise)
    middle = (a.mean + b.mean) / 2

    def on_axis(cells: Cells) -> _OnAxis:
        places = np.empty(len(cells.weights))
        _place(cells.first.X, for_first, middle, places)
        _place(cells.second.X, for_second, middle, places[len(cells.first.X) :])
        return _OnAxis(places, cells.weights)

    return on_axis(a), on_axis(b)


def valley(a: Cells, b: Cells, noise: np.ndarray) -> float:
    """Return the lowest density between two groups as a share of the lower peak, plus its standard error."""
    left, right = _project(a, b, noise)
    left_mean, left_variance = _mean_and_variance(*left)
    right_mean, right_variance = _mean_and_variance(*right)
    distance = right_mean - left_mean
    spread = math.sqrt((left_variance + right_variance) / 2)
    if distance <= 1e-3 * spread:
        return 1.0

    step = max(_BANDWIDTH * spread, distance / _MOST_BANDWIDTHS) / _BINS_PER_BANDWIDTH
    margin = int(2 * spread / step) + 4 * _BINS_PER_BANDWIDTH + 1
    between = slice(margin, margin + int(distance / step) + 1)
    counts, squares = np.zeros((2, between.stop + margin))
    for side in (left, right):
        _add_to_bins(*side, left_mean - margin * step, step, counts, squares)
    density = np.convolve(counts, _KERNEL, "same")
    variance = np.convolve(squares, _KERNEL, "same")

    peak = lower_peak(density) + 1e-100
    # An empty stretch has no variance of its own, yet between a handful of cells it shows nothing.
    least_variance = peak / 4 * min(a.mean_weight, b.mean_weight)
    error = np.sqrt(_KERNEL_SQUARED * (variance + least_variance))
    return float(((density + error) / peak)[between].min())


@kernel
def _add_to_bins(
    places: np.ndarray, weights: np.ndarray, start: float, step: float, counts: np.ndarray, squares: np.ndarray
) -> None:
    for cell in range(len(places)):
        place = (places[cell] - start) / step
        if 0 <= place < len(counts):
            counts[int(place)] += weights[cell]
            squares[int(place)] += weights[cell] ** 2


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
    mean, variance = _mean_and_variance(*both)
    z = (both.places[order] - mean) / max(np.sqrt(variance), 1e-100)
    weights = both.weights[order] / both.weights.sum()
    # SciPy's `anderson` takes no weights. This is its sum with weighted ranks, times the effective number of cells.
    below = np.cumsum(weights) - weights / 2
    misfit = -1 - 2 * weights @ (below * log_ndtr(z) + (1 - below) * log_ndtr(-z))
    return bool(misfit / (weights @ weights) < _NOT_GAUSSIAN)
