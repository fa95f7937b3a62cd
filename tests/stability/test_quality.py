import numpy as np

from scquorum.stability._quality import noise_levels


def test_noise_levels_follow_true_differences_and_not_those_of_chance():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 100))
    by_chance = np.log(X.std(axis=1)).std()
    assert np.log(noise_levels(X)).std() < by_chance / 2

    true = rng.lognormal(0, 0.5, 400)
    errors = np.log(noise_levels(X * true[:, None]) / (true / np.median(true)))
    assert np.sqrt(np.mean(errors**2)) < 1.5 * by_chance
