"""Reading a CSV, TSV or xlsx file as rows of text, before anything is known about its header."""

import csv
import io
import re
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from scquorum._utils import InputError

from ._text import plain, tidy, unescape_formulas

#: Rows of cells. The rows may differ in length.
Grid: TypeAlias = list[list[str]]

_MAX_MEGABYTES = 5
_MAX_CELLS = 10**6
_SEPARATORS = (",", ";", "\t", "|")
_TOTAL_TITLES = ("total", "totals", "grandtotal", "subtotal", "sum", "count", "counts")


def read_grids(source: str | PathLike[str]) -> list[Grid]:
    """Return each way to read a file as rows of text: one for each sheet, or for each separator."""
    path = Path(source).expanduser()
    if not path.is_file():
        raise InputError(f"There is no table at {str(path)!r}.")
    if path.stat().st_size > _MAX_MEGABYTES * 2**20:
        raise InputError(f"{path.name!r} is over {_MAX_MEGABYTES} MB, too large for this table. Check the path.")

    is_workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    try:
        grids = _read_sheets(path) if is_workbook else _read_with_each_separator(path)
    except Exception as error:  # openpyxl raises many kinds
        raise InputError(
            f"{path.name!r} is neither UTF-8 text nor an xlsx workbook ({error}). Save it as 'CSV UTF-8' or as xlsx."
        ) from error

    # A sheet or separator that gives a vast, ragged grid is not the table, and would be slow to search.
    grids = [grid for grid in grids if len(grid) * grid_width(grid) <= _MAX_CELLS]
    if not grids:
        raise InputError(f"{path.name!r} has over {_MAX_CELLS:,} cells, too many for this table. Check the path.")
    return [_clean(grid) for grid in grids]


def grid_width(grid: Grid) -> int:
    """Return the length of the longest row."""
    return max(map(len, grid), default=0)


def without_totals(rows: Grid) -> Grid:
    """Leave out a spreadsheet's rows of sums or counts, which would pass for values. "Total T cells" isn't one."""
    titles = [plain(next((cell for cell in row if re.search(r"[^\W\d]", cell)), "")) for row in rows]
    return [row for row, title in zip(rows, titles, strict=True) if title not in _TOTAL_TITLES] or rows


def _read_sheets(path: Path) -> list[Grid]:
    import openpyxl

    book = openpyxl.load_workbook(path, data_only=True)
    for sheet in book.worksheets:
        if sheet.max_row * sheet.max_column <= _MAX_CELLS:
            _fill_merged_cells(sheet)
    sheets = pd.read_excel(book, sheet_name=None, header=None, dtype=str, na_filter=False, engine="openpyxl")
    return [sheet.to_numpy().tolist() for sheet in sheets.values()]


def _fill_merged_cells(sheet: Any) -> None:
    """Give every cell of a merged range its value, unless it is a caption with its rows to itself."""
    for merged in list(sheet.merged_cells.ranges):
        sheet.unmerge_cells(merged.coord)
        rows = sheet.iter_rows(merged.min_row, merged.max_row, values_only=True)
        if sum(value is not None for row in rows for value in row) > 1:
            value = sheet.cell(merged.min_row, merged.min_col).value
            for row, column in merged.cells:
                sheet.cell(row, column).value = value


def _read_with_each_separator(path: Path) -> list[Grid]:
    text = path.read_text(encoding="utf-8-sig")
    grids = []
    for separator in _SEPARATORS:
        rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        grids.append(list(rows))
    return grids


def _clean(grid: Grid) -> Grid:
    """Tidy each cell, and drop empty rows."""
    rows = []
    for row in grid:
        cells = [tidy(unescape_formulas(str(cell).strip())) for cell in row]
        if any(cells):
            rows.append(cells)
    return rows
