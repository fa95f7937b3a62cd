import numpy as np
import pytest

from scquorum._density import find_clouds, one_sided_sd, valley_floor


@pytest.mark.parametrize("seed", range(5))
def test_clouds_are_the_components_of_a_mixture(seed):
    rng = np.random.default_rng(seed)
    centres, sizes = np.array([[15, 40], [30, 15], [45, 40]]), [6000, 1000, 3000]
    points = rng.normal(np.repeat(centres, sizes, axis=0), 3.5)
    found = find_clouds(np.histogram2d(*points.T, bins=np.arange(61))[0], 1.5)
    assert found.shares[found.shares > 0.001] == pytest.approx([0.6, 0.1, 0.3], abs=0.005)
    assert found.peaks[found.shares > 0.001] + 0.5 == pytest.approx(centres, abs=1.6)


@pytest.mark.parametrize("n", [200, 2000, 200_000])
def test_chance_makes_no_second_cloud(n):
    values = np.random.default_rng(n).gamma(4, 8, n)
    assert find_clouds(np.bincount(values.astype(int)), 2).shares.max() > 0.99


def test_the_floor_of_a_valley():
    assert valley_floor(np.array([10, 5, 0.9, 0, 0, 0, 0.5, 2, 50]), 0, 8) == (2, 4, 6)


def test_one_sided_sd_ignores_what_lies_further_out():
    rng = np.random.default_rng(0)
    assert one_sided_sd(np.r_[rng.normal(0, 2, 20_000), rng.normal(30, 3, 8000)]) == pytest.approx(2, rel=0.05)
