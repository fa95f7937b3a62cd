"""Matching a spillover matrix to the data, and checking it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._adata import FCS, FILE_ID, source_files
from scquorum._inputs import FileMatrix, channel_positions, foreign_matrix
from scquorum._tables import Table
from scquorum._utils import InputError, listing, suggest

from ._spillover_table import as_numbers, square_table

#: A dye's spectrum must be at an angle of this sine or more to all mixtures of the others. Its noise grows as the
#: inverse. In the real matrices that we have, it is 0.47 or more.
_LEAST_DISTINCT = 0.03
#: A correction by hand may go a little below 0.
_PLAINLY_NEGATIVE = 0.08


@dataclass(frozen=True)
class Spillover(FileMatrix):
    """A spillover matrix that has been checked, and has 1 on its diagonal."""

    #: What to call it in a message.
    name: str

    def is_identity(self) -> bool:
        return np.array_equal(self.fractions, np.eye(len(self.fractions)))


def given_spillover(adata: AnnData, source: Table) -> Spillover:
    """Return a user's matrix, which applies to all cells."""
    spillover = _checked(square_table(source), adata.var, np.arange(adata.n_obs), "`spillover`")
    between = spillover.fractions - np.eye(len(spillover.fractions))
    if between.min() < -_PLAINLY_NEGATIVE and between.sum() < 0:
        raise InputError("`spillover` is mostly negative, so it is a compensation matrix. Pass its inverse.")
    return spillover


def stored_spillovers(adata: AnnData) -> list[Spillover]:
    """Return each file's own matrix."""
    table = foreign_matrix(adata)
    if FCS not in adata.uns and table is not None:
        return [_checked(table, adata.var, np.arange(adata.n_obs), "`uns['meta']['spill']`")]

    files = source_files(adata) if FCS in adata.uns else {}
    for name, (record, _) in files.items():
        if record.spillover_problem is not None:
            raise InputError(
                f"The spillover matrix of {name!r} is malformed: {record.spillover_problem}. Export the matrix from "
                "the acquisition software, and pass it as `spillover`."
            )
    lacking = [name for name, (record, _) in files.items() if record.spillover is None]
    if not files and FILE_ID in adata.obs:
        raise InputError(
            "The files' records in `uns` are gone, and any spillover matrix with them. Join objects with "
            "`anndata.concat(..., merge='same', uns_merge='unique')`, or pass a matrix as `spillover`."
        )
    if lacking or not files:
        raise InputError(
            f"There is no spillover matrix in {listing(lacking) or 'the object'}. Pass one as `spillover`. "
            "Mass cytometry files, and those exported compensated or unmixed, usually need none."
        )
    spillovers = []
    for name, (record, rows) in files.items():
        spillovers.append(_checked(record.spillover, adata.var, rows, f"The spillover matrix of {name!r}"))
    return spillovers


def _checked(table: pd.DataFrame, var: pd.DataFrame, rows: np.ndarray, what: str) -> Spillover:
    """Check a matrix that is indexed by channel. `what` names it in messages."""
    fractions = _as_fractions(table, what)
    columns = channel_positions(var, table.index)
    is_present = columns >= 0

    # A detector that wasn't recorded may be left out if its dye reaches no other.
    is_needed = ~is_present & (fractions[:, is_present].any(axis=1) | ~is_present.any())
    if is_needed.any():
        missing = table.index[is_needed]
        raise InputError(
            f"{what} names {listing(missing)}, which the object lacks. Compensate before dropping channels, and not "
            f"at all if the file was exported compensated. If it is misspelt: "
            f"{suggest(missing[0], var.get('channel', var.index))}"
        )
    columns, fractions = columns[is_present], fractions[np.ix_(is_present, is_present)]
    if len(set(columns)) < len(columns):
        raise InputError(f"{what} names a channel twice: {listing(table.index, 100)}. Give each its own name.")
    is_alike = _distinctness(fractions) < _LEAST_DISTINCT
    if is_alike.any():
        raise InputError(
            f"{what} is singular, or all but: the dyes of {listing(table.index[is_present][is_alike])} can't be told "
            "apart, so compensation would leave only noise. Check their single-stain controls."
        )
    return Spillover(fractions, columns, rows, what)


def _distinctness(fractions: np.ndarray) -> np.ndarray:
    """Return each dye's 1 / √VIF: the part of its spectrum that no mixture of the other dyes gives."""
    spectra = fractions / np.linalg.norm(fractions, axis=1, keepdims=True)
    dye_axes, singular_values, _ = np.linalg.svd(spectra)
    return 1 / np.linalg.norm(dye_axes / np.maximum(singular_values, 1e-8), axis=1)


def _as_fractions(table: pd.DataFrame, what: str) -> np.ndarray:
    """Return a matrix as fractions, unless it can't be one of spillover."""
    values = as_numbers(table)
    is_bad_row = ~np.isfinite(values).all(axis=1)
    if is_bad_row.any():
        raise InputError(f"{what} has a value that is no number in the row of {listing(table.index[is_bad_row])}.")
    if np.allclose(np.diag(values), 100):  # percentages
        values = values / 100
    if not np.allclose(np.diag(values), 1, atol=1e-3):
        raise InputError(f"{what} must have 1 (or 100%) all along its diagonal. An inverted matrix doesn't.")
    return values
