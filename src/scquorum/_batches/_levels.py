"""Each cluster's level and spread in each batch, from a linear model of the samples."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scquorum._utils import rows_by_code

#: A sample or batch with this many cells of a cluster has half the weight of one with very many.
_HALF_WEIGHT = 10
#: A column is allowed for unasked only if it raises the variance of the batches' differences by at most this factor.
_MOST_INFLATION = 4
_RIDGE = 1e-6


@dataclass(frozen=True)
class Layout:
    """The design of a correction. A sample whose cells differ in batch or in a covariate counts as several."""

    #: Each cell's sample, and each sample's batch.
    samples: np.ndarray
    batches: np.ndarray
    #: Samples x columns, whose effects are no batch effects.
    covariates: np.ndarray

    @property
    def n_batches(self) -> int:
        """The number of batches."""
        return int(self.batches.max()) + 1

    @cached_property
    def rows_of_samples(self) -> list[np.ndarray]:
        """The cells of each sample."""
        return rows_by_code(self.samples, len(self.batches))

    @cached_property
    def model_matrix(self) -> np.ndarray:
        """An indicator for each batch, and then the centred covariates."""
        return _model_matrix(self.batches, self.covariates)


def _model_matrix(batches: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    return np.hstack([np.eye(batches.max() + 1)[batches], covariates - covariates.mean(axis=0)])


def can_separate(batches: np.ndarray, covariates: np.ndarray, *, well: bool = False) -> bool:
    """Tell whether the samples' batch effects can be told from those of the covariates, or even `well`."""
    n_batches = batches.max() + 1
    matrix = _model_matrix(batches, covariates)
    rank = np.linalg.matrix_rank(matrix)
    is_estimable = rank == n_batches + np.linalg.matrix_rank(matrix[:, n_batches:], tol=1e-9)
    if not (is_estimable and well):
        return bool(is_estimable)
    variances = np.diag(np.linalg.pinv(matrix.T @ matrix))[:n_batches]
    inflation = variances * np.bincount(batches)
    return bool(rank < len(batches) and inflation.max() <= _MOST_INFLATION)


@dataclass(frozen=True)
class Levels:
    """What the batches show of each cluster. The last three are batches x markers x clusters."""

    #: Batches x clusters: a weight from 0 to 1 by the number of cells, and the mean of the samples' shares.
    reliability: np.ndarray
    shares: np.ndarray
    means: np.ndarray
    #: The standard deviation within samples.
    spreads: np.ndarray
    #: The variance of `means`, by how the samples of a batch differ. It is 0 if there are no replicates.
    variances: np.ndarray


def measure_levels(X: np.ndarray, memberships: np.ndarray, layout: Layout) -> Levels:
    """Regress the samples' means in each cluster on batch and covariates. `memberships` is cells x clusters."""
    sizes, means, squares, df = _moments(X, memberships, layout)
    n_batches, matrix = layout.n_batches, layout.model_matrix
    in_batch = matrix[:, :n_batches]

    weights = sizes / (sizes + _HALF_WEIGHT)
    # Each cluster's level is that at its own mean covariates, which are not extrapolated.
    centres = (weights @ matrix / weights.sum(axis=1, keepdims=True)) * (np.arange(matrix.shape[1]) >= n_batches)
    centred = matrix - centres[:, None]
    weighted = centred.swapaxes(1, 2) * weights[:, None, :]
    # Where a cluster's samples can't tell a covariate from the batch, the ridge leaves the effect to the batch.
    ridge = np.where(np.arange(matrix.shape[1]) < n_batches, _RIDGE**2, _RIDGE)
    inverse = np.linalg.inv(weighted @ centred + np.diag(ridge))
    coefficients = inverse @ (weighted @ means)

    residual_df = len(matrix) - np.linalg.matrix_rank(matrix)
    residual_squares = np.sum(weights[..., None] * (means - centred @ coefficients) ** 2, axis=1)
    residual_variances = residual_squares / residual_df if residual_df else np.zeros_like(residual_squares)
    unit_variances = np.diagonal(inverse, axis1=1, axis2=2)[:, :n_batches]

    spreads = np.sqrt((in_batch.T @ squares) / (df @ in_batch + 1e-9)[..., None])
    shares = (sizes / sizes.sum(axis=0)) @ in_batch / in_batch.sum(axis=0)
    by_cluster = (coefficients[:, :n_batches], spreads, unit_variances[..., None] * residual_variances[:, None])
    totals = sizes @ in_batch
    reliability = totals / (totals + _HALF_WEIGHT)
    return Levels(reliability.T, shares.T, *(own.transpose(1, 2, 0) for own in by_cluster))


def _moments(X: np.ndarray, memberships: np.ndarray, layout: Layout) -> list[np.ndarray]:
    """Return, for clusters x samples, the cells, the markers' means and sums of squares, and the degrees of freedom."""
    moments = []
    for rows in layout.rows_of_samples:
        values, weights = X[rows], memberships[rows].T + 1e-12
        sizes = weights.sum(axis=1)
        means = weights @ values / sizes[:, None]
        squares = np.maximum(0, weights @ values**2 - sizes[:, None] * means**2)
        moments.append((sizes, means, squares, sizes - np.sum(weights**2, axis=1) / sizes))
    return [np.stack(own, axis=1) for own in zip(*moments, strict=True)]
