"""Joining subjects on the modalities that they have."""

from collections.abc import Sequence

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from scquorum._utils import InputError

MAX_SUBJECTS = 5000


def shared_space(blocks: Sequence[np.ndarray], has_modality: np.ndarray) -> np.ndarray:
    """Return coordinates in which two subjects are as far apart as they are, on average, in the modalities of both.

    NEMO (Rappoport and Shamir 2019) averages similarities in this way. Nothing is filled in, so subjects that lack the
    same modality have nothing in common for that. `has_modality` is subjects x modalities.
    """
    n_subjects = len(has_modality)
    if n_subjects > MAX_SUBJECTS:
        raise InputError(
            f'`missing="available"` compares all pairs of up to {MAX_SUBJECTS:,} subjects, and there are '
            f"{n_subjects:,}. Join fewer `modalities`."
        )
    sums, n_shared = np.zeros((2, n_subjects, n_subjects))
    for block, has in zip(blocks, has_modality.T, strict=True):
        sums[np.ix_(has, has)] += euclidean_distances(block[has].astype(float), squared=True)
        n_shared[np.ix_(has, has)] += 1
    # A modality has a total variance of 1, so two subjects about whom nothing is known are at a squared distance of 2.
    squared = len(blocks) * np.divide(sums, n_shared, out=np.full_like(sums, 2), where=n_shared > 0)

    # Classical scaling. The axes of negative variance are what no space can hold of the distances.
    centred = squared - squared.mean(axis=0) - squared.mean(axis=1, keepdims=True) + squared.mean()
    variances, axes = np.linalg.eigh(-centred / 2)
    kept = np.flatnonzero(variances > 1e-9 * variances[-1])[::-1][: sum(block.shape[1] for block in blocks)]
    return (axes[:, kept] * np.sqrt(variances[kept])).astype(np.float32)
