"""A definition as a gate: one side of a cut on each of its markers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from scquorum._utils import kernel

from ._levels import FIXED, TWO_LEVELS, VALLEY, WIDER_VALLEY, Threshold
from ._sample import Sample
from ._valleys import DIP, PLAIN_VALLEY, Density

#: A cell one half step inside a cut has log odds of this much of belonging there.
_SHARPNESS = 6.0
#: A margin is a cell's distance inside a cut, in half steps. No value counts for more than this either way.
_LARGEST_MARGIN = 3.0
#: A fixed cut is this many times as sharp, which makes it exact.
_EXACT = 1e6
#: A cut runs through a cloud at this share of its greatest density. A cloud lies above a place bar this share of it.
_THROUGH_A_CLOUD, _FEW_BELOW = 0.5, 0.2
#: Below this log fit, a rough value will do.
_HOPELESS = -14.0


@dataclass(frozen=True)
class Bound:
    """The demand that a marker be above (`sign` 1) or below (-1) a cut."""

    marker: int
    #: Which of the marker's cuts it is.
    name: str
    sign: int
    threshold: Threshold

    @property
    def slope(self) -> float:
        """What turns a distance from the cut into a margin."""
        exactness = _EXACT if self.threshold.basis == FIXED else 1
        return self.sign * exactness / self.threshold.half_step

    def margins(self, X: np.ndarray) -> np.ndarray:
        """Return each cell's margin, which is negative on the wrong side."""
        margins = (X[:, self.marker] - np.float32(self.threshold.cut)) * np.float32(self.slope)
        return margins.clip(-_LARGEST_MARGIN, _LARGEST_MARGIN)


Gate = Sequence[Bound]


def in_valleys(gate: Gate, cells: Sample) -> Gate:
    """Move each cut to a valley among the cells that meet the gate's other bounds, as a person would draw it.

    The negative bounds may have removed the very cells that would show the valley. It is then looked for without them.
    """
    meets = np.array([expit(_SHARPNESS * bound.margins(cells.X)) for bound in gate], dtype=float)
    is_positive = np.array([bound.sign > 0 for bound in gate])
    meets_all, meets_positive = meets.prod(axis=0), meets[is_positive].prod(axis=0)
    moved = []
    for bound, meets_this in zip(gate, meets, strict=True):
        threshold = bound.threshold
        if threshold.basis != FIXED:
            threshold = _in_valley(bound, cells, meets_all / meets_this, VALLEY)
        if threshold == bound.threshold and threshold.basis == TWO_LEVELS and bound.sign > 0:
            wider = _in_valley(bound, cells, meets_positive / meets_this, WIDER_VALLEY)
            if wider.basis == WIDER_VALLEY:
                threshold = wider
            else:
                threshold = _below_the_cloud(bound, cells, meets_all / meets_this)
        moved.append(replace(bound, threshold=threshold))
    return moved


def _in_valley(bound: Bound, cells: Sample, memberships: np.ndarray, basis_if_plain: str) -> Threshold:
    threshold = bound.threshold
    near = np.flatnonzero(memberships > 1e-3)
    density = Density.of(threshold.places(cells.X[near, bound.marker]), cells.weights[near], memberships[near])
    place, depth = density.best_cut(threshold.places(threshold.cut))
    if depth < PLAIN_VALLEY:
        return replace(threshold, cut=threshold.value_at(place), basis=basis_if_plain)
    if depth < DIP:
        return replace(threshold, cut=threshold.value_at(place))
    return threshold


def _below_the_cloud(bound: Bound, cells: Sample, memberships: np.ndarray) -> Threshold:
    """Move a positive cut that halves the cells which meet the other bounds, if all of those lie above a valley.

    With negative, dim and bright cells, the lower of two levels may be mostly the dim ones.
    """
    threshold = bound.threshold
    places = threshold.places(cells.X[:, bound.marker])
    own = Density.of(places, cells.weights, memberships)
    if own.relative_height(0) < _THROUGH_A_CLOUD:
        return threshold
    place, depth = Density.of(places, cells.weights).valley_below_the_levels()
    if depth >= DIP or own.share_below(place) > _FEW_BELOW:
        return threshold
    cut = threshold.value_at(place)
    return Threshold(cut - threshold.half_step, cut + threshold.half_step, cut, WIDER_VALLEY)


class Gates:
    """Several gates, laid out for the kernels. The bounds of gate i are those from `starts[i]` to `starts[i + 1]`."""

    def __init__(self, gates: Sequence[Gate]) -> None:
        bounds = [bound for gate in gates for bound in gate]
        self.starts = np.cumsum([0, *(len(gate) for gate in gates)])
        self._markers = np.array([bound.marker for bound in bounds], dtype=np.intp)
        self._cuts = np.array([bound.threshold.cut for bound in bounds], dtype=np.float32)
        self._slopes = np.array([bound.slope for bound in bounds], dtype=np.float32)

    def log_fits(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return cells x gates: the log probability that all bounds are met, and whether the cell is inside."""
        return _log_fits(X, self.starts, self._markers, self._cuts, self._slopes)

    def is_tolerated(self, X: np.ndarray, gates: np.ndarray, subsets: np.ndarray, slack: np.ndarray) -> np.ndarray:
        """Tell whether each cell is within `slack` (subsets x bounds) of every bound of its gate."""
        return _is_tolerated(X, gates, subsets, slack, self.starts, self._markers, self._cuts, self._slopes)


@kernel
def _log_fits(
    X: np.ndarray, starts: np.ndarray, markers: np.ndarray, cuts: np.ndarray, slopes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    n_gates = len(starts) - 1
    log_fits = np.empty((len(X), n_gates), np.float32)
    is_inside = np.empty((len(X), n_gates), np.bool_)
    margins = np.empty(len(markers), np.float32)
    for cell in range(len(X)):
        for bound in range(len(markers)):
            margin = (X[cell, markers[bound]] - cuts[bound]) * slopes[bound]
            margins[bound] = min(max(margin, -_LARGEST_MARGIN), _LARGEST_MARGIN)
        for gate in range(n_gates):
            # log(sigmoid(t)) = min(t, 0) - log(1 + exp(-|t|)), of which the second part is slow and small.
            log_fit = 0.0
            for bound in range(starts[gate], starts[gate + 1]):
                log_fit += _SHARPNESS * min(margins[bound], 0)
            is_inside[cell, gate] = log_fit == 0
            if log_fit > _HOPELESS:
                product = 1.0
                for bound in range(starts[gate], starts[gate + 1]):
                    product *= 1 + np.exp(np.float32(-_SHARPNESS * abs(margins[bound])))
                log_fit -= np.log(product)
            log_fits[cell, gate] = log_fit
    return log_fits, is_inside


@kernel
def _is_tolerated(
    X: np.ndarray,
    gates: np.ndarray,
    subsets: np.ndarray,
    slack: np.ndarray,
    starts: np.ndarray,
    markers: np.ndarray,
    cuts: np.ndarray,
    slopes: np.ndarray,
) -> np.ndarray:
    is_tolerated = np.ones(len(X), np.bool_)
    for cell in range(len(X)):
        for bound in range(starts[gates[cell]], starts[gates[cell] + 1]):
            margin = (X[cell, markers[bound]] - cuts[bound]) * slopes[bound]
            if margin < -slack[subsets[cell], bound]:
                is_tolerated[cell] = False
    return is_tolerated
