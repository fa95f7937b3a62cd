"""Values that no stain gives: constants, codes, counters and positions."""

import numpy as np

_LEAST_EVENTS = 100
_MOST_CODES = 16
#: A counter may start again in each file.
_RISING = 0.97
#: The largest gap between an even spread's distribution and a position's, beside that of chance.
_EVEN = 0.02


def pattern_of(values: np.ndarray) -> str | None:
    """Say what a channel's values are, if they are no measurement. They are in the order of the events."""
    values = values[np.isfinite(values)].astype(float)
    if len(values) < _LEAST_EVENTS:
        return None
    distinct = np.unique(values)
    if len(distinct) == 1:
        return "constant"
    steps = np.diff(values)
    if len(distinct) > _MOST_CODES and np.mean(steps >= 0) > _RISING and np.mean(steps > 0) > 0.1:
        return "a counter"
    if len(distinct) <= _MOST_CODES:
        return "codes"
    shares = (np.sort(values) - distinct[0]) / (distinct[-1] - distinct[0])
    if np.abs(shares - np.linspace(0, 1, len(values))).max() < _EVEN + 1.5 / np.sqrt(len(values)):
        return "spread evenly, as positions are"
    return None
