"""Compensation of spillover between detectors."""

from os import PathLike

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._adata import FCS, FILE_ID, source_files
from scquorum._channels import (
    INSTRUMENT,
    compensated,
    compensation_column,
    exported_compensated,
    is_transformed,
    looks_transformed,
    transforms,
    var_kinds,
)
from scquorum._tables import Table, read_grids
from scquorum._utils import InputError, listing, suggest, warn

from ._matrix import changeable_matrix, dense_copy, replace_matrix

_BLOCK_ROWS = 2**15


def compensate(
    adata: AnnData, spillover: Table | None = None, *, layer: str | None = None, force: bool = False, copy: bool = False
) -> AnnData | None:
    """Remove the spillover between fluorescence or metal channels.

    The compensated values x solve x S = y, for measured values y and the spillover matrix S. FlowUtils solves it.

    Parameters
    ----------
    adata
        Values on the linear scale, with every channel that the matrix names.
    spillover
        A square table, or its CSV, TSV or xlsx file, in which each row says how much of one dye reaches each detector,
        as fractions or percentages. It is labelled by channel or marker. By default each file's own matrix is used,
        as `io.read_fcs`, pytometry or readfcs stored it.
    layer
        Compensate this layer instead of `X`.
    force
        Go on even if the values have been compensated or transformed before, or look as if they had.
    copy
        Return a changed copy.

    Returns
    -------
    `None`, or the copy. Replaces `X` or the layer, and marks the channels in `var["compensated"]`
    (`var["compensated_<layer>"]` for a layer).

    Examples
    --------
    >>> import anndata, pandas as pd, scquorum as scq
    >>> adata = anndata.AnnData(pd.DataFrame({"CD3": [1000.0], "CD4": [250.0]}, index=["cell"]))
    >>> scq.pp.compensate(adata, pd.DataFrame([[1, 0.2], [0, 1]], columns=["CD3", "CD4"]))
    >>> adata.X
    array([[1000.,   50.]])
    """
    from flowutils.compensate import compensate as solve

    matrix = changeable_matrix(adata, layer)
    everything = np.arange(adata.n_obs)
    tables = _own_matrices(adata) if spillover is None else {"`spillover`": (_read_matrix(spillover), everything)}
    jobs = [(_columns(adata.var, table, name), _values(table, name), rows) for name, (table, rows) in tables.items()]
    touched = np.isin(np.arange(adata.n_vars), np.concatenate([columns for columns, _, _ in jobs]))
    touched &= var_kinds(adata.var) != INSTRUMENT

    cure = "Start again from the values as measured, or pass `force=True` if these are."
    if (done := compensated(adata, layer)) is None:
        if layer is None and FILE_ID in adata.obs and not force:  # `io.read_fcs` wrote a record
            raise InputError(
                f"`var[{compensation_column(None)!r}]` is gone, so some cells may have been compensated already. "
                f"`anndata.concat` drops it unless the parts agree and it is given `merge='same'`. {cure}"
            )
        done = exported_compensated(adata.var.get("channel", adata.var_names))
    if (again := touched & done).any() and not force:
        raise InputError(f"{listing(adata.var_names[again])} have been compensated already. {cure}")
    is_late = is_transformed(transforms(adata, layer))[touched].any()
    if not force and (is_late or looks_transformed(matrix, np.flatnonzero(touched))):
        raise InputError(f"The values are transformed, or look it, and compensation has to come first. {cure}")
    if all(np.array_equal(values, np.eye(len(values))) for _, values, _ in jobs):
        warn("The spillover matrix is the identity, so compensation changes nothing. Pass your own as `spillover`.")

    result = dense_copy(matrix)
    for columns, values, rows in jobs:
        for block in np.split(rows, range(_BLOCK_ROWS, len(rows), _BLOCK_ROWS)):
            solved = solve(result[np.ix_(block, columns)].astype(np.float64), values)
            result[np.ix_(block, columns[touched[columns]])] = solved[:, touched[columns]]
    return replace_matrix(adata, layer, result, {compensation_column(layer): done | touched}, copy=copy)


def _own_matrices(adata: AnnData) -> dict[str, tuple[pd.DataFrame, np.ndarray]]:
    """Return each file's matrix, indexed by channel, with the rows that it applies to."""
    if FCS not in adata.uns and isinstance(table := adata.uns.get("meta", {}).get("spill"), pd.DataFrame):
        return {"`uns['meta']['spill']`": (table, np.arange(adata.n_obs))}
    files = source_files(adata) if FCS in adata.uns else {}
    if (lacking := [name for name, (record, _) in files.items() if "spillover" not in record]) or not files:
        raise InputError(
            f"There is no whole spillover matrix in {listing(lacking) or 'the object'}. Pass one as `spillover`. "
            "Mass cytometry files, and those exported compensated or unmixed, usually need none."
        )
    return {f"The spillover matrix of {name!r}": (record["spillover"], rows) for name, (record, rows) in files.items()}


def _read_matrix(source: Table) -> pd.DataFrame:
    """Return a user's matrix with the channels as its index, and its rows in the order of its columns."""
    if isinstance(source, str | PathLike):
        # The header is the first row that spans the matrix, bar perhaps an empty corner.
        grid = max(read_grids(source), key=lambda grid: sum(sum(map(bool, row)) > 1 for row in grid))
        width = max((sum(map(bool, row)) for row in grid), default=0)
        header, *rows = [list(filter(None, row)) for row in grid if sum(map(bool, row)) >= max(2, width - 1)] or [[]]
        source = pd.DataFrame([[cell.replace(",", ".") for cell in row[-len(rows) :]] for row in rows])
        if width > len(rows) + 1 or len(header) < len(rows) or any(len(row) != width for row in rows):
            raise InputError("`spillover` must be a square table of numbers with the channels in its header row.")
        source.columns = header[-len(rows) :] if rows else []
        source.index = [row[0] for row in rows] if width > len(rows) else source.columns
    if not isinstance(source, pd.DataFrame):
        raise InputError("`spillover` must be a DataFrame with the channels as its columns, or the path of a table.")
    if source.empty or source.shape[0] != source.shape[1]:
        raise InputError(f"`spillover` must be square, not {source.shape}. Unmix spectral data before export.")
    if not pd.api.types.is_integer_dtype(source.index):
        if set(source.index) != set(source.columns):
            raise InputError(
                f"The rows of `spillover` ({listing(source.index)}) don't name the same channels as its columns."
            )
        source = source.loc[source.columns]
    return source.set_axis(source.columns)


def _columns(var: pd.DataFrame, table: pd.DataFrame, what: str) -> np.ndarray:
    """Return the position in `var` of each channel of a matrix."""

    def fold(name: object) -> str:
        # FlowJo writes "channel :: marker", and readfcs writes "_" for "/".
        return str(name).partition(" :: ")[0].replace("/", "_").casefold()

    names, channels = table.index, var.get("channel", var.index)
    known = {fold(name): at for options in (var.index, channels) for at, name in enumerate(options)}
    if missing := [name for name in names if fold(name) not in known]:
        raise InputError(
            f"{what} names {listing(missing)}, which the object lacks. Compensate before dropping channels, and not "
            f"at all if the file was exported compensated. If it is misspelt: {suggest(missing[0], channels)}"
        )
    columns = np.array([known[fold(name)] for name in names])
    if len(np.unique(columns)) < len(columns):
        raise InputError(f"{what} names a channel twice: {listing(names, 100)}. Pass a matrix with distinct names.")
    return columns


def _values(table: pd.DataFrame, what: str) -> np.ndarray:
    """Return a matrix as fractions, unless it can't be one of spillover."""
    values = table.apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float)
    if not (finite := np.isfinite(values).all(axis=1)).all():
        raise InputError(f"{what} has a value that is no number in the row of {listing(table.index[~finite])}.")
    if np.allclose(np.diag(values), 100):
        values = values / 100
    if not np.allclose(np.diag(values), 1, atol=1e-3):
        raise InputError(f"{what} must have 1 (or 100%) all along its diagonal. An inverted matrix doesn't.")
    if np.linalg.cond(values) > 1e10:
        raise InputError(f"{what} is singular: two dyes can't be told apart. Check the single-stain controls.")
    return values
