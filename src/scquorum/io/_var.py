"""Describing the channels that were read."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from scquorum._channels import (
    CLASS_COLUMN,
    INSTRUMENT,
    KIND_COLUMN,
    LINEAR,
    MARKER,
    NONE,
    REASON_COLUMN,
    STAIN,
    STATE,
    TYPE,
    Verdict,
    as_classed,
    compensation_column,
    described,
    exported_compensated,
    judge,
    spills,
    transform_column,
)
from scquorum._tables import plain

from ._panel import unique


def describe_channels(
    panel: pd.DataFrame, X: np.ndarray, keywords: Mapping[str, str], spillovers: Sequence[pd.DataFrame]
) -> pd.DataFrame:
    """Return `var` for a table of channels."""
    in_spillover = {name for matrix in spillovers if spills(matrix.to_numpy()) for name in matrix.index}
    channels = described(list(panel["channel"]), list(panel["marker"]), keywords, in_spillover)
    verdicts = judge(channels, X)
    var = panel[["channel", "marker"]].copy()
    classes = np.full(len(panel), "", dtype=object)
    if "class" in panel:
        classes = panel["class"].fillna(NONE).to_numpy(dtype=object)
        verdicts = [_as_listed(verdict, listed) for verdict, listed in zip(verdicts, panel["class"], strict=True)]

    kinds = np.array([verdict.kind for verdict in verdicts], dtype=object)
    var["is_marker"] = (kinds == MARKER) & (classes != STATE)
    var[KIND_COLUMN] = kinds
    var[REASON_COLUMN] = np.array([verdict.reason for verdict in verdicts], dtype=object)
    if "class" in panel:
        var[CLASS_COLUMN] = np.select([var["is_marker"], classes == STATE], [TYPE, STATE], NONE).astype(object)
    if "cofactor" in panel and panel["cofactor"].notna().any():
        var["cofactor"] = panel["cofactor"].to_numpy(dtype=float)
    var[transform_column(None)] = LINEAR
    var[compensation_column(None)] = exported_compensated(panel["channel"])

    is_named = panel["marker"].map(plain) != ""
    names = panel["marker"].where(is_named & ~panel["is_label"], panel["channel"])
    is_repeat = names.str.casefold().duplicated(keep=False) & (names != panel["channel"])
    return var.set_axis(unique(names.mask(is_repeat, names + "_" + panel["channel"])))


def _as_listed(verdict: Verdict, listed: object) -> Verdict:
    """Return what the user's table says of a channel. `listed` is its class, "" if it has none, or NaN if no row."""
    if isinstance(listed, str):
        return as_classed(verdict, listed, "the panel table")
    return Verdict(INSTRUMENT if verdict.kind == INSTRUMENT else STAIN, "not in the panel table")
