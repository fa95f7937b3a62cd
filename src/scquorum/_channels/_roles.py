"""Which channels measure what the steps before clustering need, such as size or viability."""

import re

import numpy as np
from anndata import AnnData

from . import _names as names
from ._channel import INSTRUMENT, STAIN
from ._kinds import channel_kinds
from ._tags import mass_of

_FORWARD_SCATTER = re.compile(r"(.+ )?(fsc|fs|for ?sc|forward scatter|fals)(\d*|[ahw]|lin|log)( .+)?")
_EVENT_LENGTH = re.compile(r"(event|cell) ?length")
_MASS_CYTOMETER = re.compile(r"cy ?tof|helios|hyperion|dvs|fluidigm|standard bio|mibi", re.IGNORECASE)


def channel_names(adata: AnnData) -> list[str]:
    """Return each variable's channel, or its own name in a plain table."""
    return [str(name) for name in adata.var.get("channel", adata.var_names)]


def forward_scatter(adata: AnnData) -> int | None:
    """Return the position of the forward scatter: its area if there is one, and never its width."""
    channels = channel_names(adata)
    found = [
        position
        for position in np.flatnonzero(channel_kinds(adata) == INSTRUMENT).tolist()
        if _FORWARD_SCATTER.fullmatch(names.words_of(channels[position])) and not names.is_width(channels[position])
    ]
    return max(found, key=lambda position: names.is_area(channels[position]), default=None)


def viability_dye(adata: AnnData) -> int | None:
    """Return the position of the stain that is named as a viability dye, or as DAPI, if there is one."""
    channels = channel_names(adata)
    found = []
    for position in np.flatnonzero(channel_kinds(adata) == STAIN).tolist():
        own_names = (str(adata.var_names[position]), channels[position])
        if any(names.stain_named(name) == names.VIABILITY or "dapi" in name.lower() for name in own_names):
            found.append(position)
    return max(found, key=lambda position: names.is_area(channels[position]), default=None)


def is_mass_cytometry(adata: AnnData, instruments: list[str]) -> bool | None:
    """Tell mass cytometry from flow by the channels and the instruments' names, or return `None` if they don't say."""
    channels = channel_names(adata)
    stains = [channels[position] for position in np.flatnonzero(channel_kinds(adata) != INSTRUMENT)]
    if forward_scatter(adata) is not None:
        return False
    has_masses = sum(mass_of(name) is not None for name in stains) >= min(2, len(stains)) > 0
    has_event_length = any(_EVENT_LENGTH.fullmatch(names.words_of(name)) for name in channels)
    if has_masses or has_event_length or any(map(_MASS_CYTOMETER.search, instruments)):
        return True
    return None
