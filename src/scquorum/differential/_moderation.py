"""Empirical Bayes shrinkage of variances towards a common prior, as in limma (Smyth 2004)."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma, polygamma

#: A variance counts as at least this share of the median, since its logarithm is taken.
_LEAST_VARIANCE = 1e-5
_NO_SPREAD = 1e-6


def moderate(variances: np.ndarray, df: np.ndarray, most_prior_df: float = np.inf) -> tuple[np.ndarray, np.ndarray]:
    """Return each variance's posterior estimate, and its degrees of freedom.

    With a prior variance s0² on d0 degrees of freedom, s² on d becomes (d0 s0² + d s²) / (d0 + d), on d0 + d. That is
    at most what all variances have together.
    """
    is_known = (df > 0) & np.isfinite(variances)
    if is_known.sum() < 2 or most_prior_df <= 0:
        return variances, df.astype(float)
    prior_variance, prior_df = _prior(variances[is_known], df[is_known])
    prior_df = min(prior_df, most_prior_df)
    own_weight = df / (prior_df + df)
    moderated = prior_variance + own_weight * np.where(is_known, variances - prior_variance, 0)
    return moderated, np.minimum(prior_df + df, df[is_known].sum())


def _prior(variances: np.ndarray, df: np.ndarray) -> tuple[float, float]:
    """Return s0² and d0, by matching the mean and variance of log s² to those under a scaled F distribution."""
    variances = np.maximum(variances, _LEAST_VARIANCE * (np.median(variances) or 1))
    logs = np.log(variances) - digamma(df / 2) + np.log(df / 2)
    excess_variance = logs.var(ddof=1) - polygamma(1, df / 2).mean()
    if excess_variance <= _NO_SPREAD:
        return float(variances.mean()), np.inf
    half_df = brentq(lambda half: polygamma(1, half) - excess_variance, 1e-4, 2 / _NO_SPREAD)
    return float(np.exp(logs.mean() + digamma(half_df) - np.log(half_df))), 2 * half_df
