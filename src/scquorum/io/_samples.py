"""Joining a sample table to the files."""

import re
from collections.abc import Sequence

import pandas as pd
from natsort import natsorted

from scquorum._adata import EVENT, FILE, FILE_ID
from scquorum._tables import Table, as_categories, as_numbers_or_categories, plain, read_table, tidy, without_repeats
from scquorum._utils import InputError, listing, warn

#: Headings of the column that names the files.
_TITLES = ("file", "filename", "files", "fcs", "fcsfile", "path")
_SAMPLE_ID = "sampleid"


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
        names = as_categories(table.pop("sample"), "The sample table's column 'sample'")
    else:
        stems = [stem(file) for file in files]
        names = pd.Categorical(stems, natsorted(stems))
    if names.isna().any():
        unnamed = table.index[names.isna()]
        raise InputError(f"The sample table has no sample name for {listing(unnamed)}. Fill it in.")

    columns = {"sample": names}
    for name in table:
        columns[name] = as_numbers_or_categories(table[name], f"The sample table's column {name!r}")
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

    def identify_by_part(cell: str) -> str | None:
        whole_words = re.compile(rf"(?<![^\W_]){re.escape(cell.casefold())}(?![^\W_])")
        found = [file for name, file in file_by_stem.items() if whole_words.search(name)]
        return found[0] if len(found) == 1 else None

    what = f"the files ({listing(files, 2)})"
    try:
        table = read_table(samples, _TITLES, identify, what)
        file_of_row = table.index.map(identify)
    except InputError as error:
        # diffcyt's `experiment_info` has no column of files. Its `sample_id` is a part of their names.
        try:
            table = read_table(samples, (_SAMPLE_ID,), identify_by_part, what)
        except InputError:
            raise error from None
        if plain(str(table.index.name)) != _SAMPLE_ID:
            raise
        file_of_row = table.index.map(identify_by_part)
        table = table if "sample" in map(plain, table) else table.assign(sample=table.index)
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
