"""Writing a result into an object, and finding it again."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np

from scquorum._utils import InputError, MissingResultError, StaleResultError, StaleResultWarning, listing, warn

from ._keys import SCHEMA_VERSION, colors_key
from ._read import Data, is_mudata
from ._storable import storable

_VERSION = version("scquorum")


def _n_values(entry: Any) -> int:
    return sum(map(_n_values, entry.values())) if isinstance(entry, Mapping) else 1


def _is_ours(entry: Any, kind: str | None) -> bool:
    return isinstance(entry, Mapping) and "schema_version" in entry and kind in (None, entry.get("kind"))


def is_result(entry: Any, kind: str | None = None) -> bool:
    """Tell whether a `uns` entry is a whole result of ours, and optionally whether `tl.<kind>` wrote it.

    `anndata.concat` with `uns_merge` can keep just the values that two results share.
    """
    return _is_ours(entry, kind) and _n_values(entry) >= entry.get("n_values", np.inf)


def target(data: Data, key: str, kind: str, *, copy: bool) -> Data:
    """Check, before any work, that a result of `kind` can go under `key`. Return the object to write it to."""
    is_mudata(data)
    if not isinstance(key, str) or not key or "/" in key:
        raise InputError(f"`key_added` must be a name without '/', which h5ad can't store, not {key!r}.")
    if key in data.uns and not _is_ours(data.uns[key], kind):
        raise InputError(f"`uns[{key!r}]` holds something else, which this would erase. Pass another `key_added`.")
    if data.isbacked and copy:
        raise InputError("A backed object can't be copied in memory. Leave `copy=False`, or call `.to_memory()` first.")
    if data.isbacked and data.is_view:
        raise InputError("A view of a backed object can't hold results. Call `.to_memory()` on it first.")
    return data.copy() if copy else data


def store(
    data: Data,
    key: str,
    kind: str,
    *,
    params: Mapping[str, Any],
    obs: Mapping[str, Any] | None = None,
    obsm: Mapping[str, Any] | None = None,
    tables: Mapping[str, Any] | None = None,
    outdated: Sequence[str] = (),
) -> None:
    """Replace every field of the result under `key`. Call it once, when nothing can fail any more.

    `outdated` names `obs` columns to remove even if the record of the run that wrote them is gone, as after `concat`.
    """
    obs, obsm = dict(obs or {}), dict(obsm or {})
    for other, entry in data.uns.items():
        if other != key and is_result(entry) and (taken := set(entry["obs_columns"]) & set(obs) & set(data.obs)):
            raise InputError(
                f"`obs` column {listing(taken)} belongs to the result {other!r}. Pass another `key_added`."
            )
    entry = {
        "schema_version": SCHEMA_VERSION,
        "kind": kind,
        "n_obs": data.n_obs,
        "obs_columns": list(obs),
        "obsm_keys": list(obsm),
        "params": storable({**params, "version": _VERSION}),
        **storable(tables or {}),
    }
    entry["n_values"] = _n_values(entry) + 1
    old = data.uns.get(key, {})
    old_columns, old_arrays = list(old.get("obs_columns", [])), list(old.get("obsm_keys", []))

    # A user's own column of the result's name, such as manual gates, is moved aside.
    if key in obs and key in data.obs and not (is_result(old) and key in old_columns):
        name = f"{key}_previous"
        while name in data.obs:
            name += "_"
        warn(f"`obs[{key!r}]` was there already, and is kept as `obs[{name!r}]`.")
        obs[name] = data.obs[key].array

    # Assigning first makes a view into an object of its own, so that its parent isn't touched.
    data.uns = {**data.uns, key: entry}
    for column in {*old_columns, *outdated, *obs}:
        data.uns.pop(colors_key(column), None)
        if column in data.obs and column not in obs:
            del data.obs[column]
    for name in old_arrays:
        data.obsm.pop(name, None)
    for column, values in obs.items():
        data.obs[column] = values
    for name, values in obsm.items():
        data.obsm[name] = values


def stored(data: Data, key: str, kind: str) -> Mapping[str, Any]:
    """Return what `tl.<kind>` stored under `key`."""
    is_mudata(data)
    entry = data.uns.get(key) if isinstance(key, str) else None
    if not _is_ours(entry, kind):
        others = [name for name, other in data.uns.items() if is_result(other, kind)]
        hint = f"The object has such results under {listing(others)}." if others else f"Run `scq.tl.{kind}` first."
        raise MissingResultError(f"There is no result of `tl.{kind}` under the key {key!r}. {hint}")
    if entry["schema_version"] > SCHEMA_VERSION:
        raise InputError(f"`uns[{key!r}]` was written by a newer scquorum. Upgrade scquorum to read it.")
    if not is_result(entry):
        raise StaleResultError(f"Part of `uns[{key!r}]` is gone, as after joining objects. Run `scq.tl.{kind}` again.")
    return entry


def check_current(data: Data, key: str, *, strict: bool) -> bool:
    """Say so if rows were dropped or added since the result under `key` was made, and return whether it is current.

    `strict` raises, and is for callers that would mix the stored tables with today's rows. Otherwise it warns.
    """
    entry = data.uns[key]
    if entry["n_obs"] == data.n_obs:
        return True
    message = (
        f"`uns[{key!r}]` describes the original run on {entry['n_obs']:,} observations, but the object has been subset "
        f"or extended since and holds {data.n_obs:,}. Rerun `tl.{entry['kind']}`, or use the original object."
    )
    if strict:
        raise StaleResultError(message)
    warn(message, StaleResultWarning)
    return False
