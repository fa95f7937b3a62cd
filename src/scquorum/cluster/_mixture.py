"""A mixture of t distributions that share one covariance. scikit-learn's Gaussian one gives outliers groups."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

_DEGREES_OF_FREEDOM = 10
_N_STEPS = 25


@dataclass(frozen=True)
class Mixture:
    """A fit. The likelihood lacks a constant that is the same for any number of groups."""

    n_groups: int
    labels: np.ndarray
    log_likelihood: float


def fit_mixture(X: np.ndarray, start: np.ndarray) -> Mixture:
    """Fit rows by expectation maximisation, from labels with no gap."""
    n_columns = X.shape[1]
    n_groups = int(start.max()) + 1
    memberships = np.eye(n_groups)[start]
    nearness = np.ones_like(memberships)  # a far row has less say in a group's centre
    least_variance = 1e-9 * X.var(axis=0).sum() + 1e-30
    for _ in range(_N_STEPS):
        weights = memberships * nearness
        totals = weights.sum(axis=0) + 1e-9
        centres = weights.T @ X / totals[:, None]
        covariance = ((X.T * weights.sum(axis=1)) @ X - (centres.T * totals) @ centres) / totals.sum()
        root = np.linalg.cholesky(covariance + least_variance * np.eye(n_columns))

        whiten = np.linalg.inv(root).T
        squared = (((X @ whiten)[:, None] - centres @ whiten) ** 2).sum(axis=2)
        log_densities = -(_DEGREES_OF_FREEDOM + n_columns) / 2 * np.log1p(squared / _DEGREES_OF_FREEDOM)
        log_densities += np.log(memberships.mean(axis=0) + 1e-12) - np.log(np.diag(root)).sum()
        of_rows = logsumexp(log_densities, axis=1, keepdims=True)
        memberships = np.exp(log_densities - of_rows)
        nearness = (_DEGREES_OF_FREEDOM + n_columns) / (_DEGREES_OF_FREEDOM + squared)
    return Mixture(n_groups, memberships.argmax(axis=1), float(of_rows.sum()))
