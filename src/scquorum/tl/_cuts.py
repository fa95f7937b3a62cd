"""What `tl.identify` and `tl.gate` share: the markers to read, the user's own cuts, and the word on those not found."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._adata import is_mudata, modalities
from scquorum._channels import INSTRUMENT, MarkerFinder, channel_kinds, channel_scales, default_markers
from scquorum._inputs import SampleTable, Values, has_panel, read_values
from scquorum._results import MarkerCuts, source_of
from scquorum._utils import InputError, check_choice, listing, suggest, warn
from scquorum.phenotypes import UNCLEAR

#: The cuts that put every cell on one side.
_EVERY_CELL = {"+": (-np.inf, np.nan), "-": (np.inf, np.inf)}

Levels = Mapping[str, float | tuple[float, float] | str]


def check_one_modality(adata: AnnData) -> None:
    """Refuse a MuData."""
    if is_mudata(adata):
        example = list(modalities(adata))[-1]
        raise InputError(f"Pass the modality that holds the markers, such as `mdata[{example!r}]`, with its clusters.")


def read_samples(adata: AnnData, sample_key: str | None, key_added: str) -> SampleTable | None:
    """Return the samples, if there are any, unless the result would take their column."""
    if key_added == sample_key:
        raise InputError(f"The result would replace the samples in `obs[{key_added!r}]`. Pass another `key_added`.")
    return SampleTable.find(adata, sample_key)


def read_panel(adata: AnnData, cut: Sequence[str], key: str | None, layer: str | None, allow_raw: bool) -> Values:
    """Read the markers that were clustered or are to be cut, less those on other scales, such as scatter."""
    clustered = source_of(adata, key)
    if clustered is not None and clustered.use_rep is None:
        others = adata.var_names.isin(clustered.markers)
        layer = layer or clustered.layer
    else:
        others = default_markers(adata) & ~adata.var_names.duplicated(keep=False)
    is_read = adata.var_names.isin(cut) | (others & has_panel(adata))
    is_antibody = is_read & (channel_kinds(adata) != INSTRUMENT)
    return read_values(adata, is_antibody if is_antibody.any() else is_read, layer, allow_raw=allow_raw, check=False)


def read_levels(levels: Levels | None, units: str, markers: list[str], values: Values) -> np.ndarray:
    """Return each marker's fixed cuts above negative and above dim, on the scale of the values, or else NaN."""
    check_choice("units", units, ("transformed", "raw"))
    if not isinstance(levels, Mapping | None):
        raise InputError(f"`levels` must be a dict such as {{'CD25': 2.5}}, not a {type(levels).__name__}.")
    adata = values.data
    assert isinstance(adata, AnnData)
    find = MarkerFinder.of(adata, markers)
    fixed = np.full((len(markers), 2), np.nan)
    for name, value in (levels or {}).items():
        marker = find(str(name))
        if marker is None:
            raise InputError(f"`levels`: the data has no marker {name!r}. {suggest(name, find.names)}")
        if marker not in markers:
            raise InputError(f"`levels`: no definition uses {name!r}. They use {listing(markers, 30)}.")
        cuts = np.array(_cuts(name, value), dtype=float)
        is_scatter = channel_kinds(adata)[list(adata.var_names).index(marker)] == INSTRUMENT
        if units == "raw" and np.isfinite(cuts[0]):
            scale = channel_scales(adata, values.source.layer).get(marker)
            if scale is None and not is_scatter:
                raise InputError(
                    f"`levels`: there is no record of how {marker!r} was transformed, so a raw cut can't be placed. "
                    "Give it on the scale of the values, without `units`."
                )
            cuts = cuts if scale is None else scale.from_raw(cuts)
        fixed[markers.index(marker)] = cuts
    _check_in_range(values, markers, fixed)
    return fixed


def _check_in_range(values: Values, markers: list[str], fixed: np.ndarray) -> None:
    """Refuse a cut that no cell is beyond, such as one on the raw scale, or -1 for "negative"."""
    if not np.isfinite(fixed).any():
        return
    extremes = np.concatenate(values.rows.map(lambda block: np.array([block.min(axis=0), block.max(axis=0)])))
    for marker, cuts in zip(markers, fixed, strict=True):
        own = extremes[:, values.names.index(marker)]
        lowest, highest = own.min(), own.max()
        if any(np.isfinite(cut) and not lowest <= cut <= highest for cut in cuts):
            raise InputError(
                f"`levels`: the cut for {marker!r} is outside its values, from {lowest:.3g} to {highest:.3g}. "
                "Give it on that scale, or in the instrument's with `units='raw'`, or as '+' or '-' for every cell."
            )


def _cuts(marker: str, value: Any) -> tuple[float, float]:
    if isinstance(value, str) and value in _EVERY_CELL:
        return _EVERY_CELL[value]
    cuts = list(value) if pd.api.types.is_list_like(value) else [value]
    are_numbers = all(isinstance(cut, numbers.Real) and not isinstance(cut, bool) for cut in cuts)
    if are_numbers and np.isfinite(cuts).all():
        if len(cuts) == 1:
            return cuts[0], np.nan
        if len(cuts) == 2 and cuts[0] < cuts[1]:
            return cuts[0], cuts[1]
    raise InputError(f"`levels[{marker!r}]` must be a value, a rising pair of cuts, '+' or '-', not {value!r}.")


def warn_of_unresolved(result: MarkerCuts, other_cure: str = "") -> None:
    """Name the populations that have no cells for want of a cut, and say how to give one."""
    gates = result.gates
    assert gates is not None
    unresolved = gates[~gates["resolved"]]
    markers = unresolved.loc[unresolved["basis"] == UNCLEAR, "marker"].unique()
    if unresolved.empty:
        return
    cause = f"The parents in {result.made_from!r} are unresolved"
    cure = "Fix their cuts first."
    if len(markers):
        cause = f"Nothing shows where negative ends in {listing(markers)}"
        cure = (
            f"Look at `scq.pl.gates`, and give the cut, as in `levels={{{markers[0]!r}: 2.5}}`, or '+' or '-' if every "
            f"cell is that{other_cure}."
        )
    warn(f"{cause}, so {listing(unresolved['population'].unique())} got no cells, and are shown as missing. {cure}")
