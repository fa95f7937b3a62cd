"""Checks that a matrix holds values that can be clustered."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from scquorum._rows import Rows
from scquorum._utils import InputError, listing

from ._history import LINEAR
from ._kinds import MAX_CHANNELS

# Cofactor and logicle scales stay under about 15, and display scales end at 1,023 or 4,096.
_PAST_DISPLAY_SCALES = 5000
# Raw values crowd near zero: (least top of the range, highest place of the median in it). What is known to have come
# from an FCS file, with no transform recorded since, needs less evidence.
_CROWDED = (80, 0.07)
_CROWDED_IF_LINEAR = (30, 0.10)
_LOG_SCALE_TOP = 20
_N_PROBED = 10_000


def refuse_not_finite(values: Rows, names: list[str], obs: pd.DataFrame, sample_key: str | None = None) -> None:
    """Refuse NaN and infinity, naming the markers and samples that hold them."""
    if all(values.map(lambda block: bool(np.isfinite(block).all()))):
        return
    found = values.map(lambda block: (~np.isfinite(block).all(axis=0), ~np.isfinite(block).all(axis=1)))
    markers = np.array(names)[np.any([columns for columns, _ in found], axis=0)]
    rows = np.concatenate([rows for _, rows in found])
    key = sample_key or "sample"
    where = f"of sample {listing(obs[key][rows].unique())}" if key in obs else listing(obs.index[rows])
    raise InputError(
        f"Marker {listing(markers)} is NaN or infinite in {rows.sum():,} cells ({where}). "
        "Drop those cells, or leave the marker out with `mask_var`."
    )


def refuse_raw(rows: Rows, names: list[str], matrix: Any, history: pd.Series | None) -> None:
    """Refuse raw intensities, on which distances are ruled by the few brightest events."""
    if len(names) > MAX_CHANNELS:
        return
    if sparse.issparse(matrix) or hasattr(matrix, "to_memory"):
        return
    n = len(rows)
    values = rows.take(np.linspace(0, n - 1, min(n, _N_PROBED)).astype(np.intp))
    bottom, top = (
        np.maximum(values.min(axis=0), 0),
        np.sort(values, axis=0)[-1 - min(2, n // 100)],
    )  # past a stray event
    if not (varies := top > bottom).any():
        return
    typical_top = np.median(top[varies])
    place = np.median((np.median(values[:: 1 + len(values) // 1000], axis=0) - bottom)[varies] / (top - bottom)[varies])

    is_linear = history is not None and (history[names] == LINEAR).any()
    least_top, highest_place = _CROWDED_IF_LINEAR if is_linear else _CROWDED
    cure = (
        "Run `scq.pp.arcsinh(adata, cofactor=...)` (5 for mass cytometry, about 150 for flow) or "
        "`scq.pp.logicle(adata)` first. If the values are meant as they are, pass `allow_raw=True`."
    )
    if typical_top > _PAST_DISPLAY_SCALES or (typical_top >= least_top and place < highest_place):
        raise InputError(f"The values look like raw intensities: a typical marker reaches {typical_top:,.0f}. {cure}")
    # The lower quartile, so that raw markers stand out even where they are most of the panel.
    low_top = np.quantile(top[varies], 0.25, method="lower")
    if low_top < _LOG_SCALE_TOP and (raw := varies & (top > max(_CROWDED[0], 20 * low_top))).any():
        raise InputError(
            f"{listing(np.array(names)[raw])} reaches {top[raw].max():,.0f} where other markers reach "
            f"{low_top:.1f}, so it looks raw and would rule the clustering. Leave it out with `mask_var`, "
            f"or transform it. {cure}"
        )
