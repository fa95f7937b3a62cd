"""One cut for a whole study, which each sample follows as far as its own events allow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

#: A gate is fitted to this many of a sample's events at most. One with fewer than this has none of its own,
_MOST_EVENTS, _LEAST_IN_SAMPLE = 10_000, 400
#: and a study with fewer than this has none at all.
_LEAST_EVENTS = 100

Fit = TypeVar("Fit")


@dataclass(frozen=True)
class Cut:
    """What some events say of a cut."""

    best: float
    #: The lowest and the highest cut that would do.
    low: float
    high: float
    #: Whether the unwanted events make a cloud of their own.
    has_cloud: bool
    #: Where the wanted events lie.
    cells: float

    def is_credible_beside(self, study_cut: float) -> bool:
        """Tell whether it has found cells. In a sample that has none, a fit takes the dirt for them."""
        return True


AnyCut = TypeVar("AnyCut", bound=Cut)


def fit_each(
    fit: Callable[[np.ndarray], Fit | None], samples: Sequence[np.ndarray], is_used: np.ndarray
) -> tuple[Fit | None, list[Fit | None]]:
    """Call `fit` on rows of the whole study, to which all samples give alike, and on those of each large sample."""
    usable = [rows[is_used[rows]] for rows in samples]
    pooled = np.concatenate([_spaced(rows, max(1, 2 * _MOST_EVENTS // max(2, len(usable)))) for rows in usable])
    if len(pooled) < _LEAST_EVENTS:
        return None, [None] * len(samples)
    of_study = fit(pooled)
    if len(samples) == 1:
        return of_study, [of_study]
    return of_study, [fit(_spaced(rows, _MOST_EVENTS)) if len(rows) >= _LEAST_IN_SAMPLE else None for rows in usable]


def _spaced(rows: np.ndarray, n: int) -> np.ndarray:
    return rows if len(rows) <= n else rows[np.linspace(0, len(rows) - 1, n).astype(np.intp)]


def follow_study(of_study: AnyCut, own: Sequence[AnyCut | None]) -> tuple[list[AnyCut], np.ndarray]:
    """Return the fit that describes each sample, and its cut.

    The study's cut is the median of those that lie beside a cloud, or else of all. A sample departs from it only as far
    as it must to reach a cut that its own events allow. So samples that differ in how dirty they are get the same cut,
    and one that was measured at another gain gets its own.
    """
    fits = [fit for fit in own if fit is not None] or [of_study]
    with_cloud = [fit for fit in fits if fit.has_cloud] or [of_study] * of_study.has_cloud
    shared = float(np.median([fit.best for fit in with_cloud or fits]))
    credible = [fit if fit is not None and fit.is_credible_beside(shared) else None for fit in own]
    cuts = [shared if fit is None else np.clip(shared, fit.low, fit.high) for fit in credible]
    return [fit or of_study for fit in credible], np.array(cuts, dtype=float)


def with_fixed(cuts: np.ndarray, fixed: np.ndarray | None) -> np.ndarray:
    """Put the user's cuts in the place of those found. NaN leaves one as it is."""
    return cuts if fixed is None else np.where(np.isnan(fixed), cuts, fixed)


def per_event(samples: Sequence[np.ndarray], of_samples: Sequence[float] | np.ndarray) -> np.ndarray:
    """Give each event its sample's value."""
    values = np.empty(sum(map(len, samples)), np.float32)
    for rows, value in zip(samples, of_samples, strict=True):
        values[rows] = value
    return values
