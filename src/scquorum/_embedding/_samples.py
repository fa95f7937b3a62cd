"""Samples as points in a plane, by the distributions of their markers."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from scquorum._rows import Rows
from scquorum._utils import rows_by_code

#: A median alone misses a failed stain for a marker that most cells lack.
_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
_MOST_CELLS = 20_000
#: A sample is compared with this many others, so that two bad files don't vouch for each other.
_N_NEAREST = 2
_OUTLYING = 2.5
_LEAST_TO_JUDGE = 5


@dataclass(frozen=True)
class SampleMap:
    """Samples x 2 coordinates, each axis's share of the variance, and how far each sample is from others."""

    points: np.ndarray
    explained: np.ndarray
    distances: np.ndarray
    is_outlier: np.ndarray


def map_samples(values: Rows, samples: np.ndarray) -> SampleMap:
    """Scale the Euclidean distances between the samples' quantiles, which gives their principal components."""
    quantiles = []
    for rows in rows_by_code(samples):
        evenly = np.linspace(0, len(rows) - 1, min(len(rows), _MOST_CELLS)).astype(np.intp)
        quantiles.append(np.quantile(values.take(rows[evenly]), _QUANTILES, axis=0).ravel())
    profiles = np.array(quantiles, dtype=float) / np.sqrt(len(_QUANTILES))
    profiles -= profiles.mean(axis=0)

    axes, spreads, _ = np.linalg.svd(profiles, full_matrices=False)
    n_axes = min(2, len(spreads))
    points, explained = np.zeros((len(profiles), 2)), np.zeros(2)
    points[:, :n_axes] = axes[:, :n_axes] * spreads[:n_axes]
    explained[:n_axes] = spreads[:n_axes] ** 2 / (np.sum(spreads**2) or 1)

    distances = np.sort(cdist(profiles, profiles), axis=1)[:, min(_N_NEAREST, len(profiles) - 1)]
    is_outlier = (distances > _OUTLYING * np.median(distances)) & (len(profiles) >= _LEAST_TO_JUDGE)
    return SampleMap(points, explained, distances, is_outlier)
