"""How often reruns put observations together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from scquorum import get
from scquorum._utils import InputError, check_choice
from scquorum.stability import REFIT

from ._annotations import Annotations
from ._heatmap import square_heatmap
from ._labels import label_inches, short_names
from ._layout import colorbar, label_axes, one_axes

_COCLUSTERING_LABEL = "Share of runs together"
#: An axis has room for this many names, so a cluster that fills less of it gets none.
_NAMES_PER_AXIS = 25
_SIDE_INCHES = 4.2


def coclustering(
    data: Any,
    *,
    between: str | None = None,
    labels: str | None = None,
    annotations: str | Sequence[str] = (),
    arm: str = REFIT,
    key: str = "stability",
    ax: Axes | None = None,
) -> Axes:
    """Plot how often runs put observations together, as a heatmap.

    The numbers are `coclustering()` of :func:`scquorum.get.stability`, or :func:`scquorum.get.coclustering`.

    Parameters
    ----------
    data
        The data.
    between
        "clusters", or "observations" for the full matrix of up to 10,000, ordered by cluster and falling score. That
        is the default with `labels` or `annotations`.
    labels
        The `obs` column to order observations by, such as that of :func:`scquorum.tl.consensus_partition`. By default
        the run on all data.
    annotations
        `obs` columns to draw as bars above the observations.
    arm
        "refit" or "frozen:<step>".
    key
        The `key_added` of :func:`scquorum.tl.stability`.
    ax
        Axes to draw in.

    Returns
    -------
    The axes of the heatmap.

    Examples
    --------
    >>> import scquorum as scq
    >>> from sklearn.cluster import KMeans
    >>> adata = scq.datasets.simulate(200, n_populations=4)
    >>> scq.tl.stability(adata, KMeans(5), n_resamples=8)  # one cluster too many
    >>> ax = scq.pl.coclustering(adata)
    """
    is_annotated = labels is not None or len(annotations) > 0
    if between is None:
        between = "observations" if is_annotated else "clusters"
    check_choice("between", between, ["observations"] if is_annotated else ["clusters", "observations"])
    if between == "clusters":
        return _coclustering_of_clusters(data, arm, key, ax)
    table = get.coclustering(data, arm=arm, key=key)
    key = get.reruns_key(data, key)
    bars = Annotations(data, labels or key, annotations) if is_annotated else None
    return _coclustering_of_observations(table, data.obs[labels or key], data.obs[f"{key}_score"], bars, ax)


def _coclustering_of_clusters(data: Any, arm: str, key: str, ax: Axes | None) -> Axes:
    table = get.stability(data, key=key).coclustering(arm)
    if table.isna().all(axis=None):
        raise InputError("The pipeline returned one cluster or none, so there are no clusters to compare.")
    ax = square_heatmap(ax, table, _COCLUSTERING_LABEL)
    label_axes(ax, "Cluster", "Cluster")
    return ax


def _coclustering_of_observations(
    table: pd.DataFrame, column: pd.Series, scores: pd.Series, bars: Annotations | None, ax: Axes | None
) -> Axes:
    labels = column.astype("category")
    codes = labels.cat.codes.to_numpy()
    # The last key sorts first: observations without a cluster go to the end, and the rest by cluster, then by score.
    order = np.lexsort((-scores, codes, codes < 0))
    order = order[table.notna().any(axis=1).to_numpy()[order]]  # those that no run held would be a blank
    matrix = table.to_numpy(np.float32)[np.ix_(order, order)]

    if bars is None:
        ax, scale = one_axes(ax, (5.4, 4.6)), None
    else:
        margin = label_inches(bars.names) + 0.9
        axes = bars.draw_around(ax, {"matrix": _SIDE_INCHES, "scale": 0.12}, _SIDE_INCHES, margin, order)
        ax, scale = axes["matrix"], axes["scale"]
    image = ax.imshow(matrix, cmap="viridis", vmin=0, vmax=1, aspect="equal" if bars is None else "auto")
    colorbar(ax, image, _COCLUSTERING_LABEL, cax=scale, fraction=0.05)

    positions = pd.Series(np.arange(len(order)))
    by_cluster = positions.groupby(labels.array[order], observed=True)
    has_room = by_cluster.size() >= len(order) / _NAMES_PER_AXIS
    middles = by_cluster.mean()[has_room]
    ax.set_xticks(middles, short_names(middles.index))
    ax.set_yticks(middles, short_names(middles.index))
    label_axes(ax, f"Observations by cluster (PAC = {table.attrs['pac']:.2f})")
    return ax
