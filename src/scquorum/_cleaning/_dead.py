"""Dead cells: those far brighter in a viability dye than live cells of their size and granularity.

A live cell's background grows with its bulk, for which forward times side scatter stands. Dead cells shrink.
"""

from dataclasses import dataclass

import numpy as np

from scquorum._density import find_clouds, noise_round_zero, one_sided_sd, valley_floor

from ._cuts import Cut, fit_each, follow_study, per_event, with_fixed
from ._events import Events, Finding

_STEP = 0.04
#: Live cells are at least this share of the events.
_LEAST_LIVE = 0.03
#: A cloud of dead cells lies this far above the dimmest cells on the arcsinh scale, and twice as far if it is of cells
#: this much bulkier. A nearer one is background.
_LEAST_GAP, _BULKIER = 1.5, 2
#: Without a cloud, dead cells are those this many standard deviations above the live ones.
_Z = 4.5
#: Background grows up to this many times that of the dimmest cells.
_MOST_BACKGROUND = 10
#: In mass cytometry, a dead cell has at least this many ions of the dye.
_LEAST_IONS = 50


@dataclass(frozen=True)
class DeadCut(Cut):
    """A cut in the dye, once that is corrected for bulk."""

    #: The bulk of the dimmest cells, and their dye.
    bulk: float
    dye: float

    def is_credible_beside(self, study_cut: float) -> bool:
        """Tell whether it has found live cells."""
        return self.has_cloud or self.cells < study_cut


def find_dead(
    events: Events, is_cell: np.ndarray, bulk: np.ndarray, fixed: np.ndarray | None, cofactor: float | None = None
) -> Finding | None:
    """Learn from the events that are `is_cell`, and judge all. `cofactor` is given for counts of ions."""
    dye = events.viability
    assert dye is not None
    of_study, own = fit_each(lambda rows: _fit(dye[rows], bulk[rows], cofactor), events.samples, is_cell)
    measure, cuts, has_cloud = dye, np.full(len(own), np.inf), np.zeros(len(own), dtype=bool)
    if of_study is not None:
        fits, cuts = follow_study(of_study, own)
        has_cloud = np.array([fit.has_cloud for fit in fits])
        of_dimmest = (
            per_event(events.samples, own) for own in zip(*((fit.bulk, fit.dye) for fit in fits), strict=True)
        )
        measure = _corrected(dye, bulk, *of_dimmest)
    elif fixed is None:
        return None
    cuts = with_fixed(cuts, fixed)
    against = events.size if events.size is not None else events.dna
    return Finding(
        measure > per_event(events.samples, cuts), measure, dye if against is None else against, cuts, has_cloud
    )


def _corrected(
    dye: np.ndarray, bulk: np.ndarray, least_bulk: np.ndarray | float, least_dye: np.ndarray | float
) -> np.ndarray:
    """Return the dye as cells no bulkier than the dimmest would have it. Only what exceeds theirs is scaled."""
    return np.minimum(dye, least_dye + (dye - least_dye) / np.clip(bulk / least_bulk, 1, _MOST_BACKGROUND))


def _fit(dye: np.ndarray, bulk: np.ndarray, ion_cofactor: float | None) -> DeadCut | None:
    cofactor = ion_cofactor or 5 * noise_round_zero(dye)
    least_dye = float(np.quantile(dye, 0.2))
    of_dimmest = float(np.median(bulk[dye <= least_dye]))
    if cofactor <= 0 or of_dimmest <= 0:
        return None
    scaled = np.arcsinh(_corrected(dye, bulk, of_dimmest, least_dye) / cofactor)
    start = max(np.quantile(scaled, 0.01), -1) - 0.5
    bins = ((scaled - start) / _STEP).clip(0).astype(np.intp)
    found = find_clouds(np.append(np.bincount(bins), np.zeros(10)), 2.5 * max(1, 5000 / len(dye)) ** (1 / 5))
    values = start + (np.arange(len(found.density)) + 0.5) * _STEP
    peaks = found.peaks[:, 0]

    dimmest = max(0, values[peaks[np.argmax(np.cumsum(found.shares) >= _LEAST_LIVE)]])
    is_bulky = bulk > _BULKIER * of_dimmest
    n_bulky, n_all = (np.bincount(found.of_bin[own], minlength=len(peaks)) for own in (bins[is_bulky], bins))
    is_dead = np.logical_or.accumulate(values[peaks] > dimmest + _LEAST_GAP * np.where(2 * n_bulky > n_all, 2, 1))
    live = peaks[~is_dead & (found.shares >= _LEAST_LIVE * found.shares[~is_dead].max())][-1]

    first_dead = peaks[is_dead][0] if is_dead.any() else len(values)
    edge = values[live] + _Z * one_sided_sd(scaled[bins < first_dead] - values[live])
    small = scaled[(bins < first_dead) & ~is_bulky]
    if len(small) >= _LEAST_LIVE * len(scaled):  # the correction narrows the bulky cells' peak, and not theirs
        middle = np.median(small)
        edge = max(edge, middle + _Z * one_sided_sd(small - middle))
    if ion_cofactor is not None:  # most live cells have no ions, and the others a long tail
        edge = max(edge, np.arcsinh(_LEAST_IONS / cofactor))
    low, best, high = edge, edge, np.inf
    if is_dead.any():
        low, valley, high = values[list(valley_floor(found.density, live, first_dead))]
        best = min(valley, (edge + valley) / 2)
        low = min(low, best)
    best, low, high, cells = cofactor * np.sinh([best, low, high, values[live]])
    return DeadCut(best, low, high, bool(is_dead.any()), cells, of_dimmest, least_dye)
