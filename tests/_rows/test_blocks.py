import numpy as np
import pytest
from scipy import sparse

from scquorum._rows import Rows


@pytest.mark.parametrize("store", [np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_matrix, "dask"])
def test_rows_read_alike_from_any_storage(store, optional):
    X = np.random.default_rng(0).integers(9, size=(40_000, 4))
    store = optional("dask.array").from_array if store == "dask" else store
    rows, expected = Rows(store(X), np.array([3, 0])), X[:, [3, 0]]
    assert np.array_equal(rows.load(), expected)
    assert np.array_equal(rows.take(np.array([39_999, 2, 2])), expected[[39_999, 2, 2]])
    assert np.array_equal(np.concatenate(rows.map(lambda block, own: block[:, 0] - own, X[:, 3])), np.zeros(len(X)))


def test_fingerprint_sees_one_value_two_swapped_rows_and_one_label():
    X, codes = np.random.default_rng(0).random((50, 3), np.float32), np.zeros(50, np.int16)
    nudged = X.copy()
    nudged[7, 1] = np.nextafter(X[7, 1], 2, dtype=np.float32)
    cases = [(X, codes), (nudged, codes), (X[[1, 0, *range(2, 50)]], codes), (X, np.eye(50, dtype=np.int16)[3])]
    digests = [Rows(values).fingerprint([labels]) for values, labels in cases]
    assert len(set(digests)) == 4
    assert Rows(sparse.csr_array(X)).fingerprint([codes]) == digests[0]
