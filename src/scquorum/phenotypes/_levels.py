"""What negative and positive are for each marker."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from scquorum._density import quantile_grid, three_levels, two_levels

from ._panel import Panel, negative_mode, noise_of
from ._sample import Sample
from ._valleys import PLAIN_VALLEY, Density

#: What a cut rests on: a valley among the cells that meet a definition's other terms, one among more cells, only the
#: levels on either side, no second level, or the user's word.
VALLEY, WIDER_VALLEY, TWO_LEVELS = "valley", "wider valley", "two levels"
ALL_NEGATIVE, ALL_POSITIVE, FIXED = "all negative", "all positive", "fixed"

#: Distances are in units of the panel's step from negative to positive. Two levels are at least `_LEAST_STEP` apart,
#: and need no further evidence from `_LARGE_STEP` on, if the upper is bright.
_LEAST_STEP, _LARGE_STEP = 0.2, 0.5
#: Otherwise they need a valley, or two things. They must be more standard deviations apart than the halves of one mode
#: are, and the nearer the more: the distance in steps times that in standard deviations must be `_LEAST_EVIDENCE`.
_LEAST_DISTANCE, _LEAST_EVIDENCE = 1.9, 0.7
#: And the other markers must explain some of the marker's variance, as they don't for a tail of noise: the distance in
#: steps times that share must be this.
_LEAST_EXPLAINED = 0.04
#: Without a valley, the lower of two bright levels counts as negative, as CD45 does on progenitors, only if they are
#: this many steps and standard deviations apart.
_STEP_IF_BRIGHT, _DISTANCE_IF_BRIGHT = 0.35, 2.8
#: A marker's negative level may be its own, as after CLR, so values are raised no further than this above its mode.
_ABOVE_MODE = 0.25
#: A third level counts if it is this share of the marker's range from both others.
_LEAST_GAP = 0.25
#: At 1 a cut is Otsu's. At 0.5 a handful of doublets could pass for the upper level.
_BALANCE = 0.58


@dataclass(frozen=True)
class Threshold:
    """A cut between two levels of a marker."""

    low: float
    high: float
    cut: float
    basis: str

    @classmethod
    def between(cls, low: float, high: float, basis: str = TWO_LEVELS) -> "Threshold":
        """Cut halfway."""
        return cls(low, high, (low + high) / 2, basis)

    @property
    def half_step(self) -> float:
        """The unit in which distances from the cut are measured."""
        return (self.high - self.low) / 2

    def places(self, values: Any) -> Any:
        """Return values in half steps from the middle of the two levels."""
        return (values - (self.low + self.high) / 2) / self.half_step

    def value_at(self, place: float) -> float:
        """Do the reverse of `places`."""
        return (self.low + self.high) / 2 + place * self.half_step


class Levels:
    """The levels of each marker among some cells, judged on the scale of the whole panel."""

    def __init__(self, cells: Sample, panel: Panel) -> None:
        self._cells = cells.evened()
        self._panel = panel

    def threshold(self, marker: int, *, is_asked_negative: bool) -> Threshold:
        """Return the cut between a marker's two levels.

        If it has only one, the other is put where it is for the rest of the panel. No cell is then on that side of
        the cut, unless it plainly is an exception.
        """
        two = self._two_levels(marker)
        if two is not None and self._has_negatives(marker, two, is_asked_negative):
            return two
        values = self._values(marker)
        level = float(np.median(values))
        if self._panel.is_positive(values):
            return Threshold.between(min(self._panel.negative, level - self._panel.step), level, ALL_POSITIVE)
        return Threshold.between(level, level + self._panel.step, ALL_NEGATIVE)

    def within_parent(self, marker: int, inherited: Threshold, signs: set[int]) -> Threshold:
        """Return the cut among a parent's cells, which is the inherited one unless they have two levels of their own.

        `signs` are the sides of the cut that the children ask for.
        """
        own = self._two_levels(marker)
        if own is None:
            return inherited
        if own.low < inherited.cut < own.high:
            return own
        # Both are on one side of the inherited cut. Two bright ones may be two batches, so take them only if the other
        # side is asked for, and a valley shows two populations.
        if own.high <= inherited.cut:
            is_needed = 1 in signs
        else:
            is_needed = -1 in signs and own.basis == WIDER_VALLEY
        return own if is_needed else inherited

    def around_dim(self, marker: int) -> tuple[Threshold, Threshold]:
        """Return the cuts between negative and dim, and between dim and bright."""
        panel = self._panel
        low, middle, high = three_levels(self._values(marker))
        has_three = min(middle - low, high - middle) >= max(_LEAST_GAP * (high - low), _LEAST_STEP * panel.step)
        if not has_three or panel.is_bright(low):
            two = self.threshold(marker, is_asked_negative=True)
            low, middle, high = two.low, two.value_at(0), two.high
            if panel.is_bright(low):
                low, middle = panel.negative, low
        return Threshold.between(low, middle), Threshold.between(middle, high)

    def dim_or_bright(self, marker: int, inherited: Threshold) -> Threshold:
        """Return the cut between dim and bright among cells that are all positive."""
        return self._cut_if_apart(marker, *two_levels(self._values(marker), balance=_BALANCE)) or inherited

    def _values(self, marker: int) -> np.ndarray:
        return quantile_grid(self._cells.X[:, marker])

    def _two_levels(self, marker: int) -> Threshold | None:
        """Return a marker's best cut, if it lies between two levels.

        After compensation the negative cells spread far below their mode, which says nothing. So values are first
        raised to the marker's lowest mode, or if that leaves no second level above, to the panel's negative level.
        """
        panel = self._panel
        values = self._values(marker)
        mode = negative_mode(values, panel.step)
        floors = [min(panel.negative, mode + _ABOVE_MODE * panel.step)]
        if mode > floors[0] and not panel.is_bright(mode):
            floors.insert(0, mode)
        for floor in floors:
            threshold = self._cut_if_apart(marker, *two_levels(np.maximum(values, floor), balance=_BALANCE))
            if threshold is not None:
                return threshold
        return None

    def _cut_if_apart(self, marker: int, low: float, high: float) -> Threshold | None:
        """Cut in the valley between two levels, or else halfway, unless they are the two halves of one level."""
        in_steps = (high - low) / self._panel.step
        if in_steps < _LEAST_STEP:
            return None
        halfway = Threshold.between(low, high)
        place, depth = Density.of(halfway.places(self._cells.X[:, marker]), self._cells.weights).best_cut(0)
        if depth < PLAIN_VALLEY:
            return replace(halfway, cut=halfway.value_at(place), basis=WIDER_VALLEY)
        if in_steps >= _LARGE_STEP and self._panel.is_bright(high):
            return halfway
        is_far = self._distance(marker, halfway) >= max(_LEAST_DISTANCE, _LEAST_EVIDENCE / in_steps)
        return halfway if is_far and in_steps * self._explained[marker] >= _LEAST_EXPLAINED else None

    def _has_negatives(self, marker: int, threshold: Threshold, is_asked_negative: bool) -> bool:
        """Tell whether the lower of two levels counts as negative."""
        if not self._panel.is_bright(threshold.low) or self._panel.reaches_negative(self._values(marker)):
            return True
        in_steps = (threshold.high - threshold.low) / self._panel.step
        if in_steps > self._panel.height(threshold.low):  # it is nearer to negative than to the upper level
            return True
        is_far = in_steps >= _STEP_IF_BRIGHT and self._distance(marker, threshold) >= _DISTANCE_IF_BRIGHT
        # If no definition asks for a negative, the user may mean both levels.
        return is_asked_negative and (is_far or threshold.basis == WIDER_VALLEY)

    def _distance(self, marker: int, threshold: Threshold) -> float:
        """Return how many standard deviations lie between two levels."""
        noise = noise_of(self._cells.X[:, marker], self._cells.populations, threshold.value_at(0))
        return (threshold.high - threshold.low) / noise if noise else np.inf

    @cached_property
    def _explained(self) -> np.ndarray:
        """The share of each marker's variance that a linear regression on the others explains."""
        X = self._cells.X.astype(float)
        X = X.clip(*np.quantile(X, [0.001, 0.999], axis=0))
        X -= X.mean(axis=0)
        X /= np.maximum(np.linalg.norm(X, axis=0), 1e-12)
        precision = np.linalg.inv(X.T @ X + 1e-6 * np.eye(X.shape[1]))
        return 1 - 1 / np.diag(precision)
