"""Differential state: whether a marker's median within a population differs between samples, by a moderated F-test.

The median of n cells has the variance s² (1 + n0 / n): that between samples, and that of drawing the cells. So a sample
has the weight n / (n + n0). Weights of n alone would take a large sample for a precise one where donors differ.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from ._design import Contrast, Design, penalty_of
from ._linear import LinearFit, inverse_root
from ._moderation import moderate_split
from ._sandwich import numerator_df, split_variance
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


def compare_states(
    design: Design, medians: np.ndarray, n_cells: np.ndarray, min_cells: int, steps: np.ndarray | float = 0
) -> StateTests:
    """Test medians of populations x samples x markers, given the cells of populations x samples.

    `steps` is the distance from each median to the next value. A median of counts is known to half of that at best.
    """
    is_used = design.with_partners(n_cells >= min_cells)
    has_samples = design.can_test(is_used)
    medians = np.where(is_used[..., None], medians, 0).astype(float)

    # A marker that is absent has a median of 0 throughout, which would pass for great precision.
    highest = np.max(medians, axis=1, where=is_used[..., None], initial=-np.inf)
    lowest = np.min(medians, axis=1, where=is_used[..., None], initial=np.inf)
    resolution = _EQUAL * np.abs(medians).max(axis=1)
    is_tested = (highest - lowest > resolution) & has_samples.any(axis=1)[:, None]
    n_used = np.maximum(is_used.sum(axis=1, keepdims=True), 1)
    floor = resolution**2 + np.sum(np.where(is_used[..., None], steps / 2, 0) ** 2, axis=1) / n_used

    def weights_at(half_weight: int) -> np.ndarray:
        weights = is_used * n_cells / np.maximum(n_cells + half_weight, 1)
        return weights * n_used / np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)

    def likelihood(half_weight: int, correlation: float) -> float:
        fit = design.fit(medians, weights_at(half_weight), penalty_of(correlation))
        return fit.restricted_likelihood(np.maximum(fit.squares, floor * fit.df[:, None]), is_tested)

    correlation = design.correlation(medians, weights_at(0), is_tested)
    half_weight = max(_HALF_WEIGHTS, key=lambda candidate: likelihood(candidate, correlation))
    design = design.weighing_strata(medians, weights_at(half_weight), penalty_of(correlation), is_tested, floor)
    correlation = design.correlation(medians, weights_at(half_weight), is_tested)
    fit = design.fit(medians, weights_at(half_weight), penalty_of(correlation))

    found = [
        _test(fit, design, contrast, is_tested & has_samples[:, [number]], floor)
        for number, contrast in enumerate(design.contrasts)
    ]
    effect, margin, p = np.stack(found, axis=2)
    return StateTests(effect, effect - margin, effect + margin, p, is_used, has_samples, correlation, half_weight)


def _test(fit: LinearFit, design: Design, contrast: Contrast, is_tested: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Return the effects, half the width of their intervals and p, each as populations x markers."""
    split = split_variance(fit, design.subjects, contrast.matrix)
    variances, df = moderate_split(split, is_tested, floor)
    covariance = fit.unit_covariance(contrast.matrix)
    standardised = inverse_root(covariance) @ contrast.matrix @ fit.coefficients
    p = stats.f.sf(np.mean(standardised**2, axis=1) / variances, numerator_df(split.covariance, variances), df)
    margin = np.sqrt(covariance[:, 0, :1] * variances) * stats.t.ppf((1 + CONFIDENCE) / 2, df)
    if contrast.is_joint:
        margin[:] = np.nan
    return np.where(np.isnan(p), np.nan, [contrast.effects(fit.coefficients), margin, p])
