"""Negative binomial regression of counts, with the quasi-likelihood F-test of Lund et al. (2012), as in edgeR.

A population's count y has the mean m = base exp(x'β), and the variance s² h (m + φ h m²). One dispersion φ holds for
all populations, and the quasi-dispersion s² is each one's own, moderated. h is a finite-population correction (`fpc`):
1 minus the population's share of its base, since a share near 1 can hardly vary.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.optimize import brentq

from ._design import Design
from ._linear import LinearFit, block_sums
from ._moderation import moderate
from ._tests import CONFIDENCE

#: Cells added to a sample of average size, and in proportion to others. A group with none then has a finite effect.
PRIOR_COUNT = 0.125
_LEAST_DISPERSION, _MOST_DISPERSION = 1e-6, 10.0
_MAX_STEPS = 100
_CONVERGED = 1e-6
#: An interval's end is sought this near to the estimate and this far from it, as natural logarithms.
_NEAREST_END, _FURTHEST_END = 1e-4, 30.0
_N_HALVINGS = 16


@dataclass(frozen=True)
class _Counts:
    """Populations x samples."""

    values: np.ndarray
    log_bases: np.ndarray
    is_used: np.ndarray
    #: The finite-population correction, as a column.
    fpc: np.ndarray


@dataclass(frozen=True)
class _Fit:
    deviance: np.ndarray
    log_means: np.ndarray
    #: The weighted regression of the last step.
    linear: LinearFit


class CountModel:
    """The fit of populations x samples of counts. Effects are natural logarithms, populations x contrasts."""

    def __init__(
        self, design: Design, counts: np.ndarray, bases: np.ndarray, fpc: np.ndarray, n_independent: int
    ) -> None:
        is_used = design.with_partners(bases > 0)
        mean_bases = np.mean(bases, axis=1, where=is_used, keepdims=True)
        bases = np.where(is_used, bases, mean_bases)
        with_prior = counts + PRIOR_COUNT * bases / mean_bases
        self._design = design
        self._counts = _Counts(with_prior, np.log(bases), is_used, fpc[:, None])

        df = _residual_df(design, counts, is_used)
        self.dispersion = _common_dispersion(design, self._counts, df)
        self._full = _fit(design, self._counts, self.dispersion)
        self.effects = self._full.linear.coefficients[:, : design.n_contrasts, 0]

        most_prior_df = (n_independent - 1) * df.mean()
        variances, total_df = moderate(self._full.deviance / np.maximum(df, 1), df, most_prior_df)
        # At this s², the variance is h m: that of sampling the cells alone.
        mean_counts = np.mean(with_prior, axis=1, where=is_used)
        poisson_floor = 1 / (1 + self.dispersion * fpc * mean_counts)
        self.variances = np.maximum(variances, poisson_floor)
        self.df = np.maximum(total_df, 1)

    @property
    def standard_errors(self) -> np.ndarray:
        """Wald standard errors, from the observed information at the maximum."""
        return np.sqrt(self._full.linear.unit_variances[:, : self._design.n_contrasts] * self.variances[:, None])

    def p_values(self, contrast: int) -> np.ndarray:
        """Test that a group doesn't differ from the reference."""
        return stats.f.sf(self._statistic(contrast, np.zeros(len(self.df))), 1, self.df)

    def interval_end(self, contrast: int, side: int) -> np.ndarray:
        """Return the lower (-1) or upper (1) end of the profile-likelihood interval, by bisection on a log scale."""
        critical = stats.f.ppf(CONFIDENCE, 1, self.df)
        inside = np.full(len(critical), _NEAREST_END)
        outside = np.full(len(critical), _FURTHEST_END)
        for _ in range(_N_HALVINGS):
            distance = np.sqrt(inside * outside)
            is_rejected = self._statistic(contrast, self.effects[:, contrast] + side * distance) > critical
            inside = np.where(is_rejected, inside, distance)
            outside = np.where(is_rejected, distance, outside)
        return self.effects[:, contrast] + side * np.sqrt(inside * outside)

    def _statistic(self, contrast: int, effects: np.ndarray) -> np.ndarray:
        """Return F, the rise in deviance over s², for the hypothesis that a contrast has these effects."""
        offset = effects[:, None] * self._design.columns[:, contrast]
        null = _fit(self._design.without(contrast), self._counts, self.dispersion, offset, self._full.log_means)
        return np.maximum(null.deviance - self._full.deviance, 0) / self.variances


def _fit(
    design: Design, counts: _Counts, dispersion: float, offset: np.ndarray | float = 0, start: np.ndarray | None = None
) -> _Fit:
    """Maximise the likelihood by Newton's method, as reweighted least squares. `offset` adds to the log mean."""
    y = counts.values
    log_exposures = counts.log_bases + offset
    phi = dispersion * counts.fpc
    prior_weights = counts.is_used / counts.fpc

    def regress(targets: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, LinearFit]:
        linear = design.fit((targets - log_exposures)[..., None], weights * prior_weights)
        return np.where(counts.is_used, targets - linear.residuals[..., 0], 0), linear

    log_means, linear = regress(np.log(y) if start is None else start, y / (1 + phi * y))
    for _ in range(_MAX_STEPS):
        means = np.exp(log_means)
        score = (y - means) / (1 + phi * means)
        information = means * (1 + phi * y) / (1 + phi * means) ** 2
        proposal, linear = regress(log_means + score / information, information)
        step = proposal - log_means
        length = np.abs(step).max(axis=1, keepdims=True)
        log_means = log_means + step / np.maximum(length, 1)  # a step of up to 1 can't overshoot into a worse fit
        if length.max() < _CONVERGED:
            break

    means = np.exp(log_means)
    deviances = 2 * (y * (np.log(y) - log_means) - (y + 1 / phi) * (np.log1p(phi * y) - np.log1p(phi * means)))
    return _Fit(np.maximum((deviances * prior_weights).sum(axis=1), 0), log_means, linear)


def _residual_df(design: Design, counts: np.ndarray, is_used: np.ndarray) -> np.ndarray:
    """Return the degrees of freedom, less those of a pair or group with no cell, which fits whatever the noise."""
    in_block = block_sums(counts * is_used, design.blocks)[:, design.blocks]
    in_group = block_sums(counts * is_used, design.groups)[:, design.groups]
    return design.layout(is_used & (in_block > 0) & (in_group > 0)).df


def _common_dispersion(design: Design, counts: _Counts, df: np.ndarray) -> float:
    """Estimate φ by the method of moments: the deviances of all populations sum to their degrees of freedom."""

    def excess(log_dispersion: float) -> float:
        return float(_fit(design, counts, np.exp(log_dispersion)).deviance[df > 0].sum() - df.sum())

    low, high = np.log([_LEAST_DISPERSION, _MOST_DISPERSION])
    if excess(low) <= 0:
        return _LEAST_DISPERSION
    if excess(high) >= 0:
        return _MOST_DISPERSION
    return float(np.exp(brentq(excess, low, high, xtol=1e-3)))
