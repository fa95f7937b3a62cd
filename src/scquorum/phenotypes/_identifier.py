"""Naming cells down a tree of definitions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from scquorum._rows import Rows, frozen

from ._definitions import TOP, Definitions
from ._gates import Bound, Gate, in_valleys
from ._levels import ALL_NEGATIVE, ALL_POSITIVE, FIXED, Levels, Threshold
from ._panel import Panel
from ._rivals import NONE, Rivals
from ._sample import Sample
from ._terms import DIM, HIGH, LOW, NEGATIVE, POSITIVE, Terms

#: A marker has one cut between negative and positive, or if it is graded, one on either side of dim.
_ONLY, _BELOW_DIM, _ABOVE_DIM = "only", "below dim", "above dim"
#: The cuts that bound each level, and the side of each that it is on.
_SIDES = {NEGATIVE: {_ONLY: -1}, LOW: {_ONLY: -1}, POSITIVE: {_ONLY: 1}, HIGH: {_ONLY: 1}}
_GRADED_SIDES = {
    NEGATIVE: {_BELOW_DIM: -1},
    LOW: {_ABOVE_DIM: -1},
    DIM: {_BELOW_DIM: 1, _ABOVE_DIM: -1},
    POSITIVE: {_BELOW_DIM: 1},
    HIGH: {_ABOVE_DIM: 1},
}
#: A parent with fewer cells shows no levels of its own.
_LEAST_CELLS = 50

#: The side of each cut, by marker and cut, that a definition asks for.
_Sides = dict[tuple[str, str], int]


@dataclass(frozen=True)
class Identifier:
    """Marker definitions, and the columns of a matrix that they are to be read from."""

    definitions: Definitions
    #: The names of the matrix's columns, and those of them that are antibodies on one scale.
    markers: Sequence[str]
    panel: Sequence[str]
    #: For each of `definitions.markers`, the cuts above negative and above dim that the user has fixed, or else NaN.
    fixed: np.ndarray

    def fit(self, rows: Rows, clusters: np.ndarray, subsets: np.ndarray | None = None, *, seed: int) -> "Gating":
        """Learn the cuts, from cells with these codes of clusters and of finer subsets. -1 is a code like any other."""
        groups, population_of_group = _crossed(clusters, subsets)
        return Gating(self, Sample.of(rows, groups, population_of_group, seed), groups, population_of_group)


class Gating:
    """The cuts and clouds that were learned for each parent's children."""

    def __init__(
        self, identifier: Identifier, cells: Sample, subsets: np.ndarray, population_of_subset: np.ndarray
    ) -> None:
        self._definitions = identifier.definitions
        self._fixed = dict(zip(self._definitions.markers, identifier.fixed, strict=True))
        self._column_of = {marker: column for column, marker in enumerate(identifier.markers)}
        self._subsets = subsets
        self._population_of_subset = population_of_subset
        self._panel = Panel.of(cells, np.array([self._column_of[marker] for marker in identifier.panel]))
        self._levels = Levels(cells, self._panel)
        #: For each parent, in an order that has it before its children.
        self._rivals: dict[int, Rivals] = {}
        self._gates: dict[int, Gate] = {}
        self._fit_children(TOP, cells, {})

    def predict(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Return the deepest population of each of the cells that were fitted, or -1, and the confidence in it."""
        parts = rows.map(self._predict_block, self._subsets)
        return np.concatenate([labels for labels, _ in parts]), np.concatenate([confidence for _, confidence in parts])

    def close_calls(self) -> dict[str, str]:
        """Return the markers that have one level, which is neither plainly negative nor positive, and the verdicts."""
        markers = list(self._column_of)
        found = {}
        for gate in self._gates.values():
            for bound in gate:
                threshold = bound.threshold
                level = {ALL_NEGATIVE: threshold.low, ALL_POSITIVE: threshold.high}.get(threshold.basis)
                if level is not None and self._panel.is_close_call(level):
                    found[markers[bound.marker]] = threshold.basis
        return found

    def cuts_table(self) -> pd.DataFrame:
        """Return a row for each bound of each population's gate."""
        markers = list(self._column_of)
        rows = []
        for population, gate in sorted(self._gates.items()):
            for bound in gate:
                threshold = bound.threshold
                side = "above" if bound.sign > 0 else "below"
                values = {"cut": threshold.cut, "low": threshold.low, "high": threshold.high}
                # These stand in for what the marker doesn't have.
                for name in {ALL_NEGATIVE: ["cut", "high"], ALL_POSITIVE: ["cut", "low"]}.get(threshold.basis, []):
                    values[name] = np.nan
                if threshold.basis == FIXED:
                    values |= {"low": np.nan, "high": np.nan}
                name = self._definitions.names[population]
                rows.append((name, markers[bound.marker], side, *values.values(), threshold.basis))
        table = pd.DataFrame(rows, columns=["population", "marker", "side", "cut", "low", "high", "basis"])
        return table.astype(dict.fromkeys(["population", "marker", "side", "basis"], object)).rename(index=str)

    def _predict_block(self, X: np.ndarray, subsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        labels = np.full(len(X), TOP, np.int16)
        confidence = np.ones(len(X), np.float32)
        for parent, rivals in self._rivals.items():
            cells = np.flatnonzero(labels == parent)
            values = X if parent == TOP else frozen(X[cells])
            choices, own_confidence = rivals.predict(values, subsets[cells])
            labels[cells] = np.where(choices == NONE, parent, np.take(self._definitions.rivals(parent), choices))
            confidence[cells] *= own_confidence
        confidence[labels == TOP] = 0
        return labels, confidence

    def _fit_children(self, parent: int, cells: Sample, inherited: Mapping[tuple[str, str], Threshold]) -> None:
        children = self._definitions.rivals(parent)
        if not children:
            return
        terms = [self._definitions.own_terms(child) for child in children]
        settled = self._definitions.inherited(children[0])
        graded = _graded_markers(terms, settled) | self._dim_further_down(children)
        graded |= {marker for marker, (_, above_dim) in self._fixed.items() if np.isfinite(above_dim)}
        sides = [_sides(own, graded, settled) for own in terms]

        thresholds = {**inherited, **self._thresholds(parent, cells, _signs(terms, sides), settled, inherited)}
        gates = []
        for child, own in zip(children, sides, strict=True):
            gate = []
            for (marker, cut), sign in own.items():
                gate.append(Bound(self._column_of[marker], cut, sign, thresholds[marker, cut]))
            gates.append(in_valleys(gate, cells))
            self._gates[child] = gates[-1]

        rivals = Rivals(gates, cells, self._population_of_subset, is_lenient=parent == TOP)
        self._rivals[parent] = rivals
        choices, _ = rivals.predict(cells.X, cells.subsets)
        for choice, child in enumerate(children):
            self._fit_children(child, cells.take(np.flatnonzero(choices == choice)), thresholds)

    def _dim_further_down(self, children: Sequence[int]) -> set[str]:
        """Return the markers for which a child is positive, and must take in a dim population below it."""
        definitions = self._definitions
        markers = set()
        for population, terms in enumerate(definitions.terms):
            for child in set(children).intersection(definitions.ancestors(population)):
                own = definitions.terms[child]
                markers |= {marker for marker in terms if terms[marker] in (DIM, LOW) and own.get(marker) == POSITIVE}
        return markers

    def _thresholds(
        self,
        parent: int,
        cells: Sample,
        signs: Mapping[tuple[str, str], set[int]],
        settled: set[tuple[str, str]],
        inherited: Mapping[tuple[str, str], Threshold],
    ) -> dict[tuple[str, str], Threshold]:
        """Return each cut that a parent's children need, as it is among the parent's cells."""
        levels = None
        if parent != TOP and len(cells) >= _LEAST_CELLS:
            levels = Levels(cells, self._panel)
        thresholds = {}
        for (marker, cut), asked in signs.items():
            threshold = inherited.get((marker, cut)) or self._among_all_cells(marker, cut)
            if levels is not None and threshold.basis != FIXED:
                if cut == _ONLY:
                    threshold = levels.within_parent(self._column_of[marker], threshold, asked)
                elif cut == _ABOVE_DIM and (marker, POSITIVE) in settled:
                    threshold = levels.dim_or_bright(self._column_of[marker], threshold)
            thresholds[marker, cut] = threshold
        return thresholds

    def _among_all_cells(self, marker: str, cut: str) -> Threshold:
        column = self._column_of[marker]
        if cut == _ONLY:
            is_asked_negative = any(terms.get(marker) in (NEGATIVE, LOW) for terms in self._definitions.terms)
            threshold = self._levels.threshold(column, is_asked_negative=is_asked_negative)
        else:
            threshold = self._levels.around_dim(column)[cut == _ABOVE_DIM]
        fixed = self._fixed[marker][int(cut == _ABOVE_DIM)]
        return threshold if np.isnan(fixed) else replace(threshold, cut=fixed, basis=FIXED)


def _crossed(clusters: np.ndarray, subsets: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Return a code from 0 for each cell's pair of a cluster and a subset, and a code for each pair's cluster."""
    if subsets is None:
        subsets = np.zeros(len(clusters), np.int8)
    width = int(subsets.max()) + 2
    pairs = (clusters.astype(np.intp) + 1) * width + subsets + 1
    # In order of appearance, so that what the clusters are called can't matter.
    groups, distinct = pd.factorize(pairs)
    return groups, pd.factorize(distinct // width)[0]


def _graded_markers(terms: Sequence[Terms], settled: set[tuple[str, str]]) -> set[str]:
    """Return the markers on which rivals need three levels. On the others, "hi" is "+" and "lo" is "-"."""
    settled_markers = {marker for marker, _ in settled}
    graded = set()
    for own in terms:
        graded |= {marker for marker, level in own.items() if level == DIM or marker in settled_markers}
    for first, second in combinations(terms, 2):
        if first.keys() == second.keys() and _sides(first, graded, set()) == _sides(second, graded, set()):
            graded |= {marker for marker in first if first[marker] != second[marker]}
    return graded


def _sides(terms: Terms, graded: set[str], settled: set[tuple[str, str]]) -> _Sides:
    sides: _Sides = {}
    for marker, level in terms.items():
        own = dict((_GRADED_SIDES if marker in graded else _SIDES)[level])
        if level == DIM and (marker, POSITIVE) in settled:
            del own[_BELOW_DIM]
        sides |= {(marker, cut): sign for cut, sign in own.items()}
    return sides


def _signs(terms: Sequence[Terms], sides: Sequence[_Sides]) -> dict[tuple[str, str], set[int]]:
    """Return the sides of each cut on which rivals expect cells. "hi" and "lo" imply that there is another level."""
    signs: dict[tuple[str, str], set[int]] = {}
    for own_terms, own_sides in zip(terms, sides, strict=True):
        for (marker, cut), sign in own_sides.items():
            signs.setdefault((marker, cut), set()).update([1, -1] if own_terms[marker] in (HIGH, LOW) else [sign])
    return signs
