"""Sharing out the cells of one parent among its children.

A cell's score for a child is the log probability that it is in the child's gate, plus part of its log density in the
child's cloud. The best child takes the cell, unless the cell is too far outside its gate. How far is too far depends on
the cells of its cluster: a few past a cut are noise, and many are another population.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import softmax

from scquorum._rows import means_by_label

from ._gates import Bound, Gate, Gates
from ._levels import FIXED, TWO_LEVELS, WIDER_VALLEY
from ._sample import Sample
from ._shapes import Shapes, clipped

#: The choice of a cell that fits no child.
NONE = -1

_SHAPE_WEIGHT = 0.4
_N_ROUNDS = 4
#: The confidence is a child's share of the scores, times its fit to this power.
_FIT_POWER = 0.25
#: A lone cell may be this many half steps outside a bound. That falls to 0 as the share outside, among the cells
#: of its subset that chose the same child, rises to `_COMMON`.
_MOST_SLACK, _COMMON = 1.5, 0.5
#: In a definition of this many terms, a cut that lies in no valley may run through the population. It then turns cells
#: away only if their cluster's medians are, in sum, `_OUTSIDE` half steps outside the gate, or more with further terms.
_MANY_TERMS = 4
_OUTSIDE, _OUTSIDE_PER_TERM, _MOST_OUTSIDE = 0.5, 0.04, 0.8


class Rivals:
    """The children of one parent, fitted to a sample of its cells."""

    def __init__(
        self, gates: Sequence[Gate], cells: Sample, population_of_subset: np.ndarray, *, is_lenient: bool
    ) -> None:
        self._gates = gates
        self._all_gates = Gates(gates)
        self._population_of_subset = population_of_subset
        self._is_lenient = is_lenient
        self._threshold_of = {bound.marker: bound.threshold for gate in gates for bound in gate}
        self._yields = _yields(gates, cells.weights @ self._all_gates.log_fits(cells.X)[1])

        log_fits, _ = self._log_fits(cells.X)
        places = self._places(cells.X)
        scores = log_fits
        # Cells that fit nothing would stretch the cloud of whichever child is nearest.
        self._slack = self._learn_slack(cells, scores.argmax(axis=1))
        is_named = self._all_gates.is_tolerated(cells.X, scores.argmax(axis=1), cells.subsets, self._slack)
        for _ in range(_N_ROUNDS):
            memberships = softmax(scores, axis=1) * is_named[:, None]
            self._shapes = Shapes.of(places, cells.weights, memberships)
            scores = self._scores(places, log_fits)
        self._slack = self._learn_slack(cells, scores.argmax(axis=1))

    def predict(self, X: np.ndarray, subsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each cell's child, or `NONE`, and the confidence in that."""
        log_fits, is_inside = self._log_fits(X)
        scores = self._scores(self._places(X), log_fits)
        best = scores.argmax(axis=1)
        choices = best.copy()

        turned_away = np.flatnonzero(~self._all_gates.is_tolerated(X, best, subsets, self._slack))
        second_choices = np.where(is_inside[turned_away], log_fits[turned_away], -np.inf).argmax(axis=1)
        choices[turned_away] = np.where(is_inside[turned_away].any(axis=1), second_choices, NONE)

        cells = np.arange(len(X))
        confidence = softmax(scores, axis=1)[cells, choices] * np.exp(_FIT_POWER * log_fits[cells, choices])
        fits_none = choices == NONE
        confidence[fits_none] = 1 - np.exp(log_fits[fits_none].max(axis=1))
        return choices, confidence

    def _log_fits(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        log_fits, is_inside = self._all_gates.log_fits(X)
        takers = np.flatnonzero(self._yields.any(axis=1))
        if len(takers):
            log_not_taken = np.log(1e-7 - np.expm1(log_fits[:, takers]))
            log_fits += np.minimum(log_not_taken, 0) @ self._yields[takers]
        return log_fits, is_inside

    def _places(self, X: np.ndarray) -> np.ndarray:
        columns = [threshold.places(X[:, marker]) for marker, threshold in self._threshold_of.items()]
        return clipped(np.array(columns).T)

    def _scores(self, places: np.ndarray, log_fits: np.ndarray) -> np.ndarray:
        return log_fits + _SHAPE_WEIGHT * self._shapes.log_densities(places, log_fits)

    def _learn_slack(self, cells: Sample, choices: np.ndarray) -> np.ndarray:
        """Return subsets x bounds: how far outside each bound a cell of each subset may lie."""
        n_subsets = len(self._population_of_subset)
        starts = self._all_gates.starts
        slack = np.zeros((n_subsets, starts[-1]), np.float32)
        for child, gate in enumerate(self._gates):
            members = cells.take(np.flatnonzero(choices == child))
            margins = np.array([bound.margins(members.X) for bound in gate]).T
            share_outside, sizes = means_by_label(margins < 0, members.subsets, n_subsets)
            own = _MOST_SLACK * np.maximum(0, 1 - share_outside / _COMMON)
            own[sizes == 0] = 0

            bases = np.array([bound.threshold.basis for bound in gate])
            if self._is_lenient and len(gate) >= _MANY_TERMS:
                is_near = np.isin(self._population_of_subset, _populations_near(margins, members.populations))
                is_positive = np.array([bound.sign > 0 for bound in gate])
                is_essential = is_positive & (is_positive.sum() == 1)  # a population is known by what it expresses
                own[np.ix_(is_near, np.isin(bases, [TWO_LEVELS, WIDER_VALLEY]) & ~is_essential)] = np.inf
            if self._is_lenient:
                own = np.maximum(own, [_to_halfway(bound) for bound in gate])
            else:
                own[:, bases == TWO_LEVELS] = 0  # within a parent, a cut on a continuum is where the child ends
            own[:, bases == FIXED] = 0
            slack[:, starts[child] : starts[child + 1]] = own
        return slack


def _to_halfway(bound: Bound) -> float:
    """Return how far a negative bound lies below the middle of its levels. Up to there, a marker may be background."""
    return 0 if bound.sign > 0 else max(0, -bound.threshold.places(bound.threshold.cut))


def _yields(gates: Sequence[Gate], sizes: np.ndarray) -> np.ndarray:
    """Return 1 where a child (column) leaves a cell that fits both to another (row).

    Of two definitions that overlap, the one that fewer cells fit says more: "CD3+ CD56+" takes its cells from "CD3+".
    """
    sides = [{(bound.marker, bound.name): bound.sign for bound in gate} for gate in gates]
    rarest_first = sorted(range(len(gates)), key=lambda child: (sizes[child], -len(gates[child])))
    yields = np.zeros((len(gates), len(gates)), np.float32)
    for rarer, commoner in combinations(rarest_first, 2):
        yields[rarer, commoner] = all(sides[commoner].get(cut, sign) == sign for cut, sign in sides[rarer].items())
    return yields


def _populations_near(margins: np.ndarray, populations: np.ndarray) -> np.ndarray:
    """Return the clusters whose medians are inside a gate, or nearly."""
    medians = pd.DataFrame(margins).groupby(populations).median()
    outside = -medians.clip(upper=0).sum(axis=1)
    most_outside = min(_MOST_OUTSIDE, _OUTSIDE + _OUTSIDE_PER_TERM * (margins.shape[1] - _MANY_TERMS))
    return medians.index[outside < most_outside].to_numpy()
