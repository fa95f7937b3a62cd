"""The record of each FCS file, as a dict or, in a study of many files, as JSON text.

anndata saves each value and each column of a table as an array of its own, which takes milliseconds and kilobytes.
"""

import json
from collections import UserDict
from collections.abc import Mapping
from typing import Any

import pandas as pd

from ._modalities import Data

#: `uns[FCS][file]` describes each file.
FCS = "fcs"
#: The entries of a file's record that hold its matrix, or say what is wrong with it.
SPILLOVER, MALFORMED = "spillover", "spillover_problem"

_MOST_AS_DICTS = 200
_TABLES = ("keywords", SPILLOVER)


def records_to_store(records: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Return the value of `uns[FCS]`."""
    if len(records) <= _MOST_AS_DICTS:
        return records
    return {name: json.dumps(record, default=_as_lists, separators=(",", ":")) for name, record in records.items()}


def _as_lists(table: pd.DataFrame) -> dict[str, Any]:
    return {"index": table.index.tolist(), "columns": table.columns.tolist(), "data": table.to_numpy().tolist()}


class _ParsedRecord(UserDict[str, Any]):
    """A record from JSON text. Its tables are slow to build, so that waits until they are asked for."""

    def __getitem__(self, name: str) -> Any:
        value = self.data[name]
        return pd.DataFrame(**value) if name in _TABLES else value


def file_records(data: Data) -> dict[str, Mapping[str, Any]]:
    """Return each file's record."""
    stored = data.uns.get(FCS)
    if not isinstance(stored, Mapping):
        return {}
    return {
        name: _ParsedRecord(json.loads(record)) if isinstance(record, str) else record
        for name, record in stored.items()
    }
