"""The strip of consensus clusters beside the heatmap of medians. A block is a run of rows in the same cluster."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from scipy.optimize import isotonic_regression

from ._labels import percent
from ._style import FONT_SIZE, GREY

#: The height of a block's label.
LABEL_INCHES = 0.135

# Along x, a unit is about an inch. The strip starts at 0, and the labels are to its left.
_STRIP_WIDTH = 0.18
_LABEL_X = -0.2
_LEADER_LINE_X = -0.17


def consensus_blocks(consensus: pd.Series, sizes: pd.Series) -> pd.DataFrame:
    """Return the middle `y` and the `text` of each block, in the order in which they deserve a label.

    Each cluster's longest block comes first, and only its text gives the cluster's share of the cells.
    """
    codes = consensus.cat.codes.to_numpy()
    changes = np.flatnonzero(np.diff(codes)) + 1
    starts = np.append(0, changes)
    lengths = np.diff(starts, append=len(codes))
    blocks = pd.DataFrame({"name": consensus.to_numpy()[starts], "y": starts + (lengths - 1) / 2, "length": lengths})
    blocks = blocks.dropna()  # rows of no consensus cluster
    blocks = blocks.sort_values("length", ascending=False, kind="stable")

    shares = sizes / sizes.sum()
    with_share = [f"{name} ({percent(shares[name])})" for name in blocks["name"]]
    blocks["is_repeat"] = blocks["name"].duplicated()
    blocks["text"] = blocks["name"].where(blocks["is_repeat"], with_share)
    return blocks.sort_values("is_repeat", kind="stable")


def draw_consensus_strip(ax: Axes, consensus: pd.Series, colors: pd.Series, panel_inches: float) -> None:
    """Draw each row's cluster colour at the right edge of the panel."""
    palette = [colors.get(name, GREY) for name in consensus.cat.categories]
    palette.append("white")  # for code -1: no consensus cluster
    row_colors = to_rgba_array(palette)[consensus.cat.codes]
    extent = (0, _STRIP_WIDTH, len(consensus) - 0.5, -0.5)
    ax.imshow(row_colors[:, None], aspect="auto", interpolation="nearest", extent=extent)
    ax.set_xlim(_STRIP_WIDTH - panel_inches, _STRIP_WIDTH)
    ax.set_xticks([_STRIP_WIDTH / 2], ["Consensus"], rotation=90)
    ax.spines[:].set_visible(False)


def label_blocks(ax: Axes, blocks: pd.DataFrame, n_rows: int, panel_height: float) -> None:
    """Write as many labels as fit in `panel_height` inches, each as near its block as it can be and joined to it."""
    # In rows. It is 1% short, so that rounding loses no label from a panel that was sized to hold them all.
    spacing = 0.99 * LABEL_INCHES * n_rows / panel_height
    n_labels = max(1, int(n_rows / spacing))
    blocks = blocks.head(n_labels).sort_values("y")
    label_positions = _spread_out(blocks["y"].to_numpy(), spacing, n_rows)

    leader_lines = []
    for block, label_y in zip(blocks.itertuples(), label_positions, strict=True):
        ax.text(_LABEL_X, label_y, block.text, ha="right", va="center", fontsize=FONT_SIZE, in_layout=False)
        leader_lines.append([(_LEADER_LINE_X, label_y), (0, block.y)])
    ax.add_collection(LineCollection(leader_lines, colors="0.3", linewidths=0.5), autolim=False)


def _spread_out(wanted: np.ndarray, spacing: float, n_rows: int) -> np.ndarray:
    """Return the positions nearest to the sorted `wanted` ones that are `spacing` apart and inside the panel.

    With i spacings taken off the i-th position, being far enough apart is the same as never decreasing.
    Isotonic regression finds the nearest sequence that never decreases.
    """
    offsets = spacing * np.arange(len(wanted))
    fitted = isotonic_regression(wanted - offsets).x
    top = (spacing - 1) / 2
    bottom = n_rows - (spacing + 1) / 2
    return fitted.clip(top, bottom - offsets[-1]) + offsets
