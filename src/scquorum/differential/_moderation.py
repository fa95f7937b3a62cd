"""Variances that borrow strength from each other, by the empirical Bayes method of Smyth (2004)."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma, polygamma

#: A variance counts as at least this share of the median, since its logarithm is taken.
_LEAST_VARIANCE = 1e-5
_NO_SPREAD = 1e-6


def moderate(variances: np.ndarray, df: np.ndarray, n_independent: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each variance moved towards the typical one, and its degrees of freedom after that.

    With a prior variance s0² on d0 degrees of freedom, s² on d becomes (d0 s0² + d s²) / (d0 + d), on d0 + d. The prior
    can't know more than the others of the `n_independent` tests do.
    """
    is_known = (df > 0) & np.isfinite(variances)
    if is_known.sum() < 2 or n_independent < 2:
        return variances, df.astype(float)
    prior_variance, prior_df = _prior(variances[is_known], df[is_known])
    prior_df = min(prior_df, (n_independent - 1) * float(df[is_known].mean()))
    own = np.where(is_known, df * variances, 0)
    return (prior_df * prior_variance + own) / (prior_df + df), prior_df + df


def _prior(variances: np.ndarray, df: np.ndarray) -> tuple[float, float]:
    """Fit a scaled F distribution by the mean and variance of the logarithms."""
    variances = np.maximum(variances, _LEAST_VARIANCE * (np.median(variances) or 1))
    logs = np.log(variances) - digamma(df / 2) + np.log(df / 2)
    beyond_chance = logs.var(ddof=1) - polygamma(1, df / 2).mean()
    if beyond_chance <= _NO_SPREAD:
        return float(variances.mean()), np.inf
    half_df = brentq(lambda half: polygamma(1, half) - beyond_chance, 1e-4, 2 / _NO_SPREAD)
    return float(np.exp(logs.mean() + digamma(half_df) - np.log(half_df))), 2 * half_df
