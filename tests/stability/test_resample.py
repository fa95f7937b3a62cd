import numpy as np
import pytest

from scquorum import InputError
from scquorum.stability import Bootstrap, Subsample
from scquorum.stability._resample import Draws, expand


def draws(resampler, units, strata=None):
    return Draws(resampler, 0, units, np.zeros_like(units) if strata is None else strata, np.ones(len(units), bool))


@pytest.mark.parametrize(("resampler", "expected"), [(Subsample(0.5), [5, 2]), (Bootstrap(), [10, 4])])
def test_units_are_drawn_whole_within_strata(resampler, expected):
    units = np.random.default_rng(0).permutation(np.repeat(np.arange(14), np.arange(1, 15)))
    design = draws(resampler, units, (units >= 10).astype(int))
    times = np.array([design.of_units(run) for run in range(300)])
    assert (np.c_[times[:, :10].sum(axis=1), times[:, 10:].sum(axis=1)] == expected).all()
    np.testing.assert_allclose(times.mean(axis=0), expected[0] / 10, atol=0.2)
    np.testing.assert_array_equal(design.of_rows(7), times[7][units])


def test_a_subsample_of_few_units_still_leaves_one_out():
    assert draws(Subsample(0.9), np.arange(3)).of_rows(0).sum() == 2
    assert draws(Subsample(0.01), np.arange(3)).of_rows(0).sum() == 1


def test_designs_that_cannot_be_drawn_are_refused():
    with pytest.raises(InputError, match="several strata"):
        draws(Subsample(), np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]))
    with pytest.raises(InputError, match="every resample would be the same"):
        draws(Bootstrap(), np.arange(4), np.arange(4))
    for fraction in (0, 80, np.nan, "0.8"):
        with pytest.raises(InputError, match="fraction"):
            Subsample(fraction)


def test_copies_are_numbered():
    assert np.array(expand(np.array([2, 0, 1, 3]))).tolist() == [[0, 0, 2, 3, 3, 3], [0, 1, 0, 0, 1, 2]]


@pytest.mark.parametrize(("fraction", "n_drawn"), [(0.74, 7), (0.76, 8), (1.0, 10)])
def test_a_subsample_takes_the_nearest_number_of_units_once_each(fraction, n_drawn):
    times = draws(Subsample(fraction), np.arange(10)).of_units(0)
    assert sorted(times) == [0] * (10 - n_drawn) + [1] * n_drawn


def test_a_bootstrap_leaves_out_one_unit_in_e():
    assert np.mean(draws(Bootstrap(), np.arange(5000)).of_units(0) == 0) == pytest.approx(np.exp(-1), abs=0.02)


def test_a_resample_depends_on_the_seed_and_its_number_alone():
    def resample(seed, run):
        return tuple(Draws(Subsample(), seed, np.arange(50), np.zeros(50, int), np.ones(50, bool)).of_rows(run))

    assert resample(0, 1) == resample(0, 1)
    assert len({resample(0, 0), resample(0, 1), resample(1, 0), resample(1, 1)}) == 4


def test_rows_outside_the_pool_are_neither_drawn_nor_counted():
    units = np.repeat(np.arange(10), 2)
    pool = (units < 4) & (np.arange(20) % 2 == 0)
    design = Draws(Subsample(0.5), 0, units, np.zeros(20, int), pool)
    times = np.array([design.of_rows(run) for run in range(20)])
    assert not times[:, ~pool].any()
    assert (times.sum(axis=1) == 2).all()
