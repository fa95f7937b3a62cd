"""Beads, debris, doublets and dead cells of a mass cytometer."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from scquorum._density import find_clouds, one_sided_sd, valley_floor

from ._cuts import Cut, fit_each, follow_study, per_event, with_fixed
from ._dead import find_dead
from ._events import Events, Finding

_COFACTOR, _STEP = 5.0, 0.02
#: A bead has this many ions of each of its metals or more. What has this share of a typical bead's holds one.
_BEAD_IONS, _OF_A_BEAD = 50, 0.25
_LEAST_BEADS = 3
#: Debris makes a cloud from this share of the events.
_LEAST_SHARE = 0.03
#: On a log scale, a cell's DNA lies this near the peak, or within this many standard deviations. Two have log 2 more.
_BELOW, _ABOVE, _Z = 1.0, 0.55, 3.5
#: Doublets are longer than singlets by this factor, on average. What is this many standard deviations longer is one.
_LONGER, _Z_OF_SHAPE = 1.15, 5


@dataclass(frozen=True)
class _DnaCut(Cut):
    """A cut below the cells' DNA, and with it the one above."""

    upper: float

    def is_credible_beside(self, study_cut: float) -> bool:
        """Tell whether it has found cells. Staining with iridium varies severalfold."""
        return self.cells > study_cut / 4


def clean_mass(events: Events, fixed: Mapping[str, np.ndarray]) -> dict[str, Finding]:
    """Return what each step finds, if the events can tell. `fixed` has the user's cuts, for each sample."""
    found = {}
    is_cell = events.is_usable
    if events.beads is not None:
        found["beads"] = _find_beads(events, events.beads, fixed.get("beads"))
        is_cell = is_cell & ~found["beads"].is_unwanted
    if events.dna is not None:
        found |= _find_by_dna(events, events.dna, is_cell, fixed)
        for step in {"debris", "doublets"} & set(found):
            is_cell = is_cell & ~found[step].is_unwanted
    if events.viability is not None:
        dead = find_dead(events, is_cell, np.ones(len(is_cell), np.float32), fixed.get("dead"), _COFACTOR)
        found |= {} if dead is None else {"dead": dead}
    return found


def _find_beads(events: Events, ions: np.ndarray, fixed: np.ndarray | None) -> Finding:
    """Find the events that have all of the beads' metals, with DNA or without."""
    may_be_bead = ions > _BEAD_IONS
    if events.dna is not None:  # cells that have those markers don't show what a bead is like
        may_be_bead &= events.dna < np.nanquantile(events.dna, 0.9) / 10
    cut = _OF_A_BEAD * np.median(ions[may_be_bead]) if may_be_bead.sum() >= _LEAST_BEADS else np.inf
    cuts = with_fixed(np.full(len(events.samples), cut), fixed)
    against = ions if events.dna is None else events.dna
    return Finding(ions > per_event(events.samples, cuts), ions, against, cuts, np.isfinite(cuts))


def _find_by_dna(
    events: Events, dna: np.ndarray, is_cell: np.ndarray, fixed: Mapping[str, np.ndarray]
) -> dict[str, Finding]:
    of_study, own = fit_each(lambda rows: _fit_dna(dna[rows]), events.samples, is_cell)
    if of_study is None:
        return {}
    fits, lower = follow_study(of_study, own)
    lower = with_fixed(lower, fixed.get("debris"))
    is_debris = dna < per_event(events.samples, lower)
    upper = np.array([fit.upper for fit in fits])
    has_more = dna > per_event(events.samples, upper)

    is_long = np.zeros_like(is_cell)
    is_single = is_cell & ~is_debris & ~has_more
    if events.shape and is_single.any():
        logs = [np.log1p(values.clip(0)) for values in events.shape]
        centres = [np.median(values[is_single]) for values in logs]
        excess = (
            max(np.median(values[has_more]) - centre for values, centre in zip(logs, centres, strict=True))
            if has_more.any()
            else 0
        )
        if excess < np.log(_LONGER):  # so they are cycling or aneuploid cells
            upper = np.full(len(upper), np.inf)
        for values, centre in zip(logs, centres, strict=True):
            deviations = values[is_single] - centre
            is_long |= values - centre > max(_Z_OF_SHAPE * np.median(np.abs(deviations)) / 0.6745, np.log(_LONGER))

    upper = with_fixed(upper, fixed.get("doublets"))
    is_doublet = (dna > per_event(events.samples, upper)) | is_long
    against = events.shape[0] if events.shape else dna
    return {
        "debris": Finding(is_debris, dna, against, lower, np.array([fit.has_cloud for fit in fits])),
        "doublets": Finding(is_doublet, dna, against, upper, np.zeros(len(upper), dtype=bool)),
    }


def _fit_dna(dna: np.ndarray) -> _DnaCut | None:
    scaled = np.arcsinh(dna.clip(0) / _COFACTOR)
    bins = (scaled / _STEP).astype(np.intp)
    found = find_clouds(np.append(np.bincount(bins), np.zeros(10)), 3 * max(1, 5000 / len(dna)) ** (1 / 5))
    peaks = (found.peaks[:, 0] + 0.5) * _STEP

    # Cells hold most of the DNA, however much debris there is. The cloud that does may be of their doublets.
    main = np.argmax(found.shares * np.sinh(peaks))
    if peaks[main] < 2 * _BELOW:
        return None
    is_major = found.shares >= found.shares[main] / 4
    lowest = np.flatnonzero(is_major & (peaks > peaks[main] - _BELOW))[0]
    highest = np.flatnonzero(is_major & (peaks < peaks[lowest] + _ABOVE))[-1]
    edge = peaks[lowest] - max(_BELOW, _Z * one_sided_sd(peaks[lowest] - scaled))
    upper = peaks[highest] + max(_ABOVE, _Z * one_sided_sd(scaled - peaks[highest]) - _ABOVE / 2)

    has_cloud = found.shares[:lowest].sum() >= _LEAST_SHARE
    if not has_cloud:  # so the tail may be the cells' own
        edge -= _ABOVE
    low, best, high = edge - _ABOVE / 2, edge, edge + _ABOVE / 2
    if has_cloud:
        valley = _STEP * valley_floor(found.density, found.peaks[lowest - 1, 0], found.peaks[lowest, 0])[2]
        low, best, high = np.maximum([low, best, high], min(valley, peaks[lowest] - _BELOW))
    best, low, high, cells, upper = _COFACTOR * np.sinh([best, low, high, peaks[lowest], upper])
    return _DnaCut(best, low, high, bool(has_cloud), cells, upper)
