"""Columns of `obs` and embeddings, as channels to add to FCS files."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._adata import UNKNOWN_ORIGIN
from scquorum._utils import InputError, MissingResultError, listing, suggest

from ._codes import NO_LABEL, RUN, Codes
from ._description import DISPLAY, LABEL, NAME, RANGE, ChannelKeywords
from ._panel import LABEL_TYPE

#: Cells with no value go this share of the values' span below the lowest.
_MARGIN = 0.25
_LARGEST_EXACT = 2**53


@dataclass(frozen=True)
class AddedChannel:
    """A value for each cell of the object."""

    name: str
    values: np.ndarray
    #: What stands for no value, as for an event that is no longer in the object.
    missing: float
    #: The run that numbered its clusters.
    origin: int = UNKNOWN_ORIGIN
    #: Whether it is the sample, which such an event has too.
    names_samples: bool = False

    def keywords(self) -> ChannelKeywords:
        """Describe the channel."""
        low, high = min(self.values.min(), self.missing), np.ceil(self.values.max(initial=0)) + 1
        # The word "label" tells readers that ignore the type, too, that the channel is no marker.
        keywords = {NAME: self.name, LABEL: f"{self.name} label", ("P", "TYPE"): LABEL_TYPE, RANGE: f"{high:.0f}"}
        keywords[DISPLAY] = f"Linear,{np.floor(low) - 1:.0f},{high:.0f}"
        if self.origin != UNKNOWN_ORIGIN:
            keywords["P", RUN] = str(self.origin)
        return keywords


def from_column(name: str, column: pd.Series, origin: int, codes: Codes) -> AddedChannel:
    """Return a channel of a column's numbers, or of codes for its labels."""
    if not pd.api.types.is_numeric_dtype(column):
        return AddedChannel(name, codes.encode(name, column, origin), NO_LABEL, origin)

    values = column.to_numpy(np.float64, na_value=np.nan)
    is_integer = pd.api.types.is_integer_dtype(column)
    if is_integer:
        codes.check_same_run(name, origin)
        if (np.abs(values) >= _LARGEST_EXACT).any():
            raise InputError(f"`obs[{name!r}]` has integers too large for an FCS file. Write it as text, or number it.")
    is_clear_of_no_label = not (values < (NO_LABEL if is_integer else 0)).any()
    return _with_missing(name, values, origin, codes, NO_LABEL if is_clear_of_no_label else _below(values))


def from_embedding(adata: AnnData, key: str, codes: Codes) -> list[AddedChannel]:
    """Return a channel for each dimension, named as in "UMAP1"."""
    found = next((name for name in (key, f"X_{key}") if name in adata.obsm), None)
    if found is None:
        raise MissingResultError(f"`embedding`: there is no {key!r} in `obsm`. {suggest(key, adata.obsm)}")
    points: np.ndarray = np.asarray(adata.obsm[found])
    if points.ndim != 2 or points.dtype.kind not in "fiu":
        raise InputError(f"`obsm[{found!r}]` is no embedding: it must be a dense array of cells x dimensions.")
    channels = []
    for number, values in enumerate(points.T.astype(np.float64), 1):
        name = f"{found.removeprefix('X_').upper()}{number}"
        channels.append(_with_missing(name, values, UNKNOWN_ORIGIN, codes, _below(values)))
    return channels


def check_names(added: Sequence[AddedChannel], taken: Sequence[str], file: str) -> None:
    """Refuse a name that a reader could take for another channel's. `taken` has a file's channels and markers."""
    names = pd.Index([channel.name for channel in added])
    folded = names.str.strip().str.casefold()
    if folded.has_duplicates:
        raise InputError(
            f"{listing(names[folded.duplicated(keep=False)])} would be channels of one name, since readers ignore "
            "letter case. Copy one to another name."
        )
    is_taken = folded.isin([name.casefold() for name in taken]) | (folded == "")
    if is_taken.any():
        raise InputError(
            f"{file!r} already has a channel {listing(names[is_taken])}, or a marker of that name. Copy the column "
            "to another name."
        )


def _below(values: np.ndarray) -> int:
    """Return a whole number well below all values."""
    known = values[np.isfinite(values)]
    if len(known) == 0:
        return NO_LABEL
    return min(NO_LABEL, int(np.floor(known.min() - _MARGIN * np.ptp(known))) - 1)


def _with_missing(name: str, values: np.ndarray, origin: int, codes: Codes, missing: int) -> AddedChannel:
    if missing != NO_LABEL:
        codes.add_missing(name, missing)
    return AddedChannel(name, np.where(np.isfinite(values), values, missing), missing, origin)
