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
#: The FCS keyword `P<n>RUN` says which run numbered the clusters in a channel.
RUN = "RUN"

_HEADER = ["key", "code", "label"]
_CODE = r"0|-1|[1-9][0-9]{0,5}"
_ANY_CODE = r"-?[0-9]{1,40}"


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
        """Return labels as numbers, and add the new ones to the table. `origin` numbered their clusters."""
        labels = pd.Categorical(column)
        names = [str(name) for name in labels.categories]
        earlier = {label: code for other_key, code, label in self._rows if other_key == tidy(key)}
        if any(is_cluster_number(name) and name in earlier for name in names):
            self.check_same_run(key, origin)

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

    def add_missing(self, key: str, code: int) -> None:
        """Say which number stands for no value in a channel."""
        if (tidy(key), code, "missing") not in self._rows:
            self._rows.append((key, code, "missing"))

    def table(self) -> pd.DataFrame:
        """Return a row for each key and code."""
        return pd.DataFrame(self._rows, columns=_HEADER)

    def check_same_run(self, key: str, origin: int) -> None:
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
        if grid[:1] == [_HEADER] and all(len(row) == len(_HEADER) and re.fullmatch(_ANY_CODE, row[1]) for row in rows):
            return [(key, int(code), label) for key, code, label in rows]
    raise InputError(f"{str(path)!r} is not a table of codes. Write to another folder.")


def _origin_in_file(path: Path, key: str) -> int:
    try:
        file = FcsFile(path)
    except InputError:  # so it isn't one of ours
        return UNKNOWN_ORIGIN
    if key.strip() not in file.channels:
        return UNKNOWN_ORIGIN
    number = file.channels.index(key.strip()) + 1
    return int(file.keywords.get(f"p{number}{RUN.lower()}", UNKNOWN_ORIGIN))
