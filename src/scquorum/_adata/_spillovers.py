"""The spillover matrices that an object holds, and the cells to which each hasn't been applied."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._channels import NO_NUMBERS, compensated, exported_compensated, looks_compensated, spills
from scquorum._rows import Rows
from scquorum._utils import rows_by_code

from ._read import matrix_of
from ._sources import FCS, FILE

#: The entries of a file's record that hold its matrix, or say what is wrong with it.
SPILLOVER, MALFORMED = "spillover", "spillover_problem"

_N_PROBED = 20_000
#: Values up to this were transformed, and nearly always by arcsinh.
_TRANSFORMED_TOP = 20


@dataclass(frozen=True)
class FileMatrix:
    """A matrix that came with some cells. `table` is indexed by channel, or `None` if the matrix is malformed."""

    source: str
    table: pd.DataFrame | None
    rows: np.ndarray


def channel_positions(var: pd.DataFrame, names: pd.Index) -> np.ndarray:
    """Return the position in `var` of each name, or -1. It may be a marker's or a channel's, which comes first."""
    position_of: dict[str, int] = {}
    for column in (var.index, var.get("channel", var.index)):
        position_of |= {_comparable(name): position for position, name in enumerate(column)}
    return np.array([position_of.get(_comparable(name), -1) for name in names], dtype=np.intp)


def _comparable(name: object) -> str:
    # FlowJo writes "channel :: marker", and readfcs writes "_" for "/".
    channel, _, _ = str(name).partition(" :: ")
    return channel.replace("/", "_").casefold()


def foreign_matrix(adata: AnnData) -> pd.DataFrame | None:
    """Return the matrix that readfcs, pytometry or flowsom stored, if any."""
    meta = adata.uns.get("meta")
    table = meta.get("spill") if isinstance(meta, Mapping) else None
    return table if isinstance(table, pd.DataFrame) else None


def compensated_channels(adata: AnnData, layer: str | None) -> np.ndarray:
    """Return the mask of the channels that are known to be compensated: by our record, their names, or pytometry."""
    recorded = compensated(adata, layer)
    if recorded is not None:
        return recorded
    # pytometry keeps the measured values in this layer when it compensates.
    if "original" in adata.layers and layer != "original" and foreign_matrix(adata) is not None:
        own, measured = (Rows(matrix[:200]).load() for matrix in (matrix_of(adata, layer), adata.layers["original"]))
        # A transform alone keeps the order of each channel's values.
        order = np.argsort(measured, axis=0, kind="stable")
        if (np.diff(np.take_along_axis(own, order, axis=0), axis=0) < 0).any():
            return np.ones(adata.n_vars, dtype=bool)
    return exported_compensated(adata.var.get("channel", adata.var_names))


def unapplied_matrices(adata: AnnData, layer: str | None) -> list[FileMatrix]:
    """Return the real matrices that neither a record nor the values show to have been applied."""
    is_compensated = compensated_channels(adata, layer)
    if is_compensated.any():
        return []
    found = []
    for own in _file_matrices(adata):
        if own.table is not None:
            columns = channel_positions(adata.var, own.table.index)
            is_present = columns >= 0
            fractions = own.table.to_numpy(dtype=float)
            fractions = fractions / (100 if np.allclose(np.diag(fractions), 100) else 1)
            if not spills(fractions[:, is_present][is_present]):
                continue
            if shows_compensation(adata, layer, own.rows, columns[is_present], fractions[:, is_present][is_present]):
                continue
        found.append(own)
    return found


def shows_compensation(
    adata: AnnData, layer: str | None, rows: np.ndarray, columns: np.ndarray, fractions: np.ndarray
) -> bool:
    """Tell whether these cells plainly lack the spillover between these channels."""
    probed = rows[:: 1 + len(rows) // _N_PROBED]
    values = Rows(matrix_of(adata, layer)[probed], columns, np.float64).load()
    if np.nanmax(np.abs(values), initial=0) < _TRANSFORMED_TOP:
        values = np.sinh(values)  # the cofactor doesn't matter, as long as there is one
    return looks_compensated(values, fractions)


def _file_matrices(adata: AnnData) -> list[FileMatrix]:
    records = adata.uns.get(FCS)
    if not isinstance(records, Mapping) or FILE not in adata.obs:
        table = foreign_matrix(adata)
        return [] if table is None else [FileMatrix("`uns['meta']['spill']`", table, np.arange(adata.n_obs))]
    if not any(_has_matrix(record) for record in records.values()):
        return []
    files = pd.Categorical(adata.obs[FILE])
    _, *rows_of_files = rows_by_code(files.codes.astype(np.intp) + 1, len(files.categories) + 1)
    found = []
    for name, rows in zip(files.categories, rows_of_files, strict=True):
        record = records.get(name, {})
        if len(rows) and _has_matrix(record):
            found.append(FileMatrix(repr(name), record.get(SPILLOVER), rows))
    return found


def _has_matrix(record: Mapping[str, object]) -> bool:
    return SPILLOVER in record or record.get(MALFORMED, NO_NUMBERS) != NO_NUMBERS
