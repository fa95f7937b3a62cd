"""The refusals and warnings that keep the results of different runs apart."""

from collections.abc import Iterable

from scquorum._utils import InputError, MissingResultError, StaleResultError, StaleResultWarning, listing, warn

from ._modalities import Data
from ._result import FieldChange, Result, RowChange, find_result, whole_results

_UNVERIFIED = (FieldChange.UNKNOWN, FieldChange.REMOVED)
_PREPROCESSING = ("harmony", "join_modalities")
_DEFAULT_KEYS = {
    "annotate": "cell_type",
    "consensus_partition": "consensus",
    "differential_abundance": "abundance",
    "differential_state": "state",
    "evaluate": "evaluation",
    "harmony": "X_harmony",
    "identify": "cell_type",
    "join_modalities": "X_joint",
}


def renewal(result: Result) -> str:
    """Name the call that makes a result anew."""
    namespace = "pp" if result.kind in _PREPROCESSING else "tl"
    function = f"`scq.{namespace}.{result.kind}`"
    if result.key == _DEFAULT_KEYS.get(result.kind, result.kind):
        return f"Run {function} again"
    return f"Run {function} again with `key_added={result.key!r}`"


def stored(data: Data, key: str, *kinds: str) -> Result:
    """Return the result under `key`, which `tl.<kind>` must have written for one of these kinds."""
    result = find_result(data, key)
    if result is None or result.kind not in kinds:
        others = [other.key for other in whole_results(data) if other.kind in kinds]
        # The key "state" is that of `differential_state`.
        kind = next((kind for kind in kinds if kind.endswith(f"_{key}")), kinds[0])
        hint = f"Run `scq.tl.{kind}` first."
        if others:
            hint = f"The object has such results under {listing(others)}."
        raise MissingResultError(f"There is no result of `tl.{kind}` under the key {key!r}. {hint}")
    if result.is_newer:
        raise InputError(f"`uns[{key!r}]` was written by a newer scquorum. Upgrade scquorum to read it.")
    if not result.is_whole:
        raise StaleResultError(f"Part of `uns[{key!r}]` is gone, as after joining objects. {renewal(result)}.")
    return result


def parents_of(result: Result) -> list[Result]:
    """Return what the object now holds under the keys of a result's parents."""
    if not result.is_whole:
        return []
    found = [find_result(result.data, key) for key in result.lineage.parents]
    return [parent for parent in found if parent is not None and parent.is_whole]


def changed_inputs(result: Result) -> list[str]:
    """Return the columns and representations that a result was made from, and that have changed since."""
    inputs = result.lineage.inputs
    changed = [column for column in inputs if result.change(column) is FieldChange.EDITED]
    for parent in parents_of(result):
        if parent.lineage.id == result.lineage.parents[parent.key]:
            continue
        # A parent that was run again has changed only if its labels have, wherever the stamp or digest can tell.
        if parent.obs_columns:
            changed += [column for column in _read_from(parent, inputs) if result.change(column) in _UNVERIFIED]
        else:
            changed += parent.obsm_keys
    return changed


def _read_from(parent: Result, inputs: list[str]) -> list[str]:
    """Return the inputs that came from a parent, whose new run may not have columns of those names."""
    return [column for column in inputs if column == parent.key or column.startswith(f"{parent.key}_")]


def check_rows(result: Result, *, strict: bool = False) -> None:
    """Refuse a result in an object that was joined with another run's. Warn of other changes to the rows.

    `strict` refuses those too, and is for callers that would mix the stored tables with today's rows.
    """
    if result.row_change is RowChange.NONE:
        return
    if result.row_change is RowChange.JOINED:
        raise StaleResultError(
            f"The object holds rows of another run than `uns[{result.key!r}]` describes, as after joining objects. "
            f"{renewal(result)}, on the joined object."
        )
    message = (
        f"`uns[{result.key!r}]` describes the original run on {result.n_obs:,} observations, but the object has been "
        f"subset or extended since and holds {result.data.n_obs:,}. {renewal(result)}, or use the original object."
    )
    _complain(message, strict)


def check_inputs(result: Result, *, strict: bool) -> None:
    """Refuse a result whose inputs have changed since it was made or, without `strict`, warn of it."""
    changed = changed_inputs(result)
    if changed:
        _complain(_outdated(result, changed), strict)


def check_labels(result: Result, column: str) -> None:
    """Refuse to describe a column of a result's labels that has been edited."""
    if result.change(column) is FieldChange.EDITED:
        raise StaleResultError(
            f"`obs[{column!r}]` has been edited since `uns[{result.key!r}]` was made, so its tables describe other "
            f"labels. {renewal(result)}, which keeps yours as {column + '_previous'!r}."
        )


def check_tables(result: Result, *columns: str, strict_inputs: bool = False) -> None:
    """Check what a caller needs before it shows a result's tables, which describe these columns of its labels."""
    check_rows(result)
    for column in columns:
        check_labels(result, column)
    check_inputs(result, strict=strict_inputs)


def check_together(data: Data, columns: Iterable[str]) -> None:
    """Refuse to set a result's labels beside later versions of the columns that it was made from."""
    wanted = set(columns)
    for result in whole_results(data):
        if wanted.isdisjoint(result.obs_columns):
            continue
        sources = set(result.lineage.inputs)
        for parent in parents_of(result):
            sources.update(parent.obs_columns)
        changed = [] if wanted.isdisjoint(sources) else changed_inputs(result)
        if changed:
            raise StaleResultError(_outdated(result, changed))


def _outdated(result: Result, changed: list[str]) -> str:
    return (
        f"{listing(changed)} changed after `uns[{result.key!r}]` was made from it, so the two belong to different "
        f"runs. {renewal(result)}."
    )


def _complain(message: str, strict: bool) -> None:
    if strict:
        raise StaleResultError(message)
    warn(message, StaleResultWarning)
