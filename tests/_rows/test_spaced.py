import numpy as np
import pytest

from scquorum._rows import Rows


@pytest.mark.parametrize("is_lazy", [False, True])
def test_the_rows_that_a_matrix_is_judged_by_come_from_every_file_in_proportion(is_lazy, optional):
    sizes = np.array([30_000, 15_000, 4000, 1000])
    files = np.repeat(np.arange(4), sizes)
    X = optional("dask.array").from_array(files[:, None]) if is_lazy else files[:, None]
    positions, values = Rows(X).spaced
    assert len(positions) < len(files)
    np.testing.assert_array_equal(values[:, 0], files[positions])
    np.testing.assert_allclose(np.bincount(files[positions], minlength=4), len(positions) * sizes / len(files), atol=1)
