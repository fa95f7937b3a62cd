"""Debris in flow cytometry: what scatters less light forwards than the smallest cells.

The clouds of forward against side scatter are found, and the smallest that is made of cells. Size alone can't tell that
one, since lymphocytes are to blasts as debris is to lymphocytes. But intact cells have one size, so their cloud is
narrow. They bear markers, and they scatter less to the side, for their size, than fragments and shrunken cells do.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scquorum._density import find_clouds, smooth, valley_floor

from ._cuts import Cut

#: Fragments have under this share of a cell's forward scatter, and shrunken cells under this.
FRAGMENT, _SHRUNKEN = 0.4, 0.65
#: Granulocytes scatter this many times more to the side than lymphocytes, and when fixed may look smaller.
GRANULAR = 2.5
#: The standard deviation of log forward scatter is below these in one kind of cell, in a mixture, and in any cells.
_NARROW, _MIXED, _BROAD = 0.27, 0.4, 0.7
#: A cloud counts from this share of the events. One that makes another debris has this share of all forward scatter.
_LEAST_SHARE, _LEAST_SCATTER = 0.01, 0.2

#: Scatter is binned on a scale that is logarithmic down to this share of a typical cell's, in steps of this size.
_LINEAR_BELOW, _STEP, _N_BINS = 0.08, 0.05, 100
#: The foot of a peak is at this share of its height.
_FOOT = 0.03


class _Cloud(NamedTuple):
    """Forward and side scatter at its peak, the spread of the first, and shares of its events."""

    size: float
    side: float
    spread: float
    stained: float
    dead: float
    share_of_scatter: float
    place: int

    def is_debris_beside(self, larger: "_Cloud") -> bool:
        """Tell whether a cloud of larger cells shows that this one holds none."""
        is_of_cells = larger.spread < (_BROAD if larger.share_of_scatter > 0.5 else _MIXED)
        if not is_of_cells or larger.share_of_scatter < _LEAST_SCATTER or self.size > _SHRUNKEN * larger.size:
            return False
        is_intact = self.stained > max(0.5, 0.7 * larger.stained) and self.dead < larger.dead + 0.3
        side_for_size = (self.side / self.size) / (larger.side / larger.size)
        if self.size < FRAGMENT**2 * larger.size:  # as platelets are
            return True
        if self.size < FRAGMENT * larger.size:
            return self.spread > _NARROW or (not is_intact and side_for_size > 1)
        return not is_intact and side_for_size > 1.25 and self.side < 1.5 * larger.side


@dataclass(frozen=True)
class DebrisCut(Cut):
    """A cut in forward scatter."""

    #: The side scatter of the smallest cells, and whether their cloud is as narrow as one of cells.
    side: float
    is_narrow: bool

    def is_credible_beside(self, study_cut: float) -> bool:
        """Tell whether it has found cells."""
        return self.has_cloud or self.is_narrow or self.cells > study_cut


def fit_debris(size: np.ndarray, side: np.ndarray, is_stained: np.ndarray, is_dead: np.ndarray) -> DebrisCut | None:
    """Find the cut below the smallest cells, from forward and side scatter on the linear scale."""
    is_seen = size > 0
    if np.count_nonzero(is_seen) < 0.1 * len(size) or typical_scatter(side[is_seen]) <= 0:
        return None
    size, side, is_stained, is_dead = (values[is_seen] for values in (size, side, is_stained, is_dead))
    forwards, sideways = _Axis.of(size), _Axis.of(side)
    counts = np.bincount(forwards.bins * _N_BINS + sideways.bins, minlength=_N_BINS**2).reshape(_N_BINS, _N_BINS)
    bandwidth = 1.5 * max(1, 5000 / len(size)) ** (1 / 6)
    found = find_clouds(counts, bandwidth)

    cloud_of_event = found.of_bin[forwards.bins, sideways.bins]
    clouds = []
    for number in np.flatnonzero(found.shares >= _LEAST_SHARE):
        own, (along, across) = cloud_of_event == number, found.peaks[number]
        lower, upper = np.quantile(size[own], [0.25, 0.75])
        cloud = _Cloud(
            size=forwards.value(along),
            side=sideways.value(across),
            spread=np.log(upper / lower) / 1.349,
            stained=is_stained[own].mean(),
            dead=is_dead[own].mean(),
            share_of_scatter=size[own].sum() / size.sum(),
            place=along,
        )
        clouds.append(cloud)
    debris = [cloud for cloud in clouds if any(map(cloud.is_debris_beside, clouds))]
    cells = [cloud for cloud in clouds if cloud not in debris]
    # The cut has to clear the cells that lie beside debris, and not granulocytes, which lie above it.
    least_side = min(cloud.side for cloud in cells)
    smallest = next(cloud for cloud in cells if cloud.side < GRANULAR * least_side)

    profile = smooth(np.bincount(forwards.bins[side < GRANULAR * smallest.side], minlength=_N_BINS) * 1.0, bandwidth)
    below = [cloud for cloud in debris if cloud.size < _SHRUNKEN * smallest.size]
    if below:
        low, best, high = map(forwards.value, valley_floor(profile, below[-1].place, smallest.place))
    elif smallest.spread > _MIXED:  # nothing says where such cells begin
        low, best, high = -np.inf, -np.inf, smallest.size
    else:
        is_low = profile[: smallest.place] < _FOOT * profile[smallest.place]
        foot = forwards.value(int(np.flatnonzero(is_low).max(initial=0)))
        low, best, high = -np.inf, min(foot, FRAGMENT * smallest.size), foot
    return DebrisCut(best, low, high, bool(below), smallest.size, smallest.side, smallest.spread < _NARROW)


def typical_scatter(values: np.ndarray) -> float:
    """Return the median with each event weighted by its value, in which debris hardly counts."""
    ordered = np.sort(values).astype(float)
    ordered = ordered.clip(0, ordered[int(0.99 * len(ordered))])
    return float(ordered[np.searchsorted(np.cumsum(ordered), ordered.sum() / 2)])


class _Axis(NamedTuple):
    unit: float
    bins: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "_Axis":
        unit = _LINEAR_BELOW * typical_scatter(values)
        return cls(unit, (np.arcsinh(values / unit) / _STEP).clip(0, _N_BINS - 1).astype(np.intp))

    def value(self, place: int) -> float:
        return float(self.unit * np.sinh((place + 0.5) * _STEP))
