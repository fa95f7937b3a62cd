"""The kinds of an object's channels: as `io.read_fcs` recorded them, or else judged from what the object holds."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from anndata import AnnData

from ._judge import INSTRUMENT, MARKER, STAIN, Verdict, described, judge, judge_names
from ._probe import probe

#: The `var` columns in which `io.read_fcs` keeps each channel's kind and the reason. Where it is there, it is believed.
KIND_COLUMN, REASON_COLUMN = "channel_kind", "channel_reason"
N_JUDGED = 2000


def verdicts(adata: AnnData) -> list[Verdict]:
    """Return each channel's kind, and the reason."""
    var: pd.DataFrame = adata.var
    if KIND_COLUMN in var and var[KIND_COLUMN].isin([MARKER, STAIN, INSTRUMENT]).all():
        reasons = var.get(REASON_COLUMN, [f"in var[{KIND_COLUMN!r}]"] * len(var))
        return [Verdict(kind, str(reason)) for kind, reason in zip(var[KIND_COLUMN], reasons, strict=True)]
    columns = [str(name) for name in var.index]
    if "channel" not in var:
        return judge_names(columns)

    # readfcs, pytometry and flowsom keep a file's keywords in `uns["meta"]`.
    meta = adata.uns.get("meta")
    keywords = meta if isinstance(meta, Mapping) else {}
    spillover = keywords.get("spill")
    in_spillover = set(spillover.index) if isinstance(spillover, pd.DataFrame) else set()
    channels = [str(channel) for channel in var["channel"]]
    labels = []
    for name, channel, marker in zip(columns, channels, var.get("marker", [""] * len(var)), strict=True):
        is_own_name = name != channel and not name.isdigit()
        labels.append(name if is_own_name else "" if pd.isna(marker) else str(marker).strip())
    values = None if adata.X is None else probe(adata.X, N_JUDGED)
    return judge(described(channels, labels, keywords, in_spillover), values)


def channel_kinds(adata: AnnData) -> np.ndarray:
    """Return the kind of each channel."""
    return np.array([verdict.kind for verdict in verdicts(adata)], dtype=object)


def default_markers(adata: AnnData) -> np.ndarray:
    """Return the mask of columns that are clustered unless the user says otherwise."""
    if "is_marker" in adata.var and not adata.var["is_marker"].isna().any():
        return adata.var["is_marker"].to_numpy(dtype=bool)
    return channel_kinds(adata) == MARKER


def state_markers(adata: AnnData) -> np.ndarray:
    """Return the mask of the markers that a panel table keeps out of the clustering."""
    if "marker_class" not in adata.var:
        return np.zeros(adata.n_vars, dtype=bool)
    return (adata.var["marker_class"] == "state").to_numpy(dtype=bool, na_value=False)


def measured_markers(adata: AnnData) -> np.ndarray:
    """Return the mask of all markers, clustered or of state."""
    return default_markers(adata) | state_markers(adata)
