"""What the events say of a channel: values that no stain gives, a mass with no ions, and two channels of one signal."""

from functools import cached_property
from typing import Any

import numpy as np

from ._probe import probe

CONSTANT, COUNTER = "constant", "a counter"

_N_PROBED = 2000
_LEAST_EVENTS = 100
_MOST_CODES = 16
#: A counter may start again in each file.
_RISING = 0.97
#: The largest gap between an even spread's distribution and a position's, beside that of chance.
_EVEN = 0.02
#: A mass with no antibody has single ions, and now and then a few.
_FEW_IONS, _WITH_IONS = 8, 0.2
#: Values up to this were transformed, and nearly always by arcsinh.
TRANSFORMED_TOP = 20
MASS_COFACTOR = 5.0


class Events:
    """A matrix of events x channels, or none. Few verdicts need it, so it is read only when asked."""

    def __init__(self, matrix: Any) -> None:
        self._matrix = matrix
        self.n_rows: int = 0 if matrix is None else matrix.shape[0]
        self.n_columns: int = 0 if matrix is None else matrix.shape[1]

    @cached_property
    def _probed(self) -> np.ndarray:
        return probe(self._matrix, _N_PROBED)

    def pattern(self, position: int) -> str | None:
        """Say what a channel's values are, if they are no measurement."""
        return None if self.n_rows < _LEAST_EVENTS else _pattern_of(self._probed[:, position])

    def lacks_ions(self, position: int) -> bool:
        """Tell whether a mass has nothing but background, in every event. A rare population would have more."""
        if self.n_rows < _LEAST_EVENTS or np.mean(self._probed[:, position] > 0) > _WITH_IONS:
            return False
        is_transformed = np.median(self._probed.max(axis=0)) < TRANSFORMED_TOP
        few = np.arcsinh(_FEW_IONS / MASS_COFACTOR) if is_transformed else _FEW_IONS
        stands_out = np.median(self._probed.max(axis=0)) > 2 * few
        every_event = self._matrix if isinstance(self._matrix, np.ndarray) else self._probed
        return bool(stands_out and self._probed[:, position].max() < few and every_event[:, position].max() < few)

    def correlations(self, positions: list[int]) -> np.ndarray:
        """Return those between some channels, on the linear scale and without the extremes. Unknown ones are 0."""
        if self.n_rows < _LEAST_EVENTS:
            return np.zeros((len(positions), len(positions)))
        values = np.nan_to_num(self._probed[:, positions].astype(float), posinf=0, neginf=0)
        if np.abs(values).max() < TRANSFORMED_TOP:
            values = np.sinh(values)
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.nan_to_num(np.corrcoef(values.clip(*np.quantile(values, [0.01, 0.99], axis=0)).T))


def _pattern_of(values: np.ndarray) -> str | None:
    """Say what a channel's values are, if they are no measurement. They are in the order of the events."""
    values = values[np.isfinite(values)].astype(float)
    if len(values) < _LEAST_EVENTS:
        return None
    distinct = np.unique(values)
    if len(distinct) == 1:
        return CONSTANT
    steps = np.diff(values)
    if len(distinct) > _MOST_CODES and np.mean(steps >= 0) > _RISING and np.mean(steps > 0) > 0.1:
        return COUNTER
    if len(distinct) <= _MOST_CODES:
        return "codes"
    shares = (np.sort(values) - distinct[0]) / (distinct[-1] - distinct[0])
    if np.abs(shares - np.linspace(0, 1, len(values))).max() < _EVEN + 1.5 / np.sqrt(len(values)):
        return "spread evenly, as positions are"
    return None
