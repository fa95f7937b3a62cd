"""Scores against manual gates."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd

from scquorum._adata import Data, check_current, stored
from scquorum._utils import (
    MissingResultError,
    StaleResultWarning,
    check_choice,
    encode,
    listing,
    relabel,
    suggest,
    warn,
)
from scquorum.metrics import NO_CLUSTER, UNGATED, full_table


def evaluation(adata: Data, *, key: str = "evaluation") -> pd.DataFrame:
    """Get each clustering's scores against the gates.

    Parameters
    ----------
    adata
        The data, after :func:`~scquorum.tl.evaluate`.
    key
        The key of that run.

    Returns
    -------
    A row for each scored `obs` column, with `ari`, `fmi` and `ami`; `precision`, `recall` and `f1` as means over
    populations; their 95% intervals (`f1_low`, `f1_high` and so on); and `n_clusters`.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(500, n_populations=3)
    >>> adata.obs["coarse"] = adata.obs["population"] == "pop0"
    >>> scq.tl.evaluate(adata, "population", ["coarse"])
    >>> scq.get.evaluation(adata).loc["coarse", ["recall", "n_clusters"]].round(2).tolist()
    [0.67, 2.0]
    """
    return _result(adata, key)["scores"].copy()


def population_scores(adata: Data, *, key: str = "evaluation") -> pd.DataFrame:
    """Get how well each clustering finds each gated population.

    Parameters
    ----------
    adata
        The data, after :func:`~scquorum.tl.evaluate`.
    key
        The key of that run.

    Returns
    -------
    A row for each scored column (`key`) and `population`, with the population's size (`n_cells`), its matched
    `cluster` (NaN if there is none), `precision`, `recall` and `f1`.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(500, n_populations=3)
    >>> adata.obs["coarse"] = adata.obs["population"] == "pop0"
    >>> scq.tl.evaluate(adata, "population", ["coarse"])
    >>> scq.get.population_scores(adata)["f1"].round(2).tolist()
    [1.0, 0.77, 0.0]
    """
    table = _result(adata, key)["populations"].reset_index(drop=True)
    return table.assign(cluster=table["cluster"].mask(table["cluster"] == NO_CLUSTER))


def confusion(
    adata: Data,
    column: str | None = None,
    *,
    normalize: Literal["cluster", "population"] | None = None,
    key: str = "evaluation",
) -> pd.DataFrame:
    """Count the cells of each cluster in each gate.

    Parameters
    ----------
    adata
        The data, after :func:`~scquorum.tl.evaluate`.
    column
        One of the scored `obs` columns. By default the only one, or else "geowave".
    normalize
        Give shares that sum to 1 in each "cluster" or in each "population", instead of counts.
    key
        The key of the evaluation.

    Returns
    -------
    Clusters x populations, with clusters ordered by the population that holds most of their gated cells. A column
    "(ungated)" and a row "(no cluster)" come last, if there are such cells.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(500, n_populations=3)
    >>> adata.obs["coarse"] = adata.obs["population"] == "pop0"
    >>> scq.tl.evaluate(adata, "population", ["coarse"])
    >>> scq.get.confusion(adata, "coarse").to_numpy().tolist()
    [[255, 0, 0], [0, 153, 92]]
    """
    counts = _result(adata, key)["counts"]
    scored = list(counts["key"].unique())
    if column is None:
        column = scored[0] if len(scored) == 1 else "geowave"
    if column not in scored:
        raise MissingResultError(f"`column`: `tl.evaluate` didn't score {column!r}. {suggest(column, scored)}")
    counts = counts[counts["key"] == column]
    table = counts.pivot_table("n_cells", "cluster", "population", aggfunc="sum", fill_value=0)
    table = table[counts["population"].unique()]
    gated = table.drop(columns=UNGATED, errors="ignore").to_numpy()
    largest = gated.max(axis=1)
    table = table.iloc[np.lexsort((-largest, gated.argmax(axis=1), largest == 0, table.index == NO_CLUSTER))]
    if normalize is None:
        return table
    check_choice("normalize", normalize, ["cluster", "population"])
    return table / table.to_numpy().sum(axis=int(normalize == "cluster"), keepdims=True)


def _result(adata: Data, key: str) -> Mapping[str, Any]:
    """Return a stored evaluation, with a warning if its rows, gates or clusterings have changed since."""
    entry = stored(adata, key, "evaluate")
    if not check_current(adata, key, strict=False) or entry["params"]["truth"] not in adata.obs:
        return entry
    gates, names = encode(adata.obs[entry["params"]["truth"]])
    gates = relabel(gates, np.where(np.isin(names, entry["params"]["ungated"]), -1, np.arange(len(names))))

    def has_changed(column: str, counts: pd.Series) -> bool:
        table = full_table(gates, encode(adata.obs[column])[0])
        return not np.array_equal(np.sort(table[table > 0]), np.sort(counts))

    then = entry["counts"].groupby("key")["n_cells"]
    if changed := [column for column, counts in then if column in adata.obs and has_changed(column, counts)]:
        warn(
            f"{listing(changed)} or the gates have changed since these scores. Rerun `tl.evaluate`.", StaleResultWarning
        )
    return entry
