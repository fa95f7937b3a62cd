"""A first alignment of the batches, by one gain for each batch and a shift for each marker.

It is a registration by iterative closest points (Besl and McKay 1992): a batch's cells are moved onto the k-means
centres of a template batch. A centre needn't get any cells, so the batch may lack populations. Residuals have a
t distribution, so it may have others.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.cluster import kmeans_plusplus

from scquorum._rows import lloyd, nearest_centre

_N_CELLS, _N_CENTRES, _N_STEPS = 600, 12, 15
_CENTRES_PER_MARKER = 3
_DEGREES_OF_FREEDOM = 4
#: The Gaussian prior on a shift: it costs a cell this much log-likelihood at the markers' typical standard deviation.
#: That settles on the smallest move where a batch's populations would fit in several places.
_SHIFT_COST = 0.3
#: A cell's density is the number of cells within this many times the typical distance to its neighbour of this rank.
_RADIUS, _N_NEIGHBOURS = 2, 20
#: Populations below this share are raised no further, or stray cells would rule.
_SMALLEST = 0.02
_GAINS = (0.25, 4.0)


class _Fit(NamedTuple):
    log_posterior: float
    gain: float
    shifts: np.ndarray


def k_means(X: np.ndarray, n_centres: int, random: np.random.Generator) -> np.ndarray:
    """Return centres that are good enough to compare batches by."""
    # On few markers, many centres would slice each population too thin to show that it has moved.
    n_centres = min(n_centres, _CENTRES_PER_MARKER * X.shape[1])
    some = random.choice(X, min(len(X), 50 * n_centres), replace=False)
    starts, _ = kmeans_plusplus(some, min(n_centres, len(some)), random_state=random.integers(2**31))
    return lloyd(X, starts, n_steps=5).astype(float)


def register(cells_of_batches: list[np.ndarray], random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return each batch's gain, and its shifts, such that its values are gain x common values + shifts."""
    samples = [_evened_out(X, random) for X in cells_of_batches]
    centres = [k_means(X, _N_CENTRES, random) for X in samples]
    # The batch whose clusters differ in the most markers is the likeliest to hold every lineage.
    template = int(np.argmax([_information(X, own) for X, own in zip(samples, centres, strict=True)]))

    gains = np.ones(len(samples))
    shifts = np.zeros((len(samples), samples[0].shape[1]))
    for batch, X in enumerate(samples):
        if batch != template:
            typical_variance = samples[template].var(axis=0).mean()
            fits = [_fit(X, centres[template], *start, typical_variance) for start in _starts(X, samples[template])]
            _, gains[batch], shifts[batch] = max(fits, key=lambda fit: fit.log_posterior)
    return gains, shifts


def _evened_out(X: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Downsample by density, as in SPADE, so that one large population can't outweigh several small ones."""
    X = random.choice(X, min(len(X), 2 * _N_CELLS), replace=False)
    distances = cdist(X, X)
    radius = _RADIUS * np.median(np.partition(distances, _N_NEIGHBOURS, axis=1)[:, _N_NEIGHBOURS])
    chances = 1 / (np.sum(distances <= radius, axis=1) + len(X) * _SMALLEST)
    return random.choice(X, _N_CELLS, p=chances / chances.sum())


def _information(X: np.ndarray, centres: np.ndarray) -> float:
    """Return the sum over markers of log(total variance / variance within clusters)."""
    within = np.mean((X - centres[nearest_centre(X, centres)]) ** 2, axis=0)
    floor = 1e-3 * X.var(axis=0).mean() + 1e-12  # or a nearly constant marker could count for much
    return float(np.log((X.var(axis=0) + floor) / (within + floor)).sum())


def _starts(X: np.ndarray, template: np.ndarray) -> list[tuple[float, np.ndarray]]:
    """Return gains and shifts to start from: none, and those that align means, dim cells, bright cells or ranges."""
    low, high = np.quantile(X, [0.1, 0.99], axis=0)
    their_low, their_high = np.quantile(template, [0.1, 0.99], axis=0)
    gain = float(np.clip(np.median((high - low + 1e-9) / (their_high - their_low + 1e-9)), *_GAINS))
    return [
        (1, np.zeros_like(low)),
        (1, X.mean(axis=0) - template.mean(axis=0)),
        (1, low - their_low),
        (1, high - their_high),
        (gain, low - gain * their_low),
        (gain, np.full_like(low, np.median(low - gain * their_low))),
    ]


def _fit(X: np.ndarray, centres: np.ndarray, gain: float, shifts: np.ndarray, typical_variance: float) -> _Fit:
    """Alternate from one start between matching cells to their nearest centres and reweighted least squares."""
    least_variance = 1e-6 * typical_variance
    variance = 0.0
    for _ in range(_N_STEPS):
        matched = centres[cdist(X, gain * centres + shifts, "cityblock").argmin(axis=1)]
        squares = (X - gain * matched - shifts) ** 2
        variance = variance or squares.mean() + least_variance
        weights = (_DEGREES_OF_FREEDOM + 1) / (_DEGREES_OF_FREEDOM + squares / variance)
        variance = np.mean(weights * squares) + least_variance

        mean, their_mean = (np.average(own, axis=0, weights=weights) for own in (X, matched))
        centred = matched - their_mean
        # The spread within clusters holds the gain at 1 where a batch has too few populations to tell it.
        covariance = np.mean(weights * (X - mean) * centred) + variance
        gain = np.clip(covariance / (np.mean(weights * centred**2) + variance), *_GAINS)
        shifts = mean - gain * their_mean

    log_densities = stats.t.logpdf(X - gain * matched - shifts, _DEGREES_OF_FREEDOM, scale=np.sqrt(variance))
    # What all markers share, as a gain or a background, is paid for once.
    of_dim_cells = (shifts + (gain - 1) * centres.min(axis=0)) / np.sqrt(typical_variance)
    shared = np.median(of_dim_cells)
    log_prior = -_SHIFT_COST * (np.sum((of_dim_cells - shared) ** 2) + shared**2 + np.log(gain) ** 2)
    return _Fit(log_densities.sum(axis=1).mean() + log_prior, gain, shifts)
