"""Data with the observed covariance and no clusters."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, special, stats

from scquorum._utils import InputError

from ._quality import noise_levels

MAX_VALUES = 400_000_000
MAX_RANK = 10_000

# The axes of a marginal null are corrected by this many trial draws, each time by at most this factor.
_N_TRIALS = 3
_MAX_FACTOR = 2
_MIN_LENGTH = 1e-9
_RANKED_AT_ONCE = 2**20


def check_size(n: int, p: int) -> None:
    """Refuse a matrix that is too large to make dense and factorise."""
    if n * p > MAX_VALUES or min(n, p) > MAX_RANK:
        raise InputError(
            f"Null data is dense, and {n:,} x {p:,} is past the limit of {MAX_VALUES:,} values, or of {MAX_RANK:,} on "
            "the shorter side. Name a step that returns fewer features with `null_after`, or filter features first."
        )


def _principal_axes(centred: np.ndarray) -> np.ndarray:
    """Return S V' of the singular value decomposition U S V' of `centred`, whose cross-products it shares."""
    n_rows, n_columns = centred.shape
    # First reduce the data to as few rows as its rank allows. Centring took away one degree of freedom, and
    # Helmert's contrasts drop just that one.
    if n_columns < n_rows:
        _, reduced = linalg.qr(np.array(centred, order="F"), mode="raw", overwrite_a=True)
    else:
        reduced = linalg.helmert(n_rows) @ centred
    _, vectors = np.linalg.eigh(reduced @ reduced.T)
    longest_first = vectors[:, ::-1]
    return longest_first.T @ reduced


def _random_rotation(kept: np.ndarray, axes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return Q `axes`, for uniformly random orthonormal columns Q that are orthogonal to those of `kept`."""
    axes = axes[: len(kept) - kept.shape[1]]  # the others have no length
    # `scipy.stats.ortho_group` would draw a whole n x n rotation, of which only one column for each axis is needed.
    normal = np.asfortranarray(rng.standard_normal((len(kept), len(axes))))  # which SciPy factorises in place
    normal -= kept @ (kept.T @ normal)
    rotation, r = linalg.qr(normal, mode="economic", overwrite_a=True)
    rotation *= np.sign(np.diag(r))  # QR picks signs by a convention, which would favour some rotations
    return rotation @ axes


def _basis(covariates: np.ndarray) -> np.ndarray:
    """Return orthonormal columns that span a constant and the covariates."""
    return linalg.orth(np.column_stack([np.ones(len(covariates)), covariates]), rcond=1e-9)


def _unit_means(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    sums = np.zeros((units.max() + 1, values.shape[1]))
    np.add.at(sums, units, values)
    return sums / np.bincount(units)[:, None]


def _quantile_mapped(observed: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """Rearrange each column of `observed` so that its values rank as those of `drawn` do."""
    # NaN sorts last in both, so missing values keep their places.
    order = np.argsort(drawn, axis=0)
    ascending = np.sort(observed, axis=0)
    rearranged = np.empty_like(ascending)
    np.put_along_axis(rearranged, order, ascending, axis=0)
    return rearranged


class NullModel:
    """Null data by random rotation (Langsrud 2005): Gaussian rows with exactly the sample covariance of `X`.

    Columns in the mask `marginal` follow a Gaussian copula: they enter as normal scores and get their own values back
    in the drawn order, so counts stay counts. With `units`, the parts between and within units are rotated separately.
    The least-squares fit on rows x `covariates` is kept, and so is each NaN. In each of the column ranges `noisy`, each
    row keeps its `noise_levels`, and the covariance is then only close to that of `X`.
    """

    def __init__(
        self,
        X: np.ndarray,
        marginal: np.ndarray,
        units: np.ndarray | None = None,
        covariates: np.ndarray | None = None,
        noisy: Sequence[slice] = (),
    ) -> None:
        self.X = X
        # Constant columns are copied as they are, so the attributes below cover only the columns that vary.
        self.varies = np.flatnonzero(np.fmax.reduce(X) > np.fmin.reduce(X))
        self.marginal = marginal[self.varies]
        self.missing = np.isnan(X[:, self.varies])
        self.mean = np.nanmean(X[:, self.varies], axis=0, dtype=float)

        self.units: np.ndarray | None = None
        if units is not None and len(np.unique(units)) < len(X):
            self.units = np.unique_inverse(units).inverse_indices

        if covariates is None:
            covariates = np.empty((len(X), 0))
        #: Orthonormal bases of the covariates: for the rows and, with units, for the units' means.
        self.kept = [_basis(covariates)]
        if self.units is not None:
            means = _unit_means(covariates, self.units)
            self.kept.append(_basis(means[:, np.isclose(means[self.units], covariates).all(axis=0)]))
        if any(len(kept) - kept.shape[1] < 1 for kept in self.kept) and covariates.shape[1]:
            raise InputError("`null_covariates` tell every row or unit apart, so nothing is left to draw. Use fewer.")

        values = self._centred(X)
        self.effects = self.kept[0].T @ values
        self.noise: list[tuple[slice, np.ndarray]] = []
        for columns in noisy:
            own = slice(*np.searchsorted(self.varies, [columns.start, columns.stop]))
            is_present = ~self.missing[:, own].all(axis=1)
            levels = np.ones((len(X), 1))
            if is_present.any():
                fitted = self.kept[0][is_present] @ self.effects[:, own]
                levels[is_present, 0] = noise_levels(np.subtract(values[is_present, own], fitted, out=fitted))
                del fitted
            self.noise.append((own, levels))

        self.axes = self._measure_axes(values)
        del values
        if self.marginal.any():
            self._calibrate_axes()

    def _marginal_columns(self) -> list[np.ndarray]:
        """Return their positions a few at a time, since ranking makes many copies."""
        columns = np.flatnonzero(self.marginal)
        step = max(1, _RANKED_AT_ONCE // len(self.X))
        return [columns[start : start + step] for start in range(0, len(columns), step)]

    def _centred(self, X: np.ndarray) -> np.ndarray:
        """Return the values or normal scores of the columns that vary, with a mean of 0."""
        n_rows = len(X)
        n_present = (~self.missing).sum(axis=0)
        values = X[:, self.varies].astype(float)
        for columns in self._marginal_columns():
            ranks = stats.rankdata(values[:, columns], axis=0, nan_policy="omit")
            values[:, columns] = special.ndtri((ranks - 0.5) / n_present[columns])

        # A missing value is set to the mean. That shrinks the column's variance, so the others are scaled up.
        values -= np.nanmean(values, axis=0)
        np.nan_to_num(values, copy=False)
        values *= np.sqrt((n_rows - 1) / (n_present - 1))
        return values

    def _measure_axes(self, values: np.ndarray) -> list[np.ndarray]:
        """Return the principal axes of the rows or, with units, those within units and then those between them."""
        n_rows = len(values)
        values -= self.kept[0] @ (self.kept[0].T @ values)
        for columns, levels in self.noise:
            values[:, columns] /= levels
        values -= values.mean(axis=0)
        if self.units is None:
            return [_principal_axes(values)]

        means = _unit_means(values, self.units)
        between = means - means.mean(axis=0)
        # `draw` centres each unit again, which costs a degree of freedom a unit. The scaling makes up for it.
        within = values - means[self.units]
        within *= np.sqrt((n_rows - 1) / (n_rows - len(means)))
        return [_principal_axes(within), _principal_axes(between)]

    def _calibrate_axes(self) -> None:
        """Rescale each axis until trial draws have the data's singular values.

        Ties attenuate correlations, which would leave null counts more spherical than the data, and too easy to beat.
        """
        observed_lengths = [np.linalg.norm(axes, axis=1) for axes in self.axes]
        for trial in range(_N_TRIALS):
            trial_axes = self._measure_axes(self._centred(self.draw(trial)))
            for axes, wanted, drawn in zip(self.axes, observed_lengths, trial_axes, strict=True):
                reached = np.maximum(np.linalg.norm(drawn, axis=1), _MIN_LENGTH)
                factors = np.minimum(wanted / reached, _MAX_FACTOR)
                axes *= factors[:, None]

    def draw(self, seed: int) -> np.ndarray:
        """Return one null data set, of the shape and type of `X`."""
        rng = np.random.default_rng(seed)
        values = _random_rotation(self.kept[0], self.axes[0], rng)
        if self.units is not None:
            drawn_means = _random_rotation(self.kept[1], self.axes[1], rng)
            shifts = drawn_means - _unit_means(values, self.units)
            values += shifts[self.units]
        for columns, levels in self.noise:
            values[:, columns] *= levels
        values += self.kept[0] @ self.effects
        values += self.mean
        values[self.missing] = np.nan

        for ranked in self._marginal_columns():
            values[:, ranked] = _quantile_mapped(self.X[:, self.varies[ranked]], values[:, ranked])

        null = self.X.copy()
        null[:, self.varies] = values
        return null
