"""The text in a table's cells."""

import re
import unicodedata

import pandas as pd

from scquorum._utils import InputError, listing

#: Where a spreadsheet may start a cell, if it splits at another separator than the file's, and what it would then run.
_CELL_START = r"(?:^|(?<=[;\t\n]))"
_FORMULA = r"(?=\s*[=+\-@\uff1d\uff0b\uff0d\uff20\t])"
_ZERO_WIDTH_SPACE = "\u200b"


def escape_formulas(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would run."""
    return re.sub(_CELL_START + _FORMULA, "'", re.sub(r"\r\n?", "\n", text))


def unescape_formulas(text: str) -> str:
    """Take such apostrophes off again."""
    return re.sub(f"{_CELL_START}'{_FORMULA}", "", text) if "'" in text else text


def tidy(value: object) -> str:
    """Return a cell as text, without stray or unusual spaces."""
    text = unicodedata.normalize("NFC", str(value))
    text = text.replace(_ZERO_WIDTH_SPACE, "").replace("\0", "")
    return " ".join(text.split())


def plain(name: object) -> str:
    """Reduce a name to its letters and digits, in lower case."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


def check_spelling(values: pd.Series, what: str, cure: str = "") -> None:
    """Refuse names that differ only in case, stray spaces or a full stop, which would split one group in two."""
    names = pd.Series(values.dropna().unique(), dtype=object)
    folded = names.map(_fold)
    alike = names[folded.duplicated(keep=False)]
    if len(alike):
        spellings = sorted(alike, key=_fold)
        raise InputError(f"{what} has {listing(spellings)}. Spell them alike.{cure}")


def _fold(name: str) -> str:
    return unicodedata.normalize("NFKC", tidy(name)).casefold().rstrip(".")
