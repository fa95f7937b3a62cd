"""Fitting the curves. Clustering the corrected cells alternates with matching the batches within the clusters.

As in CytoNorm (Van Gassen et al. 2020), batches are compared within clusters, so their make-up may differ. Unlike
there, all clusters fit one curve, so a batch's cells keep their order on each marker.
"""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from scquorum._density import SPIKE
from scquorum._utils import balanced_sample, derive_seed, limit_threads, rows_by_code

from ._curves import Curves, fit_shifts, hat_basis, increasing
from ._levels import Layout, Levels, measure_levels
from ._registration import k_means, register

#: A batch with fewer cells can't show where its populations lie.
LEAST_CELLS = 100

_N_CELLS, _CELLS_PER_BATCH = 20_000, 2000
_N_CLUSTERS, _N_KNOTS = 20, 8
#: Each round has clusters of its own, and the last rounds are averaged.
_N_ROUNDS, _N_AVERAGED = 24, 8
#: The quantiles between which the knots lie. Values beyond them are winsorised for the fit.
_RANGE = (0.01, 0.995)
#: A cluster is matched at its mean, and at one standard deviation below and above it, with these weights.
_DEVIATIONS, _WEIGHTS = (-1, 0, 1), (0.3, 0.4, 0.3)


def cells_to_fit(batches: np.ndarray, samples: np.ndarray, seed: int) -> np.ndarray:
    """Draw the positions of as many cells from each batch, and within it from each sample. Batch -1 gives none."""
    rows_of_batches = [rows for rows in rows_by_code(batches.astype(np.intp) + 1)[1:] if len(rows)]
    size = max(_CELLS_PER_BATCH, _N_CELLS // len(rows_of_batches))
    drawn = []
    for number, rows in enumerate(rows_of_batches):
        drawn.append(rows[balanced_sample(len(rows), size, derive_seed(seed, "batch", number), samples[rows])])
    return np.concatenate(drawn)


def fit_curves(X: np.ndarray, layout: Layout, seed: int, *, are_anchors: bool, to_first: bool = False) -> Curves:
    """Fit the curves that take each batch to the batches' mean or, with `to_first`, to the first batch.

    The differences between a batch's samples tell how much of its shift is chance, unless they `are_anchors`.
    """
    batches = layout.batches[layout.samples]
    ends = _ends(X, batches)
    units = _units(ends)
    if layout.n_batches == 1:
        knots = _knots(ends / units)[None] * units[:, None]
        return Curves(knots, knots)

    random = np.random.default_rng(derive_seed(seed, "curves"))
    with limit_threads(1):  # the matrices are small, and one thread sums them in one order
        levels, chance = _match(X.clip(ends[batches, 0], ends[batches, 1]) / units, layout, random)
    target = levels[0] if to_first else levels.mean(axis=0)
    if not are_anchors:  # the positive-part James-Stein estimator
        levels = target + np.maximum(0, 1 - chance)[..., None] * (levels - target)

    curves = Curves(levels * units[:, None], np.tile(target * units[:, None], (len(levels), 1, 1)))
    # Where every batch has cells with no counts, those have none at any gain.
    has_floor = [(X[rows].min(axis=0) == 0) & (np.mean(X[rows] == 0, axis=0) > SPIKE) for rows in rows_by_code(batches)]
    return curves.through_zero(np.all(has_floor, axis=0))


def _ends(X: np.ndarray, batches: np.ndarray) -> np.ndarray:
    """Return batches x (low, high) x markers."""
    return np.array([np.quantile(X[rows], _RANGE, axis=0) for rows in rows_by_code(batches)])


def _units(ends: np.ndarray) -> np.ndarray:
    """Return the markers' typical range, which they share as a unit. One on a far wider scale gets its own."""
    spans = np.median(ends[:, 1] - ends[:, 0], axis=0)
    typical = np.median(spans[spans > 0]) if spans.any() else 1
    return np.maximum(typical, spans / 2)


def _knots(ends: np.ndarray) -> np.ndarray:
    """Return markers x knots. A marker that hardly any cell has still needs them apart."""
    low, high = np.median(ends, axis=0)
    return np.linspace(low, np.maximum(high, low + 0.05), _N_KNOTS).T


def _match(X: np.ndarray, layout: Layout, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return batches x markers x knots, the values that correspond, and the share of each curve that is chance."""
    batches = layout.batches[layout.samples]
    gains, shifts = register([X[rows] for rows in rows_by_code(batches)], random)
    knots = _knots(_ends((X - shifts[batches]) / gains[batches, None], batches))
    levels = gains[:, None, None] * knots + shifts[..., None]
    rounds = []
    for _ in range(_N_ROUNDS):
        levels, chance = _match_once(X, layout, levels, random)
        rounds.append((levels, chance))
    last_levels, last_chances = zip(*rounds[-_N_AVERAGED:], strict=True)
    return np.mean(last_levels, axis=0), np.mean(last_chances, axis=0)


def _match_once(
    X: np.ndarray, layout: Layout, levels: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Improve the levels, with new clusters."""
    curves = Curves(levels, np.broadcast_to(levels.mean(axis=0), levels.shape))
    corrected = curves.apply(X, layout.batches[layout.samples])
    found = measure_levels(corrected, _memberships(corrected, random), layout)
    presence, cluster_weights = _cluster_weights(found)

    # From here on, the last axis has three points of each cluster.
    points = np.concatenate([found.means + deviation * found.spreads for deviation in _DEVIATIONS], axis=2)
    weights = np.broadcast_to(np.kron(_WEIGHTS, cluster_weights)[:, None], points.shape)
    presence = np.broadcast_to(np.tile(presence, len(_DEVIATIONS))[:, None], points.shape)
    consensus = np.average(points, axis=0, weights=presence)
    knots = np.linspace(curves.corrected[0, :, 0], curves.corrected[0, :, -1], _N_KNOTS).T
    basis = hat_basis(consensus, knots)
    shifts = fit_shifts(basis, curves.inverse.at(points) - consensus, weights)

    differences = (basis @ (shifts - shifts.mean(axis=0))[..., None])[..., 0]
    chance = _share_by_chance(differences, np.tile(found.variances, len(_DEVIATIONS)), weights)
    return increasing(knots + shifts, knots), chance


def _memberships(X: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return cells x clusters, as under a spherical Gaussian round each centre of k-means."""
    squared = cdist(X, k_means(X, _N_CLUSTERS, random), "sqeuclidean")
    variance = squared.min(axis=1).mean() / X.shape[1] + 1e-12
    return softmax(-squared / (2 * variance), axis=1)


def _cluster_weights(found: Levels) -> tuple[np.ndarray, np.ndarray]:
    """Return, for batches x clusters, the batch's weight in the cluster's consensus, and the cluster's in its curves.

    Roots of shares give rare populations a say. A cluster that is much rarer in a batch than in the others, or much
    commoner, may be a population that one side lacks, together with the tail of its neighbour.
    """
    presence = np.sqrt(found.shares) * found.reliability + 1e-12
    in_others = (presence.sum(axis=0) - presence) / (len(presence) - 1) + 1e-12
    lesser, greater = np.minimum(presence, in_others), np.maximum(presence, in_others)
    return presence, lesser * (lesser / greater) ** 1.5 + 1e-12


def _share_by_chance(differences: np.ndarray, variances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return 1 / F for each batch and marker: how much of its difference from the mean the samples' variance explains.

    F is pooled over the study, except where one curve's own passes the universal threshold, 2 log(curves).
    """
    n_batches = len(differences)
    of_levels = np.average(variances, axis=2, weights=weights)
    expected = of_levels * (1 - 2 / n_batches) + of_levels.mean(axis=0) / n_batches
    observed = np.average(differences**2, axis=2, weights=weights) + 1e-12
    pooled = expected.sum() / observed.sum()
    stands_out = observed > 2 * np.log(observed.size) * expected
    return np.where(stands_out, np.minimum(expected / observed, pooled), pooled)
