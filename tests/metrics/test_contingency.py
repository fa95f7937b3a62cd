import tracemalloc

import numpy as np
import pytest

from scquorum import InputError
from scquorum.metrics import contingency
from scquorum.metrics._contingency import _add_counts


@pytest.mark.parametrize("dtype", ["int8", "int16", ">i4", "int64", "uint8", "uint64", "bool"])
def test_counts_any_integers_in_strided_read_only_arrays(dtype):
    lowest = -3 if np.dtype(dtype).kind == "i" else 0
    codes = np.random.default_rng(0).integers(lowest, 128, (70_000, 2)).astype(dtype)
    codes.flags.writeable = False
    a, b = codes.T

    edges = np.arange(int(codes.max()) + 2) - 0.5
    expected = np.histogram2d(a.astype(float), b.astype(float), bins=[edges, edges])[0]
    assert np.array_equal(contingency(a, b), expected)
    assert len(_add_counts.compiled.signatures) <= 2


def test_shape_adds_unused_codes_and_ignores_cells_that_are_left_out():
    table = contingency(np.array([0, 1, 9, -1]), np.array([1, 0, -1, 9]), shape=(3, 2))
    assert table.tolist() == [[0, 1], [1, 0], [0, 0]]


@pytest.mark.parametrize(("a", "b", "shape"), [([], [], (0, 0)), ([-2, -3], [0, 1], (0, 2))])
def test_no_labelled_cells_give_an_empty_table(a, b, shape):
    assert contingency(np.array(a, dtype=int), np.array(b, dtype=int)).shape == shape


@pytest.mark.parametrize(
    ("a", "b", "shape", "message"),
    [
        ([0, 1], [0], None, "one code per observation"),
        ([0.5], [0], None, "integer codes"),
        ([0, 2], [0, 0], (2, 1), r"need \(3, 1\)"),
        ([0, 0], [0, 2**40], (2, 2), "`shape`"),
        ([0], [0], (-2, 1), "`shape`"),
    ],
)
def test_bad_input_is_refused(a, b, shape, message):
    with pytest.raises(InputError, match=message):
        contingency(np.array(a), np.array(b), shape=shape)


def test_needs_less_memory_than_the_codes():
    codes = np.zeros(2_000_000, np.int8)
    contingency(codes[:1], codes[:1])  # compiling takes memory too
    tracemalloc.start()
    try:
        contingency(codes, codes)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < codes.nbytes
