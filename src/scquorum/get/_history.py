"""What an object holds, and what each result was made from."""

import pandas as pd

from scquorum._adata import (
    Data,
    FieldChange,
    Result,
    RowChange,
    all_results,
    changed_inputs,
    is_mudata,
    modalities,
    parents_of,
)
from scquorum._utils import listing

_COLUMNS = ["key", "kind", "made_from", "current", "reason", "n_obs", "id"]
_ROW_REASONS = {
    RowChange.SUBSET: "rows were dropped",
    RowChange.EXTENDED: "rows were added",
    RowChange.JOINED: "joined with rows of another run",
}


def history(data: Data) -> pd.DataFrame:
    """Get each stored result, what it was made from, and whether it is current.

    A result is current while the object has the rows of its run, its labels are unedited, and the labels that it was
    made from are the same and not themselves out of date. Reordering rows and renaming clusters change nothing.

    Parameters
    ----------
    data
        An AnnData or a MuData. The results of a modality are listed as "<modality>:<key>".

    Returns
    -------
    A row for each result, indexed by its `key`, parents first. It has the function that wrote it (`kind`), the results
    and other columns that it was `made_from`, whether it is `current` and the `reason` if not, the number of rows of
    its run (`n_obs`), and its `id`, which is the same for the same call on the same data.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(500)
    >>> scq.tl.ensemble(adata)
    >>> scq.tl.geowave(adata)
    >>> scq.tl.ensemble(adata, mask_var=["marker0", "marker1"])
    >>> scq.get.history(adata)[["kind", "made_from", "current"]]
                  kind made_from  current
    ensemble  ensemble               True
    geowave    geowave  ensemble    False
    """
    rows = _rows(data, "")
    if is_mudata(data):
        for name, part in modalities(data).items():
            rows += _rows(part, f"{name}:")
    table = pd.DataFrame(rows, index=[row["key"] for row in rows], columns=_COLUMNS)
    return table.astype({"current": bool, "n_obs": "Int64"})


def _rows(data: Data, prefix: str) -> list[dict[str, object]]:
    results = sorted(all_results(data), key=lambda result: (len(_ancestors(result)), result.key))
    outdated = {result.key for result in results if result.is_whole and changed_inputs(result)}
    rows = []
    for result in results:
        reason = _reason(result, outdated)
        row = {"key": prefix + result.key, "kind": result.kind, "current": not reason, "reason": reason}
        if result.is_whole:
            row.update(made_from=", ".join(_sources(result)), n_obs=result.n_obs, id=result.lineage.id)
        else:
            row.update(made_from="", n_obs=None, id="")
        rows.append(row)
    return rows


def _ancestors(result: Result) -> set[str]:
    found: set[str] = set()
    waiting = [result]
    while waiting:
        for parent in parents_of(waiting.pop()):
            if parent.key not in found:
                found.add(parent.key)
                waiting.append(parent)
    return found


def _sources(result: Result) -> list[str]:
    """Name the parents, and the columns of labels that no parent wrote."""
    written = {column for parent in parents_of(result) for column in parent.obs_columns}
    own_columns = [column for column in result.lineage.inputs if column not in written]
    return list(dict.fromkeys([*result.lineage.parents, *own_columns]))


def _reason(result: Result, outdated: set[str]) -> str:
    """Say why a result isn't current, or return "" if it is."""
    if result.is_newer:
        return "written by a newer scquorum"
    if not result.is_whole:
        return "part of it is gone, as after joining objects"
    if result.row_change is RowChange.JOINED:
        return _ROW_REASONS[RowChange.JOINED]

    reasons = []
    if result.row_change is not RowChange.NONE:
        reasons.append(_ROW_REASONS[result.row_change])
    changes = {column: result.change(column) for column in result.obs_columns}
    changes |= {name: result.array_change(name) for name in result.obsm_keys}
    for change, verb in ((FieldChange.EDITED, "edited"), (FieldChange.REMOVED, "removed")):
        fields = [name for name in changes if changes[name] is change]
        if fields:
            reasons.append(f"{listing(fields)} {verb}")

    outdated_ancestors = sorted(outdated & _ancestors(result))
    if result.key in outdated:
        reasons.append(f"{listing(changed_inputs(result))} changed since")
    elif outdated_ancestors:
        reasons.append(f"made from the outdated {listing(outdated_ancestors)}")
    return "; ".join(reasons)
