"""Describing the channels that were read."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from scquorum._channels import (
    INSTRUMENT,
    KIND_COLUMN,
    LINEAR,
    MARKER,
    N_JUDGED,
    REASON_COLUMN,
    STAIN,
    Verdict,
    compensation_column,
    described,
    exported_compensated,
    judge,
    probe,
    transform_column,
)
from scquorum._tables import plain

from ._panel import unique
from ._panel_table import NONE, STATE, TYPE


def describe_channels(
    panel: pd.DataFrame, X: np.ndarray, keywords: Mapping[str, str], spillovers: Sequence[pd.DataFrame]
) -> pd.DataFrame:
    """Return `var` for a table of channels."""
    in_spillover = {name for matrix in spillovers for name in matrix.index}
    channels = described(list(panel["channel"]), list(panel["marker"]), keywords, in_spillover)
    verdicts = judge(channels, probe(X, N_JUDGED))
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
        var["marker_class"] = np.select([var["is_marker"], classes == STATE], [TYPE, STATE], NONE).astype(object)
    var[transform_column(None)] = LINEAR
    var[compensation_column(None)] = exported_compensated(panel["channel"])

    is_named = panel["marker"].map(plain) != ""
    names = panel["marker"].where(is_named & ~panel["is_label"], panel["channel"])
    is_repeat = names.str.casefold().duplicated(keep=False) & (names != panel["channel"])
    return var.set_axis(unique(names.mask(is_repeat, names + "_" + panel["channel"])))


def _as_listed(verdict: Verdict, listed: object) -> Verdict:
    """Return what the user's table says of a channel. `listed` is its class, "" if it has none, or NaN if no row."""
    if listed in (TYPE, STATE):
        return Verdict(MARKER, f"a {listed} marker in the panel table")
    if listed == "":
        return verdict
    kind = INSTRUMENT if verdict.kind == INSTRUMENT else STAIN
    return Verdict(kind, "not used, by the panel table" if listed == NONE else "not in the panel table")
