"""Joining a sample table to the files."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from natsort import natsorted

from scquorum._adata import EVENT, FILE, FILE_ID
from scquorum._tables import Table, check_spelling, plain, read_table, tidy
from scquorum._utils import InputError, listing, warn

_TITLES = ("file", "filename", "files", "fcs", "fcsfile", "path")
# A leading zero or a long run of digits marks an identifier.
_NUMBER = r"[-+]?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]\d+)?"


def stem(name: str) -> str:
    """Return a file's name without .fcs or .lmd. Other dots may be part of the name, as in "Tube.001"."""
    return re.sub(r"\.(fcs|lmd)$", "", name, flags=re.IGNORECASE)


def sample_table(files: Sequence[str], samples: Table | None, *, expect_all: bool) -> pd.DataFrame:
    """Return one row for each file, in order, with its sample's name and the columns of the user's table."""
    known = {stem(tidy(name)).casefold(): name for name in files}

    def identify(cell: str) -> str | None:
        parts = re.split(r"[\\/]", stem(cell).casefold())
        return next((known[key] for n in range(1, len(parts) + 1) if (key := "_".join(parts[-n:])) in known), None)

    table = pd.DataFrame(index=list(files))
    if samples is not None:
        given = read_table(samples, _TITLES, identify, f"the files ({listing(files, 2)})")
        matched = given.index.map(identify)
        unused = given.index[matched.isna()]
        if missing := [name for name in files if name not in matched]:
            hint = f" Its rows for {listing(unused, 4)} match no file." if len(unused) else ""
            raise InputError(
                f"The sample table has no row for {listing(missing)}.{hint} Correct it, or pass a list of files."
            )
        if expect_all and len(unused):
            warn(f"The sample table's rows for {listing(unused)} match no file in the folder.")
        table = given.set_axis(matched)[matched.notna()]
        table = table[~table.astype(str).reset_index(allow_duplicates=True).duplicated().to_numpy()]
        if len(repeated := table.index[table.index.duplicated()]):
            raise InputError(f"The sample table has rows that differ for {listing(repeated.unique())}. Keep one.")
        table = table.loc[list(files)].rename(columns=lambda name: "sample" if plain(name) == "sample" else name)
        table = table.rename(columns=lambda name: name.replace("/", "_"))  # h5ad can't store it
        if len(taken := table.columns[table.columns.isin([FILE, FILE_ID, EVENT]) | table.columns.duplicated()]):
            raise InputError(
                f"The sample table's column {listing(taken)} has a name that is taken in `obs`. Rename it."
            )
    stems = list(map(stem, files))
    names = (
        _categorical(table.pop("sample"), "sample") if "sample" in table else pd.Categorical(stems, natsorted(stems))
    )
    if names.isna().any():
        raise InputError(f"The sample table has no sample name for {listing(table.index[names.isna()])}. Fill it in.")
    columns = {name: _typed(table[name], name) for name in table}
    return pd.DataFrame({"sample": names, **columns, FILE: pd.Categorical(files, list(files))})


def _categorical(values: pd.Series, name: str) -> pd.Categorical:
    text = values.astype(object).map(tidy, na_action="ignore")
    if isinstance(values.dtype, pd.CategoricalDtype):
        return pd.Categorical(text, list(dict.fromkeys(map(tidy, values.cat.categories)))).remove_unused_categories()
    cure = " If they do differ, pass a DataFrame in which the column is categorical."
    check_spelling(text, f"The sample table's column {name!r}", cure)
    return pd.Categorical(text, natsorted(text.dropna().unique()))


def _typed(values: pd.Series, name: str) -> np.ndarray | pd.Categorical:
    """Return a column as numbers if it all is, and otherwise as categories. Both can be stored."""
    if values.dtype == bool:
        return values.to_numpy()
    text = values.dropna().astype(str)
    is_number = pd.api.types.is_numeric_dtype(values) or text.str.fullmatch(_NUMBER).all()
    if not is_number and text.str.fullmatch(_NUMBER.replace(r"\.", ",")).all():
        if text[text.str.contains(",")].str.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}").all():
            raise InputError(
                f"In the sample table's column {name!r}, the comma in {text[text.str.contains(',')].iloc[0]!r} may "
                "mark decimals or thousands. Write the numbers without it."
            )
        values, is_number = values.str.replace(",", "."), True
    odd = text[~text.str.fullmatch(rf"{_NUMBER}|\d+")]
    if not is_number and len(odd) and text.str.fullmatch(r"[-+]?[\d.,]+").mean() > 0.5:
        warn(f"The sample table's column {name!r} is kept as text, since {odd.iloc[0]!r} is not a plain number.")
    decimals = pd.Series(text[text.str.fullmatch(r"\d+[.,]\d*[1-9]0*")].unique(), dtype=object)
    if is_number and len(alike := decimals[decimals.str.rstrip("0").duplicated(keep=False)]):
        warn(f"The sample table's column {name!r} is kept as text, since {listing(alike)} would be one number.")
        is_number = False
    if not is_number or isinstance(values.dtype, pd.CategoricalDtype):
        return _categorical(values, name)
    numbers = pd.to_numeric(values).to_numpy(dtype=float, na_value=np.nan)
    return numbers.astype(np.int64) if (numbers % 1 == 0).all() else numbers
