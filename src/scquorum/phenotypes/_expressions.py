"""Boolean expressions of terms, such as "CD3+ & ~(CD4+ | CD8+)"."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from scquorum._utils import InputError

from ._terms import EITHER, FindMarker, plain_signs, terms_at

AND, OR, NOT = "&", "|", "~"
_SIGN = re.compile(r"\s*(&&?|\|\|?|[~!(),;/]|(?:and|or|not)\b)\s*", re.IGNORECASE)
_MEANINGS = {"&&": AND, ",": AND, ";": AND, "/": AND, "and": AND, "||": OR, "or": OR, "!": NOT, "not": NOT}
_MOST_NESTED = 50

#: A marker and its level.
Term = tuple[str, str]


class UnreadableError(InputError):
    """Text that is neither a term nor an operator. It is the argument."""


@dataclass(frozen=True)
class Expression:
    """An operator, and the terms or expressions that it joins."""

    operator: str
    operands: tuple["Expression | Term", ...]

    @classmethod
    def parse(cls, text: str, find: FindMarker) -> "Expression":
        """Read one. `~` binds tightest and `|` loosest, and terms side by side are joined by `&`."""
        tokens = _tokens(plain_signs(text), find)
        if tokens.count("(") + tokens.count(NOT) > _MOST_NESTED:
            raise InputError(f"An expression may have up to {_MOST_NESTED} brackets and negations.")
        tokens.reverse()
        expression = _alternatives(tokens)
        if tokens:
            raise InputError("A bracket is closed that was never opened.")
        return expression

    def __str__(self) -> str:
        """Write it with the data's names for the markers, and no more brackets than it needs."""
        parts = []
        for operand in self.operands:
            text = "".join(operand) if isinstance(operand, tuple) else str(operand)
            is_looser = isinstance(operand, Expression) and operand.operator == OR and self.operator != OR
            is_lone_term = isinstance(operand, Expression) and len(list(operand.terms())) == 1
            parts.append(f"({text})" if is_looser and not is_lone_term else text)
        return NOT + parts[0] if self.operator == NOT else f" {self.operator} ".join(parts)

    def terms(self) -> Iterator[Term]:
        """Yield every term."""
        for operand in self.operands:
            yield from operand.terms() if isinstance(operand, Expression) else [operand]

    def evaluate(self, meets: Callable[[Term], np.ndarray]) -> np.ndarray:
        """Return whether each cell meets it, given whether it meets each term."""
        values = [own.evaluate(meets) if isinstance(own, Expression) else meets(own) for own in self.operands]
        if self.operator == NOT:
            return ~values[0]
        return np.all(values, axis=0) if self.operator == AND else np.any(values, axis=0)


def _tokens(text: str, find: FindMarker) -> list[str | Term]:
    """Return operators, brackets and terms. As in a phenotype, only the markers can tell where a term ends."""
    text = text.strip()
    tokens_before: dict[int, list[str | Term]] = {0: []}
    for start in range(len(text)):
        if start not in tokens_before:
            continue
        before = tokens_before[start]
        if sign := _SIGN.match(text, start):
            tokens_before[sign.end()] = [*before, _MEANINGS.get(sign[1].lower(), sign[1])]
        elif text[start].isspace():
            tokens_before[start + 1] = before
        else:
            tokens_before |= {end: [*before, term] for term, end in terms_at(text, start, find) if term[1] != EITHER}
    if len(text) not in tokens_before:
        raise UnreadableError(text[max(tokens_before) :])
    return tokens_before[len(text)]


def _alternatives(tokens: list[str | Term]) -> Expression:
    """Take from the end of the list, which holds the tokens that are left in reverse."""
    operands = [_conjunction(tokens)]
    while tokens and tokens[-1] == OR:
        tokens.pop()
        operands.append(_conjunction(tokens))
    return Expression(OR, tuple(operands))


def _conjunction(tokens: list[str | Term]) -> Expression:
    operands = [_operand(tokens)]
    while tokens and tokens[-1] not in (OR, ")"):
        if tokens[-1] == AND:
            tokens.pop()
        operands.append(_operand(tokens))
    return Expression(AND, tuple(operands))


def _operand(tokens: list[str | Term]) -> Expression | Term:
    token = tokens.pop() if tokens else ""
    if isinstance(token, tuple):
        return token
    if token == NOT:
        return Expression(NOT, (_operand(tokens),))
    if token != "(":
        raise InputError(f"A term such as 'CD3+' is missing {f'before {token!r}' if token else 'at the end'}.")
    inner = _alternatives(tokens)
    if not tokens:
        raise InputError("A bracket is never closed.")
    tokens.pop()
    return inner
