import numpy as np
import pytest

from scquorum._rows import Rows
from scquorum.cluster import fit_ensemble
from scquorum.cluster._base import PrototypeClusterer


class Recorder(PrototypeClusterer):
    """Remembers which cells it was trained on."""

    def __init__(self, train_size, random_state=None):
        self.train_size = train_size
        self.random_state = random_state

    def _train(self, sample, seed):
        self.positions_ = sample.positions
        self.cells_ = sample.X
        return sample.index, np.zeros(len(sample.X), dtype=int)


def alone(X, size, seed=0, groups=None):
    return Recorder(size, seed).fit(X, groups=groups)


def in_ensemble(X, size, seed=0, groups=None):
    return fit_ensemble(Rows(X), {"recorder": Recorder(size)}, seed, groups, "auto")["recorder"]


@pytest.fixture(scope="module")
def X():
    """5,000 cells, of which the first 15 are a rare population."""
    X = np.random.default_rng(0).random((5000, 4), np.float32)
    X[:15] += 3
    return X


@pytest.mark.parametrize("fit", [alone, in_ensemble])
def test_cells_are_drawn_once_each_from_the_whole_matrix_by_the_seed(fit, X):
    fitted = fit(X, 1000)
    assert len(set(fitted.positions_)) == 1000
    assert np.array_equal(fitted.cells_, X[fitted.positions_])
    assert np.bincount(fitted.positions_ // 1000) == pytest.approx([200] * 5, abs=45)
    assert np.array_equal(fit(X, 1000).positions_, fitted.positions_)
    assert np.isin(fit(X, 1000, seed=1).positions_, fitted.positions_).mean() < 0.3


@pytest.mark.parametrize("fit", [alone, in_ensemble])
def test_samples_give_equal_shares_as_far_as_they_can(fit, X):
    groups = np.repeat([0, 1, 2], [4000, 50, 950])
    positions = fit(X, 650, groups=groups).positions_
    assert np.bincount(groups[positions]).tolist() == [300, 50, 300]


@pytest.mark.parametrize("seed", range(8))
def test_an_ensemble_trains_on_all_of_a_rare_population(seed, X):
    assert (alone(X, 500, seed).positions_ < 15).sum() < 7
    assert (in_ensemble(X, 500, seed).positions_ < 15).sum() == 15


def test_unusual_cells_take_at_most_4_percent_of_the_places(X):
    added = np.setdiff1d(in_ensemble(X, 1000).positions_, alone(X, 1000).positions_)
    assert 35 <= len(added) <= 40


@pytest.mark.parametrize(("train_size", "expected"), [("auto", [100, 200]), (50, [50, 50]), (None, [5000, 5000])])
def test_the_ensembles_train_size_overrides_the_methods(train_size, expected, X):
    fitted = fit_ensemble(Rows(X), {"a": Recorder(100), "b": Recorder(200)}, 0, None, train_size)
    assert [len(method.positions_) for method in fitted.values()] == expected
