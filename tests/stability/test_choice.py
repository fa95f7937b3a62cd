import numpy as np

from scquorum.stability import adjusted_p_values


def test_a_null_data_set_that_failed_is_no_evidence_for_a_candidate():
    observed, null = np.array([0.95]), np.random.default_rng(0).uniform(0.2, 0.4, (19, 1))
    assert adjusted_p_values(observed, null).tolist() == [1 / 20]
    null[:3] = np.nan  # any of them might have been as stable as the data
    assert adjusted_p_values(observed, null).tolist() == [4 / 20]
