"""Negative binomial regression of counts, with the quasi-likelihood F-test of Lund et al. (2012), as in edgeR.

A population's count y has the mean m = base exp(x'β), and the variance s² h (m + φ h m²). One dispersion φ holds for
all populations, and the quasi-dispersion s² is each one's own, moderated. h is a finite-population correction (`fpc`):
1 minus the population's share of its base, since a share near 1 can hardly vary. Random subjects enter by
penalised quasi-likelihood (Breslow and Clayton 1993). s² is the sandwich estimate for each contrast, so the test is a
scaled likelihood-ratio test like that of Rao and Scott (1984).
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import stats
from scipy.optimize import brentq

from ._design import Contrast, Design, SubjectEffect
from ._linear import LinearFit, block_sums
from ._moderation import moderate_split
from ._sandwich import numerator_df, split_variance
from ._tests import CONFIDENCE

#: Cells added to a sample of average size, and in proportion to others. A group with none then has a finite effect.
PRIOR_COUNT = 0.125
_LEAST_DISPERSION, _FIRST_DISPERSION, _MOST_DISPERSION = 1e-6, 0.05, 10.0
_MAX_STEPS, _N_ALTERNATIONS = 100, 3
_CONVERGED = 1e-6
#: An interval's end is sought this near to the estimate and this far from it, in standard errors.
_NEAREST_END, _FURTHEST_END = 0.05, 100.0
_N_HALVINGS = 15
#: The log means move no further than this in that search.
_MOST_MOVE = 30
#: Shares are a composition if their sum varies by no more than this.
_CLOSED = 0.1


@dataclass(frozen=True)
class _Counts:
    """Populations x samples."""

    values: np.ndarray
    log_bases: np.ndarray
    is_used: np.ndarray
    #: The finite-population correction, as a column.
    fpc: np.ndarray
    #: That of the subjects' intercepts, as a column, if they are random.
    penalty: np.ndarray


@dataclass(frozen=True)
class _Fit:
    #: With the penalty on the subjects' intercepts, which is also given alone.
    deviance: np.ndarray
    of_subjects: np.ndarray
    log_means: np.ndarray
    #: The weighted regression of the last step.
    linear: LinearFit


class CountModel:
    """The fit of populations x samples of counts."""

    def __init__(
        self, design: Design, counts: np.ndarray, bases: np.ndarray, fpc: np.ndarray, n_independent: int
    ) -> None:
        is_used = design.with_partners(bases > 0)
        mean_bases = np.mean(bases, axis=1, where=is_used, keepdims=True)
        bases = np.where(is_used, bases, mean_bases)
        with_prior = counts + PRIOR_COUNT * bases / mean_bases
        self._counts = _Counts(with_prior, np.log(bases), is_used, fpc[:, None], np.ones((len(fpc), 1)))
        self._is_empty = block_sums(counts * is_used, design.groups) == 0
        self._n_independent = n_independent

        self._df = df = _residual_df(design, counts, is_used)
        self.correlation = 0.0
        if design.subject_effect is SubjectEffect.RANDOM:
            self.correlation, variance = _variance_of_subjects(design, self._counts, df)
            self._counts = replace(self._counts, penalty=1 / (variance * fpc[:, None] ** 2))
        self.dispersion, fit = _common_dispersion(design, self._counts, df)
        weights = _weights(self._counts, np.exp(fit.log_means), self.dispersion)
        # At this s², the variance is h m: that of sampling the cells alone.
        mean_counts = np.mean(with_prior, axis=1, where=is_used, keepdims=True)
        self._floor = 1 / (1 + self.dispersion * self._counts.fpc * mean_counts)
        self.design = design.weighing_strata(
            _log_shares(self._counts), weights, self._counts.penalty, (df > 0)[:, None], self._floor
        )
        self._full = _fit(self.design, self._counts, self.dispersion, start=fit.log_means)
        if design.subject_effect is not SubjectEffect.NONE:
            self._counts = replace(self._counts, log_bases=self._counts.log_bases + self._shortfall())
            self._full = _fit(self.design, self._counts, self.dispersion, start=self._full.log_means)

        # The sandwich is that of the working linear model at the maximum. Pearson's residuals miss a sample that is far
        # too low, and the deviance's one that is far too high, so the larger variance of the two counts.
        means = np.exp(self._full.log_means)
        weights = _weights(self._counts, means, self.dispersion)
        deviances = _deviances(self._counts, self._full.log_means, self.dispersion)
        by_deviance = np.sign(with_prior - means) * np.sqrt(deviances / np.where(is_used, weights, 1))
        residuals = np.stack([with_prior / means - 1, by_deviance], axis=2)
        working = (self._full.log_means - self._counts.log_bases)[..., None] + residuals
        self._working = self.design.fit(working, weights, self._counts.penalty)

    def _shortfall(self) -> np.ndarray:
        """Return the log of each sample's fitted over observed shares, summed over populations and smoothed.

        With subjects in the model, effects are nearly those on log shares. All of those are lower in a group that
        varies more (Jensen's inequality), which is no change. So this becomes an offset, like Duan's (1983) smearing.
        """
        counts, linear = self._counts, self._full.linear
        log_shares = self._full.log_means - counts.log_bases
        if self.design.subject_effect is SubjectEffect.RANDOM:
            log_shares = log_shares - linear.intercepts[:, self.design.subjects, 0]
        observed = np.sum(counts.is_used * counts.values / np.exp(counts.log_bases), axis=0)
        fitted = np.sum(np.exp(log_shares), axis=0, where=counts.is_used)
        is_used = counts.is_used.any(axis=0)
        if stats.variation(observed[is_used]) > _CLOSED:  # the shares make up no whole, as gates don't
            return np.zeros(len(fitted))
        excess = np.divide(observed, fitted, out=np.ones(len(fitted)), where=is_used) - 1
        smooth = self.design.fit(excess[None, :, None], is_used[None].astype(float), np.inf)
        return -self.design.columns @ smooth.coefficients[0, :, 0]

    def test(self, contrast: Contrast) -> "CountTest":
        """Estimate a contrast, and the quasi-dispersions that hold for it."""
        full, linear = self._full, self._working
        split = split_variance(linear, self.design.subjects, contrast.matrix)
        # A group without a cell has all the influence, and no residuals, so the others' deviance stands in.
        has_empty_group = self._is_empty[:, contrast.involved].any(axis=1)
        of_deviance = full.deviance / np.maximum(self._df, 1)
        split = replace(
            split,
            own=np.where(has_empty_group, of_deviance, split.own.max(axis=1))[:, None],
            own_df=np.where(has_empty_group, self._df, split.own_df),
            rest=split.rest.max(axis=1, keepdims=True),
            rest_df=np.where(has_empty_group, 0, split.rest_df),
            covariance=split.covariance[:, :1],
        )
        most_prior_df = (self._n_independent - 1) * linear.df.mean()
        variances, df = moderate_split(split, linear.can_estimate(contrast.matrix)[:, None], 0, most_prior_df)

        n_rows = numerator_df(split.covariance, variances)
        variances = np.maximum(variances, self._floor)[:, 0]
        errors = np.sqrt(full.linear.unit_covariance(contrast.matrix)[:, 0, 0] * variances)
        effects = contrast.effects(full.linear.coefficients)[:, 0]
        df = np.maximum(df[:, 0], 1)
        return CountTest(self, contrast, effects, errors, variances, n_rows, df)

    def deviance_gain(self, contrast: Contrast, effects: np.ndarray) -> np.ndarray:
        """Return the rise in deviance under the hypothesis that a contrast has these effects."""
        offset = effects[:, None] * (self.design.columns @ np.linalg.pinv(contrast.matrix))[:, 0]
        null = _fit(self.design.under_null(contrast), self._counts, self.dispersion, offset, self._full.log_means)
        return np.maximum(null.deviance - self._full.deviance, 0)


@dataclass(frozen=True)
class CountTest:
    """One contrast in each population. Effects are natural logarithms."""

    model: CountModel
    contrast: Contrast
    effects: np.ndarray
    #: Wald's, from the observed information at the maximum.
    standard_errors: np.ndarray
    #: The quasi-dispersions, and the degrees of freedom of the F statistic.
    variances: np.ndarray
    numerator_df: float
    df: np.ndarray

    def p_values(self) -> np.ndarray:
        """Test that the contrast is 0."""
        return stats.f.sf(self._statistic(np.zeros(len(self.df))), self.numerator_df, self.df)

    def interval_end(self, side: int) -> np.ndarray:
        """Return the lower (-1) or upper (1) end of the profile-likelihood interval, by bisection on a log scale."""
        critical = stats.f.ppf(CONFIDENCE, 1, self.df)
        reach = _MOST_MOVE / np.ptp(self.model.design.columns @ np.linalg.pinv(self.contrast.matrix))
        errors = np.nan_to_num(self.standard_errors, nan=1)
        outside = np.minimum(_FURTHEST_END * errors, reach)
        inside = np.minimum(_NEAREST_END * errors, outside)
        for _ in range(_N_HALVINGS):
            distance = np.sqrt(inside * outside)
            is_rejected = self._statistic(self.effects + side * distance) > critical
            inside = np.where(is_rejected, inside, distance)
            outside = np.where(is_rejected, distance, outside)
        # An interval that reaches further than the search has no end that the data show.
        return self.effects + side * np.where(outside < reach, np.sqrt(inside * outside), np.inf)

    def _statistic(self, effects: np.ndarray) -> np.ndarray:
        return self.model.deviance_gain(self.contrast, effects) / len(self.contrast.matrix) / self.variances


def _weights(counts: _Counts, means: np.ndarray, dispersion: float) -> np.ndarray:
    """Return the inverse variances of the log counts, at s² = 1."""
    return counts.is_used * means / (counts.fpc * (1 + dispersion * counts.fpc * means))


def _log_shares(counts: _Counts) -> np.ndarray:
    """Return them as one response. With half a cell added, their mean is nearly free of bias (Anscombe 1956)."""
    return (np.log(counts.values - PRIOR_COUNT + 0.5) - counts.log_bases)[..., None]


def _variance_of_subjects(design: Design, counts: _Counts, df: np.ndarray) -> tuple[float, float]:
    """Return the correlation of a subject's samples, and the variance of its intercept, from a model of log shares."""
    independent = replace(design, subject_effect=SubjectEffect.NONE)
    dispersion, fit = _common_dispersion(independent, counts, df)
    weights = _weights(counts, np.exp(fit.log_means), dispersion)
    precisions = weights.sum(axis=1, keepdims=True) / counts.is_used.sum(axis=1, keepdims=True)
    correlation = design.correlation(_log_shares(counts), weights / precisions, (df > 0)[:, None])
    # The dispersion is all the variance beyond counting, of which the subjects have this share or more.
    return correlation, correlation * float(np.median(1 / (precisions * counts.fpc**2)))


def _fit(
    design: Design, counts: _Counts, dispersion: float, offset: np.ndarray | float = 0, start: np.ndarray | None = None
) -> _Fit:
    """Maximise the likelihood by Newton's method, as reweighted least squares. `offset` adds to the log mean."""
    y = counts.values
    log_exposures = counts.log_bases + offset
    phi = dispersion * counts.fpc
    prior_weights = counts.is_used / counts.fpc

    def regress(targets: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, LinearFit]:
        linear = design.fit((targets - log_exposures)[..., None], weights * prior_weights, counts.penalty)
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

    of_subjects = np.zeros(len(y))
    if design.subject_effect is SubjectEffect.RANDOM:
        of_subjects = np.sum(design.penalties(counts.penalty) * linear.intercepts[..., 0] ** 2, axis=1)
    return _Fit(_deviance(design, counts, log_means, dispersion) + of_subjects, of_subjects, log_means, linear)


def _deviance(design: Design, counts: _Counts, log_means: np.ndarray, dispersion: float) -> np.ndarray:
    return np.sum(_deviances(counts, log_means, dispersion) * design.precisions, axis=1)


def _deviances(counts: _Counts, log_means: np.ndarray, dispersion: float) -> np.ndarray:
    y, phi = counts.values, dispersion * counts.fpc
    of_dispersion = (y + 1 / phi) * (np.log1p(phi * y) - np.log1p(phi * np.exp(log_means)))
    return np.maximum(2 * (y * (np.log(y) - log_means) - of_dispersion), 0) * counts.is_used / counts.fpc


def _residual_df(design: Design, counts: np.ndarray, is_used: np.ndarray) -> np.ndarray:
    """Return the degrees of freedom, less those of a pair or group with no cell, which fits whatever the noise."""
    in_block = block_sums(counts * is_used, design.subjects)[:, design.subjects]
    in_group = block_sums(counts * is_used, design.groups)[:, design.groups]
    has_cells = (in_group > 0) & ((in_block > 0) | (design.subject_effect is not SubjectEffect.FIXED))
    return design.layout(is_used & has_cells).df


def _common_dispersion(design: Design, counts: _Counts, df: np.ndarray) -> tuple[float, _Fit]:
    """Estimate φ by the method of moments: the deviances of all populations sum to their degrees of freedom.

    The means hardly depend on φ, so a few alternations do. The last fit is returned too.
    """

    def excess(log_dispersion: float) -> float:
        deviances = _deviance(design, counts, fit.log_means, np.exp(log_dispersion)) + fit.of_subjects
        return float(deviances[df > 0].sum() - df.sum())

    low, high = np.log([_LEAST_DISPERSION, _MOST_DISPERSION])
    dispersion, start = _FIRST_DISPERSION, None
    for _ in range(_N_ALTERNATIONS):
        fit = _fit(design, counts, dispersion, start=start)
        start = fit.log_means
        if excess(low) <= 0 or excess(high) >= 0:
            dispersion = _LEAST_DISPERSION if excess(low) <= 0 else _MOST_DISPERSION
        else:
            dispersion = float(np.exp(brentq(excess, low, high, xtol=1e-3)))
    return dispersion, fit
