"""The results of `tl.stability`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from scquorum._adata import Data
from scquorum._results import Stability
from scquorum._utils import InputError, listing
from scquorum.stability import REFIT, ambiguity, consensus_matrix

from ._stability_result import StabilityResult

#: The matrix of this many observations takes 800 MB.
MAX_OBSERVATIONS = 10_000


def stability(data: Data, *, key: str = "stability") -> StabilityResult:
    """Get the tables of a stability assessment. Printed, the result is a paragraph for a methods section.

    Parameters
    ----------
    data
        The data.
    key
        The `key_added` of :func:`scquorum.tl.stability`, a candidate's key from :func:`sweep`, or the sweep's own for
        the chosen one.

    Returns
    -------
    The result, whose tables are copies.

    Examples
    --------
    >>> import scquorum as scq
    >>> from sklearn.cluster import KMeans
    >>> adata = scq.datasets.simulate(300, n_populations=2)
    >>> scq.tl.stability(adata, KMeans(2), n_resamples=5)
    >>> scq.get.stability(adata).summary()[["median", "n_comparisons", "n_failed"]]
           median  n_comparisons  n_failed
    arm
    refit     1.0             10         0
    """
    result = Stability.load(data, key)
    result.check_labels(result.key)
    return StabilityResult(result)


def coclustering(
    data: Data, obs_names: Sequence[str] | None = None, *, arm: str = REFIT, key: str = "stability"
) -> pd.DataFrame:
    """Compute Monti's consensus matrix: the share of the runs holding two observations that put them together.

    For co-clustering between clusters, at any size, see `get.stability(data).coclustering()`.

    Parameters
    ----------
    data
        The data.
    obs_names
        Up to 10,000 observations. By default all.
    arm
        "refit" or "frozen:<step>".
    key
        The `key_added` of :func:`scquorum.tl.stability`.

    Returns
    -------
    A square table, NaN for a pair that no run holds. `attrs["pac"]` is the share of pairs between 0.1 and 0.9 (the
    proportion of ambiguous clustering), and `attrs["cdf_area"]` is 1 minus their mean.

    Examples
    --------
    >>> import scquorum as scq
    >>> from sklearn.cluster import KMeans
    >>> adata = scq.datasets.simulate(300, n_populations=2)
    >>> scq.tl.stability(adata, KMeans(2), n_resamples=5)
    >>> matrix = scq.get.coclustering(adata)
    >>> matrix.shape, matrix.attrs["pac"]
    ((300, 300), 0.0)
    """
    labels = Stability.load(data, key).run_labels(arm)
    rows = np.arange(data.n_obs) if obs_names is None else _rows_called(data, obs_names)
    if len(rows) > MAX_OBSERVATIONS:
        raise InputError(
            f"The full matrix is for up to {MAX_OBSERVATIONS:,} observations, not {len(rows):,}. Choose some with "
            "`obs_names`, or use `scq.get.stability(data).coclustering()`, which is between clusters."
        )
    matrix = consensus_matrix(labels[rows])
    names = data.obs_names[rows]
    table = pd.DataFrame(matrix, names, names, copy=False)
    table.attrs.update(ambiguity(matrix))
    return table


def reruns_key(data: Data, key: str) -> str:
    """Return the key of some reruns, which for a sweep is that of its chosen candidate."""
    return Stability.load(data, key).key


def _rows_called(data: Data, obs_names: Sequence[str]) -> np.ndarray:
    wanted = pd.Index([obs_names] if isinstance(obs_names, str) else obs_names)
    rows = data.obs_names.get_indexer_for(wanted)
    if (rows < 0).any():
        raise InputError(f"No observation is called {listing(wanted.difference(data.obs_names))}.")
    if len(rows) > len(wanted):
        raise InputError("Some of these names belong to several observations. Run `obs_names_make_unique()`.")
    return rows
