import numpy as np
from sklearn.decomposition import PCA

from scquorum._embedding import map_samples
from scquorum._rows import Rows


def map_of(shifts):
    """Map samples that hold the same cells, each moved by its row of `shifts`."""
    cells = np.random.default_rng(0).normal(size=(200, shifts.shape[1]))
    return map_samples(Rows(np.vstack(cells + shifts[:, None])), np.repeat(np.arange(len(shifts)), len(cells)))


def test_shifted_samples_lie_on_the_principal_components_of_their_shifts():
    shifts = np.random.default_rng(1).normal(size=(12, 4)) * [3, 2, 1, 1]
    found, expected = map_of(shifts), PCA(2).fit(shifts)
    np.testing.assert_allclose(np.abs(found.points), np.abs(expected.transform(shifts)), atol=1e-4)
    np.testing.assert_allclose(found.explained, expected.explained_variance_ratio_, rtol=1e-4)


def test_two_samples_with_the_same_failed_stain_do_not_vouch_for_each_other():
    shifts = np.random.default_rng(1).uniform(-0.1, 0.1, (12, 6))
    shifts[:2, 3] -= 3
    found = map_of(shifts)
    assert np.flatnonzero(found.is_outlier).tolist() == [0, 1]
    assert np.argwhere(found.is_outlying_on).tolist() == [[0, 3], [1, 3]]
