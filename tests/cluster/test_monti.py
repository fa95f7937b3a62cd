import itertools

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, squareform
from sklearn.metrics import adjusted_rand_score

from scquorum.cluster._monti import CDF_GRID, monti
from scquorum.cluster._tree import build_tree, cut_tree


def test_monti_matches_counting_pairs_by_hand():
    X, runs = np.random.default_rng(0).random((14, 2)), []

    def cut(rows, ks):
        labels = [hierarchy.fcluster(hierarchy.linkage(rows, "average"), k, "maxclust") for k in ks]
        cells = cdist(rows, X).argmin(axis=1)
        runs.append({k: dict(zip(cells, row, strict=True)) for k, row in zip(ks, labels, strict=True)})
        return np.array(labels)

    def consensus(k):
        pairs = itertools.combinations(range(14), 2)
        return np.array([np.mean([run[k][a] == run[k][b] for run in runs if {a, b} <= set(run[k])]) for a, b in pairs])

    scan = monti(X, np.array([3, 4, 5]), cut, 0, n_resamples=30, fraction=0.8)
    assert {len(run[3]) for run in runs} == {11}
    assert len({frozenset(run[3]) for run in runs}) > 20
    for row, cdf in zip(scan.table.itertuples(), scan.cdf, strict=True):
        values, area_before = consensus(row.k), 1 - consensus(row.k - 1).mean()
        assert row.area == pytest.approx(1 - values.mean())
        assert row.delta_area == pytest.approx(row.area / area_before - 1)
        assert row.pac == pytest.approx(np.mean((values > 0.1) & (values < 0.9)))
        np.testing.assert_allclose(cdf, (values <= CDF_GRID[:, None]).mean(axis=1))
    assert len(set(scan.labels)) == scan.k


@pytest.mark.parametrize("k", [3, 6])
def test_monti_finds_planted_groups(k):
    truth = np.repeat(np.arange(k), 10)
    X = 10 * np.eye(k)[truth] + np.random.default_rng(0).normal(size=(len(truth), k))
    scan = monti(X, np.arange(2, 16), lambda X, ks: cut_tree(build_tree(X), ks), 0)
    assert (scan.k, adjusted_rand_score(truth, scan.labels)) == (k, 1)


@pytest.mark.parametrize("seed", range(8))
def test_k_follows_the_documented_rule(seed):
    rng = np.random.default_rng(seed)
    centres = rng.normal(scale=4, size=(8, 3))
    X = centres[rng.integers(8, size=40)] + rng.normal(size=(40, 3))
    ks = list(range(2, 21))
    drawn = np.zeros((40, 40))
    together = {k: np.zeros((40, 40)) for k in ks}

    def cut(rows, levels):
        labels = hierarchy.cut_tree(hierarchy.linkage(rows, "average"), levels).T
        cells = cdist(rows, X).argmin(axis=1)
        drawn[np.ix_(cells, cells)] += 1
        for k, row in zip(levels, labels, strict=True):
            if k > 1:
                together[k][np.ix_(cells, cells)] += np.equal.outer(row, row)
        return labels

    scan = monti(X, np.array(ks), cut, 0, n_resamples=20)

    pairs = np.triu_indices(40, 1)
    height = {}
    ambiguity = {}
    last_area = 1 - np.mean(together[20][pairs] / drawn[pairs])
    for k in ks:
        consensus = together[k][pairs] / drawn[pairs]
        height[k] = 1 - consensus.mean() - last_area * (k - 1) / 19  # the area at k = 1 is 0
        ambiguity[k] = np.mean(consensus[consensus > 0.1] < 0.9)
    elbow = max(ks, key=height.get)
    span = [k for k in ks if elbow <= k <= 2 * elbow]
    expected = min(span, key=ambiguity.get)
    while expected + 1 in span and ambiguity[expected + 1] == ambiguity[expected]:
        expected += 1
    assert scan.k == expected


def test_groups_come_from_the_share_of_draws_and_not_their_number():
    truth = np.repeat([0, 1], 15)
    rng = np.random.default_rng(0)
    drawn = np.zeros((30, 30))
    together = np.zeros((30, 30))

    def cut(rows, ks):
        cells = rows.ravel()
        labels = np.where(rng.random(len(cells)) < 0.5, truth[cells], rng.integers(4, size=len(cells)))
        drawn[np.ix_(cells, cells)] += 1
        together[np.ix_(cells, cells)] += np.equal.outer(labels, labels)
        return np.array([labels * (k > 1) for k in ks])

    scan = monti(np.arange(30)[:, None], np.array([4]), cut, 0, n_resamples=60, fraction=0.5)
    tree = hierarchy.linkage(squareform(1 - together / drawn, checks=False), "average")
    assert adjusted_rand_score(scan.labels, hierarchy.cut_tree(tree, 4).ravel()) == 1
