"""Events at a detector's limit."""

import numpy as np

#: An area at the limit varies by this share of it.
_NEAR = 0.005
_LEAST_EVENTS = 3


def at_limit(X: np.ndarray) -> np.ndarray:
    """Return events x channels: the piles at the channels' highest values, where far fewer events lie just below."""
    tops = np.fmax.reduce(X, axis=0)
    is_near = (1 - _NEAR) * tops <= X
    n_near = np.count_nonzero(is_near, axis=0)
    n_below = np.count_nonzero((1 - 5 * _NEAR) * tops <= X, axis=0) - n_near
    return is_near & (tops > 0) & (n_near >= _LEAST_EVENTS + n_below)
