"""The residual variance that matters to a contrast, by the bias-reduced sandwich estimator CR2.

CR2 and its degrees of freedom are those of Bell and McCaffrey (2002), with the subject as the cluster. It needs no
equal variances, and no model of how a subject's samples correlate. For two groups it gives Welch's standard error, and
for pairs that of the paired t-test.
"""

from dataclasses import dataclass

import numpy as np

from scquorum._utils import rows_by_code

from ._linear import LinearFit, block_sums, inverse_root, transposed

#: A subject whose leverage is this near to 1 has no residual.
_NO_RESIDUAL = 1e-8
_LEAST_REST = 0.75


@dataclass(frozen=True)
class SplitVariance:
    """Two estimates of s², as populations x responses, and their degrees of freedom for each population."""

    #: CR2 over what the model would give at s² = 1.
    own: np.ndarray
    own_df: np.ndarray
    #: From what that leaves of the residuals, such as those of other groups.
    rest: np.ndarray
    rest_df: np.ndarray
    #: Populations x responses x rows x rows: CR2 itself, for orthonormal rows of the contrast.
    covariance: np.ndarray


def split_variance(fit: LinearFit, subjects: np.ndarray, contrast: np.ndarray) -> SplitVariance:
    """Estimate the variance for a contrast, which is rows x columns."""
    directions = transposed(inverse_root(fit.unit_covariance(contrast)) @ contrast @ fit.root_inverse)
    influences = _adjusted(fit.basis, subjects) @ directions

    def by_subject(array: np.ndarray) -> np.ndarray:
        """Return populations x subjects x rows of the contrast x the array's last axis."""
        return block_sums(influences[..., None] * array[:, :, None], subjects)

    scores = by_subject(fit.whitened_residuals)
    squares = np.sum(scores**2, axis=(1, 2))

    # Satterthwaite's degrees of freedom are tr(G)² / tr(G²), for the scores' covariance G under the model.
    grams, projections = by_subject(influences), by_subject(fit.basis)
    projected = projections @ transposed(projections)
    stacked = projections.reshape(len(projections), -1, projections.shape[-1])
    trace = np.trace(grams - projected, axis1=2, axis2=3).sum(axis=1)
    trace_of_square = np.sum(grams * (grams - 2 * projected), axis=(1, 2, 3))
    trace_of_square += np.sum((transposed(stacked) @ stacked) ** 2, axis=(1, 2))
    is_known = trace > _NO_RESIDUAL
    trace, trace_of_square = np.where(is_known, [trace, trace_of_square], 1)
    own_df = is_known * trace**2 / trace_of_square

    # By the Cauchy-Schwarz inequality, this much of the residuals' squares is accounted for.
    largest = np.where(is_known, np.linalg.eigvalsh(grams).max(axis=(1, 2)), np.inf)
    rest_df = fit.df - trace / largest
    rest_squares = np.maximum(fit.squares - squares / largest[:, None], 0)
    return SplitVariance(
        own=squares / trace[:, None],
        own_df=own_df,
        rest=rest_squares / np.maximum(rest_df, 1)[:, None],
        # Where little is left, it is of the same samples, and would only repeat the first estimate.
        rest_df=np.where(rest_df > np.maximum(_LEAST_REST * own_df, 1 - 1e-6), rest_df, 0),
        covariance=np.einsum("psir,psjr->prij", scores, scores),
    )


def _adjusted(basis: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """Multiply each subject's rows by (I - H)^(-1/2), where H is its block of the hat matrix."""
    adjusted = np.empty_like(basis)
    rows_of_subjects = rows_by_code(subjects)
    for size in {len(rows) for rows in rows_of_subjects}:
        rows = np.array([rows for rows in rows_of_subjects if len(rows) == size])
        blocks = basis[:, rows]
        adjusted[:, rows] = inverse_root(np.eye(size) - blocks @ transposed(blocks), _NO_RESIDUAL) @ blocks
    return adjusted


def numerator_df(covariance: np.ndarray, variances: np.ndarray) -> float:
    """Return a contrast's rows times Box's ε, which is below 1 if they differ in variance. All tests share it."""
    is_known = variances > 0
    pooled = np.sum(covariance[is_known] / variances[is_known, None, None], axis=0)
    return float(np.trace(pooled) ** 2 / np.sum(pooled**2)) if pooled.any() else len(pooled)
