"""The colour scale of a heatmap of marker medians, which a few cells of debris mustn't decide."""

from typing import Any

import numpy as np
import pandas as pd

#: A cluster is tiny if it has less than this share of the cells, and less than this share of the largest cluster's.
_TINY_SHARE = 0.01
_TINY_BESIDE_LARGEST = 0.1
#: Tiny clusters can extend the range of the others by this share of it, at each end.
_REACH = 0.2
#: They can also extend a marker's range to this share of the widest marker's. Otherwise, a marker that only a rare
#: population has would be scaled to the noise among the negative ones.
_LEAST_SPAN = 0.25


def marker_color_scale(table: pd.DataFrame, shares: np.ndarray, *, scale: bool) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return the medians, scaled per marker if asked, and the arguments with which `heatmap` colours them.

    `shares` is each row's share of the cells. Values beyond the ends of the scale are kept as they are.
    """
    finite = table.where(np.isfinite(table)).astype(float)
    is_tiny = shares < min(_TINY_SHARE, _TINY_BESIDE_LARGEST * shares.max())
    if scale:
        low, high = _limits(finite, finite[~is_tiny])
        span = (high - low).replace(0, 1)  # a constant marker becomes 0
        table = (table - low) / span
        label = "Median, scaled per marker"
        vmin, vmax = 0.0, 1.0
    else:
        low, high = _limits(_as_one_column(finite), _as_one_column(finite[~is_tiny]))
        label = "Median"
        vmin, vmax = low.item(), high.item()
    return table, {"label": label, "vmin": vmin, "vmax": vmax, "extend": _clipped_ends(table.to_numpy(), vmin, vmax)}


def _as_one_column(table: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(table.to_numpy().ravel())


def _limits(all_rows: pd.DataFrame, large_rows: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Return the ends of each column's scale: its extremes, as far as they are within reach of the large rows."""
    spans = large_rows.max() - large_rows.min()
    if not spans.max() > 0:  # the large clusters have no differences to wash out
        return all_rows.min(), all_rows.max()
    reach = np.maximum(_REACH * spans, _LEAST_SPAN * spans.max() - spans)
    low = all_rows.min().clip(lower=large_rows.min() - reach)
    high = all_rows.max().clip(upper=large_rows.max() + reach)
    return low, high


def _clipped_ends(values: np.ndarray, vmin: float, vmax: float) -> str:
    """Name the ends of the colour bar that have values beyond them, as matplotlib's `extend` does."""
    has_lower = (values < vmin).any()
    has_higher = (values > vmax).any()
    if has_lower and has_higher:
        return "both"
    if has_lower:
        return "min"
    if has_higher:
        return "max"
    return "neither"
