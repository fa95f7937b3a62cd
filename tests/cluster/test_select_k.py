import numpy as np
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.datasets import make_blobs
from sklearn.mixture import GaussianMixture
from sklearn.utils.estimator_checks import parametrize_with_checks

from scquorum import InputError
from scquorum.cluster import SelectK

X, TRUTH = make_blobs(120, centers=[[0, 0], [9, 0], [0, 9], [9, 9]], random_state=0)


@pytest.mark.parametrize("criterion", ["silhouette", "calinski_harabasz", "davies_bouldin"])
def test_scores_match_scikit_learn(criterion):
    search = SelectK(AgglomerativeClustering(), range(1, 7), criterion=criterion).fit(X)
    score = getattr(metrics, f"{criterion}_score")
    expected = [score(X, AgglomerativeClustering(k).fit_predict(X)) for k in range(2, 7)]
    np.testing.assert_allclose(search.scores_, [np.nan, *expected])
    assert search.best_params_ == {"n_clusters": 4}
    assert not hasattr(search, "predict")


def test_other_parameters_criteria_and_input():
    mixture = SelectK(GaussianMixture(), [2, 4, 6], param="n_components", sample_size=50, random_state=0).fit(X)
    assert metrics.adjusted_rand_score(TRUTH, mixture.predict(X)) == 1
    assert SelectK(KMeans(), [2, 4], random_state=0).fit(sparse.csr_array(X)).best_params_ == {"n_clusters": 4}
    assert SelectK(KMeans(), [2, 4], criterion=lambda X, labels: -labels.max()).fit(X).labels_.max() == 1


class Given(ClusterMixin, BaseEstimator):
    """Returns the labels that it is given, and remembers the groups."""

    def __init__(self, labels=None, random_state=None):
        self.labels = labels
        self.random_state = random_state

    def fit(self, X, y=None, groups=None):
        self.labels_ = self.labels
        self.groups_ = groups
        return self


def test_the_first_of_equal_scores_wins():
    search = SelectK(Given(), [TRUTH % 2, TRUTH, TRUTH.copy()], param="labels").fit(X)
    assert search.best_params_["labels"] is TRUTH


def test_noise_is_scored_as_one_more_cluster():
    noisy = np.where(np.arange(120) < 30, -1, TRUTH)
    search = SelectK(Given(), [noisy, TRUTH], param="labels").fit(X)
    assert search.scores_[0] == pytest.approx(metrics.silhouette_score(X, noisy))


def test_all_values_are_scored_on_one_sample():
    scores = SelectK(Given(), [TRUTH, TRUTH], param="labels", sample_size=30, random_state=0).fit(X).scores_
    assert scores[0] == scores[1]
    assert 1e-4 < abs(scores[0] - metrics.silhouette_score(X, TRUTH)) < 0.1


@pytest.mark.parametrize(("own_seed", "expected"), [(None, 5), (9, 9)])
def test_a_copy_of_the_estimator_gets_the_groups_and_a_seed(own_seed, expected):
    estimator = Given(random_state=own_seed)
    search = SelectK(estimator, [TRUTH], param="labels", random_state=5).fit(X, groups=TRUTH)
    assert search.best_estimator_.random_state == expected
    assert search.best_estimator_.groups_ is TRUTH
    assert estimator.get_params() == {"labels": None, "random_state": own_seed}


def test_discarding_rows_as_noise_does_not_win():
    assert SelectK(DBSCAN(), [0.4, 2.0, 50.0], param="eps").fit(X).best_params_ == {"eps": 2.0}
    assert SelectK(DBSCAN(), [50.0, 60.0], param="eps").fit(X).labels_.max() == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [({"values": 5}, "range"), ({"param": "n_cluster"}, "Did you mean"), ({"criterion": "bic"}, "silhouette")],
)
def test_bad_settings(options, message):
    with pytest.raises(InputError, match=message):
        SelectK(KMeans(), **{"values": [2, 3], **options}).fit(X)


@parametrize_with_checks([SelectK(KMeans(n_init=2), [1, 2, 3], random_state=0)])
def test_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)
