"""What a test asks of the samples' table, and the design that answers it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from scquorum._utils import InputError, listing, suggest

from ._design import Contrast, Design, SubjectEffect
from ._estimability import check_design, check_levels, orthonormal
from ._formula import ModelMatrix, Term, find_term, parse
from ._references import as_factor, with_reference_first

MAX_GROUPS = 30
#: Whole numbers that repeat, and have no more values than this, are codes, as of batches.
_MOST_CODES = 10


@dataclass(frozen=True)
class Question:
    """The terms of a model, and what to test in it."""

    terms: list[Term]
    has_intercept: bool
    #: The tested term, or else the `weights` of a contrast as the user gave them.
    term: Term | None
    weights: Any
    #: The levels of that term to set against the reference one by one. With none, it is tested as a whole.
    levels: list[str] | slice | None
    reference: Any

    @classmethod
    def of(
        cls,
        columns: Collection[str],
        groupby: str | None = None,
        *,
        design: str | None = None,
        test: Any = None,
        reference: Any = None,
        covariates: Sequence[str] = (),
    ) -> "Question":
        """Read the arguments of a test."""
        if (groupby is None) == (design is None) or (design is None and test is not None):
            raise InputError("Pass either `groupby`, or a formula as `design` with the term to `test`.")
        if design is None:
            term = Term.of_column(str(groupby))
            return cls([term], True, term, None, slice(None), reference).allowing_for(covariates)

        terms, has_intercept = parse(design, columns)
        if test is None and len(terms) > 1:
            raise InputError(f"Say which term of the design to `test`: {listing(map(str, terms), 20)}.")
        levels = None
        if isinstance(test, tuple | list) and len(test) == 3 and isinstance(test[0], str):
            name, level, against = test
            reference = {**(reference if isinstance(reference, Mapping) else {}), name: against}
            test, levels = name, [str(level)]
        found = terms[0] if test is None else find_term(test, terms, columns)
        question = cls(terms, has_intercept or found is not None, found, test, levels, reference)
        return question.allowing_for(covariates)

    def allowing_for(self, covariates: Sequence[str]) -> "Question":
        """Add the main effects of some columns."""
        if self.levels is not None and self.term is not None and self.term.variables[0] in covariates:
            raise InputError(f"{self.term.variables[0]!r} is what is tested, so it can't be a covariate too.")
        added = [Term.of_column(name) for name in dict.fromkeys(covariates) if name not in self.variables]
        return replace(self, terms=self.terms + added)

    @property
    def variables(self) -> list[str]:
        """The columns that it reads."""
        return _variables(self.terms)

    def _interacting(self, variables: Collection[str]) -> list[str]:
        """Return some columns, and those that share a term with one."""
        return list(
            dict.fromkeys([*variables, *_variables([own for own in self.terms if {*own.variables} & {*variables}])])
        )

    def model(self, table: pd.DataFrame) -> "Model":
        """Evaluate it on the samples."""
        tested = self.variables if self.term is None else list(self.term.variables)
        table = self._typed(table[self.variables], self._interacting(tested))
        for name in table:
            check_levels(table[name], MAX_GROUPS if self.term is not None and name in tested else None)
        table = self._with_references(table)
        matrix = ModelMatrix.of(self.terms, table, has_intercept=self.has_intercept)

        if self.term is None:
            rows = [matrix.weights(self.weights)]
            tested = _tested_by(rows[0], matrix)
            if not tested:
                raise InputError("`test` is of the intercept alone, which compares no samples.")
        else:
            rows = self._rows_of_term(self.term, matrix, table)
        return Model(self, table, matrix, rows, tested, self._interacting(tested))

    def _typed(self, table: pd.DataFrame, relevant: Collection[str]) -> pd.DataFrame:
        """Make each column a factor or a number."""
        made_classes = {name for term in self.terms for name in term.classes}
        transformed = {name for term in self.terms for name in term.transformed}
        typed = {}
        for name, given in table.items():
            values = _in_days(given)
            if not pd.api.types.is_numeric_dtype(values) or pd.api.types.is_bool_dtype(values):
                is_factor = True
            elif self.levels is not None and self.term is not None and name in self.term.variables:
                sizes = values.value_counts()
                is_factor = self.reference is not None or (sizes.min() > 1 and len(sizes) <= MAX_GROUPS)
            else:
                is_factor = name in made_classes or (name not in {*relevant, *transformed} and _are_codes(given))
            typed[name] = as_factor(given) if is_factor else values.astype(float)
        return pd.DataFrame(typed)

    def _with_references(self, table: pd.DataFrame) -> pd.DataFrame:
        """Put each factor's reference first. It must be known wherever the test's sign or meaning hangs on it."""
        factors = list(table.select_dtypes("category"))
        tested = factors if self.term is None else [name for name in self.term.variables if name in factors]
        given = self.reference
        if given is None:
            given = {}
        elif not isinstance(given, Mapping):
            owners = [name for name in factors if str(given) in table[name].cat.categories.astype(str)]
            owners = [name for name in owners if name in tested] or owners or tested
            if len(owners) != 1:
                raise InputError(
                    f"`reference` must name its column, as in `{{column: {given!r}}}`. The factors are {factors}."
                )
            given = {owners[0]: given}
        for name in set(given) - set(factors):
            raise InputError(f"`reference`: {name!r} is no factor of the design. Those are {factors}.")

        needed = self._needing_references(table)
        own_coding = {name for term in self.terms for name in term.transformed}
        ordered = {
            name: with_reference_first(table[name], given.get(name), is_needed=name in needed)
            for name in factors
            if name not in own_coding or name in given
        }
        return pd.DataFrame({**table, **ordered})

    def _needing_references(self, table: pd.DataFrame) -> list[str]:
        if self.term is None:  # a contrast that names its coefficients says what their levels are
            is_by_position = not isinstance(self.weights, str | Mapping) and self.has_intercept
            return self._weighted_columns(table) if is_by_position else []
        tested = set(self.term.variables)
        # With an interaction above it, a term's effect is that at the reference of the other factors.
        above = _variables([term for term in self.terms if tested < set(term.variables)])
        is_joint = self.levels is None and any(
            table[name].nunique() > 2 for name in table[[*tested]].select_dtypes("category")
        )
        return [name for name in above if name not in tested] + ([] if is_joint else [*tested])

    def _weighted_columns(self, table: pd.DataFrame) -> list[str]:
        """Return the columns that a list of weights tests, and those that they interact with."""
        matrix = ModelMatrix.of(self.terms, table, has_intercept=self.has_intercept)
        return self._interacting(_tested_by(matrix.weights(self.weights), matrix))

    def _rows_of_term(self, term: Term, matrix: ModelMatrix, table: pd.DataFrame) -> list[np.ndarray]:
        """Return the matrix of each contrast."""
        rows = np.eye(len(matrix.names))[matrix.columns_of(term)]
        values = table[term.variables[0]]
        if self.levels is None or not isinstance(values.dtype, pd.CategoricalDtype):
            return [rows]
        others = [str(level) for level in values.cat.categories[1:]]
        wanted = others if isinstance(self.levels, slice) else self.levels
        if term.transformed:
            raise InputError(f"`test`: two levels can be named only of a plain factor, not of {str(term)!r}.")
        for level in set(wanted) - set(others):
            raise InputError(f"`test`: there is no other {values.name!r} {level!r}. {suggest(level, others)}")
        return [rows[[others.index(level)]] for level in wanted]


@dataclass(frozen=True)
class Model:
    """A question, evaluated on the samples."""

    question: Question
    #: The columns that it reads, each a factor or a number.
    table: pd.DataFrame
    matrix: ModelMatrix
    #: Each contrast, as rows x columns of the matrix.
    rows: list[np.ndarray]
    #: The tested columns, and those together with the ones that they interact with.
    tested: list[str]
    relevant: list[str]

    @property
    def factors(self) -> list[str]:
        """The columns that are classes."""
        return list(self.table.select_dtypes("category"))

    @property
    def conditions(self) -> list[str]:
        """Say at which values of the other columns the effect holds, if it interacts with them."""
        above = [term for term in self.question.terms if set(self.tested) < set(term.variables)]
        names = [name for name in _variables(above) if name not in self.tested] if self.question.term else []
        transformed = {name for term in above for name in term.transformed}
        firsts = {name: repr(self.table[name].cat.categories[0]) if name in self.factors else "0" for name in names}
        return [
            f"the 0 of {name!r} as it is coded" if name in transformed else f"{name!r} = {firsts[name]}"
            for name in names
        ]

    def design(self, subjects: pd.Series | None = None, *, are_pairs: bool = False) -> tuple[Design, list[str]]:
        """Return the design and the names of its groups, or say why it can't answer the question."""
        grouping = [name for name in self.relevant if name in self.factors]
        codes = np.column_stack([np.zeros(len(self.table), int), *(self.table[name].cat.codes for name in grouping)])
        _, firsts, groups = np.unique(codes, axis=0, return_index=True, return_inverse=True)
        levels = self.table[grouping].iloc[firsts].astype(str)
        names = [", ".join(own) or "all" for own in levels.to_numpy().tolist()]

        effect = SubjectEffect.NONE if subjects is None else SubjectEffect.FIXED if are_pairs else SubjectEffect.RANDOM
        subject_codes = np.arange(len(self.table)) if subjects is None else pd.factorize(subjects)[0]
        columns, to_basis = orthonormal(self.matrix.values)
        ranks = self.table[[name for name in self.tested if name not in self.factors]].rank(pct=True)
        strata = np.unique(np.column_stack([codes, np.ceil(4 * ranks)]), axis=0, return_inverse=True)[1]
        design = Design(columns, [], groups.ravel(), strata.ravel(), subject_codes, effect)
        contrasts = [self._contrast(rows, rows @ to_basis, design, levels) for rows in self.rows]
        design = replace(design, contrasts=contrasts)
        check_design(self, design, names, "" if subjects is None else str(subjects.name))
        return design, names

    def _contrast(self, rows: np.ndarray, matrix: np.ndarray, design: Design, levels: pd.DataFrame) -> Contrast:
        """Work out which groups a contrast compares, and put that in words."""
        is_relevant = np.array([own is None or set(own.variables) <= set(self.relevant) for own in self.matrix.terms])
        influences = rows[:, is_relevant] @ np.linalg.pinv(self.matrix.values[:, is_relevant])
        in_group = np.eye(len(levels))[design.groups]
        sizes, sums = np.abs(influences).sum(axis=0) @ in_group, influences[0] @ in_group
        involved = sizes > 1e-8 * sizes.max()

        term = self.question.term
        is_of_levels = set(self.tested) <= set(self.factors)
        if len(rows) == 1 and is_of_levels and involved.sum() == 2 and np.allclose(np.sort(sums[involved]), [-1, 1]):
            lower, upper = involved & (sums < 0), involved & (sums > 0)
            reference, name = (", ".join(levels.loc[own, self.tested].iloc[0]) for own in (lower, upper))
            return Contrast(matrix, name, reference, f"{name} against {reference}", involved, lower, upper)

        name = str(term or self.question.weights)
        if len(rows) > 1:
            title = f"any effect of {name}"
        elif term is None:
            title = name
        elif len(term.factors) == len(term.variables) and not set(term.transformed) & set(self.factors):
            parts = [self._in_words(*own) for own in zip(term.factors, term.variables, strict=True)]
            title = parts[0] if len(parts) == 1 else " x ".join(f"({part})" for part in parts)
        else:
            title = self.matrix.names[rows[0].argmax()]
        nothing = np.zeros_like(involved)
        return Contrast(matrix, name, "", title, involved, nothing, nothing)

    def _in_words(self, factor: str, variable: str) -> str:
        """Describe one factor of a term that has one coefficient."""
        if variable not in self.factors:
            return f"per unit of {factor}"
        reference, level, *_ = self.table[variable].cat.categories
        return f"{level} against {reference}"


def _variables(terms: Sequence[Term]) -> list[str]:
    return list(dict.fromkeys(name for term in terms for name in term.variables))


def _tested_by(rows: np.ndarray, matrix: ModelMatrix) -> list[str]:
    return _variables([term for term, used in zip(matrix.terms, rows.any(axis=0), strict=True) if used and term])


def _in_days(values: pd.Series) -> pd.Series:
    """Return dates and durations as numbers, and any other column as it is."""
    if pd.api.types.is_datetime64_any_dtype(values):
        values = values - values.min()
    return values / pd.Timedelta(days=1) if pd.api.types.is_timedelta64_dtype(values) else values


def _are_codes(values: pd.Series) -> bool:
    """Tell a few whole numbers that repeat, which have an effect each, from a measurement, whose effect is a line."""
    if pd.api.types.is_datetime64_any_dtype(values):  # days of acquisition
        return values.nunique() <= len(values) / 2
    distinct = np.unique(_in_days(values).astype(float))
    counts_up = distinct[0] <= 1 and bool((np.diff(distinct) == 1).all())
    is_few = len(distinct) <= len(values) / 2 and (len(distinct) <= _MOST_CODES or counts_up)
    return is_few and bool((distinct % 1 == 0).all())
