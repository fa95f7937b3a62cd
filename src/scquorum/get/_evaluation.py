"""Scores against manual gates."""

from typing import Literal

import numpy as np
import pandas as pd

from scquorum._adata import Data
from scquorum._results import Evaluation
from scquorum._utils import MissingResultError, check_choice, suggest
from scquorum.metrics import NO_CLUSTER, UNGATED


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
    return _evaluation(adata, key).scores.copy()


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
    result = _evaluation(adata, key)
    table = result.with_present_names(result.populations)
    table["cluster"] = table["cluster"].mask(table["cluster"] == NO_CLUSTER)
    return table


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
    result = _evaluation(adata, key)
    counts = result.with_present_names(result.counts)
    scored = list(counts["key"].unique())
    if column is None:
        column = scored[0] if len(scored) == 1 else "geowave"
    if column not in scored:
        raise MissingResultError(f"`column`: `tl.evaluate` didn't score {column!r}. {suggest(column, scored)}")

    counts = counts[counts["key"] == column]
    table = counts.pivot_table("n_cells", "cluster", "population", aggfunc="sum", fill_value=0)
    table = table[counts["population"].unique()]
    table = table.iloc[_cluster_order(table)]
    if normalize is None:
        return table
    check_choice("normalize", normalize, ["cluster", "population"])
    if normalize == "cluster":
        return table.div(table.sum(axis="columns"), axis="index")
    return table / table.sum()


def _cluster_order(table: pd.DataFrame) -> np.ndarray:
    """Order the clusters by their commonest gate, and then by how many of its cells they hold."""
    gated = table.drop(columns=UNGATED, errors="ignore").to_numpy()
    commonest_gate = gated.argmax(axis=1)
    n_cells = gated.max(axis=1)
    is_all_ungated = n_cells == 0
    # The last key counts most.
    return np.lexsort((-n_cells, commonest_gate, is_all_ungated, table.index == NO_CLUSTER))


def _evaluation(adata: Data, key: str) -> Evaluation:
    result = Evaluation.load(adata, key)
    result.check_tables()
    return result
