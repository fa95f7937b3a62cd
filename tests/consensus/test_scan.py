import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import silhouette_score

import scquorum as scq
from scquorum._rows import Rows
from scquorum.consensus.paper import _scan
from scquorum.consensus.paper._scan import IndexScan, values_to_try

TABLE = pd.DataFrame(
    {
        "k": [2, 3, 4, 5, 6],
        "calinski_harabasz": [1, 2, 3, 9, 4],
        "davies_bouldin": [5, 4, 3, 2, 1],
        "distortion": [10, 8, 3, 2.5, 2],
        "silhouette": [0.1, 0.9, 0.2, 0.8, 0.3],
    }
)


@pytest.mark.parametrize(
    ("criterion", "k"),
    [("calinski_harabasz", 5), ("davies_bouldin", 6), ("distortion", 4), ("silhouette", 3), ("all", 5)],
)
def test_each_criterion_reads_its_index_the_right_way(criterion, k):
    assert IndexScan(criterion).choose(TABLE) == k


def test_default_values_span_the_base_partitions():
    assert values_to_try(None, [5, 3, 7], 100) == [3, 4, 5, 6, 7]
    assert values_to_try(None, [1, 9], 4) == [2, 3, 4]
    wide = values_to_try(None, [2, 900], 1000)
    assert (wide[0], wide[-1]) == (2, 900)
    assert len(wide) <= 60


@pytest.mark.parametrize("values", [[], [1, 2], [2.5], [3, 11], 5])
def test_bad_values_are_refused(values):
    with pytest.raises(scq.InputError, match="`values` must"):
        values_to_try(values, [3], 10)


def test_scores_belong_to_the_drawn_cells_however_they_are_read(monkeypatch):
    X = np.random.default_rng(0).random((100, 2), dtype=np.float32)
    drawn = []

    def labels(k, cells):
        drawn.append(cells)
        return (X[cells, 0] * k).astype(int)

    table = IndexScan(n_resamples=1).run(Rows(X), labels, [2, 4], 0)[1]
    assert len(drawn[0]) == 80
    assert table["silhouette"].tolist() == pytest.approx(
        [silhouette_score(X[drawn[0]], labels(k, drawn[0])) for k in (2, 4)], abs=1e-6
    )
    whole = IndexScan(n_resamples=5).run(Rows(X), labels, [2, 4], 0)[1]
    assert whole["silhouette"].nunique() == 10
    monkeypatch.setattr(_scan, "_READ_VALUES", 2 * 80 * 2)
    pd.testing.assert_frame_equal(IndexScan(n_resamples=5).run(Rows(X), labels, [2, 4], 0)[1], whole)


def test_an_index_counts_by_its_median_over_resamples():
    outlier = TABLE.assign(calinski_harabasz=[1000, 2, 3, 9, 4])
    assert IndexScan("calinski_harabasz").choose(pd.concat([TABLE, TABLE, outlier])) == 5


@pytest.mark.parametrize(
    ("ranks", "k"),
    [
        ([[1, 1, 2, 5], [2, 2, 3, 1], [3, 3, 1, 2], [4, 4, 4, 3], [5, 5, 5, 4]], 2),
        ([[1, 2, 2, 5], [2, 1, 1, 4], [3, 3, 3, 1], [4, 4, 4, 2], [5, 5, 5, 3]], 3),
        ([[1, 1, 3, 5], [2, 2, 1, 2], [3, 3, 2, 1], [4, 4, 4, 3], [5, 5, 5, 4]], 3),
        ([[1, 2, 1, 2], [2, 1, 2, 1], [3, 3, 3, 3], [4, 4, 4, 4], [5, 5, 5, 5]], 2),
    ],
    ids=["the median rank, not the mean", "a clear winner", "a tie goes to the mean rank", "then to the smaller k"],
)
def test_how_ranks_are_combined(ranks, k, monkeypatch):
    monkeypatch.setattr(_scan, "_as_losses", lambda indices: indices)
    table = pd.DataFrame(ranks, columns=TABLE.columns[1:]).assign(k=TABLE["k"])
    assert IndexScan().choose(table) == k


def test_a_k_without_a_score_ranks_last():
    assert IndexScan("silhouette").choose(TABLE.assign(silhouette=[np.nan, 0.1, 0.9, 0.2, 0.3])) == 4


def test_every_resample_has_the_size_asked_for_and_its_own_cells_labels(monkeypatch):
    X = np.arange(200, dtype=np.float32)[:, None]
    scored = []

    def spy(cells, codes):
        scored.append((cells[:, 0], codes[0]))
        return scq.metrics.internal_indices(cells, codes)

    monkeypatch.setattr(_scan, "internal_indices", spy)
    IndexScan(n_resamples=4, sample_size=30).run(Rows(X), lambda k, cells: cells % k, [3], 0)
    assert len(scored) == 4
    for cells, codes in scored:
        assert len(set(cells)) == 30
        np.testing.assert_array_equal(codes, cells % 3)
