"""How the cells of each sample are shared among populations."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.stats import binom

from scquorum._adata import MAX_CLUSTERS, Data, check_current, group_codes, obs_column
from scquorum._utils import InputError, listing
from scquorum.metrics import contingency
from scquorum.stability import NOISE, REFIT

from ._stability_labels import run_labels

#: The column for cells with no label, which are part of their sample all the same.
UNLABELLED = "unlabelled"


def label_codes(data: Data, key: str) -> tuple[np.ndarray, pd.Index]:
    """Return a code from 0 for every cell, and the names. Unused categories stay, and cells with no label come last."""
    labels = pd.Categorical(obs_column(data, key, "key"))
    labels = labels.set_categories([name for name in labels.categories if str(name) not in ("-1", "-1.0")])
    if len(labels.categories) > MAX_CLUSTERS:
        raise InputError(f"`obs[{key!r}]` has {len(labels.categories):,} distinct values. Pass a column of labels.")
    names, codes = [str(name) for name in labels.categories], labels.codes.astype(np.intp)
    if (codes < 0).any():
        names += [UNLABELLED] * (UNLABELLED not in names)
        codes[codes < 0] = names.index(UNLABELLED)
    return codes, pd.Index(names, name=key)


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
    (codes, names), (samples, sample_names) = label_codes(adata, key), group_codes(adata, sample_key, "sample_key")
    cells = contingency(samples, codes, shape=(len(sample_names), len(names)))
    values = cells if counts else cells / cells.sum(axis=1, keepdims=True)
    table = pd.DataFrame(values, pd.Index(sample_names, name=sample_key), names)
    one_cell = np.empty(len(sample_names), np.intp)
    one_cell[samples] = np.arange(len(samples))
    for position, name in enumerate(dict.fromkeys([obs_keys] if isinstance(obs_keys, str) else obs_keys)):
        column = obs_column(adata, name, "obs_keys")
        levels = pd.factorize(column)[0]
        if len(mixed := np.unique(samples[levels != levels[one_cell][samples]])):
            raise InputError(f"`obs[{name!r}]` has more than one value in the sample {listing(sample_names[mixed])}.")
        if name in table:
            raise InputError(f"{name!r} is both a population and an `obs` column. Rename one of them.")
        table.insert(position, name, column.array[one_cell])
    return table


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
    runs = run_labels(adata, stability_key, arm)
    check_current(adata, stability_key, strict=False)
    codes, index = label_codes(adata, key)
    samples, n_samples, n_labels = np.zeros(adata.n_obs, np.intp), 1, len(index)
    if sample_key is not None:
        samples, names = group_codes(adata, sample_key, "sample_key")
        n_samples, index = len(names), pd.MultiIndex.from_product([pd.Index(names, name=sample_key), index])

    def shares(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        cells = contingency(samples[rows], labels, shape=(n_samples, n_labels + 1))  # the last column is for noise
        sizes = cells.sum(axis=1, keepdims=True)
        return (cells[:, :-1] / np.where(sizes > 0, sizes, np.nan)).ravel()

    def shares_in(run: np.ndarray) -> np.ndarray:
        kept, overlap = run >= NOISE, contingency(run, codes, shape=(max(0, int(run.max()) + 1), n_labels))
        return shares(kept, np.append(overlap.argmax(axis=1), n_labels)[run[kept]])

    across = pd.DataFrame([shares_in(run) for run in runs.T], columns=index)
    table = across.quantile([0, 0.25, 0.5, 0.75, 1]).T.set_axis(["min", "q25", "median", "q75", "max"], axis=1)
    table.insert(0, "frequency", shares(np.arange(adata.n_obs), codes))
    return table.assign(n_runs=across.count())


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
    obs_column(adata, by, "by")
    if threshold is not None and not 0 < threshold < 1:
        raise InputError(f"`threshold` must be a share between 0 and 1, not {threshold!r}.")
    table = frequencies(adata, key=key, sample_key=by, counts=True)
    table = table.loc[:, table.sum() > 0]
    cells = table.to_numpy()
    sizes, totals = cells.sum(axis=1), cells.sum(axis=0)
    balanced = cells / sizes[:, None]
    top, share = balanced.argmax(axis=0), balanced.max(axis=0) / balanced.sum(axis=0)
    from_top = cells[top, np.arange(len(top))]
    is_beyond_chance = binom.sf(from_top - 1, totals, sizes[top] / sizes.sum()) < 0.01
    columns = {
        "n_cells": totals,
        "n_groups": (cells > 0).sum(axis=0),
        "top_group": table.index[top],
        "share": from_top / totals,
        "balanced_share": share,
        "dominated": (share > (threshold or 0.6 + 0.4 / len(cells))) & is_beyond_chance,
    }
    return pd.DataFrame(columns, table.columns)
