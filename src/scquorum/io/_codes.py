"""The numbers that stand for labels in a folder of FCS files."""

import itertools
import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from scquorum._tables import read_grids, tidy
from scquorum._utils import InputError

CODES = "codes.csv"
NO_LABEL = -1

_HEADER = ["key", "code", "label"]
_CODE = r"0|-1|[1-9][0-9]{0,5}"


class Codes:
    """The table of codes of a folder. Files that stay in the folder rely on its rows, so those are kept.

    A subset of the cells may lack a label, and numbering each subset afresh would give one number two meanings.
    """

    def __init__(self, folder: Path, replaced: Collection[str]) -> None:
        self._rows: list[tuple[str, int, str]] = []
        others = any(path.name not in replaced for path in folder.glob("*.fcs"))
        #: Whether the table starts empty, and so replaces any that is there.
        self.is_new = not (others and (folder / CODES).is_file())
        if not self.is_new:
            rows = next((grid[1:] for grid in read_grids(folder / CODES) if grid[:1] == [_HEADER]), None)
            if rows is None or not all(len(row) == len(_HEADER) and re.fullmatch(_CODE, row[1]) for row in rows):
                raise InputError(f"{str(folder / CODES)!r} is not a table of codes. Write to another folder.")
            self._rows = [(key, int(code), label) for key, code, label in rows]

    def encode(self, key: str, column: pd.Series) -> np.ndarray:
        """Return a column as numbers, and add its new labels to the table."""
        if pd.api.types.is_numeric_dtype(column):
            return column.to_numpy(np.float32, na_value=NO_LABEL)
        labels = pd.Categorical(column)
        names = [str(name) for name in labels.categories]
        earlier = {label: code for other, code, label in self._rows if other == tidy(key)}
        taken = set(earlier.values())
        is_numbered = all(re.fullmatch(_CODE, name) for name in [*names, *earlier])
        free = (code for code in itertools.count() if code not in taken)
        codes = [
            earlier[tidy(name)] if tidy(name) in earlier else int(name) if is_numbered else next(free) for name in names
        ]
        self._rows += [(key, code, name) for code, name in zip(codes, names, strict=True) if code not in taken]
        return np.array([*codes, NO_LABEL], np.float32)[labels.codes]

    def table(self) -> pd.DataFrame:
        """Return a row for each key and code."""
        return pd.DataFrame(self._rows, columns=_HEADER)
