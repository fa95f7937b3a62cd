"""Correcting for compositional bias, by taking shares of a reference set of steady populations.

When one population expands, the log shares of all others fall by one constant. That is estimated by the median effect.
If most populations lie within their errors of it, they are steady, and the others leave the denominator.
"""

import numpy as np
from scipy import stats

from ._counts import CountModel
from ._design import Design

#: Among fewer populations, a majority could be chance.
_LEAST_POPULATIONS = 4
#: A population needs this many cells in an average sample to be judged.
_LEAST_CELLS = 10
#: Leaving out a steady population costs little, so the test for that is lenient, and isn't adjusted.
_LEVEL = 0.05
#: The base changes only if that moves the most precise of the steady populations by this many standard errors.
_LEAST_SHIFT = 0.5
#: The steady populations must hold this share of the cells in one of the two groups. Many rare subsets that rise
#: together are likelier than a fall of nearly all cells.
_LEAST_SHARE = 0.15
#: The standard error of a median, in those of a mean: √(π / 2).
_MEDIAN_ERROR = 1.25
_N_ROUNDS = 3


def steady_bases(design: Design, by_label: np.ndarray, parts: np.ndarray, wholes: np.ndarray) -> np.ndarray:
    """Take the unsteady labels out of `wholes`, the plain denominators. Return contrasts x labels x populations."""
    bases = np.tile(wholes, (design.n_contrasts, 1, 1))
    distinct_wholes, whole_of = np.unique(wholes, axis=1, return_inverse=True)
    for number, whole in enumerate(distinct_wholes.T):
        siblings = np.flatnonzero(whole_of.ravel() == number)
        labels = np.flatnonzero(whole)
        if len(labels) == 0:
            continue
        # Labels that are in the same populations of this whole count as one.
        merged_label = np.unique(parts[np.ix_(labels, siblings)], axis=0, return_inverse=True)[1].ravel()
        counts = np.zeros((merged_label.max() + 1, len(by_label)))
        np.add.at(counts, merged_label, by_label[:, labels].T)
        for base, is_unsteady in zip(bases, _unsteady(design, counts), strict=True):
            base[np.ix_(labels[is_unsteady[merged_label]], siblings)] = False
    return bases


def _unsteady(design: Design, counts: np.ndarray) -> np.ndarray:
    """Return contrasts x populations: those to leave out of the base. `counts` has each cell of each sample once."""
    is_unsteady = np.zeros((design.n_contrasts, len(counts)), dtype=bool)
    wholes = counts.sum(axis=0)
    judged = np.flatnonzero(counts.mean(axis=1) >= _LEAST_CELLS)
    is_used = design.with_partners(wholes[None] > 0)
    contrasts = np.flatnonzero(design.can_test(is_used)[0])
    if len(judged) < _LEAST_POPULATIONS or len(contrasts) == 0:
        return is_unsteady

    fpc = 1 - counts[judged].sum(axis=1) / wholes.sum()
    model = CountModel(design, counts[judged], np.tile(wholes, (len(judged), 1)), fpc, len(judged) - 1)
    for contrast in contrasts:
        errors = model.standard_errors[:, contrast]
        # The error of a log odds is that of the log share, divided by 1 minus the share.
        is_steady = _steady(model.effects[:, contrast], errors / fpc, model.df)
        in_base = np.delete(counts, judged[~is_steady], axis=0).sum(axis=0)
        shares = ((in_base + 0.5) / (wholes + 0.5))[None, :, None]
        shift = design.fit(np.log(shares), is_used.astype(float)).coefficients[0, contrast, 0]
        larger_share = design.group_means(shares, is_used).ravel()[[0, int(contrast) + 1]].max()
        if abs(shift) >= _LEAST_SHIFT * errors[is_steady].min() and larger_share >= _LEAST_SHARE:
            is_unsteady[contrast, judged[~is_steady]] = True
    return is_unsteady


def _steady(effects: np.ndarray, errors: np.ndarray, df: np.ndarray) -> np.ndarray:
    """Return the mask of the effects that a t-test can't tell from their median, or of all if those are too few."""
    n_populations = len(effects)
    error_of_median = _MEDIAN_ERROR * np.median(errors) / np.sqrt(n_populations)
    tolerance = stats.t.isf(_LEVEL / 2, df) * np.hypot(errors, error_of_median)

    # Populations that change in one direction bias the median, so it is taken again without them.
    is_steady = np.ones(n_populations, dtype=bool)
    for _ in range(_N_ROUNDS):
        median_effect = np.median(effects[is_steady])
        deviations = np.abs(effects - median_effect)
        is_steady = deviations < tolerance
        if not is_steady.any():
            break

    # Two in three, or a standard deviation above the mean of a Binomial(n, 1/2).
    clear_majority = min(2 * n_populations / 3, (n_populations + np.sqrt(n_populations)) / 2)
    # A large study tells any two effects apart. They still went together if they are much nearer each other than 0.
    if is_steady.sum() < clear_majority:
        is_steady |= deviations < abs(median_effect) / 2
    if is_steady.sum() < clear_majority:
        return np.ones(n_populations, dtype=bool)
    return is_steady
