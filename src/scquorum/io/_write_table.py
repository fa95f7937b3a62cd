"""Writing tables that are safe to open in a spreadsheet."""

import re
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from scquorum._tables import FORMULA
from scquorum._utils import InputError, check_choice

_SEPARATORS = {".csv": ",", ".tsv": "\t"}


def write_table(table: pd.DataFrame | pd.Series, path: str | PathLike[str], *, overwrite: bool = False) -> None:
    """Write a table for a spreadsheet, with names kept as text.

    In xlsx every name is a text cell. CSV and TSV have no types, so a name that would run as a formula gets an
    apostrophe in front. Only xlsx stops a spreadsheet from turning "007" or "1-2" into a number or a date.

    Parameters
    ----------
    table
        Any table, such as one from `get`. Its index is written too, unless it only numbers the rows.
    path
        A file ending in .csv, .tsv or .xlsx.
    overwrite
        Replace the file if it exists.

    Examples
    --------
    >>> import scquorum as scq
    >>> path = getfixture("tmp_path") / "counts.csv"
    >>> adata = scq.datasets.simulate(80, n_populations=2)
    >>> scq.io.write_table(scq.get.frequencies(adata, key="population", counts=True), path)
    >>> print(path.read_text("utf-8-sig"), end="")
    sample,pop0,pop1
    donor0,50,30
    """
    path = Path(path).expanduser()
    frame = pd.DataFrame(table)
    suffix = path.suffix.lower()
    check_choice("path's ending", suffix, (".csv", ".tsv", ".xlsx"))
    if path.exists() and not overwrite:
        raise InputError(f"{str(path)!r} exists. Choose another name, or pass `overwrite=True`.")
    with_index = not isinstance(frame.index, pd.RangeIndex) or frame.index.name is not None

    # The file takes its place only when it is whole, so a failure leaves an earlier one as it was.
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
        draft = Path(scratch, f"table{suffix}")
        if suffix == ".xlsx":
            _write_workbook(frame, draft, with_index=with_index)
        else:
            _write_text(frame, draft, _SEPARATORS[suffix], with_index=with_index)
        draft.replace(path)


def _write_workbook(frame: pd.DataFrame, path: Path, *, with_index: bool) -> None:
    with pd.ExcelWriter(path, engine="openpyxl") as writer:
        frame.to_excel(writer, index=with_index, merge_cells=False)
        # openpyxl takes text that starts with "=" for a formula, unless the cell's type is "s", for string.
        for row in writer.book.active.iter_rows():
            for cell in row:
                if isinstance(cell.value, str):
                    cell.data_type = "s"


def _write_text(frame: pd.DataFrame, path: Path, separator: str, *, with_index: bool) -> None:
    frame = frame.astype(object).map(_escape_formula)
    frame = frame.rename(index=_escape_formula, columns=_escape_formula)
    index_names = [_escape_formula(name) for name in frame.index.names]
    frame = frame.rename_axis(index=index_names)
    # Excel takes a file for UTF-8 only if it has the byte order mark.
    frame.to_csv(path, sep=separator, index=with_index, encoding="utf-8-sig")


def _escape_formula(value: Any) -> Any:
    if isinstance(value, str) and re.match(FORMULA, value):
        return f"'{value}"
    return value
