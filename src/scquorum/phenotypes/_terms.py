"""The terms of a definition, such as "CD3+" or "CD56dim", as people write them."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from scquorum._utils import InputError

NEGATIVE, LOW, DIM, POSITIVE, HIGH = "-", "lo", "dim", "+", "hi"
#: Stands for a term that asks for nothing.
EITHER = ""

#: The level that each marker must have, by the marker's name in the data.
Terms = Mapping[str, str]
#: From a marker as it is written to its name in the data, or `None` if there is no such marker.
FindMarker = Callable[[str], str | None]

_SPELLINGS = {
    NEGATIVE: ("-", "--", "neg", "negative"),
    LOW: ("lo", "low", "-/lo", "-/low", "lo/-", "low/-", "-/dim", "dim/-", "neg/lo", "neg/low", "lo/neg", "low/neg"),
    DIM: ("dim", "mid", "med", "medium", "int", "intermediate"),
    POSITIVE: ("+", "pos", "positive", "dim/+", "+/dim", "lo/+", "+/lo", "int/hi", "mid/hi", "dim/hi", "+/hi", "+/++"),
    HIGH: ("hi", "high", "bright", "br", "++", "+++"),
    EITHER: ("+/-", "-/+", "±"),
}
_LEVEL_OF = {spelling: level for level, spellings in _SPELLINGS.items() for spelling in spellings}
_LONGEST_FIRST = sorted(_LEVEL_OF, key=len, reverse=True)
_LEVEL = re.compile("|".join(re.escape(spelling) for spelling in _LONGEST_FIRST), re.IGNORECASE)
_BLANKS = ("", "na", "n/a", "nan", "<na>", "none", "any", "either", "?")
# Word processors turn a hyphen into a dash or a minus, and papers set signs as superscripts.
_SIGNS = str.maketrans(dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212\u207b", "-") | {"\u207a": "+"})
_BETWEEN_TERMS = re.compile(r"(?:[\s,;/&()]|\band\b)*")
_OPERATOR = re.compile(r"^[^\w<\[]|[|~!^]|\b(?:or|not|xor)\b", re.IGNORECASE)
#: In a table of numbers from -1 to 1, those nearer to 0 than this are dim.
_DIM_BELOW = 0.75
_LONGEST_MARKER, _LONGEST_PHENOTYPE = 80, 2000


def level_of(cell: object) -> str | None:
    """Return the level that a cell of a table asks for, or `None` if it is no level."""
    text = str(cell).translate(_SIGNS).strip().lower()
    if text in _BLANKS:
        return EITHER
    if text in _LEVEL_OF:
        return _LEVEL_OF[text]
    with suppress(ValueError):
        number = float(text.replace(",", "."))
        if abs(number) < _DIM_BELOW:
            return DIM
        if abs(number) <= 1:
            return POSITIVE if number > 0 else NEGATIVE
    return None


def parse_phenotype(text: str, find: FindMarker) -> tuple[list[tuple[str, str]], str]:
    """Split a phenotype into pairs of a marker and its level. Also return the text that can't be read, if any.

    A hyphen may be a sign or part of a name, as in "CD3-HLA-DR+", so only the panel's markers can tell where terms end.
    """
    text = plain_signs(text)
    # For each place at which a term can start, the terms before it. The furthest such place is the answer.
    terms_before: dict[int, list[tuple[str, str]]] = {_skip_gap(text, 0): []}
    for start in range(len(text)):
        if start not in terms_before:
            continue
        for term, end in terms_at(text, start, find):
            terms_before[_skip_gap(text, end)] = [*terms_before[start], term]
    furthest = max(terms_before)
    return terms_before[furthest], text[furthest:]


def plain_signs(text: str) -> str:
    """Return a phenotype with ASCII signs, or refuse one that is too long."""
    if len(text) > _LONGEST_PHENOTYPE:
        raise InputError(f"A phenotype may have up to {_LONGEST_PHENOTYPE:,} characters, and one has {len(text):,}.")
    return text.translate(_SIGNS)


def terms_at(text: str, start: int, find: FindMarker) -> Iterator[tuple[tuple[str, str], int]]:
    """Yield each marker and level that the text can be read as from a place on, with the place where it ends."""
    for end_of_name in range(start + 1, min(len(text), start + _LONGEST_MARKER)):
        level = _LEVEL.match(text, end_of_name)
        name = text[start:end_of_name].rstrip()
        # Punctuation doesn't count in a name, so "CD14+" would pass for one in "CD14++", and "~CD3" in "~CD3+".
        if level is None or name.endswith(("+", "-", "/")):
            continue
        marker = find(name)
        if marker is not None and (marker == name or not _OPERATOR.search(name)):
            yield (marker, _LEVEL_OF[level[0].lower()]), level.end()


def _skip_gap(text: str, position: int) -> int:
    gap = _BETWEEN_TERMS.match(text, position)
    return position if gap is None else gap.end()


def marker_in(term: str) -> str:
    """Return a term without its level."""
    return re.sub(f"(?:{_LEVEL.pattern})$", "", term, flags=re.IGNORECASE)


def phenotype_text(terms: Terms) -> str:
    """Write terms as a phenotype, such as "CD3+ CD56dim"."""
    return " ".join(marker + level for marker, level in terms.items())
