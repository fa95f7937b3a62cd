"""Writing tables that are safe to open in a spreadsheet."""

import re
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from scquorum._tables import FORMULA
from scquorum._utils import InputError, check_choice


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
    path, frame = Path(path).expanduser(), pd.DataFrame(table)
    check_choice("path's ending", path.suffix.lower(), (".csv", ".tsv", ".xlsx"))
    if path.exists() and not overwrite:
        raise InputError(f"{str(path)!r} exists. Choose another name, or pass `overwrite=True`.")
    index = not isinstance(frame.index, pd.RangeIndex) or frame.index.name is not None
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
        draft = Path(scratch, f"table{path.suffix.lower()}")
        if draft.suffix == ".xlsx":
            with pd.ExcelWriter(draft, engine="openpyxl") as writer:
                frame.to_excel(writer, index=index, merge_cells=False)
                for row in writer.book.active.iter_rows():
                    for cell in row:
                        if isinstance(cell.value, str):
                            cell.data_type = "s"
        else:
            frame = frame.astype(object).map(_as_text).rename(index=_as_text, columns=_as_text)
            frame = frame.rename_axis(index=list(map(_as_text, frame.index.names)))
            # Excel takes a file for UTF-8 only if it has the byte order mark.
            frame.to_csv(draft, sep="," if draft.suffix == ".csv" else "\t", index=index, encoding="utf-8-sig")
        draft.replace(path)


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and re.match(FORMULA, value) else value
