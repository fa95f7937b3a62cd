"""Gates that may overlap: each is an expression among the cells of its parent."""

from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

import numpy as np
import pandas as pd

from ._bounds import ONLY, Bound, Cutter, Key, Request, sides_of, signs_of
from ._cuts import LEAST_CELLS, cut_by_controls
from ._expressions import Expression, Term
from ._histogram import Histogram
from ._terms import DIM, HIGH, LOW, NEGATIVE, POSITIVE


class Gate(NamedTuple):
    """A gate. Its parent is a population, an earlier gate, or "" for all cells."""

    name: str
    parent: str
    expression: Expression


class Parent(NamedTuple):
    """A population that has gates: which leaves it holds, the markers that it is positive for, and if it is known."""

    has_leaf: np.ndarray
    positive_for: Set[str]
    is_resolved: bool


class Controls(NamedTuple):
    """Samples that lack a marker for certain, as FMO controls do, or else that weren't stimulated."""

    samples: np.ndarray
    is_fmo: bool


class Gater:
    """The cuts that some cells show for each gate. A marker has one cut in each parent, which its gates share."""

    def __init__(
        self, gates: Sequence[Gate], parents: Mapping[str, Parent], controls: Mapping[str, Controls], request: Request
    ) -> None:
        self._gates, self._parents, self._controls = gates, parents, controls
        signs = signs_of(term for gate in gates for term in gate.expression.terms())
        self.cutter = Cutter(request, signs, unshifted=list(controls))
        #: The bounds of each term in each parent.
        self._bounds: dict[str, dict[Term, list[Bound]]] = {}
        self.unresolved = {name for name, parent in parents.items() if not parent.is_resolved}

        cells = self.cutter.cells
        is_in = self._in_parents(cells.leaves)
        for gate in gates:
            if gate.parent not in self._bounds:
                self._bounds[gate.parent] = self._fit_terms(gate.parent, is_in)
            if gate.parent in self.unresolved or not all(bound.is_resolved for bound in self._bounds_of(gate)):
                self.unresolved.add(gate.name)
            is_in[gate.name] = self._is_in_gate(gate, cells.X, is_in[gate.parent])

    def predict(self) -> np.ndarray:
        """Return cells x gates: whether each is inside."""
        groups = self.cutter.request.groups
        return np.concatenate(
            self.cutter.request.rows.map(self._predict_block, groups.samples, groups.populations, groups.leaves)
        )

    def cuts_table(self) -> pd.DataFrame:
        """Return a row for each bound of each gate."""
        return self.cutter.table({gate.name: self._bounds_of(gate) for gate in self._gates}, self.unresolved)

    def _predict_block(
        self, X: np.ndarray, samples: np.ndarray, populations: np.ndarray, leaves: np.ndarray
    ) -> np.ndarray:
        Z = np.asfortranarray(self.cutter.scale.apply(X, samples, populations))
        is_in = self._in_parents(leaves)
        for gate in self._gates:
            is_in[gate.name] = self._is_in_gate(gate, Z, is_in[gate.parent])
        return np.column_stack([is_in[gate.name] for gate in self._gates])

    def _in_parents(self, leaves: np.ndarray) -> dict[str, np.ndarray]:
        is_in = {name: parent.has_leaf[leaves] for name, parent in self._parents.items()}
        return is_in | {"": np.ones(len(leaves), dtype=bool)}

    def _bounds_of(self, gate: Gate) -> list[Bound]:
        return [bound for term in dict.fromkeys(gate.expression.terms()) for bound in self._bounds[gate.parent][term]]

    def _is_in_gate(self, gate: Gate, Z: np.ndarray, is_in_parent: np.ndarray) -> np.ndarray:
        def meets(term: Term) -> np.ndarray:
            values = Z[:, self.cutter.column_of[term[0]]]
            bounds = self._bounds[gate.parent][term]
            return np.all([(values >= np.float32(own.cut.place)) == (own.sign > 0) for own in bounds], axis=0)

        return is_in_parent & (gate.name not in self.unresolved) & gate.expression.evaluate(meets)

    def _fit_terms(self, parent: str, is_in: Mapping[str, np.ndarray]) -> dict[Term, list[Bound]]:
        cutter = self.cutter
        cells = cutter.cells.take(np.flatnonzero(is_in[parent])) if parent else cutter.cells
        terms = {term for gate in self._gates if gate.parent == parent for term in gate.expression.terms()}
        bounds = {}
        for marker, signs in signs_of(terms).items():
            levels = {level for own, level in terms if own == marker}
            is_graded = DIM in levels or {POSITIVE, HIGH} <= levels or {NEGATIVE, LOW} <= levels
            is_graded |= cutter.has_fixed_bright(marker) or (
                marker in self._positive_for(parent) and bool(levels & {HIGH, LOW})
            )
            cuts = cutter.in_parent(cells, marker, cutter.among_all[marker], signs, is_graded=is_graded)
            histogram = cutter.histogram(cells, marker)
            if marker in self._controls:
                lowest: Key = next(iter(cuts))
                controls = self._control_cells(marker, parent, is_in)
                cuts[lowest] = cut_by_controls(
                    histogram,
                    controls,
                    cutter.histogram(cutter.cells, marker),
                    cuts[lowest],
                    is_fmo=self._controls[marker].is_fmo,
                )
            for level in levels:
                sides = sides_of(marker, level, is_graded=(marker, ONLY) not in cuts)
                # Either side of a cut is a result here, so both need its evidence.
                bounds[marker, level] = [
                    cutter.bound(marker, sign, cuts[key], histogram, {-1, 1}) for key, sign in sides.items()
                ]
        return bounds

    def _control_cells(self, marker: str, parent: str, is_in: Mapping[str, np.ndarray]) -> Histogram:
        """Return the controls' cells in a parent or, since a gate on a cytokine has hardly any, in that one's own."""
        cells = self.cutter.cells
        is_control = np.isin(cells.samples, self._controls[marker].samples)
        histogram = self.cutter.histogram(cells, marker, is_control & is_in[parent])
        outer = next((gate.parent for gate in self._gates if gate.name == parent), None)
        return (
            histogram
            if outer is None or histogram.n_cells >= LEAST_CELLS
            else self._control_cells(marker, outer, is_in)
        )

    def _positive_for(self, name: str) -> Set[str]:
        """Return the markers in which a parent was asked to be positive, so that "hi" and "lo" must divide those."""
        for gate in self._gates:
            if gate.name == name:
                own = {marker for marker, level in gate.expression.terms() if level == POSITIVE}
                return own | self._positive_for(gate.parent)
        return self._parents[name].positive_for if name else set()
