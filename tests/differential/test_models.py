"""The regressions against statsmodels, which fits one population at a time on the plain design matrix."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from scquorum.differential import compare_states, complete_labels, matching_clusters
from scquorum.differential._counts import PRIOR_COUNT, CountModel
from scquorum.differential._moderation import moderate


def test_least_squares_with_samples_left_out(case):
    design, matrix = case
    rng = np.random.default_rng(1)
    values, weights = rng.normal(size=(4, 15, 2)), rng.uniform(0.2, 3, (4, 15))
    weights[1, :2] = 0
    fit = design.fit(values, weights)
    for population, used in enumerate(weights > 0):
        expected = sm.WLS(values[population, used, 1], matrix[used], weights[population, used]).fit()
        np.testing.assert_allclose(fit.coefficients[population, :2, 1], expected.params[:2])
        np.testing.assert_allclose(fit.unit_variances[population, :2], np.diag(expected.normalized_cov_params)[:2])
        np.testing.assert_allclose(fit.residuals[population, used, 1], expected.resid, atol=1e-10)
        assert fit.df[population] == expected.df_resid


def test_a_group_with_no_sample_left_is_not_tested_and_the_other_is(case):
    design, _ = case
    assert design.can_test((design.groups != 1)[None]).tolist() == [[False, True]]
    assert not design.can_test((design.groups != 0)[None]).any()


def test_counts_their_test_and_its_interval(case):
    design, matrix = case
    rng = np.random.default_rng(2)
    bases = rng.integers(500, 9000, 15).astype(float)
    counts = rng.poisson(bases * np.geomspace(0.004, 0.1, 5)[:, None] * rng.lognormal(0, 0.4, (5, 15)))
    model = CountModel(design, counts, np.tile(bases, (5, 1)), np.ones(5), 5)
    family = sm.families.NegativeBinomial(alpha=model.dispersion)
    p, high, deviances = model.p_values(0), model.interval_end(0, 1), []
    for row, y in enumerate(counts + PRIOR_COUNT * bases / bases.mean()):
        full = sm.GLM(y, matrix, family, offset=np.log(bases)).fit(tol=1e-12)
        np.testing.assert_allclose(model.effects[row], full.params[:2], atol=1e-5)
        for effect, expected in [(0, p[row]), (high[row], 0.05)]:
            null = sm.GLM(y, matrix[:, 1:], family, offset=np.log(bases) + effect * matrix[:, 0]).fit(tol=1e-12)
            statistic = (null.deviance - full.deviance) / model.variances[row]
            assert stats.f.sf(statistic, 1, model.df[row]) == pytest.approx(expected, rel=2e-3)
        deviances.append(full.deviance / full.df_resid)
    assert np.mean(deviances) == pytest.approx(1, abs=0.01)


def test_a_group_or_a_pair_without_a_cell_gives_no_degrees_of_freedom(case):
    design, matrix = case
    is_empty = design.groups == 1
    if design.blocks.any():
        is_empty |= design.blocks == 0
    counts = np.where(is_empty, 0, np.random.default_rng(0).poisson(50, 15))
    model = CountModel(design, counts[None], np.full((1, 15), 5000.0), np.ones(1), 1)
    assert model.df.tolist() == [np.sum(~is_empty) - np.linalg.matrix_rank(matrix[~is_empty])]


def test_moderation_recovers_the_prior_that_the_variances_came_from():
    rng = np.random.default_rng(0)
    df = rng.integers(3, 9, 20_000)
    true = 2 * 6 / rng.chisquare(6, len(df))
    observed = true * rng.chisquare(df) / df
    moderated, total_df = moderate(observed, df)
    np.testing.assert_allclose(total_df - df, 6, rtol=0.1)
    np.testing.assert_allclose(moderated, (12 + df * observed) / (6 + df), rtol=0.08)
    assert moderate(np.ones(2), df[:2], 0)[1].tolist() == df[:2].tolist()  # two shares that mirror each other


def test_the_prior_of_a_few_variances_has_the_unbiased_spread_of_their_logarithms():
    variances = np.array([0.2, 0.5, 1, 1.5, 3, 6])
    _, total_df = moderate(variances, np.full(6, 8))
    law = stats.f(8, total_df[0] - 8)
    mean = law.expect(np.log)
    assert law.expect(lambda x: (np.log(x) - mean) ** 2) == pytest.approx(np.var(np.log(variances), ddof=1), rel=1e-4)


def test_one_state_in_equally_large_samples_has_the_test_and_interval_of_least_squares(case):
    design, matrix = case
    medians = np.random.default_rng(0).normal(size=15)
    tests = compare_states(design, medians[None, :, None], np.full((1, 15), 200), 10)
    expected = sm.OLS(medians, matrix).fit()
    np.testing.assert_allclose(tests.p.ravel(), expected.pvalues[:2])
    np.testing.assert_allclose(np.hstack([tests.ci_low[0], tests.ci_high[0]]), expected.conf_int(0.05)[:2])


@pytest.mark.parametrize(("between_samples", "half_weights"), [(0, (10_000, 1_000_000)), (0.1, (100,)), (1, (0, 3))])
def test_states_hold_their_level_whichever_noise_is_larger(case, between_samples, half_weights):
    design, _ = case
    rng = np.random.default_rng(0)
    n_cells = rng.lognormal(5, 1.5, (100, 15)).astype(int)
    noise = np.sqrt(between_samples**2 + 1 / np.maximum(n_cells, 1))
    tests = compare_states(design, rng.normal(0, noise[..., None], (100, 15, 20)), n_cells, 10)
    assert tests.half_weight in half_weights
    assert 0.035 < np.mean(tests.p[np.isfinite(tests.p)] < 0.05) < 0.065


def test_unseen_cells_follow_their_own_stratum_and_else_a_coarser_one():
    run = np.array([0, -2, 1, -2, -2, -2])
    fine, coarse = np.array([0, 0, 1, 1, 2, 3]), np.array([0, 1, 1, 0, 1, 2])
    assert complete_labels(run, run >= 0, [fine, coarse], np.random.default_rng(0)).tolist() == [0, 0, 1, 1, 1, -1]


def test_a_split_population_is_its_pieces_and_a_merged_one_is_its_host():
    overlap = np.array([[50, 0, 1], [40, 2, 0], [0, 90, 30], [0, 0, 0]])
    matches = matching_clusters(overlap, np.eye(3, dtype=bool))
    assert [np.flatnonzero(column).tolist() for column in matches.T] == [[0, 1], [2], [2]]
