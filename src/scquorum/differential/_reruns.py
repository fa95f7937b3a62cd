"""A rerun's clusters for the whole study, so that repeating a test changes the clustering and nothing else."""

from collections.abc import Sequence

import numpy as np


def complete_labels(
    run: np.ndarray, is_known: np.ndarray, strata: Sequence[np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """Impute by random hot deck: a cell that a run didn't see takes the cluster of one that it saw in its stratum.

    `strata` are codes for each cell, from the finest to the coarsest. The first that holds a known cell is used. A run
    that only lacks cells or donors then gives the labels of all data, and a test loses no power by it.
    """
    completed = np.where(is_known, run, -1).astype(np.intp)
    known, missing = np.flatnonzero(is_known), np.flatnonzero(~is_known)
    for stratum in strata:
        sizes = np.bincount(stratum[known], minlength=int(stratum.max()) + 1)
        has_donor = sizes[stratum[missing]] > 0
        if not has_donor.any():
            continue
        in_order = known[np.argsort(stratum[known], kind="stable")]
        starts = np.cumsum(sizes) - sizes
        own = stratum[missing[has_donor]]
        completed[missing[has_donor]] = run[in_order[starts[own] + rng.integers(sizes[own])]]
        missing = missing[~has_donor]
    return completed


def matching_clusters(overlap: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Return the clusters of a run that stand for each population, as a mask of clusters x populations.

    `overlap` counts the cells of clusters x labels, and `parts` is the mask of labels x populations. A cluster counts
    for its commonest label. A population that is left with none is matched to the cluster that took most of it.
    """
    matches = parts[overlap.argmax(axis=1)] & overlap.any(axis=1)[:, None]
    in_population = overlap @ parts.astype(float)
    merged = np.flatnonzero(~matches.any(axis=0) & in_population.any(axis=0))
    matches[in_population[:, merged].argmax(axis=0), merged] = True
    return matches
