"""The record of a stored result, and what has become of its rows, labels and inputs since it was made."""

from collections.abc import Mapping
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from scquorum._utils import count, encode

from ._keys import SCHEMA_VERSION, stamp_key
from ._lineage import Lineage, paths, texts
from ._modalities import Data, check_data
from ._schema_1 import from_schema_1, schema_1_entry
from ._schema_2 import from_schema_2
from ._source import Checksums, Source
from ._stamps import NO_ORIGIN, Stamp, as_bytes, checksums, is_stamp


class RowChange(Enum):
    """How the object's rows compare with those of the run. Their order doesn't matter."""

    NONE = auto()
    SUBSET = auto()
    EXTENDED = auto()
    #: Some rows were labelled by another run.
    JOINED = auto()


class FieldChange(Enum):
    """What has become of an `obs` column or an `obsm` entry, on the rows that are left."""

    NONE = auto()
    #: The same groups of rows, under other names.
    RENAMED = auto()
    EDITED = auto()
    REMOVED = auto()
    #: There is no stamp, and the digest can't tell.
    UNKNOWN = auto()


class Record:
    """The entry of `uns` that one of our functions wrote, of whatever kind."""

    def __init__(self, data: Data, key: str, entry: Mapping[str, Any]) -> None:
        self.data = data
        self.key = key
        self._stored = entry
        # These may be missing from an entry that isn't whole.
        self.kind: str = entry.get("kind", "")
        self.obs_columns = texts(entry.get("obs_columns", []))
        self.obsm_keys = texts(entry.get("obsm_keys", []))
        self._compared: dict[str, tuple[FieldChange, dict[str, str]]] = {}

    @cached_property
    def entry(self) -> Mapping[str, Any]:
        """The entry, in today's layout."""
        if self._stored.get("schema_version", 1) >= SCHEMA_VERSION:
            return self._stored
        return from_schema_2(self.data, self._stored)

    @property
    def n_obs(self) -> int:
        """The number of rows of the run."""
        return int(self._stored["n_obs"])

    @property
    def is_newer(self) -> bool:
        """Whether a later release wrote it, in a layout that this one doesn't know."""
        return bool(self._stored.get("schema_version", 1) > SCHEMA_VERSION)

    @cached_property
    def is_whole(self) -> bool:
        """Whether it can be read. `anndata.concat` with `uns_merge` keeps only what the objects' entries share."""
        contents = self._stored.get("lineage", {}).get("contents")
        if contents is None or self.is_newer:
            return False
        return set(texts(contents)) <= set(paths(self._stored))

    @cached_property
    def lineage(self) -> Lineage:
        """Its identity, parents and digest."""
        return Lineage.from_entry(self._stored["lineage"])

    @cached_property
    def row_change(self) -> RowChange:
        """How the rows have changed."""
        n_rows = self.data.n_obs
        if self._stamp is not None and not isinstance(self._own_rows, slice):
            origins = self._stamp.origins()
            if (origins[~self._own_rows] != NO_ORIGIN).any():
                return RowChange.JOINED
            return RowChange.EXTENDED
        if n_rows > self.n_obs:
            return RowChange.EXTENDED
        if n_rows < self.n_obs or self._has_other_sizes():
            return RowChange.SUBSET
        return RowChange.NONE

    def change(self, column: str) -> FieldChange:
        """Tell what has become of an `obs` column that the result wrote or read."""
        return self._compare(column)[0]

    def array_change(self, name: str) -> FieldChange:
        """Tell what has become of an `obsm` entry that the result wrote."""
        if name not in self.data.obsm:
            return FieldChange.REMOVED
        position = len(self.obs_columns) + self.obsm_keys.index(name)
        return self._compare_values(self.data.obsm[name], position)

    @cached_property
    def parents(self) -> list["Record"]:
        """What the object now holds under the keys of the results that this one was made from."""
        if not self.is_whole:
            return []
        found = [find_record(self.data, key) for key in self.lineage.parents]
        return [parent for parent in found if parent is not None and parent.is_whole]

    def ancestors(self) -> dict[str, "Record"]:
        """Return the parents, their parents and so on, by key."""
        found: dict[str, Record] = {}
        waiting = [self]
        while waiting:
            new = {parent.key: parent for parent in waiting.pop().parents if parent.key not in found}
            found |= new
            waiting += new.values()
        return found

    def is_made_from(self, parent: "Record") -> bool:
        """Tell whether that is the very run which this result was made from."""
        return self.lineage.parents.get(parent.key) == parent.lineage.id

    def changed_inputs(self) -> list[str]:
        """Return the columns, and the representations of ours, that it was made from and that have changed since."""
        inputs = self.lineage.inputs
        changed = [column for column in inputs if self.change(column) is FieldChange.EDITED]
        for parent in self.parents:
            if self.is_made_from(parent):
                continue
            # A parent that was run again has changed only if its labels have, wherever the stamp or digest can tell.
            if parent.obs_columns:
                read = [column for column in inputs if column == parent.key or column.startswith(f"{parent.key}_")]
                changed += [name for name in read if self.change(name) in (FieldChange.UNKNOWN, FieldChange.REMOVED)]
            else:
                changed += parent.obsm_keys
        return changed

    def changed_values(self, known: Checksums | None = None) -> list[Source]:
        """Return the matrices that it read and whose values have changed since. One that is gone hasn't.

        With `known`, every row is compared, and the checksums that it lacks are added. Without, this is a spot check.
        """
        if self.row_change in (RowChange.EXTENDED, RowChange.JOINED):  # whose stamps may be laid out otherwise
            return []
        first = len(self.obs_columns) + len(self.obsm_keys) + len(self.lineage.inputs)
        changed = []
        for number, source in enumerate(self.lineage.values):
            then = [self._stamped(first + 2 * number + byte) for byte in range(2)]
            if then[-1] is None:
                continue
            if known is not None and source not in known:
                known[source] = source.checksums(self.data)
            now = source.checksums(self.data, spot_check=True) if known is None else known[source]
            if now is not None and np.ma.filled(np.ma.stack(as_bytes(now)) != then, False).any():
                changed.append(source)
        return changed

    def names(self, column: str) -> dict[str, str]:
        """Return the name that each label of a column has now, by the name that it had in the run."""
        renamed = self._compare(column)[1]
        taken = set(renamed.values())
        names = {}
        for old in self.lineage.digest.get(column, {}):
            if old in renamed:
                names[old] = renamed[old]
            elif old in taken:  # a subset lacks this label, and its name has gone to another
                names[old] = f"{old} (dropped)"
            else:
                names[old] = old
        return names

    def as_written(self, column: str) -> pd.Categorical | None:
        """Return a column of labels as the run saw it, for today's rows, or `None` if that isn't known."""
        codes = self._stamped(self._position(column))
        if codes is None:
            return pd.Categorical(self.data.obs[column]) if column in self.data.obs else None
        names = list(self.lineage.digest.get(column, {}))
        written = np.full(self.data.n_obs, -1, dtype=np.int32)
        written[self._own_rows] = np.where(codes < len(names), codes, -1)
        return pd.Categorical.from_codes(written, names)

    @cached_property
    def _stamp(self) -> Stamp | None:
        array = self.data.obsm.get(stamp_key(self.key))
        return Stamp(array) if is_stamp(array) else None

    @cached_property
    def _own_rows(self) -> np.ndarray | slice:
        """The mask of the rows that this run labelled, or a slice if that is all of them."""
        if self._stamp is None or self._stamp.only_origin() == self.lineage.origin:
            return slice(None)
        return self._stamp.origins() == self.lineage.origin

    def _position(self, column: str) -> int:
        """Return a column's place among the stamp's fields."""
        if column in self.obs_columns:
            return self.obs_columns.index(column)
        return len(self.obs_columns) + len(self.obsm_keys) + self.lineage.inputs.index(column)

    def _stamped(self, position: int) -> np.ndarray | None:
        """Return one field of the stamp, for the run's own rows."""
        if self._stamp is None or position >= self._stamp.n_fields:
            return None
        return self._stamp.field(position)[self._own_rows]

    def _has_other_sizes(self) -> bool:
        """Tell whether as many rows as the run had are other rows all the same, as after a draw with replacement."""
        column = next(iter(self.lineage.digest), None)
        codes = None if column is None else self._stamped(self._position(column))
        if column is None or codes is None:
            return False
        return count(codes).tolist() != list(self.lineage.digest[column].values())

    def _compare(self, column: str) -> tuple[FieldChange, dict[str, str]]:
        """Return what has become of a column, and the present name of each label that is still in use."""
        if column not in self._compared:
            self._compared[column] = self._compare_anew(column)
        return self._compared[column]

    def _compare_anew(self, column: str) -> tuple[FieldChange, dict[str, str]]:
        if column not in self.data.obs:
            return FieldChange.REMOVED, {}
        values = self.data.obs[column]
        position = self._position(column)
        stamped = self._stamped(position)
        is_input = column not in self.obs_columns
        if column not in self.lineage.digest and not is_input:
            return self._compare_values(values.to_numpy(), position), {}

        sizes = self.lineage.digest.get(column, {})
        if stamped is not None:
            labels = pd.Categorical(values)
            if not is_input and labels[self._own_rows].notna().sum() < labels.notna().sum():
                return FieldChange.EDITED, {}  # rows that were added since have labels too
            names = _match_rows(list(sizes), stamped, labels[self._own_rows])
        elif sizes and self.data.n_obs == self.n_obs:
            names = _match_sizes(sizes, values)
        else:
            return FieldChange.UNKNOWN, {}

        if names is None:
            return FieldChange.EDITED, {}
        if all(old == new for old, new in names.items()):
            return FieldChange.NONE, names
        return FieldChange.RENAMED, names

    def _compare_values(self, values: Any, position: int) -> FieldChange:
        """Compare a field that isn't labels, such as a confidence or an embedding."""
        stamped = self._stamped(position)
        if stamped is None:
            return FieldChange.UNKNOWN
        if not isinstance(values, np.ndarray) or values.dtype.kind not in "biuf":
            is_empty = bool(np.all(stamped == -1)) and bool(np.all(pd.isna(values)))  # labels, of which there were none
            return FieldChange.NONE if is_empty else FieldChange.EDITED
        if np.array_equal(checksums(values)[self._own_rows], stamped):
            return FieldChange.NONE
        return FieldChange.EDITED


def _match_rows(old_names: list[str], old_codes: np.ndarray, labels: pd.Categorical) -> dict[str, str] | None:
    """Return each old label's new name, or `None` unless the two put the rows in the very same groups."""
    new_names = texts(labels.categories)
    if new_names == old_names and np.array_equal(labels.codes, old_codes):
        return dict(zip(old_names, new_names, strict=True))
    if old_codes.max(initial=-1) >= len(old_names):
        return None

    # The last place stands for -1, which is no label on both sides.
    new_code_of = np.full(len(old_names) + 1, -1)
    new_code_of[old_codes] = labels.codes
    new_code_of[-1] = -1
    if not np.array_equal(new_code_of[old_codes], labels.codes):
        return None  # a group was split, or unlabelled rows got a label

    in_use = np.flatnonzero(count(old_codes))
    new_codes = new_code_of[in_use]
    if (new_codes < 0).any() or len(np.unique(new_codes)) < len(new_codes):
        return None  # a group lost its label, or two were merged
    return {old_names[old]: new_names[new] for old, new in zip(in_use, new_codes, strict=True)}


def _match_sizes(old_sizes: dict[str, int], values: pd.Series) -> dict[str, str] | None:
    """Do what `_match_rows` does by the labels' sizes alone, for a result that has no stamp."""
    codes, names = encode(values)
    new_sizes = dict(zip(names, count(codes).tolist(), strict=True))
    if new_sizes == old_sizes:
        return {name: name for name in new_sizes}
    if sorted(new_sizes.values()) != sorted(old_sizes.values()):
        return None
    old_by_size = sorted(old_sizes, key=old_sizes.__getitem__)
    new_by_size = sorted(new_sizes, key=new_sizes.__getitem__)
    return dict(zip(old_by_size, new_by_size, strict=True))


def find_record(data: Data, key: object) -> Record | None:
    """Return the record under `key`, whole or not, or `None` if `uns` holds none there."""
    check_data(data)
    if not isinstance(key, str):
        return None
    old = schema_1_entry(data, key)
    if old is not None:
        return Record(data, key, from_schema_1(data, key, old))
    entry = data.uns.get(key)
    # Joining objects of two releases can drop the version.
    if isinstance(entry, Mapping) and ("schema_version" in entry or {"kind", "obs_columns"} <= set(entry)):
        return Record(data, key, entry)
    return None


def all_records(data: Data) -> list[Record]:
    """Return every record in the object, whole or not."""
    check_data(data)
    found = [find_record(data, key) for key in data.uns]
    return [record for record in found if record is not None]


def whole_records(data: Data) -> list[Record]:
    """Return those that can be read."""
    return [record for record in all_records(data) if record.is_whole]


def writer_of(data: Data, column: str) -> Record | None:
    """Return the record of the result that wrote an `obs` column, if one did."""
    for record in whole_records(data):
        if column in record.obs_columns:
            return record
    return None
