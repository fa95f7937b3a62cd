"""Step 2 of GeoWaVe: clustering the medians."""

import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import AffinityPropagation, KMeans, MeanShift, estimate_bandwidth
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import minmax_scale

from scquorum._rows import count_distinct
from scquorum._utils import InputError, check_choice, check_count, encode, global_seed, seed_estimator
from scquorum.cluster import ClusterCounts, Scan, build_tree, candidate_ks, cut_tree, monti

from ._pool import Pool

_RULES = ("auto", "silhouette", "consensus")
_NAMED = ("agglomerative", "kmeans", "affinity_propagation", "mean_shift")
_MAX_RESAMPLED = 1000


def _k_parameter(estimator: Any) -> str | None:
    """Name the parameter that sets an estimator's number of clusters."""
    names = estimator.get_params() if hasattr(estimator, "get_params") else {}
    found = [name for name in names if name.split("__")[-1] == "n_clusters"]
    return found[-1] if found else "n_components" if "n_components" in names else None


def _fit(estimator: Any, medians: np.ndarray, seed: int) -> np.ndarray:
    with global_seed(seed):
        labels = encode(np.asarray(seed_estimator(estimator, seed % 2**32).fit_predict(medians)))[0]
    return np.where(labels < 0, len(labels) + np.arange(len(labels)), labels)  # an outlier stands alone


@dataclass(frozen=True)
class Grouping:
    """How the medians are grouped. The fields are those of :class:`GeoWaVe`."""

    n_clusters: int | str = "auto"
    metaclusterer: Any = None
    linkage: str = "average"
    metric: str = "euclidean"
    scale: bool = False
    k_range: ClusterCounts = (2, 50)

    def __post_init__(self) -> None:
        """Refuse options that can't work, before any work is done."""
        if isinstance(self.n_clusters, str):
            check_choice("n_clusters", self.n_clusters, _RULES)
        else:
            check_count("n_clusters", self.n_clusters)
        if isinstance(self.metaclusterer, str):
            check_choice("metaclusterer", self.metaclusterer, _NAMED)
        if isinstance(self.metaclusterer, type):
            raise InputError(f"`metaclusterer` must be an object, not a class. Pass `{self.metaclusterer.__name__}()`.")
        build_tree(np.random.default_rng(0).random((8, 3)), self.linkage, self.metric)
        has_tree_options = (self.linkage, self.metric) != (Grouping.linkage, Grouping.metric)
        has_range = not np.array_equal(candidate_ks(self.k_range, "k_range"), candidate_ks(Grouping.k_range))
        if self.kind != "agglomerative" and has_tree_options:
            raise InputError("`linkage` and `metric` apply to agglomerative clustering only. Leave them out.")
        if self.is_default and (has_tree_options or self.scale or has_range):
            raise InputError(
                "`linkage`, `metric`, `scale` and `k_range` apply to a single cut, which 'auto' doesn't make. "
                "Set `n_clusters` to a number, 'silhouette' or 'consensus'."
            )
        takes_k = self.kind in ("agglomerative", "kmeans") or _k_parameter(self.metaclusterer)
        if self.n_clusters != "auto" and not takes_k:
            raise InputError("This `metaclusterer` sets its own number of clusters, so leave `n_clusters` as 'auto'.")

    @property
    def is_default(self) -> bool:
        """Whether the user left the grouping to us, which takes the cells as well as the medians."""
        return self.n_clusters == "auto" and self.metaclusterer is None

    @property
    def kind(self) -> str:
        """The meta-clusterer's name, "estimator", or "given" for the user's own grouping."""
        if self.metaclusterer is None or isinstance(self.metaclusterer, str):
            return self.metaclusterer or "agglomerative"
        return "estimator" if hasattr(self.metaclusterer, "fit_predict") else "given"

    def __call__(self, pool: Pool, seed: int) -> tuple[np.ndarray, Scan | None]:
        """Return the group of each median, and the scan over k if `n_clusters` is "consensus"."""
        order, scan = pool.order, None
        medians = minmax_scale(pool.medians[order]) if self.scale else pool.medians[order]
        n_distinct = count_distinct(medians)
        ks = np.unique(np.minimum(candidate_ks(self.k_range, "k_range"), n_distinct))
        if self.kind == "given":
            labels = self._given(len(order))[order]
        elif not isinstance(self.n_clusters, str):
            if self.n_clusters > n_distinct:
                raise InputError(
                    f"`n_clusters` is {self.n_clusters}, but the partitions give only {n_distinct} distinct medians. "
                    f"Choose from 1 to {n_distinct}, or add finer partitions."
                )
            labels = self._cut(medians, np.array([self.n_clusters]), seed)[0]
        elif self.n_clusters == "consensus":
            if len(medians) > _MAX_RESAMPLED:
                raise InputError(
                    f"'consensus' resamples up to {_MAX_RESAMPLED:,} medians, and there are {len(medians):,}. "
                    "Give `n_clusters` a number, or use coarser partitions."
                )
            scan = monti(medians, ks, partial(self._cut, seed=seed), seed)
            labels = scan.labels
        elif self.n_clusters == "silhouette" or self.kind in ("agglomerative", "kmeans"):
            labels = max(self._cut(medians, ks, seed), key=partial(self._silhouette, medians))
        else:
            labels = _fit(self._estimator(medians), medians, seed)
        groups = np.empty(len(order), np.intp)
        groups[order] = pd.factorize(labels)[0]
        return groups, scan

    def _given(self, n_medians: int) -> np.ndarray:
        if np.shape(self.metaclusterer) != (n_medians,) or ((groups := encode(self.metaclusterer)[0]) < 0).any():
            raise InputError(
                "`metaclusterer` must be a name, an estimator with `fit_predict`, or a group for each of the "
                f"{n_medians} rows of `get.medians`, with none missing."
            )
        return groups

    def _estimator(self, medians: np.ndarray) -> Any:
        match self.kind:
            case "kmeans":
                return KMeans(n_init=3)
            case "affinity_propagation":
                return AffinityPropagation(damping=0.7, max_iter=1000)
            case "mean_shift":
                # The default quantile of 0.3 reaches across several populations, and leaves about three groups.
                widths = (estimate_bandwidth(medians, quantile=quantile) for quantile in (0.05, 0.3, 0.6, 1))
                return MeanShift(bandwidth=next(filter(None, widths), 1.0))  # few or repeated medians give 0
        return copy.deepcopy(self.metaclusterer)

    def _cut(self, medians: np.ndarray, ks: np.ndarray, seed: int) -> np.ndarray:
        if self.kind == "agglomerative":
            return cut_tree(build_tree(medians, self.linkage, self.metric), ks)
        estimator = self._estimator(medians)
        settings = ({str(_k_parameter(estimator)): k} for k in np.minimum(ks, count_distinct(medians)).tolist())
        return np.array([_fit(estimator.set_params(**setting), medians, seed) for setting in settings])

    def _silhouette(self, medians: np.ndarray, labels: np.ndarray) -> float:
        return silhouette_score(medians, labels, metric=self.metric) if 1 < len(set(labels)) < len(labels) else -1.0
