"""Finding the populations that move all others' shares, so that those can be judged without them.

When one population expands, the rest fall together, by one factor. Where most populations share a factor, it is taken
for that, and the cells of the others leave the base of which shares are taken.
"""

import numpy as np
from scipy import stats

from ._counts import CountModel
from ._design import Design

#: Among fewer populations, a majority could be chance.
_LEAST_VOTERS = 4
#: A population needs this many cells in an average sample to have a say.
_LEAST_CELLS = 10
#: Leaving out a steady population costs little, so the test for that is lenient, and isn't adjusted.
_LEVEL = 0.05
#: The base changes only if that moves the most precise of the steady populations by this many standard errors.
_LEAST_SHIFT = 0.5
#: The steady populations must hold this share of the cells in one of the two groups. Many rare subsets that rise
#: together are likelier than a fall of nearly all cells.
_LEAST_SHARE = 0.15
#: The standard error of a median, in those of a mean.
_MEDIAN_ERROR = 1.25
_N_ROUNDS = 3


def steady_bases(design: Design, by_label: np.ndarray, parts: np.ndarray, wholes: np.ndarray) -> np.ndarray:
    """Take out of each whole the labels that move the shares of the others. Return contrasts x labels x populations."""
    bases = np.tile(wholes, (design.n_contrasts, 1, 1))
    distinct_wholes, whole_of = np.unique(wholes, axis=1, return_inverse=True)
    for number, whole in enumerate(distinct_wholes.T):
        family = np.flatnonzero(whole_of.ravel() == number)
        labels = np.flatnonzero(whole)
        if len(labels) == 0:
            continue
        # Labels that are in the same populations of the family count as one.
        piece_of = np.unique(parts[np.ix_(labels, family)], axis=0, return_inverse=True)[1].ravel()
        counts = np.zeros((piece_of.max() + 1, len(by_label)))
        np.add.at(counts, piece_of, by_label[:, labels].T)
        for base, is_mover in zip(bases, _movers(design, counts), strict=True):
            base[np.ix_(labels[is_mover[piece_of]], family)] = False
    return bases


def _movers(design: Design, counts: np.ndarray) -> np.ndarray:
    """Return contrasts x populations: those to leave out of the base. `counts` has each cell of each sample once."""
    is_mover = np.zeros((design.n_contrasts, len(counts)), dtype=bool)
    wholes = counts.sum(axis=0)
    voters = np.flatnonzero(counts.mean(axis=1) >= _LEAST_CELLS)
    is_used = design.with_partners(wholes[None] > 0)
    contrasts = np.flatnonzero(design.can_test(is_used)[0])
    if len(voters) < _LEAST_VOTERS or len(contrasts) == 0:
        return is_mover

    headroom = 1 - counts[voters].sum(axis=1) / wholes.sum()
    model = CountModel(design, counts[voters], np.tile(wholes, (len(voters), 1)), headroom, len(voters) - 1)
    for contrast in contrasts:
        errors = model.standard_errors[:, contrast]
        # A large population's ratio to the others varies more than its share.
        is_steady = _steady(model.effects[:, contrast], errors / headroom, model.df)
        in_base = np.delete(counts, voters[~is_steady], axis=0).sum(axis=0)
        shares = ((in_base + 0.5) / (wholes + 0.5))[None, :, None]
        shift = design.fit(np.log(shares), is_used.astype(float)).coefficients[0, contrast, 0]
        larger_share = design.group_means(shares, is_used).ravel()[[0, int(contrast) + 1]].max()
        if abs(shift) >= _LEAST_SHIFT * errors[is_steady].min() and larger_share >= _LEAST_SHARE:
            is_mover[contrast, voters[~is_steady]] = True
    return is_mover


def _steady(effects: np.ndarray, errors: np.ndarray, df: np.ndarray) -> np.ndarray:
    """Return the clear majority of populations whose effects are alike. Without one, return all."""
    n_populations = len(effects)
    error_of_typical = _MEDIAN_ERROR * np.median(errors) / np.sqrt(n_populations)
    tolerance = stats.t.isf(_LEVEL / 2, df) * np.hypot(errors, error_of_typical)

    # Populations that change in one direction pull the median their way, so it is taken again without them.
    is_steady = np.ones(n_populations, dtype=bool)
    for _ in range(_N_ROUNDS):
        typical = np.median(effects[is_steady])
        departures = np.abs(effects - typical)
        is_steady = departures < tolerance
        if not is_steady.any():
            break

    # Two in three, or a standard deviation more than coins would give.
    clear_majority = min(2 * n_populations / 3, (n_populations + np.sqrt(n_populations)) / 2)
    # A large study tells any two effects apart. They still went together if they are much nearer each other than 0.
    if is_steady.sum() < clear_majority:
        is_steady |= departures < abs(typical) / 2
    if is_steady.sum() < clear_majority:
        return np.ones(n_populations, dtype=bool)
    return is_steady
