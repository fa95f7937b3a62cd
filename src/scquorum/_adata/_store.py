"""Writing a result into an object. This is the one place that replaces a field, and it replaces only our own."""

from collections.abc import Collection, Mapping, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from scquorum._utils import InputError, listing, warn

from ._keys import SCHEMA_VERSION, colors_key, stamp_key
from ._lineage import Lineage, identity, paths
from ._modalities import Data
from ._record import FieldChange, Record, RowChange, find_record, whole_records
from ._source import Checksums, Source
from ._stamps import Labels, as_bytes, checksums, is_stamp, make_stamp, origin_of_id
from ._storable import is_storable_name, storable
from ._transaction import all_or_nothing

_VERSION = version("scquorum")


def check_key(data: Data, key: str, kind: str) -> None:
    """Refuse a key under which a result of `kind` can't be stored."""
    old = find_record(data, key)
    if not is_storable_name(key):
        raise InputError(f"`key_added` must be a name without '/', which h5ad can't store, not {key!r}.")
    if key in data.uns and (old is None or old.kind != kind):
        held = "something else" if old is None else f"something else, a result of `{old.kind}`"
        raise InputError(f"`uns[{key!r}]` holds {held}, which this would erase. Pass another `key_added`.")
    if data.isbacked and data.is_view:
        raise InputError("A view of a backed object can't hold results. Call `.to_memory()` on it first.")


def store(
    data: Data,
    key: str,
    kind: str,
    params: Mapping[str, Any],
    tables: Mapping[str, Any],
    obs: Mapping[str, Any],
    obsm: Mapping[str, Any],
    *,
    inputs: Sequence[str] = (),
    values: Checksums | None = None,
    parents: Mapping[str, str] | None = None,
    origin: int | None = None,
    outdated: Sequence[str] = (),
) -> None:
    """Replace every field of the result under `key`, or none.

    Parameters
    ----------
    data, key, kind
        As for `check_key`.
    params, tables, obs, obsm
        The arguments that decide the result, and what to store. A column of labels is a Categorical.
    inputs, values
        The `obs` columns of labels and the matrices that it was made from. The results that wrote them are its parents.
    parents
        The identities of further parents, by key.
    origin
        For labels that were carried over, the origin of their cluster numbers.
    outdated
        Columns that an earlier run may have left, and that would be taken for this one's.
    """
    inputs = [column for column in dict.fromkeys(inputs) if column not in obs]
    read = {source: np.asarray(sums) for source, sums in (values or {}).items() if sums is not None}
    params = storable(params)
    check_free(data, key, obs, obsm)

    # The stamp has a field for each column and array written, one for each column read, and two for each matrix.
    labels = {column: Labels.of(own) for column, own in obs.items() if isinstance(own, pd.Categorical)}
    labels |= {column: Labels.of(data.obs[column]) for column in inputs}
    fields = [labels[column].codes if column in labels else checksums(own) for column, own in obs.items()]
    array_checksums = [checksums(array) for array in obsm.values()]
    fields += array_checksums
    fields += [labels[column].codes for column in inputs]
    fields += [byte for sums in read.values() for byte in as_bytes(sums)]

    representations = [source.use_rep for source in read if source.modality is None]
    parents = {**_parents(data, key, inputs, representations), **(parents or {})}
    facts = {
        "kind": kind,
        "params": params,
        "parents": parents,
        "sizes": [own.sizes for own in labels.values()],
        # Two data sets can give clusters of the same sizes. Counts don't depend on the order of the rows.
        "arrays": [np.bincount(sums.view(np.uint8)) for sums in [*array_checksums, *read.values()]],
    }
    own_id = identity(facts)
    old = find_record(data, key)
    if old is not None and old.is_whole and old.lineage.id != own_id and _is_same_run(old, params, parents, obs, read):
        own_id = old.lineage.id  # which an earlier release digested from other facts
    has_own_numbers = origin is None
    if origin is None:
        origin = origin_of_id(own_id)
    digest = {column: dict(zip(own.names, own.sizes, strict=True)) for column, own in labels.items()}
    entry = {
        "schema_version": SCHEMA_VERSION,
        "kind": kind,
        "n_obs": data.n_obs,
        "obs_columns": list(obs),
        "obsm_keys": list(obsm),
        "has_own_numbers": has_own_numbers,
        "params": {**params, "version": _VERSION},
        "lineage": storable(Lineage(own_id, origin, parents, inputs, digest, list(read)).to_entry()),
        **storable(tables),
    }
    entry["lineage"]["contents"] = list(paths(entry))
    stamp = make_stamp(origin, fields, data.n_obs)
    with all_or_nothing(data):
        _replace_fields(data, key, entry, dict(obs), {**obsm, stamp_key(key): stamp}, outdated)


def discard(data: Data, key: str, kind: str) -> None:
    """Remove the result under `key`, if it is of this kind. Fields that the user has changed are set aside."""
    old = find_record(data, key)
    if old is not None and old.kind == kind:
        _replace_fields(data, key, {}, {}, {}, [])
        del data.uns[key]
        data.obsm.pop(stamp_key(key), None)


def _is_same_run(
    old: Record,
    params: Mapping[str, Any],
    parents: Mapping[str, str],
    obs: Mapping[str, Any],
    read: Mapping[Source, np.ndarray],
) -> bool:
    """Tell whether a result has the parents, values, parameters and labels of the one that it replaces."""
    if old.row_change is not RowChange.NONE or old.lineage.parents != parents or old.changed_values({**read}):
        return False
    then = old.entry["params"]
    compared = [name for name in params if name in then and name != "allow_raw"]
    if identity({name: then[name] for name in compared}) != identity({name: params[name] for name in compared}):
        return False
    labels = {column: own for column, own in obs.items() if isinstance(own, pd.Categorical)}
    for column, own in labels.items():
        written = old.as_written(column) if column in old.obs_columns else None
        if written is None or not np.array_equal(Labels.of(written).codes, Labels.of(own).codes):
            return False
    return bool(labels)


def _parents(data: Data, key: str, inputs: Collection[str], representations: Collection[str | None]) -> dict[str, str]:
    parents = {}
    for other in whole_records(data):
        wrote_input = any(column in inputs for column in other.obs_columns)
        wrote_values = any(name in representations for name in other.obsm_keys)
        if other.key != key and (wrote_input or wrote_values):
            parents[other.key] = other.lineage.id
    return parents


def check_free(data: Data, key: str, obs: Collection[str], obsm: Collection[str]) -> None:
    """Refuse fields that belong to another result than the one under `key`."""
    for other in whole_records(data):
        if other.key == key:
            continue
        taken = [column for column in other.obs_columns if column in obs and column in data.obs]
        taken += [name for name in other.obsm_keys if name in obsm and name in data.obsm]
        if taken:
            raise InputError(f"{listing(taken)} belongs to the result {other.key!r}. Pass another `key_added`.")


def _replace_fields(
    data: Data, key: str, entry: dict[str, Any], obs: dict[str, Any], obsm: dict[str, Any], outdated: Sequence[str]
) -> None:
    """Remove the old result's fields and write the new ones. Whatever is in the way and isn't ours is set aside."""
    old = find_record(data, key)
    others = {column for other in whole_records(data) if other.key != key for column in other.obs_columns}
    old_columns = [*obs, *outdated, *(old.obs_columns if old else [])]
    old_columns = [column for column in dict.fromkeys(old_columns) if column in data.obs and column not in others]
    old_arrays = [*obsm, *(old.obsm_keys if old else [])]
    old_arrays = [name for name in dict.fromkeys(old_arrays) if name in data.obsm]

    users_columns = [column for column in old_columns if not _is_our_column(old, column, obs.get(column))]
    users_arrays = [name for name in old_arrays if not _is_our_array(data, old, name, obsm.get(name))]
    column_moves = _free_names(users_columns, {*data.obs, *obs})
    array_moves = _free_names(users_arrays, {*data.obsm, *obsm})
    _warn_of_moves({"obs": column_moves, "obsm": array_moves})

    # Assigning first makes a view into an object of its own, so that its parent isn't touched.
    data.uns = {**data.uns, key: entry}
    for column, new_name in column_moves.items():
        data.obs[new_name] = data.obs[column].array
        if colors_key(column) in data.uns:
            data.uns[colors_key(new_name)] = data.uns[colors_key(column)]
    for name, new_name in array_moves.items():
        data.obsm[new_name] = data.obsm[name]

    table: pd.DataFrame = data.obs
    for column in {*old_columns, *obs}:
        data.uns.pop(colors_key(column), None)
        if column not in obs:
            del table[column]
    for name in old_arrays:
        del data.obsm[name]
    for column, values in obs.items():
        table[column] = values
    for name, values in obsm.items():
        data.obsm[name] = values


def _is_our_column(old: Record | None, column: str, new_values: Any) -> bool:
    """Tell whether a column can go: it is as an earlier run wrote it, names included."""
    if old is None or not old.is_whole or column not in old.obs_columns:
        return False
    change = old.change(column)
    if change is not FieldChange.UNKNOWN:
        return change is FieldChange.NONE
    values = old.data.obs[column]
    if new_values is None:
        return False
    if np.array_equal(values.astype(str), pd.Series(new_values).astype(str)):
        return True
    is_score = pd.api.types.is_float_dtype(values) and bool(values.dropna().between(0, 1).all())
    return is_score and _goes_with_intact_labels(old, values, new_values)


def _is_our_array(data: Data, old: Record | None, name: str, new_values: np.ndarray | None) -> bool:
    """Tell the same of an entry of `obsm`."""
    values = data.obsm[name]
    if is_stamp(values):
        return True
    if old is None or not old.is_whole or name not in old.obsm_keys:
        return False
    change = old.array_change(name)
    if change is not FieldChange.UNKNOWN:
        return change is FieldChange.NONE
    if new_values is None or not isinstance(values, np.ndarray):
        return False
    return np.array_equal(values, new_values, equal_nan=True) or _goes_with_intact_labels(old, values, new_values)


def _goes_with_intact_labels(old: Record, values: Any, new_values: Any) -> bool:
    """Without a stamp, numbers are taken for ours if they have the type that we write, and their labels are ours."""
    if values.dtype != new_values.dtype or not old.obs_columns:
        return False
    return old.change(old.obs_columns[0]) is FieldChange.NONE


def _free_names(names: Sequence[str], taken: Collection[str]) -> dict[str, str]:
    """Return the name under which to keep each field."""
    moves = {}
    for name in names:
        new_name = f"{name}_previous"
        while new_name in taken:
            new_name += "_"
        moves[name] = new_name
    return moves


def _warn_of_moves(moves: Mapping[str, Mapping[str, str]]) -> None:
    sentences = []
    for slot, own in moves.items():
        sentences += [f"`{slot}[{name!r}]` is kept as `{slot}[{new_name!r}]`" for name, new_name in own.items()]
    if sentences:
        warn(f"The object held values that may be yours where the result goes. {'; '.join(sentences)}.")
