"""Internal indices against the number of clusters."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from scquorum import get

from ._layout import label_axes, panels
from ._style import FONT_SIZE, ORANGE, SKY_BLUE

_TITLES = {
    "calinski_harabasz": "Calinski-Harabasz (higher is better)",
    "davies_bouldin": "Davies-Bouldin (lower is better)",
    "distortion": "Distortion (look for the elbow)",
    "silhouette": "Silhouette (higher is better)",
}
_MAX_TICKS = 12


def scan_k(adata: Any, *, key: str = "scan_k", ax: Axes | None = None) -> dict[str, Axes]:
    """Plot each internal index over resamples for each number of clusters, with the chosen one in orange.

    The numbers are those of :func:`scquorum.get.scan_k`.

    Parameters
    ----------
    adata
        The data.
    key
        The key of a :func:`~scquorum.tl.scan_k` run, or of a :func:`~scquorum.tl.graph_consensus` run that chose its
        own number of clusters.
    ax
        Axes to replace with the panels.

    Returns
    -------
    The axes of each index, by its name.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(300)
    >>> scq.tl.scan_k(adata, ["population"], method="hbgf", values=range(2, 6), n_resamples=5)
    >>> list(scq.pl.scan_k(adata))
    ['calinski_harabasz', 'davies_bouldin', 'distortion', 'silhouette']
    """
    table = get.scan_k(adata, key=key)
    k_values = table["k"].unique().tolist()
    chosen = table.loc[table["chosen"], "k"].iloc[0]
    chosen_position = k_values.index(chosen)
    # The ticks start so that the chosen number is one of them.
    step = math.ceil(len(k_values) / _MAX_TICKS)
    ticks = range(chosen_position % step, len(k_values), step)
    tick_labels = [str(k_values[tick]) for tick in ticks]

    width = max(7.5, 0.2 * len(k_values))
    axes = panels(ax, list(_TITLES), n_columns=2, size=(width, 5.2))
    for index_name, panel in axes.items():
        _draw_boxes(panel, table, index_name, chosen_position)
        panel.set_xticks(ticks, tick_labels)
        panel.set_title(_TITLES[index_name], fontsize=FONT_SIZE + 1)
        label_axes(panel)
    for panel in list(axes.values())[-2:]:  # the bottom row
        panel.set_xlabel(f"Number of clusters (chosen: {chosen})")
    return axes


def _draw_boxes(ax: Axes, table: pd.DataFrame, index_name: str, chosen_position: int) -> None:
    """Draw a box of one index's scores over the resamples, for each number of clusters."""
    finite_scores = []
    for _, scores in table.groupby("k")[index_name]:
        finite_scores.append(scores[np.isfinite(scores)].to_numpy())
    drawn = ax.boxplot(
        finite_scores,
        positions=range(len(finite_scores)),
        widths=0.7,
        patch_artist=True,
        medianprops={"color": "black", "gid": "median"},
        flierprops={"marker": ".", "markersize": 2},
    )
    for box in drawn["boxes"]:
        box.set(facecolor=SKY_BLUE, linewidth=0.5)
    drawn["boxes"][chosen_position].set_facecolor(ORANGE)
    ax.axvline(chosen_position, color=ORANGE, linestyle=":", zorder=0)
