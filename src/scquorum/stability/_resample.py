"""Resampling of rows or of whole subjects, within strata."""

import numbers
from dataclasses import dataclass

import numpy as np

from scquorum._utils import InputError, derive_seed, rows_by_code


@dataclass(frozen=True)
class Subsample:
    """Draw a share of the units without replacement.

    Parameters
    ----------
    fraction
        The share of each stratum, rounded so that at least one unit is drawn and, if there are several, at least one
        is left out. With 1.0 every run sees all the data, and only seeds vary.

    Examples
    --------
    >>> import numpy as np, scquorum as scq
    >>> int(scq.stability.Subsample(0.8).times(10, np.random.default_rng(0)).sum())
    8
    """

    fraction: float = 0.8

    def __post_init__(self) -> None:
        if not isinstance(self.fraction, numbers.Real) or not 0 < self.fraction <= 1:
            raise InputError(f"`fraction` must be above 0 and at most 1, not {self.fraction!r}.")

    def times(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Return how often each of `n` units is drawn."""
        n_drawn = round(self.fraction * n)
        if self.fraction < 1:
            n_drawn = min(n_drawn, n - 1)
            n_drawn = max(n_drawn, 1)
        drawn = rng.choice(n, n_drawn, replace=False, shuffle=False)
        return np.bincount(drawn, minlength=n)


@dataclass(frozen=True)
class Bootstrap:
    """Draw as many units as there are, with replacement.

    Copies have their own row and subject names while the pipeline runs, and count once in comparisons.

    Examples
    --------
    >>> import numpy as np, scquorum as scq
    >>> int(scq.stability.Bootstrap().times(10, np.random.default_rng(0)).sum())
    10
    """

    def times(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Return how often each of `n` units is drawn."""
        drawn = rng.integers(n, size=n)
        return np.bincount(drawn, minlength=n)


class Draws:
    """Stratified resamples of whole units, as in a cluster bootstrap. Each depends only on the seed and its number.

    `units` and `strata` give each row's code, and `pool` is the mask of rows that may be drawn.
    """

    def __init__(
        self, resampler: Subsample | Bootstrap, seed: int, units: np.ndarray, strata: np.ndarray, pool: np.ndarray
    ) -> None:
        if not isinstance(resampler, Subsample | Bootstrap):
            raise InputError(
                f"`resampler` must be `scq.stability.Subsample(0.8)` or `scq.stability.Bootstrap()`, not {resampler!r}."
            )
        self.resampler = resampler
        self.seed = seed
        self.units = units
        self.pool = pool
        self.n_units = int(units.max()) + 1
        #: Whether the resamples differ from the data at all.
        self.perturbs = resampler != Subsample(1.0)
        #: The units that may be drawn, stratum by stratum.
        self.strata = _units_by_stratum(units[pool], strata[pool], self.n_units)

        has_choice = any(len(stratum) > 1 for stratum in self.strata)
        if self.perturbs and not has_choice:
            raise InputError(
                "There is only one unit to draw (in each stratum), so every resample would be the same. "
                "Check `unit_key` and `strata_key`."
            )

    def of_units(self, run: int) -> np.ndarray:
        """Return how often each unit is drawn."""
        rng = np.random.default_rng(derive_seed(self.seed, "resample", run))
        times = np.zeros(self.n_units, dtype=np.int32)
        for stratum in self.strata:
            times[stratum] = self.resampler.times(len(stratum), rng)
        return times

    def of_rows(self, run: int) -> np.ndarray:
        """Return how often each row is drawn: as often as its unit, or never if it is outside the pool."""
        times = self.of_units(run)[self.units]
        return np.where(self.pool, times, 0)


def _units_by_stratum(units: np.ndarray, strata: np.ndarray, n_units: int) -> list[np.ndarray]:
    """List the units of each stratum that has any, given the unit and the stratum of each row."""
    stratum_of_unit = np.full(n_units, -1)
    stratum_of_unit[units] = strata
    if (stratum_of_unit[units] != strata).any():
        raise InputError(
            "A unit of `unit_key` lies in several strata of `strata_key`, so it can't be drawn whole within one. "
            "Leave `strata_key` out, or use one that is the same for all rows of a unit."
        )
    # The first group holds the units that have no row here, whose stratum is still -1.
    groups = rows_by_code(stratum_of_unit + 1)[1:]
    return [group for group in groups if len(group) > 0]


def expand(times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the drawn positions in their old order, and which copy of its row each one is, from 0."""
    rows = np.repeat(np.arange(len(times)), times)
    first_copy_at = np.cumsum(times) - times
    copy_number = np.arange(len(rows)) - first_copy_at[rows]
    return rows, copy_number
