"""Finding, reading and checking spillover matrices."""

from dataclasses import dataclass
from os import PathLike

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._adata import FCS, source_files
from scquorum._tables import Table, read_grids
from scquorum._utils import InputError, listing, suggest

#: A matrix whose condition number is above this counts as singular.
_MAX_CONDITION_NUMBER = 1e10


@dataclass
class Spillover:
    """A spillover matrix, and the part of the data that it applies to."""

    #: Dyes x detectors, with 1 on the diagonal.
    fractions: np.ndarray
    #: The position in `var` of each of its channels.
    columns: np.ndarray
    #: The positions in `obs` of its cells.
    rows: np.ndarray

    def is_identity(self) -> bool:
        return np.array_equal(self.fractions, np.eye(len(self.fractions)))


def given_spillover(adata: AnnData, source: Table) -> Spillover:
    """Return a user's matrix, which applies to all cells."""
    table = _read_file(source) if isinstance(source, str | PathLike) else source
    if not isinstance(table, pd.DataFrame):
        raise InputError("`spillover` must be a DataFrame with the channels as its columns, or the path of a table.")
    if table.empty or table.shape[0] != table.shape[1]:
        raise InputError(f"`spillover` must be square, not {table.shape}. Unmix spectral data before export.")

    has_row_names = not pd.api.types.is_integer_dtype(table.index)
    if has_row_names:
        if set(table.index) != set(table.columns):
            raise InputError(
                f"The rows of `spillover` ({listing(table.index)}) don't name the same channels as its columns."
            )
        if table.columns.is_unique:  # a repeated name is refused below
            table = table.loc[table.columns]
    table = table.set_axis(table.columns)
    return _checked(table, adata.var, np.arange(adata.n_obs), "`spillover`")


def stored_spillovers(adata: AnnData) -> list[Spillover]:
    """Return each file's own matrix."""
    files = {}
    if FCS in adata.uns:
        files = source_files(adata)
    else:
        table = adata.uns.get("meta", {}).get("spill")  # where pytometry and readfcs keep it
        if isinstance(table, pd.DataFrame):
            return [_checked(table, adata.var, np.arange(adata.n_obs), "`uns['meta']['spill']`")]

    lacking = [name for name, (record, _) in files.items() if "spillover" not in record]
    if lacking or not files:
        raise InputError(
            f"There is no whole spillover matrix in {listing(lacking) or 'the object'}. Pass one as `spillover`. "
            "Mass cytometry files, and those exported compensated or unmixed, usually need none."
        )
    spillovers = []
    for name, (record, rows) in files.items():
        spillovers.append(_checked(record["spillover"], adata.var, rows, f"The spillover matrix of {name!r}"))
    return spillovers


def _read_file(path: str | PathLike[str]) -> pd.DataFrame:
    """Read a matrix as text. It may have notes around it, and its rows may or may not start with a name."""
    # The right sheet or separator is the one that splits the most rows into several cells.
    grid = max(read_grids(path), key=_n_rows_with_several_cells)
    filled_rows = [_filled_cells(row) for row in grid]
    width = max(map(len, filled_rows), default=0)
    # The header is the first row that spans the matrix, bar perhaps an empty corner.
    spanning_rows = [row for row in filled_rows if len(row) >= max(2, width - 1)]
    if not spanning_rows:
        return pd.DataFrame()
    header, *rows = spanning_rows

    n_channels = len(rows)
    is_ragged = any(len(row) != width for row in rows)
    if is_ragged or width > n_channels + 1 or len(header) < n_channels:
        raise InputError("`spillover` must be a square table of numbers with the channels in its header row.")
    numbers = []
    for row in rows:
        numbers.append([cell.replace(",", ".") for cell in row[-n_channels:]])
    table = pd.DataFrame(numbers, columns=header[-n_channels:])
    has_row_names = width > n_channels
    table.index = [row[0] for row in rows] if has_row_names else table.columns
    return table


def _filled_cells(row: list[str]) -> list[str]:
    return [cell for cell in row if cell]


def _n_rows_with_several_cells(grid: list[list[str]]) -> int:
    return sum(len(_filled_cells(row)) > 1 for row in grid)


def _checked(table: pd.DataFrame, var: pd.DataFrame, rows: np.ndarray, what: str) -> Spillover:
    """Check a matrix that is indexed by channel. `what` names it in messages."""
    columns = _channel_positions(var, table.index, what)
    fractions = _as_fractions(table, what)
    return Spillover(fractions, columns, rows)


def _channel_positions(var: pd.DataFrame, names: pd.Index, what: str) -> np.ndarray:
    """Return the position in `var` of each name. It may be a marker's or a channel's, and a channel's comes first."""
    channels = var.get("channel", var.index)
    position_of = {}
    for position, marker in enumerate(var.index):
        position_of[_comparable(marker)] = position
    for position, channel in enumerate(channels):
        position_of[_comparable(channel)] = position

    missing = [name for name in names if _comparable(name) not in position_of]
    if missing:
        raise InputError(
            f"{what} names {listing(missing)}, which the object lacks. Compensate before dropping channels, and not "
            f"at all if the file was exported compensated. If it is misspelt: {suggest(missing[0], channels)}"
        )
    positions = [position_of[_comparable(name)] for name in names]
    if len(set(positions)) < len(positions):
        raise InputError(f"{what} names a channel twice: {listing(names, 100)}. Pass a matrix with distinct names.")
    return np.array(positions)


def _comparable(name: object) -> str:
    # FlowJo writes "channel :: marker", and readfcs writes "_" for "/".
    channel, _, _ = str(name).partition(" :: ")
    return channel.replace("/", "_").casefold()


def _as_fractions(table: pd.DataFrame, what: str) -> np.ndarray:
    """Return a matrix as fractions, unless it can't be one of spillover."""
    values = table.apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float)
    is_bad_row = ~np.isfinite(values).all(axis=1)
    if is_bad_row.any():
        raise InputError(f"{what} has a value that is no number in the row of {listing(table.index[is_bad_row])}.")
    if np.allclose(np.diag(values), 100):  # percentages
        values = values / 100
    if not np.allclose(np.diag(values), 1, atol=1e-3):
        raise InputError(f"{what} must have 1 (or 100%) all along its diagonal. An inverted matrix doesn't.")
    if np.linalg.cond(values) > _MAX_CONDITION_NUMBER:
        raise InputError(f"{what} is singular: two dyes can't be told apart. Check the single-stain controls.")
    return values
