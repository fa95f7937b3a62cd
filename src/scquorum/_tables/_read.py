"""Reading a table that has a row for each file, cluster or other thing. Its key column is the one that names them."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple, TypeAlias

import pandas as pd

from scquorum._utils import InputError, listing

from ._grids import Grid, grid_width, read_grids
from ._text import plain, tidy

#: A DataFrame, or the path of a CSV, TSV or xlsx file.
Table: TypeAlias = pd.DataFrame | str | PathLike[str]
#: From a cell to the thing that it names, if it names one.
Identify: TypeAlias = Callable[[str], str | None]

#: "NA", "null" and "None" aren't among these, since they may be a genotype or a treatment.
_MISSING = ("", "n/a", "#n/a", "nan")
#: The number of rows at the top of a file in which the key column's heading is looked for.
_MAX_HEADER_ROWS = 50


class _Merit(NamedTuple):
    """How well a column would do as the key column. An earlier field outweighs all later ones."""

    names_any: bool
    has_title: bool
    n_named: int
    table_width: int


class _Candidate(NamedTuple):
    """A column of one reading of a table, with the thing that each of its cells names."""

    table: pd.DataFrame
    position: int
    heading: str
    named: list[str | None]
    merit: _Merit


def read_table(source: Table, titles: Sequence[str], identify: Identify, what: str) -> pd.DataFrame:
    """Read a table, indexed by its key column.

    That column is the one whose cells `identify` knows. One headed by one of `titles` comes first. `what` describes
    the things in messages. Values from a file are text, and empty cells are NaN.
    """
    if isinstance(source, pd.DataFrame):
        name = "The table"
        readings = [_with_index_as_column(source)]
    elif isinstance(source, str | PathLike):
        name = repr(Path(source).name)
        readings = [_grid_to_table(grid, titles, identify) for grid in read_grids(source) if grid]
    else:
        raise InputError(f"Expected a DataFrame or the path of a CSV, TSV or xlsx file, not {type(source).__name__}.")

    candidates = _candidates(readings, titles, identify)
    key_column = _choose_key_column(candidates, titles[0], name, what)
    table = _set_index(key_column.table, key_column.position)
    _check_headings(table, key_column.position, name)

    table = table.loc[table.index.notna(), table.columns != ""]
    repeated = table.columns[table.columns.duplicated()]
    if len(repeated):
        raise InputError(f"{name} has more than one column called {listing(repeated)}. Rename one.")
    return table


def without_repeats(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Return one row for each key. A key may be listed twice if both rows say the same."""
    rows_as_text = table.astype(str).reset_index(allow_duplicates=True)
    table = table[~rows_as_text.duplicated().to_numpy()]
    conflicting = table.index[table.index.duplicated()]
    if len(conflicting):
        raise InputError(f"{name} has rows that differ for {listing(conflicting.unique())}. Keep one.")
    return table


def _with_index_as_column(table: pd.DataFrame) -> pd.DataFrame:
    """Make the index a column, since it may hold the keys, unless it only numbers the rows."""
    numbers_the_rows = table.index.name is None and pd.api.types.is_integer_dtype(table.index)
    table = table.reset_index(drop=numbers_the_rows, allow_duplicates=True)
    return table.rename(columns=tidy)


def _grid_to_table(grid: Grid, titles: Sequence[str], identify: Identify) -> pd.DataFrame:
    """Return the header and the rows below it, without any repeats of the header."""
    header_row = _find_header(grid, titles, identify)
    if header_row is None:
        return pd.DataFrame()
    grid = grid[header_row:]
    width = grid_width(grid)
    header = _pad(grid[0], width)
    rows = []
    for row in grid[1:]:
        cells = _pad(row, width)
        if cells != header:
            rows.append([None if cell.lower() in _MISSING else cell for cell in cells])
    return pd.DataFrame(rows, columns=header, dtype=object)


def _pad(row: list[str], width: int) -> list[str]:
    return row + [""] * (width - len(row))


def _find_header(grid: Grid, titles: Sequence[str], identify: Identify) -> int | None:
    """Return the number of the header row, which a caption and notes may precede.

    It is the fullest of the rows that hold one of `titles`, or else of the rows above the first key.
    """
    options = []
    for number, row in enumerate(grid[:_MAX_HEADER_ROWS]):
        if any(plain(cell) in titles for cell in row):
            options.append(number)
    if not options:
        for number, row in enumerate(grid):
            if any(identify(cell) for cell in row):
                options = list(range(number))
                break
    if not options:
        return None
    return max(options, key=lambda number: len(grid[number]) - grid[number].count(""))


def _candidates(readings: Sequence[pd.DataFrame], titles: Sequence[str], identify: Identify) -> list[_Candidate]:
    candidates = []
    for table in readings:
        for position, heading in enumerate(table.columns):
            cells = [tidy(cell) for cell in table.iloc[:, position]]
            # pandas and R save an index with no heading. One of whole numbers only counts the rows.
            if not heading and all(cell.isdigit() for cell in cells):
                continue
            named = [identify(cell) for cell in cells]
            n_named = len(set(named) - {None})
            merit = _Merit(
                names_any=n_named > 0,
                has_title=plain(heading) in titles,
                n_named=n_named,
                table_width=table.shape[1],
            )
            candidates.append(_Candidate(table, position, heading, named, merit))
    return candidates


def _choose_key_column(candidates: Sequence[_Candidate], title: str, name: str, what: str) -> _Candidate:
    """Return the best candidate. A tie is refused if the choice would matter."""
    problem = f"{name} needs a header row, and below it a column {title!r} that names {what}."
    if not candidates:
        raise InputError(problem)
    best = max(candidates, key=lambda candidate: candidate.merit)
    if not best.merit.names_any:
        if best.merit.has_title:
            cells = best.table.iloc[:, best.position]
            problem += f" Its column {best.heading!r} has {listing(cells, 3)}."
        raise InputError(problem)

    for other in candidates:
        if other.merit != best.merit:
            continue
        if not other.table.equals(best.table):
            raise InputError(f"Several sheets of {name} name {what}. Pass `pandas.read_excel(path, sheet_name=...)`.")
        if other.named != best.named:
            raise InputError(
                f"In {name}, both {best.heading!r} and {other.heading!r} could name {what}. "
                f"Call the right one {title!r}, and the other something else."
            )
    return best


def _set_index(table: pd.DataFrame, key_position: int) -> pd.DataFrame:
    """Make a column the index. It is given by position, since headings may be empty or repeated."""
    keys = table.iloc[:, key_position].map(tidy, na_action="ignore")
    index = pd.Index(keys, name=table.columns[key_position])
    others = [position for position in range(table.shape[1]) if position != key_position]
    return table.set_axis(index).iloc[:, others]


def _check_headings(table: pd.DataFrame, key_position: int, name: str) -> None:
    """Refuse values with no heading to the right of where the key column was. Those to its left are a saved index."""
    for position in range(key_position, table.shape[1]):
        if table.columns[position]:
            continue
        stray = table.iloc[:, position].dropna()
        if len(stray):
            raise InputError(
                f"In {name}, {stray.iloc[0]!r} in the row of {stray.index[0]!r} has no heading above it. "
                "Add one, or put quotes round a value that holds the separator."
            )
