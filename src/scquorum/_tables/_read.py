"""Reading the small tables that people keep in spreadsheets."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from scquorum._utils import InputError, listing

#: A DataFrame, or the path of a CSV, TSV or xlsx file.
Table: TypeAlias = pd.DataFrame | str | PathLike[str]
Grid: TypeAlias = list[list[str]]
#: From a cell to the thing that it names, if it names one.
Identify: TypeAlias = Callable[[str], str | None]

MAX_BYTES = 5 * 2**20
_MAX_CELLS = 10**6
#: What a spreadsheet would run as a formula. `io.write_table` puts an apostrophe before it, which reading takes off.
FORMULA = r"\s*[=+\-@]"

_MISSING = ("", "na", "n/a", "#n/a", "nan", "null")


def tidy(value: object) -> str:
    """Return a cell as text, without stray or unusual spaces."""
    return " ".join(unicodedata.normalize("NFC", str(value)).replace("\u200b", "").replace("\0", "").split())


def plain(name: object) -> str:
    """Reduce a name to its letters and digits, in lower case."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


def read_grids(source: str | PathLike[str]) -> list[Grid]:
    """Return each way to read a file as rows of text: one for each sheet, or for each separator."""
    path = Path(source).expanduser()
    if not path.is_file():
        raise InputError(f"There is no table at {str(path)!r}.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name!r} is over {MAX_BYTES >> 20} MB, too large for this table. Check the path.")
    try:
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=str, na_filter=False, engine="openpyxl")
            grids = [sheet.to_numpy().tolist() for sheet in sheets.values()]
        else:
            text = path.read_text(encoding="utf-8-sig")
            grids = [list(csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True)) for mark in ",;\t|"]
    except Exception as error:  # openpyxl raises many kinds
        raise InputError(
            f"{path.name!r} is neither UTF-8 text nor an xlsx workbook ({error}). Save it as 'CSV UTF-8' or as xlsx."
        ) from error
    # A sheet or separator that gives a vast, ragged grid is not the table, and would be slow to search.
    if not (grids := [grid for grid in grids if len(grid) * max(map(len, grid), default=0) <= _MAX_CELLS]):
        raise InputError(f"{path.name!r} has over {_MAX_CELLS:,} cells, too many for this table. Check the path.")
    cleaned = ([[re.sub(f"^'(?={FORMULA})", "", tidy(cell)) for cell in row] for row in grid] for grid in grids)
    return [[row for row in grid if any(row)] for grid in cleaned]


def read_table(source: Table, titles: Sequence[str], identify: Identify, what: str) -> pd.DataFrame:
    """Read a table that has one row for each of some things, indexed by the column that names them.

    That column is the one whose cells `identify` knows. One headed by one of `titles` comes first.
    Values from a file are text, and empty cells are NaN.
    """
    if isinstance(source, pd.DataFrame):
        has_keys = source.index.name is not None or not pd.api.types.is_integer_dtype(source.index)
        name, tables = "The table", [source.reset_index(drop=not has_keys, allow_duplicates=True).rename(columns=tidy)]
    elif isinstance(source, str | PathLike):
        name = repr(Path(source).name)
        tables = [_below_header(grid, titles, identify) for grid in read_grids(source) if grid]
    else:
        raise InputError(f"Expected a DataFrame or the path of a CSV, TSV or xlsx file, not {type(source).__name__}.")

    table, column = _key_column(tables, titles, identify, name, what)
    table = table.set_axis(pd.Index(table.iloc[:, column].map(tidy, na_action="ignore"), name=table.columns[column]))
    table = table.iloc[:, [at for at in range(table.shape[1]) if at != column]]
    for at, title in enumerate(table.columns):
        if not title and at >= column and len(stray := table.iloc[:, at].dropna()):
            raise InputError(
                f"In {name}, {stray.iloc[0]!r} in the row of {stray.index[0]!r} has no heading above it. "
                "Add one, or put quotes round a value that holds the separator."
            )
    table = table.loc[table.index.notna(), table.columns != ""]
    if len(repeated := table.columns[table.columns.duplicated()]):
        raise InputError(f"{name} has more than one column called {listing(repeated)}. Rename one.")
    return table


def _key_column(
    tables: Sequence[pd.DataFrame], titles: Sequence[str], identify: Identify, name: str, what: str
) -> tuple[pd.DataFrame, int]:
    """Return the reading of a table, and the column of it, that names the most things. A tie is refused."""
    choices = []
    for table in tables:
        for column, title in enumerate(table.columns):
            cells = list(map(tidy, table.iloc[:, column]))
            # pandas and R save an index with no heading. One of whole numbers only counts the rows.
            if title or not all(map(str.isdigit, cells)):
                named = list(map(identify, cells))
                n_found = len(set(named) - {None})
                choices.append(((n_found > 0, plain(title) in titles, n_found, table.shape[1]), table, column, named))
    problem = f"{name} needs a header row, and below it a column {titles[0]!r} that names {what}."
    if not choices:
        raise InputError(problem)
    merit, table, column, named = max(choices, key=lambda choice: choice[0])
    is_found, is_titled = merit[:2]
    if not is_found:
        held = f" Its column {table.columns[column]!r} has {listing(table.iloc[:, column], 3)}."
        raise InputError(problem + held * is_titled)
    for other_merit, other, at, other_named in choices:
        if other_merit == merit and not other.equals(table):
            raise InputError(f"Several sheets of {name} name {what}. Pass `pandas.read_excel(path, sheet_name=...)`.")
        if other_merit == merit and other_named != named:
            raise InputError(
                f"In {name}, both {table.columns[column]!r} and {table.columns[at]!r} could name {what}. "
                f"Call the right one {titles[0]!r}, and the other something else."
            )
    return table, column


def _below_header(grid: Grid, titles: Sequence[str], identify: Identify) -> pd.DataFrame:
    """Find the header among the rows above the first key, which may include a title and notes."""
    first = next((at for at, row in enumerate(grid) if any(map(identify, row))), 0)
    titled = [at for at, row in enumerate(grid[:50]) if any(plain(cell) in titles for cell in row)]
    if not (above := titled or list(range(first))):
        return pd.DataFrame()
    top = max(above, key=lambda at: sum(map(bool, grid[at])))
    width = max(map(len, grid[top:]))
    header, *rows = (row + [""] * (width - len(row)) for row in grid[top:])
    body = [[None if cell.lower() in _MISSING else cell for cell in row] for row in rows if row != header]
    return pd.DataFrame(body, columns=header, dtype=object)


def check_spelling(values: pd.Series, what: str, cure: str = "") -> None:
    """Refuse names that differ only in case or a full stop, which would split one group in two."""
    names = pd.Series(values.dropna().unique(), dtype=object)
    folded = names.map(lambda name: unicodedata.normalize("NFKC", name).casefold().rstrip("."))
    if len(alike := names[folded.duplicated(keep=False)]):
        raise InputError(f"{what} has {listing(sorted(alike, key=str.casefold))}. Spell them alike.{cure}")
