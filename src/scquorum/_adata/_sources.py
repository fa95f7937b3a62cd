"""Where cells and labels came from: the FCS files behind an object, and the values behind a column."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from scquorum._utils import InputError, MissingResultError, listing, rows_by_code

from ._checks import parents_of
from ._columns import group_codes
from ._modalities import Data
from ._nesting import copied_result
from ._records import FCS, file_records
from ._result import writer_of

#: These `obs` columns say which event of which file a cell is.
FILE, EVENT = "file", "event"
#: The `obs` column with the start of the file's SHA-256, which tells files of one name apart after objects are joined.
FILE_ID = "file_id"

_FEATURE_PARAMS = ("layer", "use_rep", "markers", "excluded")


def source_files(adata: Data) -> dict[str, tuple[Mapping[str, Any], np.ndarray]]:
    """Return the record of each FCS file that still has cells in the object, with the positions of those cells."""
    missing = [column for column in (FILE, FILE_ID, EVENT) if column not in adata.obs]
    if missing:
        raise MissingResultError(
            f"`obs` lacks {listing(missing)}, which says where each cell came from. "
            "Read the files with `scq.io.read_fcs`, and keep its columns."
        )
    file_codes, names = group_codes(adata, FILE, FILE)
    records = file_records(adata)
    unknown = [name for name in names if name not in records]
    if unknown:
        raise MissingResultError(
            f"`uns[{FCS!r}]` has no record of {listing(unknown)}. Read all files in one call of `scq.io.read_fcs`, "
            "or join objects with `anndata.concat(..., merge='same', uns_merge='unique')`."
        )

    id_codes, ids = group_codes(adata, FILE_ID, FILE_ID)
    files = {}
    for name, rows in zip(names, rows_by_code(file_codes, len(names)), strict=True):
        checksum = records[name].get("sha256", "")
        if not all(checksum.startswith(file_id) for file_id in ids[np.unique(id_codes[rows])]):
            raise InputError(
                f"The object was joined from different files called {name!r}, so their records are mixed up. Read all "
                "files in one call of `scq.io.read_fcs`, which names them apart, or pass each part before joining."
            )
        files[name] = (records[name], rows)
    return files


def feature_params(data: Data, column: str) -> dict[str, Any]:
    """Return what `features_of` needs to find the values behind a column of labels, or nothing if no run made it."""
    result = writer_of(data, column)
    if result is None or "markers" not in result.params:
        return {}
    return {name: result.params.get(name) for name in _FEATURE_PARAMS}


def defining_markers(data: Data, column: str) -> set[str]:
    """Return the markers by which a column's cells were clustered or named, as far as that is recorded."""
    first = writer_of(data, column) or copied_result(data, column)
    waiting = [] if first is None else [first]
    seen = {result.key for result in waiting}
    markers: set[str] = set()
    while waiting:
        result = waiting.pop()
        if result.params.get("use_rep") is None:
            markers.update(map(str, result.params.get("markers", [])))
        if result.kind == "identify":
            markers.update(result["terms"]["marker"])
        parents = [parent for parent in parents_of(result) if parent.key not in seen]
        seen.update(parent.key for parent in parents)
        waiting += parents
    return markers
