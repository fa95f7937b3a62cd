"""The sample, the densities and the clouds on which names rest."""

import numpy as np
import pytest
from scipy import stats

from scquorum._rows import Rows
from scquorum.phenotypes import _sample, _shapes
from scquorum.phenotypes._sample import Sample
from scquorum.phenotypes._shapes import Shapes
from scquorum.phenotypes._valleys import Density


def test_a_sample_favours_small_subsets_and_its_weights_undo_that(monkeypatch):
    monkeypatch.setattr(_sample, "_N_DRAWN", 5000)
    sizes = np.array([90_000, 10_000, 2500])
    subsets = np.repeat([0, 1, 2], sizes)
    sample = Sample.of(Rows(np.zeros((len(subsets), 1))), subsets, np.arange(3), seed=0)
    np.testing.assert_allclose(np.bincount(sample.subsets), 5000 * sizes**0.5 / np.sum(sizes**0.5), rtol=0.15)
    np.testing.assert_allclose(np.bincount(sample.subsets, sample.weights), sizes, rtol=0.15)


def test_a_density_is_that_of_the_cells_that_the_sample_stands_for():
    rng = np.random.default_rng(0)
    is_positive = np.arange(4000) % 2 == 1
    places = rng.normal(np.where(is_positive, 1, -1), 0.2)
    weights = np.where(is_positive, 1.0, 9.0)
    assert Density.of(places, weights).share_below(0) == pytest.approx(0.9)
    assert Density.of(places, weights, np.where(is_positive, 1, 1 / 3)).share_below(0) == pytest.approx(0.75)


def test_clouds_are_normal_densities_times_their_sizes():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1], [300, 200])
    places = (rng.normal(size=(500, 3)) @ rng.normal(size=(3, 3)) * np.array([0.2, 1])[labels, None]).astype(np.float32)
    places += labels[:, None]
    weights = rng.uniform(1, 5, 500)
    found = Shapes.of(places, weights, np.eye(2)[labels]).log_densities(places, np.zeros((500, 2), np.float32))

    sizes = np.bincount(labels, weights)
    covariances = [np.cov(places[labels == c].T, aweights=weights[labels == c], ddof=0) for c in (0, 1)]
    pooled = np.average(covariances, axis=0, weights=sizes)
    for c, own in enumerate(covariances):
        mean = np.average(places[labels == c], axis=0, weights=weights[labels == c])
        cloud = stats.multivariate_normal(mean, (own + pooled) / 2 + _shapes._RIDGE * np.eye(3))
        expected = np.log(sizes[c]) + cloud.logpdf(places)
        np.testing.assert_allclose(found[:, c] - 3 / 2 * np.log(2 * np.pi), expected, atol=1e-3)
