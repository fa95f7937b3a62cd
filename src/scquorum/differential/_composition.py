"""Correcting for compositional bias, by taking shares of a reference set of steady populations.

When one population expands, the log shares of all others fall by one constant. That is estimated by the median effect.
If most populations lie within their errors of it, they are steady, and the others leave the denominator. A population's
base is the set of cells that its share is taken of.
"""

from dataclasses import replace

import numpy as np
from scipy import stats

from ._counts import CountModel
from ._design import Contrast, Design

#: Among fewer populations, a majority could be chance.
_LEAST_POPULATIONS = 4
#: A population needs this many cells in an average sample to be judged.
_LEAST_CELLS = 10
#: Leaving out a steady population costs little, so one is left out readily: at this level, with no adjustment.
_LEVEL = 0.05
#: The base changes only if that shifts the effects by this many of the steady populations' least standard error.
_LEAST_SHIFT = 0.5
#: The steady populations must hold this share of the cells in one of the two groups. Many rare subsets that rise
#: together are likelier than a fall of nearly all cells.
_LEAST_SHARE = 0.15
#: The standard error of a median, in those of a mean: √(π / 2).
_MEDIAN_ERROR = 1.25
_N_ROUNDS = 3


def steady_bases(design: Design, label_counts: np.ndarray, members: np.ndarray, plain_bases: np.ndarray) -> np.ndarray:
    """Take the unsteady labels out of each population's base. Return a mask of contrasts x labels x populations.

    `label_counts` is samples x labels. `members` and `plain_bases` are masks of labels x populations: the labels in
    each share's numerator, and in its denominator.
    """
    bases = np.tile(plain_bases, (len(design.contrasts), 1, 1))
    distinct_bases, base_number = np.unique(plain_bases, axis=1, return_inverse=True)
    for number, plain_base in enumerate(distinct_bases.T):
        populations = np.flatnonzero(base_number.ravel() == number)
        labels = np.flatnonzero(plain_base)
        if len(labels) == 0:
            continue
        # Labels that are in the same ones of these populations count as one.
        merged_label = np.unique(members[np.ix_(labels, populations)], axis=0, return_inverse=True)[1].ravel()
        counts = np.zeros((merged_label.max() + 1, len(label_counts)))
        np.add.at(counts, merged_label, label_counts[:, labels].T)
        for base, is_unsteady in zip(bases, _unsteady(design, counts), strict=True):
            base[np.ix_(labels[is_unsteady[merged_label]], populations)] = False
    return bases


def _unsteady(design: Design, counts: np.ndarray) -> np.ndarray:
    """Return contrasts x populations: those to leave out of the base. `counts` is disjoint populations x samples."""
    is_unsteady = np.zeros((len(design.contrasts), len(counts)), dtype=bool)
    totals = counts.sum(axis=0)
    judged = np.flatnonzero(counts.mean(axis=1) >= _LEAST_CELLS)
    is_used = design.with_partners(totals[None] > 0)
    contrasts = np.flatnonzero(design.can_test(is_used)[0])
    if len(judged) < _LEAST_POPULATIONS or len(contrasts) == 0:
        return is_unsteady

    share_of_others = 1 - counts[judged].sum(axis=1) / totals.sum()
    model = CountModel(design, counts[judged], np.tile(totals, (len(judged), 1)), share_of_others, len(judged) - 1)

    def unsteady_in(contrast: Contrast) -> np.ndarray:
        # Effects are on log shares. One's distance from the median sets a population against the others, so it has the
        # error of a log odds.
        test = model.test(contrast)
        is_steady = _steady(
            test.effects, test.standard_errors / share_of_others, test.df, len(design.contrasts[0].matrix)
        )

        in_base = np.delete(counts, judged[~is_steady], axis=0).sum(axis=0)
        shares = ((in_base + 0.5) / (totals + 0.5))[None, :, None]
        shift = contrast.effects(design.fit(np.log(shares), is_used.astype(float)).coefficients).item()
        larger_share = design.group_means(shares, is_used).ravel()[contrast.involved].max()
        is_worth_it = (
            abs(shift) >= _LEAST_SHIFT * test.standard_errors[is_steady].min() and larger_share >= _LEAST_SHARE
        )
        return judged[~is_steady & is_worth_it]

    for number in contrasts:
        contrast = design.contrasts[number]
        for row in contrast.matrix:
            is_unsteady[number, unsteady_in(replace(contrast, matrix=row[None]))] = True
        if is_unsteady[number, judged].mean() > 0.5:  # the rows of a joint test have no steady majority in common
            is_unsteady[number] = False
    return is_unsteady


def _steady(effects: np.ndarray, errors: np.ndarray, df: np.ndarray, n_rows: int) -> np.ndarray:
    """Return the mask of the effects that a t-test can't tell from their median.

    If those are no clear majority, add the effects that are within half the median's size of it. If there is still
    none, nothing can be called unsteady. The level is shared among the `n_rows` of a joint test.
    """
    n_populations = len(effects)
    error_of_median = _MEDIAN_ERROR * np.median(errors) / np.sqrt(n_populations)
    tolerance = stats.t.isf(_LEVEL / n_rows / 2, df) * np.hypot(errors, error_of_median)

    # Populations that change in one direction bias the median, so it is taken again without them.
    is_steady = np.ones(n_populations, dtype=bool)
    for _ in range(_N_ROUNDS):
        median_effect = np.median(effects[is_steady])
        deviations = np.abs(effects - median_effect)
        is_steady = deviations < tolerance
        if not is_steady.any():
            break

    # The less of two in three, and of a standard deviation above the mean of a Binomial(n, 1/2).
    clear_majority = min(2 * n_populations / 3, (n_populations + np.sqrt(n_populations)) / 2)
    # A large study tells any two effects apart.
    if is_steady.sum() < clear_majority:
        is_steady |= deviations < abs(median_effect) / 2
    if is_steady.sum() < clear_majority:
        return np.ones(n_populations, dtype=bool)
    return is_steady
