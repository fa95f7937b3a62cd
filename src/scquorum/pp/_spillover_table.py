"""A spillover matrix as people save it."""

from os import PathLike

import numpy as np
import pandas as pd

from scquorum._inputs import loose_name
from scquorum._tables import Grid, Table, grid_width, read_grids, without_totals
from scquorum._utils import InputError, listing

_SHAPE = "`spillover` must be a square table of numbers with the channels in its header row, and 0 for a blank."


def square_table(source: Table) -> pd.DataFrame:
    """Return a matrix of dyes x detectors, with the same channels on both sides and in the same order."""
    table = _read_file(source) if isinstance(source, str | PathLike) else source
    if not isinstance(table, pd.DataFrame):
        raise InputError("`spillover` must be a DataFrame with the channels as its columns, or the path of a table.")
    if table.empty:
        raise InputError(_SHAPE)

    if _are_numbered(table.index) or _are_numbered(table.columns):
        if table.shape[0] != table.shape[1]:
            raise InputError(f"`spillover` must be square, not {table.shape}, or name both its rows and its columns.")
        names = table.columns if _are_numbered(table.index) else table.index  # `io.read_fcs` numbers the columns
        return table.set_axis(names).set_axis(names, axis=1)

    column_of = {loose_name(name).removeprefix("comp"): name for name in table.columns}
    table = table.rename(
        index=lambda name: name if name in table else column_of.get(loose_name(name).removeprefix("comp"), name)
    )
    unknown = table.index.difference(table.columns, sort=False)
    if len(unknown):
        raise InputError(
            f"The rows of `spillover` ({listing(unknown)}) don't name the same channels as its columns. Unmix spectral "
            "data before export."
        )
    if not (table.index.is_unique and table.columns.is_unique):
        raise InputError(f"`spillover` names a channel twice: {listing(table.columns, 100)}. Give each its own name.")
    # A detector that has no dye of its own only receives.
    one = table.loc[table.index[0], table.index[0]]
    square = table.astype(object).reindex(table.columns, fill_value=0)
    for name in table.columns.difference(table.index):
        square.loc[name, name] = one
    return square


def as_numbers(table: pd.DataFrame) -> np.ndarray:
    """Return a table's values, with percent signs applied, and NaN for what is no number."""
    if all(pd.api.types.is_numeric_dtype(dtype) for dtype in table.dtypes):
        return table.to_numpy(dtype=float)
    return table.map(_as_number).to_numpy(dtype=float)


def _as_number(cell: object) -> float:
    text = str(cell).strip().replace(",", ".").replace("\u2212", "-")
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return np.nan


def _are_numbered(names: pd.Index) -> bool:
    texts = [str(name) for name in names]
    counts = (list(map(str, range(start, start + len(texts)))) for start in (0, 1))
    return pd.api.types.is_integer_dtype(names) or texts in counts


def _read_file(path: str | PathLike[str]) -> pd.DataFrame:
    """Read a matrix as text. It may have notes around it, and its rows may start with a name or a number."""
    # The right sheet or separator is the one that splits the most rows into several cells.
    grid = max(read_grids(path), key=_n_rows_with_several_cells)
    filled_rows = [[cell for cell in row if cell] for row in without_totals(grid)]
    width = grid_width(filled_rows)
    # The header is the first row that spans the matrix, bar perhaps an empty corner.
    spanning_rows = [row for row in filled_rows if len(row) >= max(2, width - 1)]
    if len(spanning_rows) < 2 or any(len(row) != width for row in spanning_rows[1:]):
        raise InputError(_SHAPE)
    header, *rows = spanning_rows
    header[0] = header[0].lstrip("# ")  # NumPy and FlowUtils write the header as a comment

    if len(header) == width:
        header, rows = _with_names_first(header, rows)
        width = len(header)
    first_cells = pd.Index([row[0] for row in rows])
    are_names = np.isnan([_as_number(cell) for cell in first_cells]).all()
    if len(header) < width or are_names or (width == len(rows) + 1 and _are_numbered(first_cells)):
        return pd.DataFrame([row[1:] for row in rows], first_cells, header[1 - width :])
    return pd.DataFrame(rows, columns=header)


def _with_names_first(header: list[str], rows: Grid) -> tuple[list[str], Grid]:
    """Move the column that names the dyes to the front, and leave out other text, such as remarks."""
    columns = list(zip(*rows, strict=True))
    texts = [place for place, column in enumerate(columns) if np.isnan(list(map(_as_number, column))).all()]
    if not texts:
        return header, rows
    names_at = max(texts, key=lambda place: len(set(columns[place]) & set(header)))
    order = [names_at, *(place for place in range(len(header)) if place not in texts)]
    return [header[place] for place in order], [[row[place] for place in order] for row in rows]


def _n_rows_with_several_cells(grid: Grid) -> int:
    return sum(len(row) - row.count("") > 1 for row in grid)
