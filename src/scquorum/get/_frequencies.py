"""How the cells of each sample are shared among populations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binom

from scquorum._adata import Data, check_together, obs_column
from scquorum._utils import InputError, listing
from scquorum.metrics import contingency
from scquorum.stability import NOISE, REFIT

from ._labels import label_codes, sample_codes
from ._stability import assessment, run_labels

_QUANTILES = {"min": 0, "q25": 0.25, "median": 0.5, "q75": 0.75, "max": 1}
_BY_CHANCE = 0.01


def frequencies(
    adata: Data,
    *,
    key: str = "geowave",
    sample_key: str = "sample",
    counts: bool = False,
    obs_keys: str | Sequence[str] = (),
) -> pd.DataFrame:
    """Get the share of each sample's cells that is in each population.

    Parameters
    ----------
    adata
        The data.
    key
        An `obs` column of labels. Cells with none (NaN or -1) are counted under "unlabelled".
    sample_key
        An `obs` column of samples.
    counts
        Give numbers of cells instead of shares.
    obs_keys
        `obs` columns with one value for each sample, such as those of the sample table, to put in front.

    Returns
    -------
    Samples x populations, whose shares sum to 1 in each row. A population absent from a sample has 0.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(1000, n_populations=2)
    >>> scq.get.frequencies(adata, key="population").loc["donor0"].to_dict()
    {'pop0': 0.625, 'pop1': 0.375}
    """
    codes, populations = label_codes(adata, key)
    samples, sample_names = sample_codes(adata, sample_key)
    values = contingency(samples, codes, shape=(len(sample_names), len(populations)))
    if not counts:
        values = values / values.sum(axis=1, keepdims=True)
    table = pd.DataFrame(values, sample_names, populations)

    if isinstance(obs_keys, str):
        obs_keys = [obs_keys]
    for position, name in enumerate(dict.fromkeys(obs_keys)):
        column = _value_of_each_sample(adata, name, samples, sample_names)
        if name in table:
            raise InputError(f"{name!r} is both a population and an `obs` column. Rename one of them.")
        table.insert(position, name, column)
    return table


def _value_of_each_sample(adata: Data, name: str, samples: np.ndarray, sample_names: pd.Index) -> Any:
    column = obs_column(adata, name, "obs_keys")
    one_cell = np.empty(len(sample_names), np.intp)
    one_cell[samples] = np.arange(len(samples))
    levels, _ = pd.factorize(column)
    mixed = np.unique(samples[levels != levels[one_cell][samples]])
    if len(mixed):
        raise InputError(f"`obs[{name!r}]` has more than one value in the sample {listing(sample_names[mixed])}.")
    return column.array[one_cell]


def frequency_range(
    adata: Data,
    *,
    key: str = "geowave",
    sample_key: str | None = "sample",
    stability_key: str = "stability",
    arm: str = REFIT,
) -> pd.DataFrame:
    """Get each frequency with its range across the runs of :func:`scquorum.tl.stability`.

    Each cluster of a run counts for the population that most of its cells have in `key`. A population that a run
    splits keeps its frequency, and one that it merges into a larger one has 0. Shares are of the cells that the run
    kept, so the range includes the noise of resampling.

    Parameters
    ----------
    adata
        The data.
    key
        An `obs` column of labels, no finer than those that the assessed pipeline makes.
    sample_key
        An `obs` column of samples, or `None` to pool all cells.
    stability_key
        The `key_added` of :func:`scquorum.tl.stability`.
    arm
        "refit" or "frozen:<step>".

    Returns
    -------
    A row for each sample and population, with its `frequency` in `key`, the `min`, `q25`, `median`, `q75` and `max`
    across runs, and `n_runs`, the runs that succeeded and held cells of the sample.

    Examples
    --------
    >>> import scquorum as scq
    >>> from sklearn.cluster import KMeans
    >>> adata = scq.datasets.simulate(400, n_populations=2)
    >>> scq.tl.stability(adata, KMeans(2), n_resamples=5)
    >>> row = scq.get.frequency_range(adata, key="population").loc["donor0", "pop0"]
    >>> float(row["frequency"]), bool(0.55 < row["min"] < row["max"] < 0.7)
    (0.625, True)
    """
    result = assessment(adata, stability_key)
    runs = run_labels(result, arm)
    check_together(adata, [key, *result.lineage.inputs])
    codes, populations = label_codes(adata, key)
    if sample_key is None:
        samples = np.zeros(adata.n_obs, np.intp)
        shape = (1, len(populations))
        index = populations
    else:
        samples, sample_names = sample_codes(adata, sample_key)
        shape = (len(sample_names), len(populations))
        index = pd.MultiIndex.from_product([sample_names, populations])

    shares_by_run = []
    for run in runs.T:
        is_kept = run >= NOISE
        labels = _populations_in_run(run, codes, len(populations))
        shares_by_run.append(_shares(samples[is_kept], labels[is_kept], shape))
    across_runs = pd.DataFrame(shares_by_run, columns=index)

    table = across_runs.quantile(list(_QUANTILES.values())).T
    table.columns = list(_QUANTILES)
    table.insert(0, "frequency", _shares(samples, codes, shape))
    table["n_runs"] = across_runs.count()
    return table


def _populations_in_run(run: np.ndarray, populations: np.ndarray, n_populations: int) -> np.ndarray:
    """Give each cell the population that most of its cluster in the run has. Cells in no cluster get -1."""
    n_clusters = max(0, int(run.max()) + 1)
    commonest = contingency(run, populations, shape=(n_clusters, n_populations)).argmax(axis=1)
    return np.append(commonest, -1)[np.maximum(run, -1)]


def _shares(samples: np.ndarray, labels: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Return each population's share of each sample, flattened. Cells with no label are part of their sample."""
    sizes = np.bincount(samples, minlength=shape[0]).astype(float)
    sizes[sizes == 0] = np.nan
    return (contingency(samples, labels, shape=shape) / sizes[:, None]).ravel()


def composition(
    adata: Data, *, key: str = "geowave", by: str = "sample", threshold: float | None = None
) -> pd.DataFrame:
    """Find the clusters that one sample, donor or batch dominates.

    Groups are first brought to the same size, so a large file dominates nothing by its size alone. A cluster is
    flagged if its top group then has over `threshold` of it, and more cells than chance explains (binomial, p < 0.01).

    Parameters
    ----------
    adata
        The data.
    key
        An `obs` column of labels.
    by
        An `obs` column of samples, donors or batches.
    threshold
        By default 60% of the way from an even share to the whole: 0.8 for 2 groups, 0.7 for 4 and 0.625 for 16.

    Returns
    -------
    A row for each cluster, with `n_cells`, `n_groups` (those with a cell in it), `top_group`, its `share` of the
    cells, its `balanced_share` at equal group sizes, and `dominated`.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(n_populations=3, n_donors=4)
    >>> adata.obs.loc[adata.obs["population"] == "pop2", "sample"] = "donor1"
    >>> scq.get.composition(adata, key="population").query("dominated")["top_group"].to_dict()
    {'pop2': 'donor1'}
    """
    obs_column(adata, by, "by")  # so that an error names this function's argument
    if threshold is not None and not 0 < threshold < 1:
        raise InputError(f"`threshold` must be a share between 0 and 1, not {threshold!r}.")
    table = frequencies(adata, key=key, sample_key=by, counts=True)
    table = table.loc[:, table.sum() > 0]
    if threshold is None:
        threshold = 0.6 + 0.4 / len(table)

    cells = table.to_numpy()
    group_sizes = cells.sum(axis=1)
    cluster_sizes = cells.sum(axis=0)
    balanced = cells / group_sizes[:, None]
    top_group = balanced.argmax(axis=0)
    balanced_share = balanced.max(axis=0) / balanced.sum(axis=0)

    from_top_group = cells[top_group, np.arange(len(top_group))]
    expected_share = group_sizes[top_group] / group_sizes.sum()
    p_value = binom.sf(from_top_group - 1, cluster_sizes, expected_share)
    columns = {
        "n_cells": cluster_sizes,
        "n_groups": (cells > 0).sum(axis=0),
        "top_group": table.index[top_group],
        "share": from_top_group / cluster_sizes,
        "balanced_share": balanced_share,
        "dominated": (balanced_share > threshold) & (p_value < _BY_CHANCE),
    }
    return pd.DataFrame(columns, table.columns)
