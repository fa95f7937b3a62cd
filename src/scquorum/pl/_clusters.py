"""What the plots of clusters against markers share: the clusters' shares, and the mark of a merge."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch

from ._labels import percent
from ._style import FONT_SIZE

#: The room for the clusters' shares, to the right of their rows.
SHARES_INCHES = 0.6
#: It stands out from every colour of the heatmaps.
MIXED_COLOR = "#E8000B"


def cell_shares(adata: Any, key: str, labels: pd.Index) -> pd.Series:
    """Return the share of the cells that has each label. `labels` must cover every cell."""
    sizes = adata.obs[key].value_counts().rename(str).reindex(labels)
    # The row that matches no label is that of the cells without one.
    n_unlabelled = adata.n_obs - sizes.sum()
    return sizes.fillna(n_unlabelled) / adata.n_obs


def write_shares(ax: Axes, shares: pd.Series) -> None:
    """Write the share of each named row to its right."""
    named_rows = ax.get_yticks().astype(int)
    texts = [percent(share) for share in shares.iloc[named_rows]]
    right_axis = ax.secondary_yaxis("right")
    right_axis.set_yticks(named_rows, texts, fontsize=FONT_SIZE - 1)


def frame_mixed(ax: Axes, is_mixed: np.ndarray, first_rows: np.ndarray, last_rows: np.ndarray) -> None:
    """Frame the tiles in which a cluster has two modes. The mask is clusters x markers, and a cluster may span rows."""
    frames = []
    for cluster, column in np.argwhere(is_mixed):
        top = first_rows[cluster] - 0.5
        bottom = last_rows[cluster] + 0.5
        left = column - 0.5
        right = column + 0.5
        frames.append([(left, top), (right, top), (right, bottom), (left, bottom)])
    outlines = PolyCollection(frames, facecolors="none", edgecolors=MIXED_COLOR, linewidths=1.3, zorder=3, gid="mixed")
    outlines.set(clip_on=False, in_layout=False)
    ax.add_collection(outlines, autolim=False)


def mixed_legend_entry() -> Patch:
    """Return the legend's entry for the frames of `frame_mixed`."""
    return Patch(facecolor="none", edgecolor=MIXED_COLOR, linewidth=1.3, label="Two modes (mixed_on)")
