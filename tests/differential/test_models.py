"""The regressions against statsmodels, which fits one population at a time on the plain design matrix."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from scquorum.differential import compare_states, complete_labels, matching_clusters
from scquorum.differential._counts import PRIOR_COUNT, CountModel
from scquorum.differential._moderation import moderate
from scquorum.differential._sandwich import split_variance


def test_least_squares_with_samples_left_out(case):
    design, matrix = case
    rng = np.random.default_rng(1)
    values, weights = rng.normal(size=(4, 15, 2)), rng.uniform(0.2, 3, (4, 15))
    weights[1, :2] = 0
    fit = design.fit(values, weights)
    rows = np.vstack([contrast.matrix for contrast in design.contrasts])
    for population, used in enumerate(weights > 0):
        expected = sm.WLS(values[population, used, 1], matrix[used], weights[population, used]).fit()
        np.testing.assert_allclose((rows @ fit.coefficients)[population, :, 1], expected.params[:2])
        np.testing.assert_allclose(fit.unit_covariance(rows)[population], expected.normalized_cov_params[:2, :2])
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
    test = model.test(design.contrasts[0])
    p, high, deviances = test.p_values(), test.interval_end(1), []
    # The offsets and weights that the model ends on.
    offsets, weights = model._counts.log_bases, model.design.precisions * np.ones(15)
    for row, y in enumerate(counts + PRIOR_COUNT * bases / bases.mean()):
        full = sm.GLM(y, matrix, family, offset=offsets[row], var_weights=weights).fit(tol=1e-12)
        assert test.effects[row] == pytest.approx(full.params[0], abs=1e-5)
        for effect, expected in [(0, p[row]), (high[row], 0.05)]:
            offset = offsets[row] + effect * matrix[:, 0]
            null = sm.GLM(y, matrix[:, 1:], family, offset=offset, var_weights=weights).fit(tol=1e-12)
            statistic = (null.deviance - full.deviance) / test.variances[row]
            assert stats.f.sf(statistic, 1, test.df[row]) == pytest.approx(expected, rel=2e-3)
        deviances.append(sm.GLM(y, matrix, family, offset=np.log(bases)).fit().deviance / full.df_resid)
    assert np.mean(deviances) == pytest.approx(1, abs=0.01)


def test_a_group_without_a_cell_gives_no_degrees_of_freedom(design_of):
    design = design_of({"group": np.repeat(["a", "b"], 5)})
    counts = np.r_[np.zeros(5), np.random.default_rng(0).poisson(50, 5)]
    model = CountModel(design, counts[None], np.full((1, 10), 5000.0), np.ones(1), 1)
    assert model.test(design.contrasts[0]).df.tolist() == [4]


def test_random_subjects_are_those_of_a_mixed_model(design_of):
    rng = np.random.default_rng(0)
    subjects = np.delete(np.repeat(range(10), 3), [1, 8, 9])
    table = {"group": np.where(subjects < 6, "a", "b"), "time": rng.normal(size=27)}
    design = design_of(table, subjects, are_pairs=False)
    y = rng.normal(size=10)[subjects] + rng.normal(size=27)
    expected = sm.MixedLM(y, np.c_[subjects >= 6, table["time"], np.ones(27)], subjects).fit()
    ratio = expected.cov_re.item() / expected.scale

    correlation = design.correlation(y[None, :, None], np.ones((1, 27)), np.ones((1, 1), bool))
    assert correlation == pytest.approx(ratio / (1 + ratio), abs=0.005)
    fit = design.fit(y[None, :, None], np.ones((1, 27)), 1 / ratio)
    assert design.contrasts[0].effects(fit.coefficients).item() == pytest.approx(expected.fe_params[0], abs=1e-5)
    assert (fit.squares / fit.df).item() == pytest.approx(expected.scale, rel=1e-4)


def test_the_sandwich_of_two_groups_is_welchs(design_of):
    design = design_of({"group": np.repeat(["a", "b"], [9, 4])})
    y = np.random.default_rng(0).normal(size=13) * np.repeat([1, 5], [9, 4])
    fit, matrix = design.fit(y[None, :, None], np.ones((1, 13))), design.contrasts[0].matrix
    split = split_variance(fit, design.subjects, matrix)
    assert (split.own * fit.unit_covariance(matrix)).item() == pytest.approx(
        y[:9].var(ddof=1) / 9 + y[9:].var(ddof=1) / 4
    )
    assert split.own_df.item() == pytest.approx((1 / 9 + 1 / 4) ** 2 / (1 / 81 / 8 + 1 / 16 / 3))


def test_strata_get_the_ratio_of_their_variances_or_equal_weights(design_of):
    design = design_of({"group": np.repeat(["a", "b"], 4)})
    noise = np.random.default_rng(0).normal(size=(50, 8, 10))
    arguments = (np.ones((50, 8)), 1, np.ones((50, 10), bool), np.zeros((50, 10)))
    assert np.ptp(design.weighing_strata(noise, *arguments).precisions) == 0
    precisions = design.weighing_strata(noise * np.repeat([1, 3], 4)[:, None], *arguments).precisions
    assert precisions[0] / precisions[-1] == pytest.approx(9, rel=0.15)


def test_moderation_recovers_the_prior_that_the_variances_came_from():
    rng = np.random.default_rng(0)
    df = rng.integers(3, 9, 20_000)
    true = 2 * 6 / rng.chisquare(6, len(df))
    observed = true * rng.chisquare(df) / df
    moderated, total_df = moderate(observed, df)
    assert np.quantile(total_df - df, [0.001, 1]) == pytest.approx(6, rel=0.1)
    assert np.quantile(moderated / ((12 + df * observed) / (6 + df)), [0, 0.999]) == pytest.approx(1, rel=0.08)
    assert moderate(np.append(observed, 1e5), np.append(df, 4))[0][-1] == pytest.approx(1e5, rel=0.01)  # an outlier
    assert moderate(np.ones(2), df[:2], 0)[1].tolist() == df[:2].tolist()  # two shares that mirror each other


def test_the_prior_of_a_few_variances_has_the_unbiased_spread_of_their_logarithms():
    variances = np.array([0.2, 0.5, 1, 1.5, 3, 6])
    _, total_df = moderate(variances, np.full(6, 8))
    law = stats.f(8, total_df[0] - 8)
    mean = law.expect(np.log)
    assert law.expect(lambda x: (np.log(x) - mean) ** 2) == pytest.approx(np.var(np.log(variances), ddof=1), rel=1e-4)


@pytest.mark.parametrize("are_paired", [False, True])
def test_one_state_in_equally_large_samples_has_the_t_test(design_of, are_paired):
    design = design_of({"group": np.repeat(["a", "b"], 5)}, np.tile(range(5), 2) if are_paired else None)
    medians = stats.zscore(np.random.default_rng(0).normal(size=(2, 5)), axis=1).ravel() + np.repeat([0, 1], 5)
    tests = compare_states(design, medians[None, :, None], np.full((1, 10), 200), 10)
    expected = (stats.ttest_rel if are_paired else stats.ttest_ind)(medians[5:], medians[:5])
    assert tests.p.item() == pytest.approx(expected.pvalue)
    assert (tests.ci_low.item(), tests.ci_high.item()) == pytest.approx(expected.confidence_interval())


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
