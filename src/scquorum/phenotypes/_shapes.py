"""Each population as a Gaussian cloud, which settles the cells that lie between two gates."""

from dataclasses import dataclass

import numpy as np

from scquorum._utils import kernel

#: Each covariance is moved at least this far towards the pooled one.
_SHRINKAGE = 0.5
_RIDGE = 1e-3
#: A cell is scored only for the populations whose log fit is within this of its best.
_WITHIN_REACH = 12.0
#: Values further than this from the middle of a marker's levels, in half steps, count as this far.
_LOWEST, _HIGHEST = -2.0, 3.0


def clipped(places: np.ndarray) -> np.ndarray:
    """Return values in half steps, without the tails that would rule a covariance."""
    return np.ascontiguousarray(places.clip(_LOWEST, _HIGHEST), dtype=np.float32)


@dataclass(frozen=True)
class Shapes:
    """A mixture of Gaussians."""

    means: np.ndarray
    #: The inverses of the covariances' Cholesky factors.
    whiteners: np.ndarray
    #: The log of each population's size, plus that of its density's constant.
    offsets: np.ndarray

    @classmethod
    def of(cls, places: np.ndarray, weights: np.ndarray, memberships: np.ndarray) -> "Shapes":
        """Fit each population to its members. `memberships` is cells x populations."""
        n_markers = places.shape[1]
        sizes = weights @ memberships + 1e-6
        means = np.zeros((len(sizes), n_markers))
        covariances = np.zeros((len(sizes), n_markers, n_markers))
        for population, membership in enumerate(memberships.T):
            members = np.flatnonzero(membership > 0.01)
            shares = weights[members] * membership[members] / sizes[population]
            means[population] = shares @ places[members]
            centred = places[members] - means[population]
            covariances[population] = (centred * shares[:, None]).T @ centred

        pooled = np.average(covariances, axis=0, weights=sizes)
        shrinkage = np.maximum(_SHRINKAGE, n_markers / (n_markers + memberships.sum(axis=0)))[:, None, None]
        covariances = (1 - shrinkage) * covariances + shrinkage * pooled + _RIDGE * np.eye(n_markers)
        whiteners = np.linalg.inv(np.linalg.cholesky(covariances))
        offsets = np.log(sizes) + np.log(np.diagonal(whiteners, axis1=1, axis2=2)).sum(axis=1)
        return cls(means.astype(np.float32), whiteners.astype(np.float32), offsets.astype(np.float32))

    def log_densities(self, places: np.ndarray, log_fits: np.ndarray) -> np.ndarray:
        """Return cells x populations, with minus infinity where a cell is far outside a population's gate."""
        return _log_densities(places, log_fits, self.means, self.whiteners, self.offsets)


@kernel
def _log_densities(
    places: np.ndarray, log_fits: np.ndarray, means: np.ndarray, whiteners: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    n_populations, n_markers = means.shape
    log_densities = np.full(log_fits.shape, -np.inf, np.float32)
    centred = np.empty(n_markers, np.float32)
    for cell in range(len(places)):
        least_fit = log_fits[cell].max() - _WITHIN_REACH
        for population in range(n_populations):
            if log_fits[cell, population] < least_fit:
                continue
            for marker in range(n_markers):
                centred[marker] = places[cell, marker] - means[population, marker]
            squared_distance = np.float32(0)
            for row in range(n_markers):
                whitened = np.float32(0)
                for marker in range(row + 1):
                    whitened += whiteners[population, row, marker] * centred[marker]
                squared_distance += whitened * whitened
            log_densities[cell, population] = offsets[population] - squared_distance / 2
    return log_densities
