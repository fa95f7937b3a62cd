import numpy as np
import pytest
from scipy import stats

from scquorum.cluster._mixture import fit_mixture
from scquorum.cluster._subtypes import _best_mixture


@pytest.mark.parametrize(("distance", "least_gain", "most_gain", "n_groups"), [(2.6, 1.1, 1.4, 1), (2.85, 1.6, 2, 2)])
def test_a_second_subtype_must_earn_one_and_a_half_times_bics_penalty(distance, least_gain, most_gain, n_groups):
    halves = np.repeat([0, 1], 60)
    scores = (np.tile(stats.norm.ppf((np.arange(60) + 0.5) / 60), 2) + distance * halves)[:, None]
    gain = fit_mixture(scores, halves).log_likelihood - fit_mixture(scores, 0 * halves).log_likelihood
    n_further_parameters = 2  # a centre and a share
    assert least_gain < gain / (n_further_parameters * np.log(len(scores)) / 2) < most_gain
    assert _best_mixture(scores).n_groups == n_groups
