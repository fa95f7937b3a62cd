"""Samples as points in a plane, by the distributions of their markers."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from scquorum._rows import Rows
from scquorum._utils import rows_by_code

#: A marker is described by its mean between each two of these quantiles. A median would miss a marker that most cells
#: lack, and would jump from one peak to the other as their shares change a little.
_EDGES = np.array([0.01, 0.2, 0.4, 0.6, 0.8, 0.9, 0.99])
_N_SLICES = len(_EDGES) - 1
_MOST_CELLS = 20_000
#: A sample is compared with this many others, so that two bad files don't vouch for each other.
_N_NEAREST = 2
#: A sample is an outlier at this many times the usual distance from those.
_OUTLYING = 2.5
#: On one marker it takes more, and a share of the marker's range.
_OUTLYING_ON_MARKER, _OF_RANGE = 4, 0.2
_LEAST_TO_JUDGE = 5


@dataclass(frozen=True)
class SampleMap:
    """Samples x 2 coordinates, each axis's share of the variance, and how far each sample is from others."""

    points: np.ndarray
    explained: np.ndarray
    distances: np.ndarray
    is_outlier: np.ndarray
    #: Samples x markers.
    is_outlying_on: np.ndarray


def map_samples(values: Rows, samples: np.ndarray) -> SampleMap:
    """Scale the Euclidean distances between the samples' profiles, which gives their principal components."""
    by_sample = []
    for rows in rows_by_code(samples):
        evenly = np.linspace(0, len(rows) - 1, min(len(rows), _MOST_CELLS)).astype(np.intp)
        by_sample.append(_slice_means(values.take(rows[evenly])))
    slices = np.array(by_sample, dtype=float)  # samples x slices x markers
    profiles = slices.reshape(len(slices), -1) / np.sqrt(_N_SLICES)
    profiles = profiles - profiles.mean(axis=0)

    axes, spreads, _ = np.linalg.svd(profiles, full_matrices=False)
    n_axes = min(2, len(spreads))
    points, explained = np.zeros((len(profiles), 2)), np.zeros(2)
    points[:, :n_axes] = axes[:, :n_axes] * spreads[:n_axes]
    explained[:n_axes] = spreads[:n_axes] ** 2 / (np.sum(spreads**2) or 1)

    can_judge = len(profiles) >= _LEAST_TO_JUDGE
    distances = _to_nearest(profiles)
    is_outlying_on = _outlying_markers(slices) & can_judge
    is_far = (distances > _OUTLYING * np.median(distances)) & can_judge
    return SampleMap(points, explained, distances, is_far | is_outlying_on.any(axis=1), is_outlying_on)


def _slice_means(values: np.ndarray) -> np.ndarray:
    """Return slices x markers."""
    in_order = np.sort(values, axis=0)
    ends = _EDGES * len(values)
    return np.array([in_order[int(low) : math.ceil(high)].mean(axis=0) for low, high in pairwise(ends)])


def _outlying_markers(slices: np.ndarray) -> np.ndarray:
    """Find single markers that are off, as after a failed stain, which donors' differences on the others would hide."""
    distances = np.column_stack([_to_nearest(marker.T) for marker in slices.T]) / np.sqrt(_N_SLICES)
    ranges = np.median(slices[:, -1] - slices[:, 0], axis=0)
    ranges = np.maximum(ranges, np.median(ranges))  # a dim marker's own range is only noise
    return (distances > _OUTLYING_ON_MARKER * np.median(distances, axis=0)) & (distances > _OF_RANGE * ranges)


def _to_nearest(profiles: np.ndarray) -> np.ndarray:
    rank = min(_N_NEAREST, len(profiles) - 1)
    return KDTree(profiles).query(profiles, [rank + 1])[0][:, 0]  # the nearest is the sample itself
