import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

import scquorum as scq
from scquorum._rows import Rows
from scquorum._utils import limit_threads
from scquorum.consensus.paper import _medians, geometric_median
from scquorum.consensus.paper._medians import cluster_medians
from scquorum.consensus.paper._pool import Pool
from scquorum.consensus.paper._vote import vote


def cloud(seed):
    rng = np.random.default_rng(seed)
    return rng.lognormal(size=(rng.integers(20, 200), rng.integers(2, 9)))


def minimiser(X):
    def cost(y):
        distances = np.linalg.norm(y - X, axis=1)
        return distances.sum(), ((y - X) / distances[:, None]).sum(axis=0)

    return minimize(cost, X.mean(axis=0), jac=True, method="BFGS", options={"gtol": 1e-9}).x


@pytest.mark.parametrize("seed", range(8))
def test_the_median_matches_scipys_minimiser(seed):
    np.testing.assert_allclose(geometric_median(cloud(seed)), minimiser(cloud(seed)), atol=1e-5)


def test_the_median_matches_hdmedians(optional):
    hdmedians = optional("hdmedians")
    for X in map(cloud, range(8)):
        np.testing.assert_allclose(geometric_median(X), hdmedians.geomedian(X, axis=0, eps=1e-11), atol=1e-5)


@pytest.mark.parametrize(
    ("X", "expected"),
    [
        ([[1, 2]], [1, 2]),
        ([[1, 2]] * 50, [1, 2]),
        ([[0], [1], [100]], [1]),
        ([[0, 0], [1, 1], [2, 2], [3, 3], [90, 90]], [2, 2]),
        ([[0, 0], [5, 1], [-9, 1]], [0, 0]),  # an angle over 120 degrees
        ([[0, 0]] * 501 + [[3, 4]] * 500, [0, 0]),
        ([[0, 0], [9, 0], [-3, 0], [-3, 0], [-3, 0]], [-3, 0]),  # the mean is a cell, but not the median
    ],
)
def test_medians_that_lie_on_a_cell(X, expected):
    np.testing.assert_allclose(geometric_median(X), expected, atol=1e-5)


def test_no_cell_beats_the_median_of_tied_or_flat_data_and_it_converges(monkeypatch):
    monkeypatch.setattr(_medians, "_MAX_PASSES", 200)
    rng = np.random.default_rng(0)
    for _ in range(100):
        X = rng.integers(4, size=(rng.integers(2, 30), rng.integers(1, 4))) * rng.choice([1.0, 1e-3, 1e3])
        assert cdist([geometric_median(X)], X).sum() <= cdist(X, X).sum(axis=1).min() * (1 + 1e-7)


def test_overlapping_clusters_get_their_own_medians_on_any_number_of_threads():
    adata, rng = scq.datasets.simulate(35_000, n_markers=4, n_populations=3, rare=0.001), np.random.default_rng(0)
    codes = [adata.obs["population"].cat.codes.to_numpy(), rng.integers(-1, 2, adata.n_obs)]
    with limit_threads(1):
        pool = Pool.of(Rows(adata.X), codes)
    with limit_threads(3):
        assert np.array_equal(Pool.of(Rows(adata.X), codes).medians, pool.medians)
    expected = [minimiser(adata.X[labels == c].astype(float)) for labels in codes for c in range(labels.max() + 1)]
    np.testing.assert_allclose(pool.medians, expected, atol=1e-5)


def test_the_vote_matches_plain_numpy():
    rng = np.random.default_rng(0)
    X, medians, groups = rng.random((600, 5), np.float32), rng.random((16, 5)), rng.integers(4, size=16)
    members = np.where(rng.random((600, 4)) < 0.4, -1, rng.integers(4, size=(600, 4)) + 4 * np.arange(4))
    winners = vote(Rows(X), members.astype(np.int16), medians, groups)
    assert (members < 0).all(axis=1).any()
    for distances, own, winner in zip(cdist(X, medians, "cityblock"), members, winners, strict=True):
        own = own[own >= 0]
        scores = {g: (groups[own] == g).sum() / distances[own[groups[own] == g]].mean() for g in groups[own]}
        assert winner == (max(scores, key=scores.get) if scores else groups[distances.argmin()])


@pytest.mark.parametrize(
    ("medians", "groups", "winner"),
    [([0.01, 0.01, 0], [0, 0, 1], 1), ([1, 2, 2], [0, 1, 1], 1), ([1, -1, 9], [1, 0, 2], 0)],
    ids=["distance 0 wins", "a tie goes to more clusters", "then to the lower group"],
)
def test_ties_and_zero_distances(medians, groups, winner):
    members = np.array([[0, 1, 2], [2, 1, 0]], np.int16)
    winners = vote(Rows(np.zeros((2, 1))), members, np.array(medians)[:, None], np.array(groups))
    assert winners.tolist() == [winner] * 2


def test_a_cell_without_votes_between_two_groups_goes_to_the_lower():
    no_votes = np.full((1, 2), -1, np.int16)
    for groups in ([2, 1, 0], [1, 2, 0]):
        assert vote(Rows(np.zeros((1, 1))), no_votes, np.array([[1], [-1], [9]]), np.array(groups)) == [1]


def test_distance_zero_beats_any_distance_however_small():
    members = np.array([[0, 1, 2]], np.int16)
    assert vote(Rows(np.zeros((1, 1))), members, np.array([[1e-20], [1e-20], [0]]), np.array([0, 0, 1])) == [1]


def test_a_cell_under_the_estimate_shortens_the_step(monkeypatch):
    # The mean is the first cell. The others pull with a force of 2, of which it holds back 1.
    monkeypatch.setattr(_medians, "_MAX_PASSES", 1)
    weiszfeld_step = (1 - 3) / (1 / 9 + 3 / 3)
    np.testing.assert_allclose(geometric_median([[0], [9], [-3], [-3], [-3]]), [weiszfeld_step / 2])


def needle(seed, n=30):
    """Return a cloud so thin that Weiszfeld's steps along it are short."""
    return np.random.default_rng(seed).lognormal(size=(n, 3)) * [1, 0.03, 0.03]


@pytest.mark.parametrize("n_passes", [2, 3, 4, 6])
def test_stopping_early_is_never_worse_than_one_step_of_weiszfeld(n_passes, monkeypatch):
    monkeypatch.setattr(_medians, "_MAX_PASSES", n_passes)
    for X in map(needle, range(40)):
        one_step = np.average(X, axis=0, weights=1 / cdist([X.mean(axis=0)], X)[0])
        assert cdist([geometric_median(X)], X).sum() <= cdist([one_step], X).sum() * (1 + 1e-10)


def test_extrapolation_converges_in_few_passes(monkeypatch):
    monkeypatch.setattr(_medians, "_MAX_PASSES", 15)
    X = needle(0, n=200)
    np.testing.assert_allclose(geometric_median(X), minimiser(X), atol=1e-6)


def test_a_small_slow_cluster_keeps_its_cells_when_the_others_are_done():
    corners = np.tile([[1.0, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]], (500, 1))  # their mean is their median
    X = np.vstack([needle(0), corners])
    is_needle = np.arange(len(X)) < 30
    pool = Pool.of(Rows(X, dtype=np.float64), [np.where(is_needle, 0, 1), np.where(is_needle, -1, 0)])
    np.testing.assert_allclose(pool.medians[0], minimiser(needle(0)), atol=1e-4)


def test_a_median_on_a_cell_is_found_exactly_in_whichever_block_it_lies(monkeypatch):
    monkeypatch.setattr(_medians, "_PASSES_PER_PROBE", 1)
    monkeypatch.setattr(_medians, "_MAX_PASSES", 1)
    X = np.repeat([[5.0, 1], [0, 0], [-9, 1]], 20_000, axis=0)
    assert geometric_median(X).tolist() == [0, 0]


@pytest.mark.parametrize(("n_markers", "tolerance"), [(3, 0.01), (20, 0.003)])
def test_one_pass_comes_near_the_exact_medians(n_markers, tolerance):
    rng = np.random.default_rng(0)
    codes = rng.choice(5, 150_000, p=[0.7, 0.2, 0.09, 0.009, 0.001])
    X = rng.gamma(2, size=(len(codes), n_markers)).astype(np.float32) + codes[:, None]
    X[(codes == 2) & (rng.random(len(codes)) < 0.7)] = 3  # so that its median lies on a spike
    pool = Pool.of(Rows(X), [codes, (X[:, 0] > 2).astype(int)])
    exact = cluster_medians(Rows(X), pool.members, 7)
    errors = np.linalg.norm(pool.medians - exact, axis=1) / np.sqrt(2 * n_markers)  # in radii
    assert 0 < errors.max() < tolerance
