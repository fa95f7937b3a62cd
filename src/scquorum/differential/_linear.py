"""Weighted least squares for many populations at once.

statsmodels fits one population a call, and takes a column for each pair. A test with its reruns needs tens of
thousands of fits, so they are batched here, and the pairs' fixed effects are absorbed by the within transformation.
"""

from dataclasses import dataclass

import numpy as np

#: An eigenvalue of X'WX counts as 0 below this share of the total weight. The pseudo-inverse then leaves it out.
_RANK_TOLERANCE = 1e-10


@dataclass(frozen=True)
class LinearFit:
    """The fit of each population."""

    #: Populations x columns x responses.
    coefficients: np.ndarray
    #: Populations x samples x responses.
    residuals: np.ndarray
    #: Populations x columns: the diagonal of (X'WX)⁻¹, and NaN for a coefficient that is aliased.
    unit_variances: np.ndarray
    #: Each population's residual degrees of freedom.
    df: np.ndarray
    #: The logarithm of the determinant of X'WX, for a restricted likelihood.
    log_determinant: np.ndarray


def least_squares(columns: np.ndarray, blocks: np.ndarray, values: np.ndarray, weights: np.ndarray) -> LinearFit:
    """Regress `values`, populations x samples x responses, on samples x `columns` and an intercept for each block.

    `weights` is populations x samples, with 0 for a sample that is left out. `blocks` are codes with no gap.
    """
    block_weights = block_sums(weights, blocks)
    divisors = np.where(block_weights > 0, block_weights, 1)

    def within_blocks(array: np.ndarray) -> np.ndarray:
        means = block_sums(array * weights[..., None], blocks) / divisors[..., None]
        return array - means[:, blocks]

    x = within_blocks(columns[None])
    y = within_blocks(values)
    weighted = (x * weights[..., None]).transpose(0, 2, 1)

    eigenvalues, eigenvectors = np.linalg.eigh(weighted @ x)
    is_positive = eigenvalues > _RANK_TOLERANCE * weights.sum(axis=1, keepdims=True)
    eigenvalues = np.where(is_positive, eigenvalues, 1)
    inverse = (eigenvectors * (is_positive / eigenvalues)[:, None]) @ eigenvectors.transpose(0, 2, 1)
    coefficients = inverse @ (weighted @ y)

    is_aliased = (eigenvectors**2 * ~is_positive[:, None]).sum(axis=2) > 1e-8
    n_parameters = (block_weights > 0).sum(axis=1) + is_positive.sum(axis=1)
    return LinearFit(
        coefficients=coefficients,
        residuals=y - x @ coefficients,
        unit_variances=np.where(is_aliased, np.nan, np.diagonal(inverse, axis1=1, axis2=2)),
        df=(weights > 0).sum(axis=1) - n_parameters,
        log_determinant=np.log(eigenvalues).sum(axis=1) + np.log(divisors).sum(axis=1),
    )


def block_sums(array: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Sum the second axis, which is of samples, within each block."""
    order = np.argsort(blocks, kind="stable")
    starts = np.flatnonzero(np.diff(blocks[order], prepend=-1))
    return np.add.reduceat(array[:, order], starts, axis=1)
