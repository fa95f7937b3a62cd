"""From a formula, or its short forms, to the terms of a model.

A formula is the user's code. The names of other columns are only looked up, and levels are only data.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from scquorum._utils import InputError, suggest

_NAME = re.compile(r"`([^`]+)`|(?<![\w.'\"])([^\W\d]\w*)\b(?!\s*[(=.'\"])")
_COLOURS = re.compile(r"\x1b\[[\d;]*m")


@dataclass(frozen=True)
class Term:
    """A term of a formula: the product of some factors, each of which is an expression in some columns."""

    factors: tuple[str, ...]
    variables: tuple[str, ...]
    #: The columns that it transforms or codes in its own way. In any other factor, the first level is the reference.
    transformed: tuple[str, ...] = ()
    #: The columns that `C` makes classes of.
    classes: tuple[str, ...] = ()
    #: formulaic's own term. There is none for a column that is only looked up.
    parsed: Any = None

    @classmethod
    def of_column(cls, name: str) -> "Term":
        """Return the main effect of a column."""
        return cls((name,), (name,))

    def __str__(self) -> str:
        return ":".join(self.factors)


def parse(formula: str, columns: Collection[str]) -> tuple[list[Term], bool]:
    """Return the terms of a formula over some columns, and whether it has an intercept."""
    from formulaic import Formula, SimpleFormula
    from formulaic.errors import FormulaicError

    if not isinstance(formula, str) or "|" in re.sub("`[^`]*`", "", formula):
        raise InputError(
            '`design` must be one formula, such as "~ genotype * treatment". Give a random effect as `subject_key`.'
        )
    try:
        parsed = Formula(formula)
    except (FormulaicError, SyntaxError) as error:
        raise InputError(f"`design` can't be read. {_plain(error)} Put backticks round a name with spaces.") from error
    if not isinstance(parsed, SimpleFormula):
        raise InputError("`design` has a left side. Start it with `~`, since the populations are the response.")
    terms = [_term(term, columns) for term in parsed if term != "1"]
    if not terms:
        raise InputError('`design` has no term. Write one such as "~ condition".')
    return terms, len(terms) < len(parsed)


def _term(term: Any, columns: Collection[str]) -> Term:
    variables: list[str] = []
    classes = []
    transformed = []
    for factor in term.factors:
        if factor.eval_method.value == "lookup":
            names = [factor.expr]
        else:  # formulaic itself misses the columns in a call such as `bs(time)`
            names = [quoted or bare for quoted, bare in _NAME.findall(factor.expr)]
            names = [name for name in names if name in columns] or names[:1]
            classes += names[:1] if factor.expr.startswith("C(") else []
            transformed += [name for name in names if factor.expr not in (f"C({name})", f"C(`{name}`)")]
        variables += names
    for name in variables:
        if name not in columns:
            raise InputError(f"`design`: there is no column {name!r} in `obs`. {suggest(name, columns)}")
    factors = tuple(factor.expr for factor in term.factors)
    return Term(factors, tuple(dict.fromkeys(variables)), tuple(transformed), tuple(classes), term)


def find_term(test: object, terms: Sequence[Term], columns: Collection[str]) -> Term | None:
    """Return the term that a text names, with its factors in any order, or by its columns alone."""
    if not isinstance(test, str):
        return None
    wanted = Term.of_column(test)
    if test not in columns:
        try:
            (wanted,), _ = parse(test, columns)
        except (InputError, ValueError):
            return None
    same = [term for term in terms if set(term.factors) == set(wanted.factors)]
    same = same or [term for term in terms if set(term.variables) == set(wanted.factors)]
    return same[0] if len(same) == 1 else None


@dataclass(frozen=True)
class ModelMatrix:
    """Samples x columns, with each column's name and term. The intercept has no term."""

    values: np.ndarray
    names: list[str]
    terms: list[Term | None]

    @classmethod
    def of(cls, terms: Sequence[Term], table: pd.DataFrame, *, has_intercept: bool) -> "ModelMatrix":
        """Evaluate terms on the table of samples."""
        from formulaic import Formula
        from formulaic.errors import FormulaicError
        from formulaic.parser import types

        # A column that is only looked up gets a name that nothing can read as code.
        table = table.copy()
        for name in table.select_dtypes("category"):  # formulaic would drop a level that starts with "__"
            table[name] = table[name].cat.rename_categories(lambda own: f" {own}" if str(own)[:2] == "__" else own)
        parsed: dict[Any, Term | None] = {}
        if has_intercept:
            parsed[types.Term([types.Factor("1", eval_method="literal")])] = None
        aliases = {}
        for number, term in enumerate(terms):
            alias = f"_column{number}_"
            if term.parsed is None:
                table[alias], aliases[alias] = table[term.variables[0]], term.variables[0]
            parsed[term.parsed or types.Term([types.Factor(alias, eval_method="lookup")])] = term
        try:
            with np.errstate(all="ignore"):
                matrix = Formula(list(parsed)).get_model_matrix(table, context={}, output="numpy", na_action="ignore")
        except (FormulaicError, ValueError, TypeError) as error:
            raise InputError(f"`design` can't be evaluated. {_plain(error)} For classes, write `C(column)`.") from error

        spec = matrix.model_spec
        owners = [parsed[term] for term, columns in spec.term_indices.items() for _ in columns]
        names = [re.sub(r"^_column\d+_", lambda found: aliases[found[0]], name) for name in spec.column_names]
        values = np.asarray(matrix, dtype=float)
        for column in np.flatnonzero(~np.isfinite(values).all(axis=0)):
            raise InputError(f"`design`: {names[column]!r} isn't finite in every sample, as the logarithm of 0 isn't.")
        return cls(values, names, owners)

    def columns_of(self, term: Term) -> np.ndarray:
        """Return the positions of a term's columns."""
        return np.flatnonzero([own is term for own in self.terms])

    def weights(self, test: Any) -> np.ndarray:
        """Read a contrast: a weight for each column, a dict of those by name, or an expression in the names."""
        from formulaic.errors import FormulaicError
        from formulaic.utils.constraints import LinearConstraints

        try:
            if isinstance(test, str):
                constraints = LinearConstraints.from_spec(self._quoted(test), self.names)
                weights = constraints.constraint_matrix
                is_valid = not constraints.constraint_values.any()
            else:
                by_name = dict(test) if hasattr(test, "keys") else dict(zip(self.names, test, strict=True))
                weights = np.array([[by_name.get(name, 0) for name in self.names]], dtype=float)
                is_valid = set(by_name) <= set(self.names)
        except (FormulaicError, KeyError, ValueError, TypeError, RuntimeError):
            is_valid = False
        if not (is_valid and np.isfinite(weights).all() and np.linalg.matrix_rank(weights) == len(weights)):
            terms = list(dict.fromkeys(str(term) for term in self.terms if term is not None))
            raise InputError(
                f"`test` must be a term of the design, {terms}, two levels as in `(column, level, reference)`, or a "
                f"contrast of its coefficients, {self.names[:40]}. It is {test!r}."
            )
        return weights

    def _quoted(self, expression: str) -> str:
        """Put backticks round the columns' names, which hold characters that would be read as operators."""
        names = "|".join(map(re.escape, sorted(self.names, key=len, reverse=True)))
        return re.sub(rf"`[^`]*`|(?<![\w.])({names})(?!\w)", lambda own: f"`{own[0].strip('`')}`", expression)


def _plain(error: Exception) -> str:
    return " ".join(_COLOURS.sub("", str(error)).split())
