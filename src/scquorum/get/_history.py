"""What an object holds, and what each result was made from."""

import pandas as pd

from scquorum._adata import Checksums, Data, FieldChange, Record, RowChange, all_records, is_mudata, modalities
from scquorum._utils import listing

_COLUMNS = ["key", "kind", "made_from", "current", "reason", "n_obs", "id"]
_ROW_REASONS = {
    RowChange.SUBSET: "rows were dropped",
    RowChange.EXTENDED: "rows were added",
    RowChange.JOINED: "joined with rows of another run",
}


def history(data: Data) -> pd.DataFrame:
    """Get each stored result, what it was made from, and whether it is current.

    A result is current while the object has the rows of its run, its labels are unedited, and the values and labels
    that it was made from are the same and not themselves out of date. Reordering rows and renaming clusters change
    nothing.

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
    records = sorted(all_records(data), key=lambda record: (len(record.ancestors()), record.key))
    checksums: Checksums = {}
    changed = {record.key: _changed(record, checksums) for record in records if record.is_whole}
    rows = []
    for record in records:
        reason = _reason(record, changed)
        row = {"key": prefix + record.key, "kind": record.kind, "current": not reason, "reason": reason}
        if record.is_whole:
            row.update(made_from=", ".join(_made_from(record)), n_obs=record.n_obs, id=record.lineage.id)
        else:
            row.update(made_from="", n_obs=None, id="")
        rows.append(row)
    return rows


def _changed(record: Record, checksums: Checksums) -> list[str]:
    """Name what a result was made from, and has changed since."""
    names = record.changed_inputs()
    return names + [str(source) for source in record.changed_values(checksums) if source.use_rep not in names]


def _made_from(record: Record) -> list[str]:
    """Name the parents, and the columns of labels that no parent wrote."""
    written = {column for parent in record.parents for column in parent.obs_columns}
    own_columns = [column for column in record.lineage.inputs if column not in written]
    return list(dict.fromkeys([*record.lineage.parents, *own_columns]))


def _reason(record: Record, changed: dict[str, list[str]]) -> str:
    """Say why a result isn't current, or return "" if it is."""
    if record.is_newer:
        return "written by a newer scquorum"
    if not record.is_whole:
        return "part of it is gone, as after joining objects"
    if record.row_change is RowChange.JOINED:
        return _ROW_REASONS[RowChange.JOINED]

    reasons = []
    if record.row_change is not RowChange.NONE:
        reasons.append(_ROW_REASONS[record.row_change])
    changes = {column: record.change(column) for column in record.obs_columns}
    changes |= {name: record.array_change(name) for name in record.obsm_keys}
    for change, verb in ((FieldChange.EDITED, "edited"), (FieldChange.REMOVED, "removed")):
        fields = [name for name in changes if changes[name] is change]
        if fields:
            reasons.append(f"{listing(fields)} {verb}")

    outdated_ancestors = sorted(key for key in record.ancestors() if changed[key])
    if changed[record.key]:
        reasons.append(f"{listing(dict.fromkeys(changed[record.key]))} changed since")
    elif outdated_ancestors:
        reasons.append(f"made from the outdated {listing(outdated_ancestors)}")
    return "; ".join(reasons)
