"""Joining a sample table to the files."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from natsort import natsorted

from scquorum._adata import EVENT, FILE, FILE_ID
from scquorum._tables import Table, check_spelling, plain, read_table, tidy, without_repeats
from scquorum._utils import InputError, listing, warn

#: Headings of the column that names the files.
_TITLES = ("file", "filename", "files", "fcs", "fcsfile", "path")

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


def stem(name: str) -> str:
    """Return a file's name without .fcs or .lmd. Other dots may be part of the name, as in "Tube.001"."""
    return re.sub(r"\.(fcs|lmd)$", "", name, flags=re.IGNORECASE)


def sample_table(files: Sequence[str], samples: Table | None, *, expect_all: bool) -> pd.DataFrame:
    """Return one row for each file, in order, with its sample's name and the columns of the user's table."""
    if samples is None:
        table = pd.DataFrame(index=list(files))
    else:
        table = _rows_of_files(files, samples, expect_all=expect_all)
        table = _rename_for_obs(table)

    if "sample" in table:
        names = _as_categories(table.pop("sample"), "sample")
    else:
        stems = [stem(file) for file in files]
        names = pd.Categorical(stems, natsorted(stems))
    if names.isna().any():
        unnamed = table.index[names.isna()]
        raise InputError(f"The sample table has no sample name for {listing(unnamed)}. Fill it in.")

    columns = {"sample": names}
    for name in table:
        columns[name] = _as_numbers_or_categories(table[name], name)
    columns[FILE] = pd.Categorical(files, list(files))
    return pd.DataFrame(columns)


def _rows_of_files(files: Sequence[str], samples: Table, *, expect_all: bool) -> pd.DataFrame:
    """Read the user's table, and return its row for each file."""
    file_by_stem = {stem(tidy(file)).casefold(): file for file in files}

    def identify(cell: str) -> str | None:
        # A cell may hold a path. Files of the same name are known by their folders too, as "day1_tube".
        parts = re.split(r"[\\/]", stem(cell).casefold())
        for n_parts in range(1, len(parts) + 1):
            name = "_".join(parts[-n_parts:])
            if name in file_by_stem:
                return file_by_stem[name]
        return None

    table = read_table(samples, _TITLES, identify, f"the files ({listing(files, 2)})")
    file_of_row = table.index.map(identify)
    unused = table.index[file_of_row.isna()]
    missing = [file for file in files if file not in file_of_row]
    if missing:
        message = f"The sample table has no row for {listing(missing)}."
        if len(unused):
            message += f" Its rows for {listing(unused, 4)} match no file."
        raise InputError(f"{message} Correct it, or pass a list of files.")
    if expect_all and len(unused):
        warn(f"The sample table's rows for {listing(unused)} match no file in the folder.")

    table = table.set_axis(file_of_row)
    table = without_repeats(table[file_of_row.notna()], "The sample table")
    return table.loc[list(files)]


def _rename_for_obs(table: pd.DataFrame) -> pd.DataFrame:
    table = table.rename(columns=_obs_name)
    is_taken = table.columns.isin([FILE, FILE_ID, EVENT]) | table.columns.duplicated()
    if is_taken.any():
        taken = table.columns[is_taken]
        raise InputError(f"The sample table's column {listing(taken)} has a name that is taken in `obs`. Rename it.")
    return table


def _obs_name(heading: str) -> str:
    if plain(heading) == "sample":
        return "sample"
    if heading == FILE:  # then another column names these files, as the samples name those of `write_fcs`
        return "source_file"
    return heading.replace("/", "_")  # h5ad can't store it


def _as_categories(values: pd.Series, name: str) -> pd.Categorical:
    text = values.astype(object).map(tidy, na_action="ignore")
    if isinstance(values.dtype, pd.CategoricalDtype):
        # The user's own order and spelling stand.
        tidied = [tidy(category) for category in values.cat.categories]
        categories = list(dict.fromkeys(tidied))
        return pd.Categorical(text, categories).remove_unused_categories()
    cure = " If they do differ, pass a DataFrame in which the column is categorical."
    check_spelling(text, f"The sample table's column {name!r}", cure)
    return pd.Categorical(text, natsorted(text.dropna().unique()))


def _as_numbers_or_categories(values: pd.Series, name: str) -> np.ndarray | pd.Categorical:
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
        _check_points_are_decimal(text, name)
        is_numeric = True
    if not is_numeric and text.str.fullmatch(_NUMBER_WITH_DECIMAL_COMMA).all():
        _check_commas_are_decimal(text, name)
        values = values.str.replace(",", ".")
        is_numeric = True

    if not is_numeric:
        _warn_if_mostly_numbers(text, name)
        return _as_categories(values, name)
    alike = _same_but_for_trailing_zeros(text)
    if len(alike):
        warn(f"The sample table's column {name!r} is kept as text, since {listing(alike)} would be one number.")
        return _as_categories(values, name)
    if isinstance(values.dtype, pd.CategoricalDtype):
        return _as_categories(values, name)

    numbers = pd.to_numeric(values).to_numpy(dtype=float, na_value=np.nan)
    if (numbers % 1 == 0).all():
        return numbers.astype(np.int64)
    return numbers


def _check_commas_are_decimal(text: pd.Series, name: str) -> None:
    with_comma = text[text.str.contains(",")]
    if with_comma.str.fullmatch(_DECIMALS_OR_THOUSANDS).all():
        raise InputError(
            f"In the sample table's column {name!r}, the comma in {with_comma.iloc[0]!r} may "
            "mark decimals or thousands. Write the numbers without it."
        )


def _check_points_are_decimal(text: pd.Series, name: str) -> None:
    """Refuse "1.250" where three decimals in every number, and large whole ones or padding, suggest thousands."""
    has_point = text.str.contains(".", regex=False)
    with_point, whole = text[has_point], text[~has_point]
    if with_point.empty or not with_point.str.fullmatch(_DECIMALS_OR_THOUSANDS).all():
        return
    is_padded = with_point.str.endswith("0")
    if (whole.str.len() >= 3).any() or (is_padded.any() and len(whole)) or is_padded.all():
        raise InputError(
            f"In the sample table's column {name!r}, the point in {with_point.iloc[0]!r} may mark decimals or "
            "thousands. Write the numbers without it, or with another number of decimals."
        )


def _warn_if_mostly_numbers(text: pd.Series, name: str) -> None:
    odd = text[~text.str.fullmatch(_NUMBER_OR_IDENTIFIER)]
    if len(odd) and text.str.fullmatch(_DIGITS_AND_MARKS).mean() > 0.5:
        warn(f"The sample table's column {name!r} is kept as text, since {odd.iloc[0]!r} is not a plain number.")


def _same_but_for_trailing_zeros(text: pd.Series) -> pd.Series:
    """Return values such as the visits "1.1" and "1.10", which differ as text but not as numbers."""
    with_fraction = text[text.str.fullmatch(_NUMBER_WITH_FRACTION)]
    distinct = pd.Series(with_fraction.unique(), dtype=object)
    return distinct[distinct.str.rstrip("0").duplicated(keep=False)]
