"""Monotone curves from measured to corrected values, and their regression on matched levels."""

from dataclasses import dataclass

import numpy as np

from scquorum._utils import kernel, thread_map

#: Penalties on a shift that changes along the scale, and on one that bends. The data have a total weight of 1.
_SLOPE_PENALTY, _BEND_PENALTY = 1e-3, 8e-5
#: A level has half its weight at this many mean absolute residuals (Cauchy's weight function).
_HALF_WEIGHT = 6
_N_REWEIGHTINGS = 4
#: No stretch of a batch's scale is expanded more than this many times.
_MOST_EXPANSION = 5
_ROWS_PER_TASK = 2**15


@dataclass(frozen=True)
class Curves:
    """Piecewise linear maps, through knots of the shape batches x markers x knots. Beyond the ends they only shift."""

    measured: np.ndarray
    corrected: np.ndarray

    def __getitem__(self, index: np.ndarray | slice | tuple[np.ndarray, ...]) -> "Curves":
        return Curves(self.measured[index], self.corrected[index])

    @property
    def inverse(self) -> "Curves":
        """The curves that undo these."""
        return Curves(self.corrected, self.measured)

    def with_batches(self, is_replaced: np.ndarray, others: "Curves") -> "Curves":
        """Return them with other curves for some batches."""
        result = Curves(self.measured.copy(), self.corrected.copy())
        result.measured[is_replaced], result.corrected[is_replaced] = others.measured, others.corrected
        return result

    def through_zero(self, markers: np.ndarray) -> "Curves":
        """Return them with the first knot of some markers moved to zero, which then stays zero."""
        result = Curves(self.measured.copy(), self.corrected.copy())
        least = np.cumsum(np.diff(self.corrected), axis=2) / _MOST_EXPANSION
        for knots in (result.measured, result.corrected):
            knots[:, markers, 0] = 0
            knots[:, markers, 1:] = np.maximum(knots[:, markers, 1:], least[:, markers])
        return result

    def at(self, points: np.ndarray) -> np.ndarray:
        """Return the corrected values of batches x markers x points."""
        n_batches, n_markers, n_points = points.shape
        rows = self.apply(points.swapaxes(1, 2).reshape(-1, n_markers), np.repeat(np.arange(n_batches), n_points))
        return rows.reshape(n_batches, n_points, n_markers).swapaxes(1, 2)

    def apply(self, X: np.ndarray, batches: np.ndarray) -> np.ndarray:
        """Return the corrected values of cells x markers."""
        result = np.array(X, order="C")
        self.apply_in_place(result, batches, np.arange(X.shape[1]))
        return result

    def apply_in_place(self, X: np.ndarray, batches: np.ndarray, columns: np.ndarray) -> None:
        """Correct the markers, which are these columns of `X`."""
        measured = np.array(self.measured, dtype=float, order="C")
        shifts = np.ascontiguousarray(self.corrected - measured)
        tasks = [slice(start, start + _ROWS_PER_TASK) for start in range(0, len(X), _ROWS_PER_TASK)]
        columns = columns.astype(np.intp)
        thread_map(lambda rows: _add_shifts(X[rows], batches[rows].astype(np.intp), columns, measured, shifts), tasks)


@kernel
def _add_shifts(X: np.ndarray, batches: np.ndarray, columns: np.ndarray, knots: np.ndarray, shifts: np.ndarray) -> None:
    last = knots.shape[2] - 1
    for i in range(len(X)):
        batch = batches[i]
        for marker in range(len(columns)):
            value = X[i, columns[marker]]
            left = 0
            for knot in range(1, last):
                left += value > knots[batch, marker, knot]
            start, end = knots[batch, marker, left], knots[batch, marker, left + 1]
            share = min(max((value - start) / (end - start), 0.0), 1.0)
            shift = (1 - share) * shifts[batch, marker, left] + share * shifts[batch, marker, left + 1]
            X[i, columns[marker]] = value + shift


def hat_basis(levels: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return markers x levels x knots, the weights that interpolate between each marker's evenly spaced knots."""
    n_knots = knots.shape[1]
    places = (levels - knots[:, :1]) / (knots[:, 1:2] - knots[:, :1])
    return np.maximum(0, 1 - np.abs(places.clip(0, n_knots - 1)[..., None] - np.arange(n_knots)))


def fit_shifts(basis: np.ndarray, shifts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Smooth the shifts of batches x markers x levels by a robust P-spline (Eilers and Marx 1996), at its knots."""
    n_knots = basis.shape[2]
    slopes, bends = (np.diff(np.eye(n_knots), order, axis=0) * (n_knots - 1) ** order for order in (1, 2))
    penalty = _SLOPE_PENALTY * slopes.T @ slopes / len(slopes) + _BEND_PENALTY * bends.T @ bends / len(bends)

    robust_weights = weights
    for _ in range(1 + _N_REWEIGHTINGS):
        robust_weights = robust_weights / robust_weights.sum(axis=2, keepdims=True)
        weighted = basis.swapaxes(1, 2) * robust_weights[:, :, None]
        at_knots = np.linalg.solve(weighted @ basis + penalty, weighted @ shifts[..., None])
        residuals = shifts - (basis @ at_knots)[..., 0]
        scale = np.average(np.abs(residuals), axis=2, weights=robust_weights, keepdims=True)
        robust_weights = weights / (1 + (residuals / (_HALF_WEIGHT * scale + 1e-12)) ** 2)
    return at_knots[..., 0]


def increasing(levels: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Spread apart the batches' levels at the knots wherever they rise too little."""
    shortfall = np.maximum(0, np.diff(knots) / _MOST_EXPANSION - np.diff(levels))
    raised = np.cumsum(np.insert(shortfall, 0, 0, axis=2), axis=2)
    return levels + raised - raised[..., -1:] / 2
