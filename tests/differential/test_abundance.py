"""Level, power and composition on a few seeded simulations. `benchmarks/differential.py` measures them closely."""

import numpy as np
import pytest
from scipy import stats

from scquorum.differential import compare_abundance, steady_bases


def simulated_tests(
    design_of, n_sets, *, n=6, first=0.01, fold=1, treated_cells=5000, spreads=(0.25, 0.25), paired=True
):
    rng = np.random.default_rng(0)
    design = design_of({"group": np.repeat(["a", "b"], n)}, np.tile(range(n), 2) if paired else None)
    parts, wholes = np.eye(25, dtype=bool), np.ones((25, 25), dtype=bool)
    found = []
    for _ in range(n_sets):
        shares = np.append(first, (1 - first) * rng.dirichlet(np.full(24, 0.8)))
        weights = (
            shares
            * np.tile(rng.lognormal(0, 0.5, (n, 25)), (2, 1))
            * rng.lognormal(0, np.repeat(spreads, n)[:, None], (2 * n, 25))
        )
        weights[n:, 0] *= fold
        counts = rng.multinomial(np.repeat([5000, treated_cells], n), weights / weights.sum(axis=1, keepdims=True))
        tests = compare_abundance(design, counts, parts, steady_bases(design, counts, parts, wholes), intervals=False)
        found.append([tests.effect.ravel(), tests.p.ravel(), tests.q.ravel()])
    return np.transpose(found, (1, 0, 2))


@pytest.mark.parametrize("options", [{}, {"n": 3}, {"treated_cells": 200}, {"n": 15, "spreads": (0.1, 0.6)}])
def test_no_change_gives_about_5_percent(design_of, options):
    _, p, _ = simulated_tests(design_of, 25, **options)
    assert 0.02 < np.mean(p[np.isfinite(p)] < 0.05) < 0.075


def test_a_threefold_change_in_a_rare_population_is_found_without_bias(design_of):
    effect, _, q = simulated_tests(design_of, 20, fold=3)
    assert np.mean(q[:, 0] < 0.05) >= 0.8
    assert effect[:, 0].mean() == pytest.approx(np.log2(3), abs=0.15)


@pytest.mark.parametrize("n", [6, 60])
def test_one_large_expansion_is_one_finding(design_of, n):
    effect, _, q = simulated_tests(design_of, 10, n=n, first=0.3, fold=5)
    assert (q[:, 0] < 0.05).all() and (q[:, 1:] < 0.05).sum() <= 5
    assert effect[:, 0].mean() == pytest.approx(np.log2(5), abs=0.2)
    assert abs(np.nanmean(effect[:, 1:])) < 0.1


@pytest.mark.parametrize("jitter", [0, 3])
def test_samples_more_alike_than_counting_allows_give_the_binomial_test_of_either_share(design_of, jitter):
    # A share of 95% varies as little as the other 5%, and neither can vary less than drawing the cells makes it.
    rare = np.repeat([250, 275], 6) + np.tile([-jitter, jitter], 6)
    counts = np.column_stack([5000 - rare, rare])
    design = design_of({"group": np.repeat(["a", "b"], 6)})
    tests = compare_abundance(design, counts, np.eye(2, dtype=bool), np.ones((1, 2, 2), dtype=bool))
    pooled = counts.reshape(2, 6, 2).sum(axis=1)
    g = stats.chi2_contingency(pooled, correction=False, lambda_="log-likelihood").statistic
    np.testing.assert_allclose(tests.p.ravel(), stats.f.sf(g, 1, 10), rtol=0.02)
