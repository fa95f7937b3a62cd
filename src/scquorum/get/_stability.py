"""The results of `tl.stability`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from scquorum._adata import (
    Data,
    FieldChange,
    Result,
    check_inputs,
    check_labels,
    check_rows,
    find_result,
    keys,
    naming_result,
    present_names,
    renewal,
    stored,
)
from scquorum._utils import InputError, MissingResultError, check_choice, listing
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
    result = assessment(data, key)
    check_labels(result, result.key)
    return StabilityResult(result.entry, _cluster_names(result))


def _cluster_names(result: Result) -> dict[str, str]:
    """Name the all-data clusters. If they are those of the assessed labels, they follow a renaming of either."""
    names = result.names(result.key)
    are_assessed = result["design"]["ari_stored"] == 1 or result.params.get("reference") is not None
    if are_assessed and result.change(result.key) is not FieldChange.RENAMED:
        names = result.names(result.lineage.inputs[0])
    return {str(number): name for number, name in enumerate(names.values())}  # all are in order of size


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
    labels = run_labels(assessment(data, key), arm)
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


def _rows_called(data: Data, obs_names: Sequence[str]) -> np.ndarray:
    wanted = pd.Index([obs_names] if isinstance(obs_names, str) else obs_names)
    rows = data.obs_names.get_indexer_for(wanted)
    if (rows < 0).any():
        raise InputError(f"No observation is called {listing(wanted.difference(data.obs_names))}.")
    if len(rows) > len(wanted):
        raise InputError("Some of these names belong to several observations. Run `obs_names_make_unique()`.")
    return rows


def assessment(data: Data, key: str) -> Result:
    """Return a stability result, unless it would vouch for labels that were made after it.

    The key of a sweep stands for its chosen candidate.
    """
    sweep = find_result(data, key)
    if sweep is not None and sweep.kind == "sweep":
        candidates = stored(data, key, "sweep")["candidates"]
        if not candidates["chosen"].any():
            raise InputError(f"The sweep {key!r} chose no candidate. Pass one's key: {listing(candidates['key'])}.")
        key = candidates.loc[candidates["chosen"], "key"].iloc[0]
    result = stored(data, key, "stability")
    check_rows(result)
    check_inputs(result, strict=True)
    return result


def run_labels(result: Result, arm: str) -> np.ndarray:
    """Return the label codes of one arm, observations x runs. Negative codes are named in `scquorum.stability`."""
    arms = result["runs"]["arm"]
    check_choice("arm", arm, list(arms.unique()))
    name = keys.run_labels_key(result.key)
    if name not in result.data.obsm:
        raise MissingResultError(f"`obsm[{name!r}]` has been removed. {renewal(result)}.")
    columns = np.flatnonzero(arms == arm)
    return np.asarray(result.data.obsm[name])[:, columns[0] : columns[-1] + 1]


def names_in_runs(result: Result, arm: str, key: str) -> dict[int, list[str]] | None:
    """Return the present names of each run's clusters, if the runs gave the names in `obs[key]` themselves."""
    naming = naming_result(result.data, key)
    if naming is None or result.params["pipeline"] != key:
        return None
    renamed = present_names(naming)
    sizes = result["sizes"][result["sizes"]["arm"] == arm]
    return {run: [renamed.get(name, name) for name in names] for run, names in sizes.groupby("run")["cluster"]}
