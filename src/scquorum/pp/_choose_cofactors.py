"""The cofactors of an object's channels: estimated, taken from a panel or another object, or checked."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._adata import FileRecord, FileRecords
from scquorum._channels import (
    MASS_COFACTOR,
    forward_scatter,
    is_mass_cytometry,
    last_transforms,
    measured_markers,
    probe,
    transform_column,
    viability_dye,
)
from scquorum._inputs import MaskVar, find_markers
from scquorum._utils import InputError, listing

from ._cofactors import are_ion_counts, estimate_cofactors, likely_cells, splits_negatives
from ._transform_parameters import channel_parameters

_N_PROBED, _N_CHECKED = 100_000, 5000


def estimated_cofactors(adata: AnnData, matrix: Any, mask_var: MaskVar) -> tuple[pd.DataFrame, bool]:
    """Return a cofactor for each channel to transform, by its position, and whether the values are plainly linear."""
    parameters = channel_parameters(adata, mask_var, cofactor=MASS_COFACTOR)
    values = _probed_cells(adata, matrix, parameters.index.to_numpy(), _N_PROBED)
    is_mass = is_mass_cytometry(adata, _instruments(adata))
    spans_decades = False
    if not (are_ion_counts(values) if is_mass is None else is_mass):
        parameters["cofactor"], spans_decades = estimate_cofactors(values)
    if "cofactor" in adata.var and pd.api.types.is_numeric_dtype(adata.var["cofactor"]):
        of_panel = adata.var["cofactor"].to_numpy(dtype=float, na_value=np.nan)[parameters.index]
        parameters["cofactor"] = np.where(np.isfinite(of_panel), of_panel, parameters["cofactor"])
    # A file's unit is never that small, and a large cofactor leaves dim values spanning decades too.
    return parameters, spans_decades and "channel" not in adata.var


def _instruments(adata: AnnData) -> list[str]:
    """Return the name of the instrument of the first file, as we or pytometry read it."""
    record = next(iter(FileRecords(adata).values()), FileRecord())
    keywords = adata.uns.get("meta") if record.keywords is None else record.keywords["value"].to_dict()
    return [str(keywords.get("cyt", ""))] if isinstance(keywords, Mapping) else []


def _probed_cells(adata: AnnData, matrix: Any, columns: np.ndarray, n_events: int) -> np.ndarray:
    """Return some events' values in these columns, less plain debris and dead cells."""
    values = probe(matrix, n_events, columns)
    positions = (forward_scatter(adata), viability_dye(adata))
    size, dye = (None if own is None else probe(matrix, n_events, np.array([own]))[:, 0] for own in positions)
    return values[likely_cells(size, dye, len(values))]


def check_no_split(adata: AnnData, matrix: Any, cofactors: pd.Series) -> None:
    """Refuse cofactors that would cut a marker's negative cells in two, and with them every population."""
    cofactors = cofactors[measured_markers(adata)[cofactors.index]]
    if cofactors.empty:
        return
    values = _probed_cells(adata, matrix, cofactors.index.to_numpy(), _N_CHECKED)
    is_split = [splits_negatives(own, cofactor) for own, cofactor in zip(values.T, cofactors, strict=True)]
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
