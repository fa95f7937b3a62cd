"""Clustering a cohort: few subjects, each measured on many features."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import KMeans

from scquorum._rows import NeighborIndex
from scquorum._utils import InputError, Seed, check_choice, check_count, without_gaps

from ._base import PrototypeClusterer
from ._mixture import Mixture, fit_mixture
from ._sample import Sample, distinct_rows
from ._tree import linkage_cuts

_MOST_SUBTYPES = 10
_MOST_AXES, _SUBJECTS_PER_AXIS = 8, 8
#: Distances from the median are winsorised at this quantile, or each outlier would get a component to itself.
_WINSORISED_AT = 0.75
#: Real subtypes aren't quite of the mixture's shape, so each one more must earn this many times BIC's penalty.
_PENALTY = 1.5
_LEAST_SUBJECTS, _LEAST_SHARE = 4, 0.015
_N_NEIGHBORS = 7
_METHODS = ("mixture", "kmeans", "ward", "spectral")


class Subtypes(PrototypeClusterer):
    """Cluster a cohort in its leading principal components, into as many groups as it has evidence for.

    The subjects' distances from the median are winsorised. The components are those above the noise (Gavish and Donoho
    2014): at least 2, and at most 8 or one for every 8 subjects. The number of groups, from 1 to 10, is that of the
    best mixture of t distributions with one shared covariance, by BIC with 1.5 times its penalty. So a gradient, such
    as tumour purity, isn't split into groups, and a few outliers don't make one. New subjects take the label of their
    nearest one.

    Parameters
    ----------
    method
        How the groups are found: by that "mixture", by "kmeans", by "ward", or by "spectral" clustering.
    n_clusters
        A number of groups instead, or "fine" for more groups than there is evidence for: twice as many, and at least 6,
        up to one for every 3 subjects.
    train_size
        Train on at most this many subjects.
    random_state
        The seed.

    Attributes
    ----------
    labels_
        Each subject's group.

    Examples
    --------
    >>> import scquorum as scq
    >>> X = scq.datasets.simulate(90, n_markers=100, n_populations=3).X
    >>> len(set(scq.cluster.Subtypes(random_state=0).fit_predict(X)))
    3
    """

    def __init__(
        self,
        method: Literal["mixture", "kmeans", "ward", "spectral"] = "mixture",
        *,
        n_clusters: int | Literal["auto", "fine"] = "auto",
        train_size: int | None = 2000,
        random_state: Seed = None,
    ) -> None:
        self.method = method
        self.n_clusters = n_clusters
        self.train_size = train_size
        self.random_state = random_state

    def _train(self, sample: Sample, seed: int) -> tuple[NeighborIndex, np.ndarray]:
        check_choice("method", self.method, _METHODS)
        cohort = sample.derived(_Cohort.of)
        k = self._number_of_groups(cohort)
        if k == 1:
            labels = np.zeros(len(cohort.scores), np.intp)
        elif self.method == "ward":
            labels = linkage_cuts(cohort.scores, [k], "ward")[0]
        elif self.method == "spectral":
            labels = _kmeans(_spectral_embedding(cohort.scores, k), k, seed)
        elif self.method == "kmeans":
            labels = _kmeans(cohort.scores, k, seed)
        elif k == cohort.best.n_groups:
            labels = cohort.best.labels
        else:
            labels = fit_mixture(cohort.scores, _kmeans(cohort.scores, k, seed)).labels
        return sample.index, without_gaps(labels[cohort.distinct_row])

    def _number_of_groups(self, cohort: "_Cohort") -> int:
        n_distinct = len(cohort.scores)
        if self.n_clusters == "auto":
            return cohort.best.n_groups
        if self.n_clusters == "fine":
            return max(1, min(max(2 * cohort.best.n_groups, 6), n_distinct // 3))
        k = check_count("n_clusters", self.n_clusters)
        if k > n_distinct:
            raise InputError(f"`n_clusters` is {k}, but there are only {n_distinct} distinct rows.")
        return k


@dataclass(frozen=True)
class _Cohort:
    """The principal components of the distinct rows, and their best mixture. Neither depends on a seed."""

    scores: np.ndarray
    #: Each row's index among the distinct rows. A bootstrap's copies would look like tight groups.
    distinct_row: np.ndarray
    best: Mixture

    @classmethod
    def of(cls, X: np.ndarray) -> "_Cohort":
        distinct, distinct_row = distinct_rows(X)
        scores = _leading_components(X[distinct].astype(float))
        return cls(scores, distinct_row, _best_mixture(scores))


def _leading_components(X: np.ndarray) -> np.ndarray:
    """Return the principal component scores above the optimal hard threshold of Gavish and Donoho (2014)."""
    X = X[:, np.ptp(X, axis=0) > 0]
    if X.shape[1] == 0:
        return np.zeros((len(X), 1))
    X -= np.median(X, axis=0)
    lengths = np.linalg.norm(X, axis=1)
    X /= np.maximum(lengths / np.quantile(lengths, _WINSORISED_AT), 1)[:, None]
    axes, singular_values, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)

    rank = min(len(X) - 1, X.shape[1])
    aspect = rank / max(X.shape)
    threshold = np.polyval([0.56, -0.95, 1.82, 1.43], aspect) * np.median(singular_values[:rank])
    n_axes = min(int((singular_values > threshold).sum()), _MOST_AXES, len(X) // _SUBJECTS_PER_AXIS)
    n_axes = min(max(n_axes, 2), rank)
    return axes[:, :n_axes] * singular_values[:n_axes]


def _best_mixture(scores: np.ndarray) -> Mixture:
    """Return the mixture with the highest log L - 1.5 k (p + 1) log(n) / 2, of those with no group too small."""
    n_subjects, n_axes = scores.shape
    least_size = max(_LEAST_SUBJECTS, _LEAST_SHARE * n_subjects)
    mixtures = [fit_mixture(scores, np.zeros(n_subjects, np.intp))]
    for k in range(2, min(_MOST_SUBTYPES, n_subjects // _LEAST_SUBJECTS) + 1):
        mixture = fit_mixture(scores, _kmeans(scores, k, 0))
        if np.bincount(mixture.labels, minlength=k).min() >= least_size:
            mixtures.append(mixture)
    penalty = _PENALTY * (n_axes + 1) * np.log(n_subjects) / 2
    return max(mixtures, key=lambda mixture: mixture.log_likelihood - penalty * mixture.n_groups)


def _kmeans(scores: np.ndarray, k: int, seed: int) -> np.ndarray:
    return KMeans(k, n_init=5, random_state=seed % 2**32).fit_predict(scores)


def _spectral_embedding(scores: np.ndarray, k: int) -> np.ndarray:
    """Embed by the affinities exp(-d² / (s s')), for 7th-neighbour distances s (Zelnik-Manor and Perona 2004)."""
    distances = squareform(pdist(scores))
    widths = np.sort(distances, axis=1)[:, min(_N_NEIGHBORS, len(scores) - 1)] + 1e-12
    affinities = np.exp(-(distances**2) / np.outer(widths, widths))
    inverse_roots = affinities.sum(axis=1) ** -0.5
    vectors = np.linalg.eigh(affinities * np.outer(inverse_roots, inverse_roots))[1][:, -k:]
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
