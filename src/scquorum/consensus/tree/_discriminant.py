"""Two groups of cells on Fisher's linear discriminant, where they show a valley or one Gaussian."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from scquorum._density import anderson_darling, valley_between
from scquorum._utils import kernel

_LEAST_TESTED = 10
#: The critical value of the Anderson-Darling statistic. Normal data exceeds it one time in millions.
_NOT_GAUSSIAN = 3.0


@dataclass(frozen=True)
class Fold:
    """Half of a weighted sample of a group's cells."""

    X: np.ndarray
    weights: np.ndarray
    #: The weighted sums of the rows, and of their outer products.
    sums: np.ndarray
    products: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, weights: np.ndarray) -> "Fold":
        """Sum the rows."""
        return cls(np.ascontiguousarray(X), weights, weights @ X, (X.T * weights) @ X)

    def __add__(self, other: "Fold") -> "Fold":
        X = np.concatenate([self.X, other.X])
        weights = np.concatenate([self.weights, other.weights])
        return Fold(X, weights, self.sums + other.sums, self.products + other.products)

    @cached_property
    def mean(self) -> np.ndarray:
        """The weighted mean."""
        return self.sums / self.weights.sum()

    @cached_property
    def shrinkage(self) -> float:
        """λ = p / (n + p), for n rows in p dimensions."""
        return len(self.sums) / (len(self.X) + len(self.sums))

    @cached_property
    def shrunk_covariance(self) -> np.ndarray:
        """(1 - λ) S, for the weighted covariance S."""
        return (1 - self.shrinkage) * (self.products / self.weights.sum() - self.mean[:, None] * self.mean)


@dataclass(frozen=True)
class Cells:
    """A weighted sample of a group's cells, in two folds."""

    first: Fold
    second: Fold

    @classmethod
    def of(cls, X: np.ndarray, weights: np.ndarray) -> "Cells":
        """Take distinct rows, in random order, with the number of cells that each stands for."""
        if len(X) == 1:
            return cls(Fold.of(X, weights / 2), Fold.of(X, weights / 2))
        return cls(Fold.of(X[::2], weights[::2]), Fold.of(X[1::2], weights[1::2]))

    def __add__(self, other: "Cells") -> "Cells":
        return Cells(self.first + other.first, self.second + other.second)

    @cached_property
    def weights(self) -> np.ndarray:
        """The weights of both folds."""
        return np.concatenate([self.first.weights, self.second.weights])

    @cached_property
    def mean(self) -> np.ndarray:
        """The mean of each marker."""
        return (self.first.sums + self.second.sums) / self.weights.sum()


def _discriminant(a: Fold, b: Fold, noise: np.ndarray) -> np.ndarray:
    """Return (C_a + C_b)⁻¹ (m_b - m_a), scaled so that the means m project 1 apart. C = (1 - λ) S + λ diag(`noise`)."""
    difference = b.mean - a.mean
    covariance = a.shrunk_covariance + b.shrunk_covariance
    covariance.flat[:: len(noise) + 1] += (a.shrinkage + b.shrinkage) * noise
    # `np.linalg.solve` takes twice as long on so small a system, and one tree solves thousands.
    _, axis, _ = lapack.dposv(covariance.T, difference, lower=True, overwrite_a=True)
    return axis / max(axis @ difference, 1e-7)


@kernel
def _scores(X: np.ndarray, origin: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """Return (X - origin) @ axis, without a centred copy of X."""
    scores = np.empty(len(X))
    for cell in range(len(X)):
        score = 0.0
        for marker in range(len(axis)):
            score += (X[cell, marker] - origin[marker]) * axis[marker]
        scores[cell] = score
    return scores


def _project(a: Cells, b: Cells, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the discriminant scores and the weights of the cells of `a`, and then of `b`.

    Scores are cross-fitted: each fold takes the other's axis. Its own would separate any two small groups.
    """
    for_first = _discriminant(a.second, b.second, noise)
    for_second = _discriminant(a.first, b.first, noise)
    middle = (a.mean + b.mean) / 2
    scores = []
    for cells in (a, b):
        scores.append(_scores(cells.first.X, middle, for_first))
        scores.append(_scores(cells.second.X, middle, for_second))
    return np.concatenate(scores), np.concatenate([a.weights, b.weights])


def valley(a: Cells, b: Cells, noise: np.ndarray) -> float:
    """Return the lowest density between two groups, plus its standard error, as a share of the lower peak."""
    scores, weights = _project(a, b, noise)
    return valley_between(scores, weights, len(a.weights))


def is_gaussian(a: Cells, b: Cells, noise: np.ndarray) -> bool:
    """Tell whether two groups together pass the Anderson-Darling test of normality on their discriminant."""
    scores, weights = _project(a, b, noise)
    if len(scores) < _LEAST_TESTED:
        return False
    return bool(anderson_darling(scores, weights) < _NOT_GAUSSIAN)
