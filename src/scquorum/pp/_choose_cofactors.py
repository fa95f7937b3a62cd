"""The cofactors of an object's channels: estimated, taken from a panel or another object, or checked."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._channels import (
    MASS_COFACTOR,
    last_transforms,
    measured_markers,
    probe,
    transform_column,
)
from scquorum._inputs import MaskVar, find_dirt, find_markers, matrix_of, read_roles
from scquorum._rows import Rows
from scquorum._utils import InputError, listing

from ._cofactors import are_ion_counts, estimate_cofactors, splits_negatives
from ._transform_parameters import channel_parameters

_N_PROBED, _N_CHECKED = 100_000, 5000


def estimated_cofactors(adata: AnnData, layer: str | None, mask_var: MaskVar) -> tuple[pd.DataFrame, bool]:
    """Return a cofactor for each channel to transform, by its position, and whether the values are plainly linear."""
    parameters = channel_parameters(adata, mask_var, cofactor=MASS_COFACTOR)
    columns = parameters.index.to_numpy()
    is_mass = read_roles(adata).is_mass
    if is_mass is None:
        is_mass = are_ion_counts(probe(matrix_of(adata, layer), _N_PROBED, columns))
    spans_decades = False
    if not is_mass:
        parameters["cofactor"], spans_decades = estimate_cofactors(_probed_cells(adata, layer, columns, _N_PROBED))
    if "cofactor" in adata.var and pd.api.types.is_numeric_dtype(adata.var["cofactor"]):
        of_panel = adata.var["cofactor"].to_numpy(dtype=float, na_value=np.nan)[parameters.index]
        parameters["cofactor"] = np.where(np.isfinite(of_panel), of_panel, parameters["cofactor"])
    # A file's unit is never that small, and a large cofactor leaves dim values spanning decades too.
    return parameters, spans_decades and "channel" not in adata.var


def _probed_cells(adata: AnnData, layer: str | None, columns: np.ndarray, n_events: int) -> np.ndarray:
    """Return some events' values in these columns, less debris and dead cells, whose noise is another."""
    rows = np.arange(0, adata.n_obs, 1 + adata.n_obs // n_events)
    is_cell = np.ones(len(rows), dtype=bool)
    for finding in find_dirt(adata, layer, rows).values():
        is_cell &= ~finding.is_unwanted
    return Rows(matrix_of(adata, layer), columns).take(rows[is_cell])


def check_no_split(adata: AnnData, layer: str | None, cofactors: pd.Series) -> None:
    """Refuse cofactors that would cut a marker's negative cells in two, and with them every population."""
    cofactors = cofactors[measured_markers(adata)[cofactors.index]]
    if cofactors.empty:
        return
    columns = cofactors.index.to_numpy()
    if not any(map(splits_negatives, probe(matrix_of(adata, layer), _N_CHECKED, columns).T, cofactors)):
        return
    values = _probed_cells(adata, layer, columns, _N_CHECKED)
    is_split = list(map(splits_negatives, values.T, cofactors))
    if any(is_split):
        names = adata.var_names[cofactors.index[is_split]]
        fitting = estimate_cofactors(values[:, is_split])[0]
        raise InputError(
            f"The cofactor is too small for the noise of {listing(names)}: it would split the negative cells at zero, "
            f"and make two populations of each one. {names[0]!r} has {cofactors[is_split].iloc[0]:g}, and "
            f'{fitting[0]:g} would do. Pass `cofactor="auto"`, or `force=True` to go on.'
        )


def cofactors_of(reference: AnnData, adata: AnnData, layer: str | None) -> dict[str, float]:
    """Return the cofactors that another object was transformed with, for the markers that both have."""
    if layer is not None and transform_column(layer) not in reference.var:
        layer = None
    found = last_transforms(reference, layer)["cofactor"].dropna()
    if found.empty:
        raise InputError("The object passed as `cofactor` has no record of an arcsinh transform in `var['transform']`.")
    # A marker that both call alike comes last, and stands.
    found = found.iloc[np.argsort(found.index.isin(adata.var_names), kind="stable")]
    return {
        name: value for name, value in zip(find_markers(adata, found.index), found, strict=True) if name is not None
    }
