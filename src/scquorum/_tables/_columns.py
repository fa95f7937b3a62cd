"""Reading a column of a table as numbers or as categories."""

import numpy as np
import pandas as pd
from natsort import natsorted

from scquorum._utils import InputError, listing, warn

from ._text import check_spelling, tidy

# A leading zero or a long run of digits marks an identifier, not a number.
_NUMBER = r"[-+]?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]\d+)?"
_NUMBER_WITH_DECIMAL_COMMA = _NUMBER.replace(r"\.", ",")
_NUMBER_OR_IDENTIFIER = rf"{_NUMBER}|\d+"
#: Among numbers these are a gap, and among words they are words.
_MISSING_NUMBER = ("na", "null")
#: Such as "1,500" and "1.500".
_DECIMALS_OR_THOUSANDS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_DIGITS_AND_MARKS = r"[-+]?[\d.,]+"
#: Such as "1.1" and "1.10", but not "1.0".
_NUMBER_WITH_FRACTION = r"\d+[.,]\d*[1-9]0*"


def as_categories(values: pd.Series, what: str) -> pd.Categorical:
    """Return a column as categories. `what` describes it in messages."""
    text = values.astype(object).map(tidy, na_action="ignore")
    if isinstance(values.dtype, pd.CategoricalDtype):
        # The user's own order and spelling stand.
        tidied = [tidy(category) for category in values.cat.categories]
        categories = list(dict.fromkeys(tidied))
        return pd.Categorical(text, categories).remove_unused_categories()
    cure = " If they do differ, pass a DataFrame in which the column is categorical."
    check_spelling(text, what, cure)
    return pd.Categorical(text, natsorted(text.dropna().unique()))


def as_numbers_or_categories(values: pd.Series, what: str) -> np.ndarray | pd.Categorical:
    """Return a column as numbers if every value is one, and otherwise as categories. Both can be stored."""
    if values.dtype == bool:
        return values.to_numpy()
    text = values.dropna().astype(str)
    is_missing = text.str.lower().isin(_MISSING_NUMBER)
    if is_missing.any() and not is_missing.all() and text[~is_missing].str.fullmatch(_DIGITS_AND_MARKS).all():
        values = values.drop(text.index[is_missing]).reindex(values.index)
        text = text[~is_missing]
    is_numeric = pd.api.types.is_numeric_dtype(values)
    if not is_numeric and text.str.fullmatch(_NUMBER).all():
        _check_points_are_decimal(text, what)
        is_numeric = True
    if not is_numeric and text.str.fullmatch(_NUMBER_WITH_DECIMAL_COMMA).all():
        _check_commas_are_decimal(text, what)
        values = values.str.replace(",", ".")
        is_numeric = True

    if not is_numeric:
        _warn_if_mostly_numbers(text, what)
        return as_categories(values, what)
    alike = _same_but_for_trailing_zeros(text)
    if len(alike):
        warn(f"{what} is kept as text, since {listing(alike)} would be one number.")
        return as_categories(values, what)
    if isinstance(values.dtype, pd.CategoricalDtype):
        return as_categories(values, what)

    numbers = pd.to_numeric(values).to_numpy(dtype=float, na_value=np.nan)
    if (numbers % 1 == 0).all():
        return numbers.astype(np.int64)
    return numbers


def _check_commas_are_decimal(text: pd.Series, what: str) -> None:
    with_comma = text[text.str.contains(",")]
    if with_comma.str.fullmatch(_DECIMALS_OR_THOUSANDS).all():
        raise InputError(
            f"{what} has {with_comma.iloc[0]!r}, whose comma may "
            "mark decimals or thousands. Write the numbers without it."
        )


def _check_points_are_decimal(text: pd.Series, what: str) -> None:
    """Refuse "1.250" where three decimals in every number, and large whole ones or padding, suggest thousands."""
    has_point = text.str.contains(".", regex=False)
    with_point, whole = text[has_point], text[~has_point]
    if with_point.empty or not with_point.str.fullmatch(_DECIMALS_OR_THOUSANDS).all():
        return
    is_padded = with_point.str.endswith("0")
    if (whole.str.len() >= 3).any() or (is_padded.any() and len(whole)) or is_padded.all():
        raise InputError(
            f"{what} has {with_point.iloc[0]!r}, whose point may mark decimals or "
            "thousands. Write the numbers without it, or with another number of decimals."
        )


def _warn_if_mostly_numbers(text: pd.Series, what: str) -> None:
    odd = text[~text.str.fullmatch(_NUMBER_OR_IDENTIFIER)]
    if len(odd) and text.str.fullmatch(_DIGITS_AND_MARKS).mean() > 0.5:
        warn(f"{what} is kept as text, since {odd.iloc[0]!r} is not a plain number.")


def _same_but_for_trailing_zeros(text: pd.Series) -> pd.Series:
    """Return values such as the visits "1.1" and "1.10", which differ as text but not as numbers."""
    with_fraction = text[text.str.fullmatch(_NUMBER_WITH_FRACTION)]
    distinct = pd.Series(with_fraction.unique(), dtype=object)
    return distinct[distinct.str.rstrip("0").duplicated(keep=False)]
