from itertools import combinations

import numpy as np
import pytest
from sklearn import metrics

from scquorum.stability import DISSOLVED, DROPPED, FAILED, NOISE, NOT_DRAWN, RECOVERED, ari_for_null_test
from scquorum.stability._statistics import ambiguity, compare_pairs, consensus_matrix, nogueira, recovery


def random_runs(seed, n=40, n_runs=7):
    rng = np.random.default_rng(seed)
    reference = rng.permutation(np.r_[np.arange(n - 3) % 4, 4, NOISE, DROPPED])
    other = rng.choice([0, 1, 2, 3, 5, NOISE, NOT_DRAWN, NOT_DRAWN, DROPPED], (n, n_runs))
    labels = np.where(rng.random((n, n_runs)) < 0.5, reference[:, None], other).astype(np.int16)
    labels[:, -1] = FAILED
    return reference.astype(np.int16), labels


def brute_force(labels):
    together, seen = np.zeros((2, len(labels), len(labels)))
    for codes in labels.T:
        for i, j in np.ndindex(together.shape):
            seen[i, j] += i != j and codes[i] >= NOISE and codes[j] >= NOISE
            together[i, j] += i != j and codes[i] == codes[j] >= 0
    return together, seen


@pytest.mark.parametrize("seed", range(4))
@np.errstate(invalid="ignore")
def test_summaries_match_a_full_matrix(seed):
    reference, labels = random_runs(seed)
    together, seen = brute_force(labels)
    found, matrix, off = recovery(reference, labels), consensus_matrix(labels), ~np.eye(len(labels), dtype=bool)

    np.testing.assert_allclose(matrix[off], (together / seen)[off])
    values = (together / seen)[seen > 0]
    assert ambiguity(matrix) == pytest.approx(
        {"pac": np.mean((values > 0.1) & (values < 0.9)), "cdf_area": 1 - values.mean()}
    )
    for a, b in np.ndindex(5, 5):
        block = np.ix_(reference == a, reference == b)
        np.testing.assert_allclose(found.coclustering[a, b], together[block].sum() / seen[block].sum())
    mates = (reference[:, None] == reference) & (reference >= 0)
    in_either = np.where(mates, seen, together * np.outer(reference >= 0, reference >= -1))
    np.testing.assert_allclose(found.score, (together * mates).sum(axis=1) / in_either.sum(axis=1))


@pytest.mark.parametrize("seed", range(4))
def test_jaccard_matches_sets(seed):
    reference, labels = random_runs(seed)
    for (run, cluster), value in np.ndenumerate(recovery(reference, labels).jaccard):
        shared = (labels[:, run] >= NOISE) & (reference >= NOISE)
        members = set(np.flatnonzero(shared & (reference == cluster)))
        found = [set(np.flatnonzero(shared & (labels[:, run] == k))) for k in range(6)]
        expected = max(len(members & other) / len(members | other) for other in found) if members else np.nan
        np.testing.assert_allclose(value, expected)


@pytest.mark.parametrize("seed", range(3))
def test_pairs_match_scikit_learn(seed):
    _, labels = random_runs(seed)
    pairs = compare_pairs(labels, range(4), ["ari", "ami", "fmi"], 2)
    for row, (a, b) in zip(pairs.itertuples(), combinations(range(4), 2), strict=True):
        both = labels[(labels[:, [a, b]] >= 0).all(axis=1)][:, [a, b]].T
        scores = metrics.adjusted_rand_score, metrics.adjusted_mutual_info_score, metrics.fowlkes_mallows_score
        assert (row.run_a, row.run_b, row.n_shared) == (a, b, both.shape[1])
        assert [row.ari, row.ami, row.fmi] == pytest.approx([score(*both) for score in scores])


def test_agreement_by_convention_is_not_counted():
    lumped, apart, halves = np.zeros(10, int), np.arange(10), np.arange(10) % 2
    pairs = compare_pairs(np.c_[lumped, lumped, apart, apart, halves], range(5), ["ari"], 2)
    assert pairs.loc[pairs["ari"].isna(), ["run_a", "run_b"]].to_numpy().tolist() == [[0, 1], [2, 3]]
    assert (pairs["ari"].dropna() == 0).all()


def test_nogueira_is_the_mean_intersection_corrected_for_chance():
    # For sets of one size the index equals Kuncheva's, which is defined pair by pair.
    rng = np.random.default_rng(0)
    sets = [set(np.argsort(np.arange(30) + rng.normal(0, 6, 30))[:8]) for _ in range(9)]
    kuncheva = np.mean([(len(a & b) - 64 / 30) / (8 - 64 / 30) for a, b in combinations(sets, 2)])
    frequencies = np.mean([[j in chosen for j in range(30)] for chosen in sets], axis=0)
    assert nogueira(frequencies[frequencies > 0], 9, 30) == pytest.approx(kuncheva)
    assert np.isnan(nogueira(np.ones(30), 9, 30))


def test_too_small_a_pair_is_left_out_of_the_evidence_and_a_lumped_one_counts_as_zero():
    halves = [0, 0, 1, 1]
    unseen = [NOT_DRAWN] * 4
    labels = np.array([halves + unseen, halves + unseen, unseen + [0] * 4, unseen + [0] * 4]).T
    pairs = compare_pairs(labels, range(4), ["ari"], min_shared=4)
    assert pairs["status"].tolist() == ["compared"] + ["too small"] * 4 + ["one cluster"]
    assert ari_for_null_test(pairs) == 0.5
    assert set(compare_pairs(labels, range(4), ["ari"], min_shared=5)["status"]) == {"too small"}


def test_pac_leaves_out_its_bounds():
    matrix = np.eye(4)
    matrix[np.triu_indices(4, 1)] = [0.1, 0.11, 0.89, 0.9, 1, np.nan]
    assert ambiguity(matrix) == pytest.approx({"pac": 2 / 5, "cdf_area": 1 - 3 / 5})


def test_only_an_observation_that_was_seen_is_together_with_itself():
    labels = np.array([[0, 0], [NOISE, NOT_DRAWN], [NOT_DRAWN, DROPPED]], np.int16)
    np.testing.assert_array_equal(np.diag(consensus_matrix(labels)), [1, 1, np.nan])


def test_the_bounds_on_jaccard_are_hennigs():
    assert (DISSOLVED, RECOVERED) == (1 / 2, 3 / 4)
