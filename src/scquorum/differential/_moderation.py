"""Empirical Bayes shrinkage of variances towards a prior, as in limma (Smyth 2004)."""

import numpy as np
from scipy import stats
from scipy.optimize import brentq
from scipy.special import digamma, polygamma

from ._sandwich import SplitVariance

#: A variance counts as at least this share of the median, since its logarithm is taken.
_LEAST_VARIANCE = 1e-5
_NO_SPREAD = 1e-6
#: A variance starts to count as an outlier once such large ones are this many times commoner than the prior says.
_OUTLIER_RATIO = 3
#: A marker or population varies more than the rest by what its mean log variance has beyond so many standard errors.
_STANDARD_ERRORS = 1.5


def moderate_split(
    split: SplitVariance, is_tested: np.ndarray, floor: np.ndarray | float = 0, most_prior_df: float = np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """Return the variance of each of populations x responses, at least `floor`, and its degrees of freedom.

    The contrast's own variance is moderated. The prior's scale follows the rest of that test's residuals, as far as
    those prove to predict it, and is raised for a marker or population that varies more than the others.
    """
    own_df, rest_df = (df[:, None] * is_tested for df in (split.own_df, split.rest_df))
    own = np.maximum(split.own, floor)
    rest, total_rest_df = moderate(np.maximum(split.rest, floor), rest_df, most_prior_df)
    has_scale = (total_rest_df > 0) & (rest > 0)
    scale = np.where(has_scale, rest, np.median(rest[has_scale]) if has_scale.any() else 1)
    for axis in (0, 1):
        scale = scale * np.exp(_excess_of_others(_logs(own / scale, own_df), own_df > 0, axis))

    ratios, df = moderate(own / scale, own_df, most_prior_df)
    variances = ratios * scale
    is_known = is_tested & (df > 0)
    return np.where(is_known, np.maximum(variances, floor), np.nan), np.where(is_known, df, np.nan)


def moderate(variances: np.ndarray, df: np.ndarray, most_prior_df: float = np.inf) -> tuple[np.ndarray, np.ndarray]:
    """Return each variance's posterior estimate, and its degrees of freedom.

    With a prior variance s0² on d0 degrees of freedom, s² on d becomes (d0 s0² + d s²) / (d0 + d), on d0 + d. That is
    at most what all variances have together. The prior has less weight for an outlier, as in Phipson et al. (2016).
    """
    is_known = df > 0
    if is_known.sum() < 2 or most_prior_df <= 0 or not variances[is_known].any():
        return variances, df.astype(float)
    prior_variance, prior_df = _prior(variances[is_known], df[is_known])
    prior_df = min(prior_df, most_prior_df)

    tails = stats.f.sf(variances[is_known] / prior_variance, df[is_known], prior_df)
    observed_tails = (stats.rankdata(tails) - 0.5) / len(tails)
    prior_weights = prior_df / (prior_df + df)
    prior_weights[is_known] *= np.minimum(1, _OUTLIER_RATIO * tails / observed_tails)
    moderated = prior_weights * prior_variance + (1 - prior_weights) * np.where(is_known, variances, 0)
    total_df = np.divide(df, 1 - prior_weights, out=np.full(df.shape, prior_df), where=is_known)
    return moderated, np.minimum(total_df, df.sum())


def _logs(variances: np.ndarray, df: np.ndarray) -> np.ndarray:
    """Return unbiased estimates of the log variances. Those with no degrees of freedom mean nothing."""
    typical = np.median(variances[df > 0]) if df.any() else 1
    half_df = np.where(df > 0, df, 1) / 2
    return np.log(np.maximum(variances, _LEAST_VARIANCE * (typical or 1))) - digamma(half_df) + np.log(half_df)


def _excess_of_others(logs: np.ndarray, is_known: np.ndarray, axis: int) -> np.ndarray:
    """Return how far the mean of the other entries along an axis is above the grand mean, beyond its error.

    It is never below 0. A marker's tests share their samples' staining, so all may have a small variance by one chance.
    """
    sizes = is_known.sum(axis=axis, keepdims=True)
    n_known, n_groups = sizes.sum(), np.count_nonzero(sizes)
    if n_groups < 2 or n_known == n_groups:
        return np.zeros(logs.shape)
    centred = np.where(is_known, logs - logs[is_known].mean(), 0)
    sums = centred.sum(axis=axis, keepdims=True)
    within = max(np.sum(centred**2) - np.sum(sums**2 / np.maximum(sizes, 1)), 0) / (n_known - n_groups)
    n_others = np.maximum(sizes - is_known, 1)
    return np.maximum(0, (sums - centred) / n_others - _STANDARD_ERRORS * np.sqrt(within / n_others))


def _prior(variances: np.ndarray, df: np.ndarray) -> tuple[float, float]:
    """Return s0² and d0, by matching the mean and variance of log s² to those under a scaled F distribution."""
    logs = _logs(variances, df)
    by_sampling = polygamma(1, df / 2).mean()
    # Few variances can't show that all are alike, so the excess is at least the mean of its half-normal error.
    least_excess = by_sampling * np.sqrt(4 / np.pi / (len(logs) - 1))
    excess_variance = max(logs.var(ddof=1) - by_sampling, least_excess, _NO_SPREAD)
    half_df = brentq(lambda half: polygamma(1, half) - excess_variance, 1e-4, 4 / _NO_SPREAD)
    return float(np.exp(logs.mean() + digamma(half_df) - np.log(half_df))), 2 * half_df
