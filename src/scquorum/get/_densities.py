"""The distribution of each marker in each cluster."""

import numpy as np
import pandas as pd

from scquorum._adata import FINE, Data
from scquorum._inputs import MaskVar
from scquorum._results import Consensus
from scquorum._utils import StaleResultError, check_count, rows_by_code, thread_map

from ._labels import label_codes
from ._markers import markers_or_representation
from ._support import support_table

#: A cluster with fewer cells can't stretch a marker's range far beyond that of the others.
_MIN_CELLS = 50
#: The share of a cluster's cells that lies beyond each end of its bulk, and of its tails.
_BEYOND_BULK = 0.05
_BEYOND_TAILS = 0.005


def densities(
    adata: Data,
    *,
    key: str = "geowave",
    layer: str | None = None,
    mask_var: MaskVar = None,
    n_bins: int = 64,
) -> pd.DataFrame:
    """Get a histogram of each marker in each cluster.

    A marker has the same bins in every cluster. They cover the middle 90% of each cluster of 50 cells or more, and the
    middle 99% of any cluster unless that is far outside. Stray values beyond them count in the first or the last bin.
    NaN and infinity are left out.

    Parameters
    ----------
    adata
        The data.
    key
        An `obs` column of labels. Cells without one are "unlabelled", and labels without cells are left out.
    layer
        The values to use. By default they are those that were clustered, or else `X`.
    mask_var
        The markers. By default all are given, whether they were clustered or not. For a MuData, or if `X` has over
        500 columns, the default is the representation that was clustered.
    n_bins
        The number of bins, which are equally wide.

    Returns
    -------
    A row for each cluster, marker and bin, with the bin's `left` and `right` edges and its number of cells, `count`.
    `mixed` is true for the clusters and markers that `mixed_on` of :func:`support` names. It is false throughout for
    labels that aren't those of a consensus, or that were edited since.

    Examples
    --------
    >>> import scquorum as scq
    >>> table = scq.get.densities(scq.datasets.simulate(1000, n_populations=3), key="population")
    >>> int(table.loc["pop0", "marker0"]["count"].sum())
    510
    """
    n_bins = check_count("n_bins", n_bins)
    codes, labels = label_codes(adata, key)
    shown = markers_or_representation(adata, key, layer, mask_var)
    values = shown.rows.load()
    rows_of_label = rows_by_code(codes, len(labels))
    in_use = [code for code, rows in enumerate(rows_of_label) if len(rows)]

    def sort_markers(code: int) -> np.ndarray:
        by_marker = values[rows_of_label[code]].T.copy()
        by_marker.sort(axis=1)
        return by_marker

    # Once the values are sorted, quantiles and counts are both look-ups.
    clusters = thread_map(sort_markers, in_use)
    shape = (len(clusters), len(shown.names), n_bins)
    counts = np.empty(shape, np.int64)
    edges = np.empty((len(shown.names), n_bins + 1))
    for marker in range(len(shown.names)):
        samples = [_finite_part(cluster[marker]) for cluster in clusters]
        edges[marker] = np.linspace(*_range_of(samples), n_bins + 1)
        inner_edges = edges[marker, 1:-1]
        for row, sample in enumerate(samples):
            n_below = sample.searchsorted(inner_edges)
            counts[row, marker] = np.diff(n_below, prepend=0, append=len(sample))

    levels = [labels[in_use], shown.names, range(n_bins)]
    # With codes in order, pandas can look rows up without sorting the names.
    index = pd.MultiIndex(levels, np.indices(shape).reshape(3, -1), names=[key, "marker", "bin"])
    left = np.broadcast_to(edges[:, :-1], shape)
    right = np.broadcast_to(edges[:, 1:], shape)
    table = pd.DataFrame({"left": left.ravel(), "right": right.ravel(), "count": counts.ravel()}, index)
    mixed_on = _mixed_on(adata, key)
    is_mixed = [np.isin(shown.names, mixed_on.get(label, [])) for label in labels[in_use]]
    table["mixed"] = np.repeat(is_mixed, n_bins)
    return table


def _mixed_on(adata: Data, key: str) -> dict[str, list[str]]:
    """Return the markers on which each cluster has two modes, if `obs[key]` holds a consensus as it was made."""
    run = Consensus.behind(adata, key)
    if run is None or key not in (run.key, run.key + FINE):
        return {}
    try:
        table = support_table(Consensus.load(adata, run.key), "coarse" if key == run.key else "fine")
    except StaleResultError:
        return {}
    return dict(table.get("mixed_on", pd.Series()).dropna())  # schema 1 stored none


def _finite_part(ascending: np.ndarray) -> np.ndarray:
    if np.isfinite(ascending[[0, -1]]).all():
        return ascending
    return ascending[np.isfinite(ascending)]


def _range_of(samples: list[np.ndarray]) -> tuple[float, float]:
    """Return the range of one marker's bins, from its sorted values in each cluster."""
    samples = [sample for sample in samples if len(sample)]
    if not samples:
        return 0.0, 1.0
    large = [sample for sample in samples if len(sample) >= _MIN_CELLS]
    bulk = _ends(large or samples, _BEYOND_BULK)
    tails = _ends(samples, _BEYOND_TAILS)

    span = np.ptp(bulk)
    if span > 0:
        is_near = (tails >= bulk.min() - span) & (tails <= bulk.max() + span)
        tails = tails[is_near]
    covered = np.append(bulk, tails)
    low = float(covered.min())
    high = float(covered.max())
    if low == high:  # a constant marker
        return low, low + 1
    return low, high


def _ends(samples: list[np.ndarray], share_beyond: float) -> np.ndarray:
    """Return the lowest and the highest value of each sorted sample, once a share is cut off each end."""
    ends = []
    for sample in samples:
        n_beyond = int(share_beyond * len(sample))
        ends += [sample[n_beyond], sample[-1 - n_beyond]]
    return np.array(ends, dtype=float)
