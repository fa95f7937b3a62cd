"""The level of a factor that the others are set against. A wrong guess would turn every sign, so none is made."""

import numbers
import re

import pandas as pd
from natsort import natsorted

from scquorum._utils import InputError, listing, suggest

#: What people call the group that others are set against, and words that may stand beside those.
_CONTROLS = frozenset(
    [
        "control",
        "ctrl",
        "ctl",
        "reference",
        "ref",
        "baseline",
        "healthy",
        "hc",
        "hd",
        "normal",
        "wt",
        "wildtype",
        "untreated",
        "unstimulated",
        "unstim",
        "vehicle",
        "mock",
        "placebo",
        "pre",
        "before",
        "neg",
        "negative",
        "pbs",
        "saline",
        "dmso",
        "sham",
        "naive",
        "uninfected",
        "isotype",
        "medium",
        "media",
        "unvaccinated",
        "false",
        "no",
        "none",
    ]
)
_FILLERS = frozenset(
    [
        "donor",
        "subject",
        "volunteer",
        "sample",
        "group",
        "arm",
        "cell",
        "mouse",
        "mice",
        "littermate",
        "only",
        "alone",
        "treated",
    ]
)
#: Units of time in minutes. Other labels of a number must be the same in all levels.
_MINUTES = {
    **dict.fromkeys(("s", "sec", "second"), 1 / 60),
    **dict.fromkeys(("min", "minute"), 1),
    **dict.fromkeys(("h", "hr", "hour", "hpi"), 60),
    **dict.fromkeys(("d", "day", "dpi"), 1440),
    **dict.fromkeys(("w", "wk", "week"), 10_080),
    **dict.fromkeys(("mo", "month"), 43_830),
    **dict.fromkeys(("y", "yr", "year"), 525_960),
}
_NANOMOLAR = {"pm": 1e-3, "nm": 1, "um": 1e3, "µm": 1e3, "μm": 1e3, "mm": 1e6}
_ORDERED = r"|t|tp|time|timepoint|v|visit|m|dose|cycle|group|[mnuµ]?[gm]((ml)|(kg))?|gy"


def as_factor(values: pd.Series) -> pd.Series:
    """Return a column as categories that are all in use, in their natural order unless they have their own."""
    if not isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(pd.CategoricalDtype(natsorted(values.unique())))  # "D7" before "D14"
    return values.cat.remove_unused_categories()


def with_reference_first(values: pd.Series, reference: object, *, is_needed: bool = True) -> pd.Series:
    """Return a factor whose levels are text, with the reference first. One that `is_needed` must be beyond doubt."""
    factor = as_factor(values)
    levels = list(factor.cat.categories)
    names = [str(level) for level in levels]
    if reference is None:
        first = _evident_reference(factor)
    elif str(reference) in names:
        first = str(reference)
    elif isinstance(reference, numbers.Number) and reference in levels:  # 0 for 0.0
        first = names[levels.index(reference)]
    else:
        raise InputError(f"`reference`: no sample has the {values.name!r} {reference!r}. {suggest(reference, names)}")
    if first is None and is_needed and len(names) > 1:
        raise InputError(
            f"Nothing says which {values.name!r} is the reference, and a wrong guess would turn every sign. It has "
            f"{listing(names, 30)}. Name one, as in `reference={{{values.name!r}: ...}}`."
        )
    others = [name for name in names if name != first]
    return factor.cat.rename_categories(names).cat.reorder_categories(others if first is None else [first, *others])


def _evident_reference(factor: pd.Series) -> str | None:
    levels = factor.cat.categories
    names = [str(level) for level in levels]
    if factor.cat.ordered:
        return names[0]
    if pd.api.types.is_numeric_dtype(levels) or pd.api.types.is_datetime64_any_dtype(levels):
        return names[levels.argmin()]
    for found in (_named_as_controls(names), _negations(names), _least_amounts(names)):
        if 0 < len(found) < len(names):
            return found[0] if len(found) == 1 else None
    return None


def _singular(word: str) -> str:
    return word.removesuffix("s") if word.removesuffix("s") in {*_CONTROLS, *_FILLERS, *_MINUTES} else word


def _named_as_controls(names: list[str]) -> list[str]:
    """Return the names that say "control" and no more, apart from the words that all of them have."""
    words_of = {name: [_singular(word) for word in re.findall(r"[^\W\d_]+", name.lower())] for name in names}
    in_all = set.intersection(*map(set, words_of.values()))
    found = []
    for name, words in words_of.items():
        own = [word for word in words if word not in in_all]
        telling = set(own or words) - _FILLERS
        if {"".join(words), "".join(own)} & (_CONTROLS - in_all) or (telling and telling <= _CONTROLS):
            found.append(name)
    return found


def _negations(names: list[str]) -> list[str]:
    """Return the names that are another's counterpart: "HIV-" to "HIV+", "unexposed", or "pretreatment"."""
    plain = {name: re.sub(r"[\s_]|(?<=\w)-(?=\w)", "", name.lower()) for name in names}
    counterparts = [(r"(.*)-", r"\1+"), (r"(?:un|non|not)(.+ed)", r"\1"), (r"pre(.+)", r"post\1")]
    found = []
    for name, text in plain.items():
        matches = [(re.fullmatch(pattern, text), other) for pattern, other in counterparts]
        if any(match and "/" not in text and match.expand(other) in plain.values() for match, other in matches):
            found.append(name)
    return found


def _least_amounts(names: list[str]) -> list[str]:
    """Return the earliest or the least, if all names are times or doses, such as "30min" and "2h", or "V1" and "V2"."""
    # A hyphen is a minus unless every name has one.
    sign = "" if all("-" in name[1:] for name in names) else "-?"
    matches = [re.fullmatch(rf"(\D*?)({sign}\d+(?:\.\d+)?)(\D*)", name.lower()) for name in names]
    parsed = [match for match in matches if match]
    if len(parsed) < len(names):
        return []
    units = [re.sub(r"[\W_]", "", match[1] + match[3]) for match in parsed]
    amounts = [float(match[2]) for match in parsed]
    scale = next((own for own in (_MINUTES, _NANOMOLAR) if all(_singular(unit) in own for unit in units)), None)
    if scale is not None:
        amounts = [amount * scale[_singular(unit)] for amount, unit in zip(amounts, units, strict=True)]
    elif len(set(units)) > 1 or not re.fullmatch(_ORDERED, units[0]):
        return []
    return [name for name, amount in zip(names, amounts, strict=True) if amount == min(amounts)]
