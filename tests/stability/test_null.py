import numpy as np
import pytest
from scipy import stats

from scquorum import InputError
from scquorum.stability._null import NullModel, check_size


@pytest.mark.parametrize("shape", [(600, 5), (40, 90)])
def test_covariance_is_kept_and_clusters_are_not(shape):
    rng = np.random.default_rng(0)
    groups = np.arange(shape[0]) % 2
    X = rng.normal(size=shape) + 8 * groups[:, None]
    X[:, -1] = 3
    null = NullModel(X, np.zeros(shape[1], bool)).draw(1)
    np.testing.assert_allclose(np.cov(null.T), np.cov(X.T), atol=1e-8)
    np.testing.assert_allclose(null.mean(axis=0), X.mean(axis=0))
    assert stats.shapiro(X.sum(axis=1)).pvalue < 1e-4 < 0.01 < stats.shapiro(null.sum(axis=1)).pvalue


def test_sparse_counts_keep_their_values_and_their_long_axis():
    rng = np.random.default_rng(0)
    X = rng.poisson(0.1 * np.exp(rng.normal(size=(200, 1)) * rng.normal(0, 0.5, 400) + rng.normal(size=400))) * 1.0
    model = NullModel(X, np.ones(400, bool))
    nulls = [model.draw(seed) for seed in range(10, 14)]
    np.testing.assert_array_equal(np.sort(nulls[0], axis=0), np.sort(X, axis=0))
    assert abs(np.corrcoef(nulls[0].sum(axis=1), X.sum(axis=1))[0, 1]) < 0.25

    def long_axis(counts):
        return np.linalg.norm(np.log1p(counts) - np.log1p(counts).mean(axis=0), 2) ** 2

    assert np.mean([long_axis(null) for null in nulls]) == pytest.approx(long_axis(X), rel=0.1)


def test_subjects_keep_their_spread_and_missing_values_their_place():
    rng = np.random.default_rng(0)
    units = np.repeat(np.arange(20), 30)
    X = 3 * rng.normal(size=(20, 3))[units] + rng.normal(size=(600, 3))
    old, new = (a.reshape(20, 30, 3) for a in (X, NullModel(X, np.zeros(3, bool), units).draw(1)))
    np.testing.assert_allclose(np.cov(new.mean(axis=1).T), np.cov(old.mean(axis=1).T))
    np.testing.assert_allclose(new.var(axis=1).mean(axis=0), old.var(axis=1).mean(axis=0), rtol=0.05)

    X[::3, 1:] = np.nan
    null = NullModel(X, np.array([False, False, True])).draw(1)
    np.testing.assert_array_equal(np.isnan(null), np.isnan(X))
    np.testing.assert_allclose(np.nanstd(null, axis=0), np.nanstd(X, axis=0), rtol=0.1)


def test_a_matrix_too_large_to_make_dense_is_refused():
    check_size(10_000_000, 40)
    with pytest.raises(InputError, match="null_after"):
        check_size(100_000, 30_000)


def test_draws_differ_by_seed_and_favour_no_side_for_any_row():
    X = np.random.default_rng(0).normal(size=(8, 2))
    model = NullModel(X, np.zeros(2, bool))
    nulls = np.array([model.draw(seed) for seed in range(400)])
    np.testing.assert_array_equal(model.draw(3), nulls[3])
    np.testing.assert_allclose(nulls.mean(axis=0), np.tile(X.mean(axis=0), (8, 1)), atol=0.2)


def test_a_marginal_null_is_a_gaussian_copula_of_the_normal_scores():
    # The columns are related in their tails alone, which normal scores weigh more than ranks do.
    rng = np.random.default_rng(0)
    x = rng.normal(size=4000)
    y = np.where(np.abs(x) > 1.5, x, -x)
    X = np.exp(np.column_stack([x, y]))
    null = NullModel(X, np.ones(2, bool)).draw(10)
    assert np.corrcoef(np.log(null).T)[0, 1] == pytest.approx(np.corrcoef(x, y)[0, 1], abs=0.04)


def test_small_subjects_keep_the_spread_within_them():
    rng = np.random.default_rng(0)
    units = np.repeat(np.arange(1000), 2)
    X = 3 * rng.normal(size=(1000, 2))[units] + rng.normal(size=(2000, 2))
    null = NullModel(X, np.zeros(2, bool), units).draw(1)
    np.testing.assert_allclose(np.var(null[::2] - null[1::2], axis=0), np.var(X[::2] - X[1::2], axis=0), rtol=0.1)


def test_missing_values_do_not_shrink_a_column():
    X = np.random.default_rng(0).normal(size=(2000, 2))
    X[::2, 1] = np.nan
    null = NullModel(X, np.zeros(2, bool)).draw(1)
    np.testing.assert_allclose(np.nanstd(null, axis=0), np.nanstd(X, axis=0), rtol=0.05)
