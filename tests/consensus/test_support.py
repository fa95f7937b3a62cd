import numpy as np

from scquorum._rows import Rows
from scquorum.consensus._support import confidence, overlap, typicality


def test_confidence_is_the_mean_share_of_a_cells_base_clusters_with_its_label():
    rng = np.random.default_rng(0)
    partitions = rng.integers(-1, 4, size=(200, 3))
    members = np.where(partitions < 0, -1, partitions + [0, 4, 8]).astype(np.int16)  # noqa: RUF005
    labels = rng.choice(3, 200, p=[0.6, 0.3, 0.1]).astype(np.int16)

    expected = np.zeros(200)
    for cell, partition in np.argwhere(partitions >= 0):
        in_same_cluster = partitions[:, partition] == partitions[cell, partition]
        expected[cell] += np.mean(labels[in_same_cluster] == labels[cell]) / 3
    np.testing.assert_allclose(confidence(members, labels, overlap(members, labels, 12, 3)), expected, rtol=1e-6)


def test_typicality_falls_beyond_the_median_distance_from_the_centre():
    medians = np.array([[0.0], [4.0], [100.0]])
    table = np.array([[3, 0], [1, 0], [0, 5]])  # so the centres are at 1 and 100
    X = np.array([[1], [2], [-1], [104], [78]])  # at distances of 0, 1, 2, 4 and 22
    found = typicality(Rows(X), np.array([0, 0, 0, 1, 1], np.int16), medians, table)
    np.testing.assert_allclose(found, np.exp([0, 0, 0, -0.1, -1]), rtol=1e-6)


def test_typicality_where_cells_lie_on_their_centre():
    def of(values):
        return typicality(Rows(np.array(values)[:, None]), np.zeros(4, np.int16), np.zeros((1, 1)), np.array([[4]]))

    np.testing.assert_allclose(of([0, 0, 0, 8]), np.exp([0, 0, 0, -0.3]), rtol=1e-6)  # the mean distance stands in
    np.testing.assert_array_equal(of([0, 0, 0, 0]), 1)
