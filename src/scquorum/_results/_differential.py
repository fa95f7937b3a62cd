"""Families of tests between groups of samples."""

from dataclasses import dataclass, field

import pandas as pd

from scquorum._adata import FieldChange
from scquorum._utils import StaleResultError

from ._base import Result, param
from ._names import Names


@dataclass(frozen=True)
class Comparison:
    """What a methods section says of a family of tests."""

    #: The combinations of the tested factors' levels, with the reference first, and the samples of each.
    groups: list[str]
    n_samples: list[int]
    #: The pairs, or the subjects.
    n_pairs: int
    #: The replicates that were pooled with another, and the samples without a partner.
    n_pooled: int
    unpaired: list[str]
    #: The columns that are factors, and those that are numbers.
    classes: list[str]
    numbers: list[str] = field(default_factory=list)
    #: The tested columns, each contrast in words, and the values of other columns at which those hold.
    tested: list[str] = field(default_factory=list)
    titles: list[str] = field(default_factory=list)
    conditions: list[str] = field(default_factory=list)
    #: Whether several coefficients were tested together.
    is_joint: bool = False
    #: That between the samples of a subject, if subjects are a random effect.
    correlation: float = 0

    #: If the tests were repeated on reruns: the runs that succeeded and failed, and what was drawn.
    n_runs: int | None = None
    n_failed: int = 0
    unit: str = "cells"
    #: Whether the runs named their own cells, and the populations that they lack even on all data.
    by_name: bool = False
    unresolved: list[str] = field(default_factory=list)

    #: For states: the cells at which a sample has half weight, and the tested markers that defined the populations.
    half_weight: int = 0
    has_known_markers: bool = False
    defining: list[str] = field(default_factory=list)


@dataclass(kw_only=True, eq=False)
class Differential(Result):
    """A row of `tests` for each population, group and marker."""

    labels_key: str = param("key")
    groupby: str | None = param()
    formula: str | None = param("design", default=None)
    #: It is "" for a slope, an interaction or a joint test.
    reference: str = param()
    subject_key: str | None = param(default=None)
    pair_key: str | None = param()
    covariates: list[str] = param()
    design: Comparison
    tests: pd.DataFrame

    def check_current(self) -> None:
        """Refuse tests of other labels, groups, pairs or covariates than the object has."""
        self.check_tables(strict_inputs=True)
        for name in [*self.covariates, *self.design.numbers]:
            if name not in self.design.classes and self.record.change(name) is FieldChange.RENAMED:
                raise StaleResultError(f"The column {name!r} has other values than in the test. {self.renewal}.")

    @property
    def tested(self) -> list[str]:
        """The columns whose effect was tested."""
        return [self.groupby] if self.groupby is not None else self.design.tested

    def present_groups(self) -> dict[str, str]:
        """Return what the compared levels of a factor are called now."""
        return self.record.names(self.tested[0]) if self.reference and len(self.tested) == 1 else {}

    def present_populations(self) -> dict[str, str]:
        """Return what the tested populations are called now."""
        naming = Names.nested_in(self.data, self.labels_key)
        return ({} if naming is None else naming.present_names()) | self.record.names(self.labels_key)


@dataclass(kw_only=True, eq=False)
class Abundance(Differential):
    """The tests of `tl.differential_abundance`."""

    kind = "differential_abundance"
    default_key = "abundance"

    share_of: str = param("of")
    #: For each test, its `whole` ("" for all cells), in a row for each label that was left out of that (`without`).
    bases: pd.DataFrame

    def denominators(self) -> pd.DataFrame:
        """Return, for each row of `tests`, that `whole` and the list `without`, as they are called now."""
        present = self.present_populations()
        found = {}
        for test, rows in self.bases.astype(object).fillna("").groupby(["population", "group"]):
            whole = rows["whole"].iloc[0]
            found[test] = (present.get(whole, whole), [present.get(name, name) for name in rows["without"] if name])
        tests = zip(self.tests["population"], self.tests["group"], strict=True)
        return pd.DataFrame([found[test] for test in tests], columns=["whole", "without"])


@dataclass(kw_only=True, eq=False)
class State(Differential):
    """The tests of `tl.differential_state`."""

    kind = "differential_state"
    default_key = "state"

    min_cells: int = param()
