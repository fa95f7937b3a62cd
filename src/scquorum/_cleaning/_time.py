"""Faults in time: stretches of a run in which some channel's distribution isn't that of the rest.

The run is cut into bins of equal counts. Each channel gives each bin two statistics that no transform changes: the mean
rank of its events, and their share in the brightest tenth, which a failing laser empties. A straight line through most
of the bins is the drift. A bin is a fault if it is far from that line by chance's measure and in effect.
"""

import numpy as np
from scipy import ndimage

#: Ranks are counted in these steps, which is far quicker than sorting.
_LEVELS = (0.1, 0.3, 0.5, 0.7, 0.9)
_N_BINS, _LEAST_IN_BIN, _MOST_IN_BIN = 100, 50, 500
_LEAST_BINS = 20
#: The standard deviation of one event's rank, on which scale both statistics are.
_SD = 0.28
#: A fault is this many standard deviations from the line, this far in mean rank, and this share of the whole drift.
_Z, _LEAST_EFFECT, _OF_DRIFT = 6, 0.085, 0.6
#: Neighbours of a fault belong to it from this share of that.
_WEAKER = 0.5
#: Weak faults show in the means of this many bins.
_WINDOW = 5


def faults_in_time(X: np.ndarray) -> np.ndarray | None:
    """Return the mask of the events in faults, or `None` if there are too few. Rows are one run, in its order."""
    starts = _bin_starts(len(X))
    if len(starts) < _LEAST_BINS:
        return None
    sizes = np.diff(starts, append=len(X))
    event_ranks = _ranks(X)
    ranks = _bin_means(event_ranks, starts) / len(_LEVELS)
    brightest = _bin_means(event_ranks == len(_LEVELS), starts)
    # Anscombe's arcsine makes a share's variance constant, and its distribution nearly normal.
    angles = np.arcsin(np.sqrt((brightest * sizes[0] + 3 / 8) / (sizes[0] + 3 / 4)))
    statistics = np.hstack([ranks, 2 * _SD * angles])
    by_chance = _SD / np.sqrt(sizes[0])
    drift = _drift(statistics, by_chance)
    residuals = statistics - drift
    least = np.maximum(_LEAST_EFFECT, _OF_DRIFT * np.ptp(drift, axis=0))
    strength = _strength(residuals, by_chance, least)
    smoothed = ndimage.uniform_filter1d(residuals, _WINDOW, axis=0, mode="constant")
    is_doubtful = strength > _WEAKER
    is_certain = (strength > 1) | (is_doubtful & (_strength(smoothed, by_chance / np.sqrt(_WINDOW), least) > 1))
    # Hysteresis: a fault extends over the doubtful bins beside it, in the channel that shows it.
    is_fault = ndimage.binary_propagation(is_certain, np.ones((3, 1), dtype=bool), is_doubtful).any(axis=1)
    is_fault |= ndimage.binary_closing(is_fault, np.ones(3, dtype=bool))

    # A fault begins and ends somewhere within the two bins round each of its edges.
    is_bad = np.repeat(is_fault, sizes)
    for after in 1 + np.flatnonzero(np.diff(is_fault)):
        rows = slice(starts[after - 1], starts[after] + sizes[after])
        n_before = _change_point(event_ranks[rows], sizes[after - 1])
        is_bad[rows] = np.where(np.arange(rows.stop - rows.start) < n_before, is_fault[after - 1], is_fault[after])
    return is_bad


def _change_point(ranks: np.ndarray, n_first: int) -> int:
    """Return the number of events before a change of mean, by CUSUM along the difference between two bins."""
    scores = ranks @ (ranks[n_first:].mean(axis=0) - ranks[:n_first].mean(axis=0))
    return 1 + int(np.argmin(np.cumsum(scores - scores.mean())))


def mean_ranks(X: np.ndarray, n_bins: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the first row of each of some bins, and each channel's mean rank there."""
    starts = np.unique(np.linspace(0, len(X), n_bins, endpoint=False).astype(np.intp))
    return starts, _bin_means(_ranks(X), starts) / len(_LEVELS)


def _bin_starts(n_events: int) -> np.ndarray:
    size = np.clip(n_events // _N_BINS, _LEAST_IN_BIN, _MOST_IN_BIN)
    return np.linspace(0, n_events, n_events // size, endpoint=False).astype(np.intp)


def _ranks(X: np.ndarray) -> np.ndarray:
    """Return the number of its channel's `_LEVELS` that each value exceeds."""
    quantiles = np.quantile(np.nan_to_num(X[:: 1 + len(X) // 10_000]), _LEVELS, axis=0).astype(X.dtype)
    ranks = np.zeros(X.shape, np.uint8)
    for quantile in quantiles:
        ranks += quantile < X
    return ranks


def _bin_means(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    return np.add.reduceat(values, starts, dtype=np.int32) / np.diff(starts, append=len(values))[:, None]


def _drift(statistics: np.ndarray, by_chance: float) -> np.ndarray:
    """Return each column's line: that of least median of squares, refitted to the bins near it (Rousseeuw 1984)."""
    place = np.linspace(0, 1, len(statistics))[:, None]
    parts = np.array_split(np.arange(len(statistics)), 8)
    knots = [(place[part].mean(), np.median(statistics[part], axis=0)) for part in parts]
    lines = [np.broadcast_to(level, statistics.shape) for _, level in knots]
    for number, (start, first) in enumerate(knots):
        # A drift lasts for the whole run, so the two knots are half of it apart.
        lines += [first + (last - first) * (place - start) / (end - start) for end, last in knots[number + 4 :]]
    distances = np.abs(statistics - np.array(lines))
    misfits = np.median(distances, axis=1)
    misfits[len(knots) :] += by_chance / 2  # a slope has to fit better than chance would make it
    best = misfits.argmin(axis=0)
    distances = np.take_along_axis(distances, best[None, None, :], axis=0)[0]

    sd = np.maximum(np.median(distances, axis=0) / 0.6745, by_chance)
    weights = distances <= 2.5 * sd
    centred = place - np.average(place * np.ones_like(statistics), axis=0, weights=weights)
    slopes = np.sum(weights * centred * statistics, axis=0) / np.sum(weights * centred**2, axis=0)
    return np.average(statistics, axis=0, weights=weights) + slopes * centred


def _strength(residuals: np.ndarray, by_chance: float, least: np.ndarray) -> np.ndarray:
    """Return each residual's size as a share of what makes a fault."""
    sd = np.maximum(np.median(np.abs(residuals), axis=0) / 0.6745, by_chance)
    return np.abs(residuals) / np.maximum(_Z * sd, least)
