"""Choosing a clusterer's parameter by an internal index."""

from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClusterMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from scquorum._utils import (
    InputError,
    Seed,
    as_seed,
    balanced_sample,
    check_choice,
    check_count,
    encode,
    seed_estimator,
    suggest,
)
from scquorum.metrics import internal_indices

#: 1 where higher is better, and -1 where lower is.
_SIGNS = {"silhouette": 1, "calinski_harabasz": 1, "davies_bouldin": -1}


def fit_labels(estimator: Any, X: Any, groups: Any = None) -> np.ndarray:
    """Fit any kind of clusterer and return its labels. `groups` goes to those that take it."""
    options = {}
    if groups is not None and has_fit_parameter(estimator, "groups"):
        options["groups"] = groups
    if hasattr(estimator, "fit_predict"):
        return estimator.fit_predict(X, **options)
    estimator.fit(X, **options)
    if hasattr(estimator, "labels_"):
        return estimator.labels_
    return estimator.predict(X)


class SelectK(ClusterMixin, BaseEstimator):
    """Fit a clusterer with each value of one parameter, and keep the best by an internal index.

    As the last step of a :func:`~scquorum.tl.stability` pipeline, it is tuned again in each resample.

    Parameters
    ----------
    estimator
        The clusterer.
    values
        The values to try. The first wins ties, and wins if none gives two or more clusters.
    param
        The parameter to set, such as "n_components" or "resolution".
    criterion
        "silhouette", "calinski_harabasz", "davies_bouldin", or a function of `(X, labels)` for which higher is better.
        The named ones score noise as one more cluster, so that discarding cells earns nothing.
    sample_size
        The named criteria are computed on one random sample of this many rows, up to 10,000.
    random_state
        Seeds that sample, and the estimator if it has no seed of its own.

    Attributes
    ----------
    best_params_, best_estimator_, labels_
        `{param: value}` for the winner, the fitted winner and its labels.
    scores_
        The criterion for each of `values`, NaN where there was one cluster or nothing to choose.

    Examples
    --------
    >>> import scquorum as scq
    >>> from sklearn.cluster import KMeans
    >>> X = scq.datasets.simulate(300, n_populations=3).X
    >>> scq.cluster.SelectK(KMeans(), range(2, 6), random_state=0).fit(X).best_params_
    {'n_clusters': 3}
    """

    def __init__(
        self,
        estimator: Any,
        values: Iterable[Any],
        *,
        param: str = "n_clusters",
        criterion: str | Callable[[Any, np.ndarray], float] = "silhouette",
        sample_size: int = 3000,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.values = values
        self.param = param
        self.criterion = criterion
        self.sample_size = sample_size
        self.random_state = random_state

    def fit(self, X: Any, y: None = None, groups: Any = None) -> Self:
        """Try each value.

        Parameters
        ----------
        X
            Observations x features.
        y
            Ignored.
        groups
            Each row's sample, for estimators that take it.

        Returns
        -------
        The estimator.
        """
        values = self._checked_values()
        sign = 1
        if not callable(self.criterion):
            check_choice("criterion", self.criterion, _SIGNS)
            sign = _SIGNS[self.criterion]
        X = validate_data(self, X, accept_sparse="csr")
        seed = as_seed(self.random_state)
        sample_size = check_count("sample_size", self.sample_size, least=3)
        sample = balanced_sample(X.shape[0], sample_size, seed)

        self.scores_ = np.full(len(values), np.nan)
        best_merit = -np.inf
        for i, value in enumerate(values):
            params = {self.param: value}
            estimator = clone(self.estimator).set_params(**params)
            seed_estimator(estimator, seed)
            labels = fit_labels(estimator, X, groups)
            if len(values) > 1:
                self.scores_[i] = self._score(X, labels, sample)

            merit = sign * self.scores_[i]
            is_better = merit > best_merit  # never true of NaN
            if is_better:
                best_merit = merit
            if is_better or i == 0:
                self.best_params_ = params
                self.best_estimator_ = estimator
                self.labels_ = labels
        return self

    def _checked_values(self) -> list[Any]:
        """Return the values to try, and refuse them if there are none or the estimator has no such parameter."""
        values = []
        if isinstance(self.values, Iterable):
            values = list(self.values)
        if not values:
            raise InputError(f"`values` must list the values to try, such as `range(2, 9)`, not {self.values!r}.")
        known = self.estimator.get_params()
        if self.param not in known:
            raise InputError(f"`param`: the estimator has no parameter {self.param!r}. {suggest(self.param, known)}")
        return values

    def _score(self, X: Any, labels: np.ndarray, sample: np.ndarray) -> float:
        if callable(self.criterion):
            return self.criterion(X, labels)
        codes, names = encode(labels)
        if len(names) < 2:
            return np.nan
        rows = X[sample]
        if sparse.issparse(rows):
            rows = rows.toarray()
        with_noise_as_cluster = codes[sample] + 1
        return internal_indices(rows, with_noise_as_cluster)[self.criterion].item()

    @available_if(lambda self: hasattr(self.estimator, "predict"))
    def predict(self, X: Any) -> np.ndarray:
        """Label new rows with the winner.

        Parameters
        ----------
        X
            Observations x features.

        Returns
        -------
        A label for each row.
        """
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", reset=False)
        return self.best_estimator_.predict(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = get_tags(self.estimator).input_tags.sparse
        return tags
