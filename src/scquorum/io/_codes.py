"""The numbers that stand for labels in a folder of FCS files."""

import itertools
import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from scquorum._adata import UNKNOWN_ORIGIN, is_cluster_number
from scquorum._tables import read_grids, tidy
from scquorum._utils import InputError, StaleResultError

from ._file import FcsFile

CODES = "codes.csv"
NO_LABEL = -1

_HEADER = ["key", "code", "label"]
_CODE = r"0|-1|[1-9][0-9]{0,5}"


def origin_keyword(channel_number: int) -> str:
    """Name the FCS keyword that says which run numbered the clusters in a channel."""
    return f"p{channel_number}run"


class Codes:
    """The table of codes of a folder. Files that stay in the folder rely on its rows, so those are kept.

    A subset of the cells may lack a label, and numbering each subset afresh would give one number two meanings.
    """

    def __init__(self, folder: Path, replaced: Collection[str]) -> None:
        self._staying = [path for path in sorted(folder.glob("*.fcs")) if path.name not in replaced]
        #: Whether the table starts empty, and so replaces any that is there.
        self.is_new = not (self._staying and (folder / CODES).is_file())
        self._rows = [] if self.is_new else _read_rows(folder / CODES)

    def encode(self, key: str, column: pd.Series, origin: int) -> np.ndarray:
        """Return a column as numbers, and add its new labels to the table. `origin` numbered its clusters."""
        if pd.api.types.is_integer_dtype(column):
            self._check_same_run(key, origin)
        if pd.api.types.is_numeric_dtype(column):
            return column.to_numpy(np.float32, na_value=NO_LABEL)
        labels = pd.Categorical(column)
        names = [str(name) for name in labels.categories]
        earlier = {label: code for other_key, code, label in self._rows if other_key == tidy(key)}
        if any(is_cluster_number(name) and name in earlier for name in names):
            self._check_same_run(key, origin)

        keep_numbers = all(re.fullmatch(_CODE, name) for name in [*names, *earlier])
        free_codes = (code for code in itertools.count() if code not in earlier.values())
        codes = []
        for name in names:
            if tidy(name) in earlier:
                codes.append(earlier[tidy(name)])
                continue
            codes.append(int(name) if keep_numbers else next(free_codes))
            self._rows.append((key, codes[-1], name))
        return np.array([*codes, NO_LABEL], np.float32)[labels.codes]

    def table(self) -> pd.DataFrame:
        """Return a row for each key and code."""
        return pd.DataFrame(self._rows, columns=_HEADER)

    def _check_same_run(self, key: str, origin: int) -> None:
        """Refuse to let a cluster number stand for clusters of two runs."""
        if origin == UNKNOWN_ORIGIN:
            return
        for path in self._staying:
            earlier_origin = _origin_in_file(path, key)
            if earlier_origin == origin:
                return  # and the folder's other files were checked against this one
            if earlier_origin != UNKNOWN_ORIGIN:
                raise StaleResultError(
                    f"{str(path)!r} holds {key!r} from another run, whose cluster numbers mean other cells, so the two "
                    f"can't share {CODES}. Write to another folder, or label these cells from that run with "
                    "`scq.tl.ingest`."
                )


def _read_rows(path: Path) -> list[tuple[str, int, str]]:
    for grid in read_grids(path):
        rows = grid[1:]
        if grid[:1] == [_HEADER] and all(len(row) == len(_HEADER) and re.fullmatch(_CODE, row[1]) for row in rows):
            return [(key, int(code), label) for key, code, label in rows]
    raise InputError(f"{str(path)!r} is not a table of codes. Write to another folder.")


def _origin_in_file(path: Path, key: str) -> int:
    try:
        file = FcsFile(path)
    except InputError:  # so it isn't one of ours
        return UNKNOWN_ORIGIN
    if key.strip() not in file.channels:
        return UNKNOWN_ORIGIN
    keyword = origin_keyword(file.channels.index(key.strip()) + 1)
    return int(file.keywords.get(keyword, UNKNOWN_ORIGIN))
