"""Differential state: whether a marker's median within a population differs between groups, by a moderated t-test.

The median of n cells has the variance s² (1 + n0 / n): that between samples, and that of drawing the cells. So a sample
has the weight n / (n + n0). Weights of n alone would take a large sample for a precise one where donors differ.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from ._design import Design
from ._linear import LinearFit
from ._moderation import moderate
from ._tests import CONFIDENCE, Tests

#: The grid on which n0 is estimated, by restricted maximum likelihood (REML).
_HALF_WEIGHTS = (0, 3, 10, 30, 100, 300, 1000, 10_000, 1_000_000)
#: Medians that differ by less than this share of their size are equal, as far as 32 bits tell.
_EQUAL = 1e-6


@dataclass(frozen=True)
class StateTests(Tests):
    """Effects are differences of medians."""

    #: n0, the number of cells at which a sample weighs a half.
    half_weight: int


def compare_states(design: Design, medians: np.ndarray, n_cells: np.ndarray, min_cells: int) -> StateTests:
    """Test medians of populations x samples x markers, given the cells of populations x samples."""
    is_used = design.with_partners(n_cells >= min_cells)
    has_samples = design.can_test(is_used)
    medians = np.where(is_used[..., None], medians, 0).astype(float)

    # A marker that is absent has a median of 0 throughout, which would pass for great precision.
    highest = np.max(medians, axis=1, where=is_used[..., None], initial=-np.inf)
    lowest = np.min(medians, axis=1, where=is_used[..., None], initial=np.inf)
    resolution = _EQUAL * np.abs(medians).max(axis=1)
    is_tested = (highest - lowest > resolution) & has_samples.any(axis=1)[:, None]

    def fit_with(half_weight: int) -> tuple[LinearFit, np.ndarray, float]:
        weights = is_used * n_cells / np.maximum(n_cells + half_weight, 1)
        fit = design.fit(medians, weights)
        squares = (weights[..., None] * fit.residuals**2).sum(axis=1)
        squares = np.maximum(squares, resolution**2 * weights.mean(axis=1, keepdims=True))
        return fit, squares, _restricted_likelihood(fit, squares, weights, is_tested)

    half_weight = max(_HALF_WEIGHTS, key=lambda candidate: fit_with(candidate)[2])
    fit, squares, _ = fit_with(half_weight)

    variances, total_df = np.full((2, *is_tested.shape), np.nan)
    df = np.broadcast_to(fit.df[:, None], is_tested.shape)[is_tested]
    variances[is_tested], total_df[is_tested] = moderate(squares[is_tested] / df, df)

    errors = np.sqrt(fit.unit_variances[:, : design.n_contrasts, None] * variances[:, None])
    errors[~has_samples] = np.nan
    effect = np.where(np.isnan(errors), np.nan, fit.coefficients[:, : design.n_contrasts])
    p = 2 * stats.t.sf(np.abs(effect) / errors, total_df[:, None])
    margin = errors * stats.t.ppf((1 + CONFIDENCE) / 2, total_df)[:, None]
    return StateTests(effect, effect - margin, effect + margin, p, is_used, has_samples, half_weight)


def _restricted_likelihood(fit: LinearFit, squares: np.ndarray, weights: np.ndarray, is_tested: np.ndarray) -> float:
    """Return twice the log REML of the weights, Σ (log |W| - log |X'WX| - df log RSS) over tests, plus a constant."""
    log_weights = np.log(np.where(weights > 0, weights, 1)).sum(axis=1)
    of_population = log_weights - fit.log_determinant
    of_test = of_population[:, None] - fit.df[:, None] * np.log(np.where(is_tested, squares, 1))
    return float(of_test[is_tested].sum())
