"""What kind of channel a column is, judged by its names."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

MARKER, STAIN, INSTRUMENT = "marker", "stain", "instrument"

# A wider matrix is an omics one, in which no name means a channel.
MAX_CHANNELS = 500
#: The `var` column in which `io.read_fcs` keeps each channel's kind. Where it is there, it is believed.
KIND_COLUMN = "channel_kind"

# Patterns match a whole name, in lower case and with punctuation as spaces, so TIMELESS and FSCN1 match nothing.
_INSTRUMENT = re.compile(
    r"(computed )?time( (lsw|msw|stamp|s|ms|sec|[\d ]+( sec)?))?|timestamp|t[lm]sw|hdr \w+"
    r"|([bvr]|uv|violet |blue |red )?(fsc|ssc)( ?\d+)?( (b|v|r|uv|blue|violet|red|pmt|imaging))?"
    r"( ?(a|h|w|lin|log|area|height|width))*"
    r"|(fs|ss)( ?\d)?( (a|h|w|lin|log|int|peak|tof|area|height|width))*|(forward|side) scatter.*|lightloss.*"
    r"|(event|cell) ?(length|count|number|id|index)?|(trigger )?pulse width|center|offset|width|residual"
    r"|amplitude|doublet|bead ?dist|(bc )?(separation|mahalanobis) dist(ance)?"
    r"|(file|sample) ?(number|id|index)?|individual|original id"
    r"|(.+ )?(meta ?)?(cluster|label|population)s?( ?(id|\d+))?"
    r"|(flowsom|phenograph|leiden|louvain|geowave|ensemble)( .+)?|cell type|(opt ?sne|[tv]i? ?sne|umap)( ?(\d|x|y))?"
)
_STAIN = re.compile(
    r"dna( ?(\d|19[13]))?|(ir)?idium( ?\d+)?|intercalator( ?\d)?|(19[13]( ?ir)?|ir ?19[13])( ?d[id])?"
    r"|hoechst( ?\d+)?|dapi|draq ?[57]"
    r"|(.+ )?(viab|viability|viadye|live ?dead|l d|cisplatin|cispt)( .+)?|(zombie|ghost|sytox|fvs|fvd)( ?\d+| .+)?"
    r"|live|dead|viable|ld( (aqua|blue|violet|yellow|green|red|nir|near ir))?|7 ?aad|pi|propidium iodide"
    r"|(bc|barcode|mcb) ?\d{0,3}|(eq ?\d? )?beads?( ?\d+)?|(\d+ ?)?bckg( ?\d+)?|background"
    r"|autofluorescence|((fj)?comp )?af( ?\d)? [ah]|empty|blank|unused"
)
# A mass tag before or after the target, as in "191Ir_DNA1" and "DNA-1(Ir191)Dd".
_TAG = r"(\d{2,3} ?[a-z]{1,2}|(?!bc)[a-z]{1,2} ?\d{2,3})( ?d[id])?"
_DECORATION = re.compile(rf"^({_TAG}|(fj)?comp) | {_TAG}$| [ahw]$")
_PULSE_WIDTH = re.compile(r".+-W")
# Symbols of genes in common organisms that the patterns above match too.
_GENES = re.compile(r"dna2|bc1|mcb1|ssc[1-9]|fsc[12]|ss[1-4]|hla-w|ld|ghost", re.IGNORECASE)
_METAL = re.compile(r"\(?([A-Z][a-z]?)(\d{2,3})\)?D[id]")


def _kind(name: str) -> str:
    words = re.sub(r"[\W_]+", " ", name.lower()).strip()
    forms = (words, _DECORATION.sub("", words))
    if _PULSE_WIDTH.fullmatch(name.strip()) or any(_INSTRUMENT.fullmatch(form) for form in forms):
        return INSTRUMENT
    return STAIN if any(_STAIN.fullmatch(form) for form in forms) else MARKER


def _is_bare_metal(name: str, channel: str) -> bool:
    # Case matters: Cd112 is cadmium and CD112 an antigen.
    metal = _METAL.fullmatch(channel)
    return metal is not None and name in (channel, metal[1] + metal[2], metal[2] + metal[1], metal[2])


def channel_kinds(names: Sequence[str], channels: Sequence[str] | None = None) -> np.ndarray:
    """Class each column as a marker, a stain (DNA, viability, barcode, beads, unused) or an instrument channel.

    Instrument channels (time, scatter, pulse shape, old labels) are neither transformed nor clustered.
    Stains are transformed but not clustered. `channels` are the detector names, where an FCS file gave them.
    """
    if len(names) > MAX_CHANNELS and channels is None:
        return np.full(len(names), MARKER, dtype=object)
    names = [str(name) for name in names]
    kinds = np.array([_kind(name) for name in names], dtype=object)
    if channels is None:
        if all(_GENES.fullmatch(name) for name, kind in zip(names, kinds, strict=True) if kind != MARKER):
            kinds[:] = MARKER  # there is no other sign of a cytometer
        return kinds
    detectors = np.array([_kind(str(channel)) for channel in channels], dtype=object)
    kinds[detectors == INSTRUMENT] = INSTRUMENT
    # A mass cytometer records masses that carry no antibody. In a panel with names, they are the ones without.
    bare = np.array([_is_bare_metal(name, str(channel)) for name, channel in zip(names, channels, strict=True)], bool)
    if np.sum((kinds == MARKER) & ~bare) > np.sum(bare) / 3:
        kinds[bare] = STAIN
    return kinds


def var_kinds(var: pd.DataFrame) -> np.ndarray:
    """Return the kind of each row of `var`."""
    if KIND_COLUMN in var and var[KIND_COLUMN].isin([MARKER, STAIN, INSTRUMENT]).all():
        return var[KIND_COLUMN].to_numpy(dtype=object)
    return channel_kinds(list(var.index), list(var["channel"]) if "channel" in var else None)


def default_markers(var: pd.DataFrame) -> np.ndarray:
    """Return the mask of columns that are clustered unless the user says otherwise."""
    if "is_marker" in var and not var["is_marker"].isna().any():
        return var["is_marker"].to_numpy(dtype=bool)
    return var_kinds(var) == MARKER
