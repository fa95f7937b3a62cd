"""Generalised least squares for many populations at once, with an intercept for each subject.

statsmodels fits one population a call, and takes a column for each subject. A test with its reruns needs tens of
thousands of fits, so they are batched here, and the subjects are absorbed by the quasi-demeaning of Fuller and Battese
(1973). Their intercepts b have a ridge penalty λ Σ b². That is a random effect of variance s² / λ, a fixed one at
λ = 0, and none at λ = ∞.
"""

from dataclasses import dataclass

import numpy as np

#: An eigenvalue of X'WX counts as 0 below this share of the total weight. The pseudo-inverse then leaves it out.
_RANK_TOLERANCE = 1e-10


@dataclass(frozen=True)
class LinearFit:
    """The fit of each population, which is the first axis of every array."""

    #: Columns x responses.
    coefficients: np.ndarray
    #: Samples x responses: given the subjects' intercepts, and whitened, so that they have one variance.
    residuals: np.ndarray
    whitened_residuals: np.ndarray
    #: The share of each sample's variance that is in its whitened residual, which is 1 minus its leverage.
    residual_shares: np.ndarray
    #: Subjects x responses.
    intercepts: np.ndarray
    #: Samples x columns, an orthonormal basis of the whitened columns.
    basis: np.ndarray
    #: Columns x columns: R, for which RR' is the pseudo-inverse of X'WX, and the directions that are aliased.
    root_inverse: np.ndarray
    aliased: np.ndarray
    #: The residual degrees of freedom.
    df: np.ndarray
    #: The terms of -2 log REML that don't depend on the responses.
    log_determinant: np.ndarray

    @property
    def squares(self) -> np.ndarray:
        """Each response's residual sum of squares."""
        return np.sum(self.whitened_residuals**2, axis=1)

    def can_estimate(self, contrast: np.ndarray) -> np.ndarray:
        """Tell whether the samples determine a contrast, which is rows x columns."""
        return np.sum((contrast @ self.aliased) ** 2, axis=(1, 2)) <= 1e-8 * np.sum(contrast**2)

    def unit_covariance(self, contrast: np.ndarray) -> np.ndarray:
        """Return the covariance of a contrast's estimate over s². Where there is no estimate, it is the identity."""
        root = contrast @ self.root_inverse
        return np.where(self.can_estimate(contrast)[:, None, None], root @ transposed(root), np.eye(len(contrast)))

    def restricted_likelihood(self, squares: np.ndarray, is_counted: np.ndarray) -> float:
        """Return twice the log REML, plus a constant, of the populations x responses that are counted."""
        of_test = self.log_determinant[:, None] + self.df[:, None] * np.log(np.where(is_counted, squares, 1))
        return -float(of_test[is_counted].sum())


def least_squares(
    columns: np.ndarray, subjects: np.ndarray, values: np.ndarray, weights: np.ndarray, penalty: np.ndarray | float
) -> LinearFit:
    """Regress `values`, populations x samples x responses, on samples x `columns`.

    `weights` is populations x samples, with 0 for a sample that is left out. `subjects` are codes with no gap, and
    `penalty` is λ, as one number or for populations x subjects.
    """
    totals = block_sums(weights, subjects)
    divisors = np.where(totals > 0, totals, 1)
    shrinkage = divisors / (divisors + penalty)
    roots = np.sqrt(weights)[..., None]

    def subject_means(array: np.ndarray) -> np.ndarray:
        return block_sums(array * weights[..., None], subjects) / divisors[..., None]

    def whitened(array: np.ndarray) -> np.ndarray:
        if shrinkage.any():
            array = array - ((1 - np.sqrt(1 - shrinkage))[..., None] * subject_means(array))[:, subjects]
        return roots * array

    x, y = whitened(columns[None]), whitened(values)
    eigenvalues, eigenvectors = np.linalg.eigh(transposed(x) @ x)
    is_positive = eigenvalues > _RANK_TOLERANCE * weights.sum(axis=1, keepdims=True)
    eigenvalues = np.where(is_positive, eigenvalues, 1)
    root_inverse = eigenvectors * (is_positive / np.sqrt(eigenvalues))[:, None]
    basis = x @ root_inverse
    coefficients = root_inverse @ (transposed(basis) @ y)

    marginal_residuals = values - columns @ coefficients
    intercepts = shrinkage[..., None] * subject_means(marginal_residuals)
    are_fixed = not np.any(penalty)
    of_subjects = np.log(divisors) if are_fixed else np.log1p(totals / penalty)
    log_weights = np.log(np.where(weights > 0, weights, 1))
    return LinearFit(
        coefficients=coefficients,
        residuals=marginal_residuals - intercepts[:, subjects],
        whitened_residuals=y - x @ coefficients,
        residual_shares=1 - np.sum(basis**2, axis=2) - are_fixed * weights / divisors[:, subjects],
        intercepts=intercepts,
        basis=basis,
        root_inverse=root_inverse,
        aliased=eigenvectors * ~is_positive[:, None],
        df=(weights > 0).sum(axis=1) - is_positive.sum(axis=1) - are_fixed * (totals > 0).sum(axis=1),
        log_determinant=np.log(eigenvalues).sum(axis=1) + of_subjects.sum(axis=1) - log_weights.sum(axis=1),
    )


def block_sums(array: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Sum the second axis, which is of samples, within each block."""
    in_order = array[:, np.argsort(blocks, kind="stable")]
    sizes = np.bincount(blocks)
    return in_order if len(sizes) == len(blocks) else np.add.reduceat(in_order, sizes.cumsum() - sizes, axis=1)


def transposed(matrices: np.ndarray) -> np.ndarray:
    """Transpose each of a stack of matrices."""
    return matrices.swapaxes(-1, -2)


def inverse_root(matrices: np.ndarray, least: float = 0) -> np.ndarray:
    """Return the symmetric square root of each matrix's pseudo-inverse. Eigenvalues up to `least` count as 0."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrices)
    factors = np.where(eigenvalues > least, eigenvalues, np.inf) ** -0.5
    return (eigenvectors * factors[..., None, :]) @ transposed(eigenvectors)
