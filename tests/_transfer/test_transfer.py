import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier

from scquorum._rows import Rows
from scquorum._transfer import LabelTransfer, StageValues, _density_ratio, _vote, overrepresented, transfer_in_stages


def dudani(X, codes):
    return KNeighborsClassifier(10, weights=lambda distances: distances[:, -1:] - distances).fit(X, codes)


def gaps(queries, X, skip=0):
    return np.sort(cdist(queries, X), axis=1)[:, skip : skip + 3].mean(axis=1)


def test_a_cell_is_novel_beyond_its_own_populations_limit():
    rng = np.random.default_rng(0)
    # The first population is so tight, and the last so loose, that their limits are held to the one for all cells.
    codes = np.repeat([0, 1, 2, 3], [150, 200, 200, 4])
    spreads = np.array([0.05, 0.7, 1, 10])
    X = 200 * codes[:, None] + rng.normal(size=(len(codes), 3)) * spreads[codes, None]
    origins = rng.integers(4, size=3000)
    queries = 200 * origins[:, None] + rng.normal(size=(3000, 3)) * np.array([1, 2, 2, 10])[origins, None]

    own_gaps = gaps(X, X, skip=1)
    overall = np.quantile(own_gaps, 0.99, method="inverted_cdf")
    limits = np.array([np.quantile(own_gaps[codes == code], 0.99) for code in range(4)])
    assert limits[0] < overall / 2 < limits[1] < limits[2] < 2 * overall < limits[3]
    excess = gaps(queries, X) / np.clip(limits, overall / 2, 2 * overall)[origins]

    transfer = LabelTransfer(X, codes)
    found = transfer.predict(Rows(queries))
    is_clear = np.abs(excess - 1) > 0.01  # the search is in float32
    np.testing.assert_array_equal(found.codes, origins)
    np.testing.assert_array_equal(found.is_novel[is_clear], excess[is_clear] > 1)
    assert not transfer.predict(Rows(X)).is_novel.any()


def test_a_rare_loose_population_does_not_raise_the_limit_of_the_others(monkeypatch):
    monkeypatch.setattr(_vote, "_N_PROBED", 40)  # in which the rare cells are 10%, and not 0.8%
    X = np.append(np.arange(500), [2000, 3000, 4000, 5000])[:, None].astype(float)
    found = LabelTransfer(X, np.repeat([0, 1], [500, 4])).predict(Rows(np.array([[250.5], [-20]])))
    assert found.is_novel.tolist() == [False, True]


def test_the_vote_is_dudanis_but_a_reference_cell_keeps_its_label():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    queries = rng.normal(size=(200, 3))
    codes = rng.integers(-1, 3, 300)
    transfer = LabelTransfer(X, codes)
    found = transfer.predict(Rows(queries))
    np.testing.assert_array_equal(found.codes, dudani(X, codes).predict(queries))
    np.testing.assert_allclose(found.confidence, dudani(X, codes).predict_proba(queries).max(axis=1), atol=1e-4)
    np.testing.assert_array_equal(transfer.predict(Rows(X)).codes, codes)


def test_neighbours_that_are_all_equally_far_weigh_the_same():
    X = np.array([[1, 0], [0, 1], [-1, 0], [0, -1], [8, 8], [-8, -8]], float)
    found = LabelTransfer(X, np.array([0, 1, 1, 1, 0, 0]), n_neighbors=4).predict(Rows(np.zeros((1, 2))))
    assert (found.codes[0], found.confidence[0]) == (1, 0.75)


@pytest.fixture
def common(monkeypatch):
    """Return cells that fill a square, and have them searched by short searches first."""
    monkeypatch.setattr(_vote, "_LARGE_REFERENCE", 4000)
    return np.random.default_rng(0).uniform(0, 100, (20_000, 2))


def test_short_searches_hide_no_rare_population_and_no_stranger(common):
    centres = np.linspace([5, 5], [95, 95], 60)
    rare = np.repeat(centres, 5, axis=0) + np.random.default_rng(1).normal(0, 0.02, (300, 2))
    codes = np.repeat(np.arange(61), [len(common)] + [5] * 60)
    transfer = LabelTransfer(np.vstack([common, rare]), codes)
    assert transfer.predict(Rows(centres)).codes.tolist() == list(range(1, 61))
    assert transfer.predict(Rows(np.array([[-30.0, 50]]))).is_novel.all()


def test_a_population_scattered_in_another_wins_no_more_cells(common):
    rng = np.random.default_rng(1)
    X = np.vstack([common, rng.uniform(50, 57, (50, 2))])
    codes = np.repeat([0, 1], [len(common), 50])
    queries = rng.uniform(51, 56, (300, 2))
    found = LabelTransfer(X, codes).predict(Rows(queries))
    assert np.mean(found.codes == dudani(X, codes).predict(queries)) > 0.98


def test_cells_near_a_border_are_left_to_the_whole_reference(common):
    codes = (common[:, 0] > 50).astype(int)
    queries = np.random.default_rng(1).uniform([48, 0], [52, 100], (2000, 2))
    found = LabelTransfer(common, codes).predict(Rows(queries))
    assert np.mean(found.codes == dudani(common, codes).predict(queries)) > 0.995


@pytest.mark.parametrize("n_drawn", [20_000, 1500])
def test_a_subset_in_the_tail_of_a_population_is_a_crowd_and_an_expansion_is_not(n_drawn, monkeypatch):
    monkeypatch.setattr(_density_ratio, "_N_SAMPLED", n_drawn)
    rng = np.random.default_rng(0)
    centres = np.array([[0] * 8, [20] * 8, [3.5] + [0] * 7])  # the last is the subset
    codes, origins = np.repeat([0, 1], [3900, 100]), np.repeat([0, 1, 2], [1700, 2000, 300])
    X = centres[codes] + rng.normal(size=(4000, 8))
    queries = centres[origins] + rng.normal(size=(4000, 8)) * np.where(origins == 2, 0.6, 1)[:, None]
    found = LabelTransfer(X, codes).predict(Rows(queries))
    is_crowded = overrepresented(Rows(queries), found.codes, X, codes, np.zeros_like(codes), 0)
    assert found.is_novel[origins == 2].mean() < 0.2  # so the distance alone misses it
    assert is_crowded[origins == 2].mean() > 0.8 and is_crowded[origins < 2].mean() < 0.01


def test_the_confidence_of_two_stages_is_the_product_of_their_votes():
    rng = np.random.default_rng(0)
    X, queries = rng.normal(size=(300, 4)), rng.normal(size=(200, 4))
    codes = rng.integers(3, size=300)
    is_divided = codes > 0
    stages = [
        StageValues(None, Rows(queries[:, :2]), Rows(X[:, :2])),
        StageValues(is_divided, Rows(queries[:, 2:]), Rows(X[:, 2:])),
    ]
    found = transfer_in_stages(stages, codes, np.zeros(300, int), 10, 0)

    first = dudani(X[:, :2], is_divided).predict_proba(queries[:, :2])
    second = dudani(X[is_divided, 2:], codes[is_divided]).predict_proba(queries[:, 2:])
    goes_on = first[:, 1] > 0.5
    np.testing.assert_array_equal(found.codes, np.where(goes_on, 1 + second.argmax(axis=1), 0))
    expected = first.max(axis=1) * np.where(goes_on, second.max(axis=1), 1)
    np.testing.assert_allclose(found.confidence, expected, atol=1e-4)
