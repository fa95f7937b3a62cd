"""Whatever is estimated on the sample must describe all cells, though small base clusters are oversampled."""

import numpy as np
import pytest

from scquorum._rows import Rows
from scquorum.consensus.paper import Pool
from scquorum.consensus.tree._joining import GroupStatistics
from scquorum.consensus.tree._scaling import Scaling

SIZES = [190_000, 9700, 300]


@pytest.fixture(scope="module")
def study():
    """Return each cell's base cluster, its values and the sample, which has a tenth of the cells and every rare one."""
    codes = np.repeat([0, 1, 2], SIZES)
    X = (np.random.default_rng(0).normal(size=(len(codes), 2)) + 6 * codes[:, None]).astype(np.float32)
    return codes, X, Pool.of(Rows(X), [codes]).draw


def statistics_of(study):
    codes, X, sample = study
    unscaled = Scaling(X.min(axis=0), X.max(axis=0), np.ones(2, np.float32))
    return GroupStatistics(sample, unscaled, codes[sample.positions], 3, 3, seed=0)


def test_the_overlap_estimates_the_contingency_table_of_all_cells(study):
    codes, X, sample = study
    labels = (X[:, 0] > 6 * codes).astype(int)
    expected = [np.bincount(labels[codes == code]) for code in range(3)]
    np.testing.assert_allclose(sample.overlap(labels[sample.positions], 3, 2), expected, rtol=0.15)


def test_the_uniform_subsample_has_each_cluster_in_its_true_share(study):
    codes, _, sample = study
    found = np.bincount(codes[sample.positions[sample.is_uniform()]])
    expected = found.sum() * np.array(SIZES) / len(codes)
    assert found.sum() > 19_000
    assert (np.abs(found - expected) < 4 * np.sqrt(expected)).all()


def test_the_cells_in_which_valleys_are_sought_weigh_as_much_as_their_leaves(study):
    # As many cells are taken from each leaf, so the weights alone tell a tall peak from a low one.
    found = [group.cells.weights.sum() for group in statistics_of(study).groups]
    np.testing.assert_allclose(found, SIZES, rtol=0.1)


def test_a_union_of_leaves_is_centred_on_the_mean_of_its_cells(study):
    codes, X, _ = study
    statistics = statistics_of(study)
    union = statistics.groups[statistics.join(1, 2)]
    np.testing.assert_allclose(union.centre + X.min(axis=0), X[codes > 0].mean(axis=0), atol=0.15)
