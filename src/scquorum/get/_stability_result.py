"""The object that `get.stability` returns."""

import html
import textwrap
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd

from scquorum._utils import InputError, check_choice
from scquorum.stability import DISSOLVED, METRICS, ONE_CLUSTER, RECOVERED, REFIT, TOO_SMALL, evidence, frozen_arm

from ._stability_text import paragraphs


def _read(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype(dict.fromkeys(table.select_dtypes("category"), str)).reset_index(drop=True)


class StabilityResult:
    """The tables of :func:`scquorum.tl.stability`. An arm is "refit" or "frozen:<step>".

    Attributes
    ----------
    pairs
        Each arm and pair of successful runs: `n_shared`, `ari`, any other metric, and `status`. Metrics are NaN if that
        is "too small" or "one cluster". With `unit_key`, also `n_shared_units`.
    runs
        Each arm and run, in the order of the columns of the stored labels: `n_obs` (with a bootstrap's copies),
        `n_distinct` (drawn, or assigned), `n_dropped`, `n_noise`, `n_clusters`, `ari_reference` (against the run on
        all data), `seconds`, `failed`, `failed_step`, `error`, and tuned and recorded values.
    jaccard, sizes
        In each run, the best Jaccard match of each all-data cluster, and the sizes of the run's own clusters.
    features, selected
        The `frequency` among successful runs of each feature that was ever selected, and each run's selection.
    selection
        Each arm and modality: `n_candidates`, `mean_selected` and Nogueira's index.
    estimates
        What preprocessing steps estimated in each run, such as each feature's mean.
    null
        Each null data set: its `mean` ARI, in which a pair of one-cluster runs counts as 0, and counts.
    params, design
        The arguments; and the steps, the tuning rule, which steps took seeds, and what was `removed` and `kept`.
    """

    def __init__(self, entry: Mapping[str, Any]) -> None:
        self.pairs, self.runs, self.null = _read(entry["pairs"]), _read(entry["runs"]), _read(entry["null"])
        self.jaccard, self.sizes = _read(entry["jaccard"]), _read(entry["sizes"])
        self.features, self.selected = _read(entry["features"]), _read(entry["selected"])
        self.selection, self.estimates = _read(entry["selection"]), _read(entry["estimates"])
        self.params, self.design = deepcopy(entry["params"]), deepcopy(entry["design"])
        self.arms: list[str] = list(self.runs["arm"].unique())
        self.n_obs = int(entry["n_obs"])
        self._sizes, self._coclustering = entry["reference_sizes"], entry["coclustering"]
        self._clusters = pd.Index([str(k) for k in range(len(self._sizes))], name="cluster")

    def _metric(self, metric: str) -> pd.Series:
        check_choice("metric", metric, METRICS)
        if metric not in self.pairs:
            raise InputError(f"Only ARI is computed by default. Run `scq.tl.stability` with `metrics={metric!r}`.")
        return self.pairs[metric]

    def summary(self, metric: str = "ari") -> pd.DataFrame:
        """Return, for each arm, the distribution of a metric over pairs of runs, and what was counted and left out."""
        rows = {}
        for arm, runs in self.runs.groupby("arm", sort=False):
            pairs = self.pairs[self.pairs["arm"] == arm]
            values = self._metric(metric)[pairs.index].dropna()
            quantiles = values.quantile([0.5, 0.25, 0.75, 0, 1])
            rows[arm] = {
                "mean": values.mean(),
                **dict(zip(["median", "q25", "q75", "min", "max"], quantiles, strict=True)),
                "n_comparisons": len(values),
                "n_runs": len(runs),
                "n_failed": runs["failed"].sum(),
                "n_one_cluster_runs": ((runs["n_clusters"] < 2) & ~runs["failed"]).sum(),
                "n_one_cluster_pairs": (pairs["status"] == ONE_CLUSTER).sum(),
                "n_too_small": (pairs["status"] == TOO_SMALL).sum(),
                "min_shared": pairs["n_shared"].min(),
                "median_shared": pairs["n_shared"].median(),
            }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("arm")

    def contrast(self, metric: str = "ari") -> pd.DataFrame:
        """Return each frozen arm's mean minus the refit arm's, over the pairs that both have. It is descriptive."""
        values = self.pairs.assign(value=self._metric(metric))
        wide = values.pivot(index=["run_a", "run_b"], columns="arm", values="value").reindex(columns=self.arms)
        matched = [wide[[arm, REFIT]].dropna() for arm in self.arms[1:]]
        rows = [(*both.mean(), len(both)) for both in matched]
        table = pd.DataFrame(rows, pd.Index(self.arms[1:], name="arm"), ["frozen", "refit", "n_comparisons"])
        table.insert(0, "difference", table["frozen"] - table["refit"])
        return table

    @property
    def clusters(self) -> pd.DataFrame:
        """By arm and all-data cluster, `size`, mean `jaccard`, `consensus`, and shares `dissolved` and `recovered`."""
        values = self.jaccard["jaccard"]
        groups = self.jaccard.assign(dissolved=values <= DISSOLVED, recovered=values > RECOVERED).groupby(
            ["arm", "cluster"]
        )
        index = pd.MultiIndex.from_product([self.arms, self._clusters], names=["arm", "cluster"])
        table = groups[["jaccard", "dissolved", "recovered"]].mean().reindex(index)
        table.insert(0, "size", np.tile(self._sizes, len(self.arms)))
        table["consensus"] = np.diagonal(self._coclustering, axis1=1, axis2=2).ravel()
        table["n_runs"] = groups.size().reindex(index, fill_value=0)
        return table.reset_index()

    def coclustering(self, arm: str = REFIT) -> pd.DataFrame:
        """Return, for two all-data clusters, the share of their pairs of observations that runs put together.

        Pairs and runs are pooled: this is the sum of the numerators of Monti's matrix over that of its denominators.
        """
        check_choice("arm", arm, self.arms)
        return pd.DataFrame(self._coclustering[self.arms.index(arm)], self._clusters, self._clusters, copy=True)

    @property
    def tuning(self) -> pd.DataFrame:
        """The `value` of each `parameter` in each successful run (the number of clusters, tuned and recorded ones)."""
        names = ["n_clusters", *self.runs.columns[self.runs.columns.get_loc("error") + 1 :]]
        runs = self.runs[~self.runs["failed"]].set_index(["arm", "run"])[names].astype(object)
        values = runs.rename_axis(columns="parameter").stack(future_stack=True).dropna()
        return values[values != ""].rename("value").reset_index()

    @property
    def null_arm(self) -> str:
        """The arm that the null data sets are compared with."""
        return frozen_arm(self.params["null_after"])

    @property
    def null_test(self) -> dict[str, float]:
        """The `observed` mean ARI, the number `n_null` of null means, how many are `n_as_high`, and the `p_value`."""
        pairs, means = self.pairs[self.pairs["arm"] == self.null_arm], self.null["mean"].dropna()
        observed = evidence(pairs)
        n_as_high = int((means >= observed).sum()) if pairs["ari"].count() else len(means)
        p_value = (n_as_high + 1) / (len(means) + 1) if len(means) else np.nan
        return {"observed": observed, "n_null": len(means), "n_as_high": n_as_high, "p_value": p_value}

    def __repr__(self) -> str:
        return "\n\n".join(textwrap.fill(text, 100, break_on_hyphens=False) for text in paragraphs(self))

    def _repr_html_(self) -> str:
        return "".join(f"<p>{html.escape(text)}</p>" for text in paragraphs(self))
