"""Finding new cells where the reference has few, by a nearest-neighbour estimate of the ratio of the two densities.

Each of a missing subset's cells may lie within the tail of a known population. Together, they are far too many.
"""

import numpy as np
import pandas as pd

from scquorum._rows import NeighborIndex, Rows
from scquorum._utils import balanced_sample

_N_SAMPLED = 20_000
_N_NEIGHBORS = 15
#: A cell is overrepresented if the density ratio there is this many times the median in its population,
_EXCESS = 8
#: and this many times what single samples of the reference reach there,
_BEYOND_ONE_SAMPLE = 3
#: and new cells are at least this share of all cells nearby.
_LEAST_SHARE = 0.5
#: This is added to both sides of the odds, which are otherwise infinite where no reference cell is.
_PSEUDOCOUNT = 0.02


def _neighbors(X: np.ndarray, seed: int) -> np.ndarray:
    """Return the positions of each cell's nearest other cells."""
    order = np.random.default_rng(seed).permutation(len(X))  # or of equal cells, the reference's would come first
    found, _ = NeighborIndex(X[order], seed).query(X[order], _N_NEIGHBORS + 1)
    neighbors = np.empty_like(found[:, 1:])
    neighbors[order] = order[found[:, 1:]]
    return neighbors


def _local_mean(values: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """Return the mean over each cell's neighbours' neighbours."""
    return values[neighbors].mean(axis=1)[neighbors].mean(axis=1)


def _ratio_of_one_sample(X: np.ndarray, samples: np.ndarray, new_cells: np.ndarray, seed: int) -> np.ndarray:
    """Return, at each new cell, the mean density ratio of a reference sample to the whole reference.

    At a reference cell, that is its own sample's share of its neighbours over that sample's share of all cells. Donors
    differ, so a new donor who reaches the same ratio is not unusual.
    """
    if np.ptp(samples) == 0:
        return np.ones(len(new_cells))
    is_same_sample = samples[_neighbors(X, seed)] == samples[:, None]
    by_chance = np.bincount(samples)[samples] / len(samples)
    ratios = is_same_sample.mean(axis=1) / by_chance
    nearest, _ = NeighborIndex(X, seed).query(new_cells, _N_NEIGHBORS)
    return ratios[nearest].mean(axis=1)


def _odds(shares: np.ndarray) -> np.ndarray:
    return (shares + _PSEUDOCOUNT) / (1 - shares + _PSEUDOCOUNT)


def overrepresented(
    rows: Rows, classes: np.ndarray, X: np.ndarray, own_classes: np.ndarray, own_samples: np.ndarray, seed: int
) -> np.ndarray:
    """Return the mask of the new `rows` that lie where the reference `X` has far fewer cells.

    Samples of both are pooled. The odds that a cell's neighbours are new then estimate the density ratio, up to a
    constant. `classes` are the new cells' populations, and the `own_` arrays describe the reference's cells.
    """
    old = balanced_sample(len(X), _N_SAMPLED, seed)
    new = balanced_sample(len(rows), len(old), seed + 1)
    if len(new) <= _N_NEIGHBORS:
        return np.zeros(len(rows), dtype=bool)
    new_cells = rows.take(new)
    is_new = np.arange(len(old) + len(new)) >= len(old)
    shares = _local_mean(is_new, _neighbors(np.vstack([X[old], new_cells]), seed))

    # A population that has expanded as a whole is dense around its reference cells too, and that is nothing new.
    by_class = pd.Series(shares[~is_new]).groupby(own_classes[old]).median()
    baseline = np.fmax(by_class.reindex(classes[new]).to_numpy(), is_new.mean())
    of_one_sample = _ratio_of_one_sample(X[old], own_samples[old], new_cells, seed)
    least_odds = np.maximum(_EXCESS, _BEYOND_ONE_SAMPLE * of_one_sample) * _odds(baseline)
    is_excess = (_odds(shares[is_new]) >= least_odds) & (shares[is_new] >= _LEAST_SHARE)
    if len(new) == len(rows):
        return is_excess
    if not is_excess.any():
        return np.zeros(len(rows), dtype=bool)

    # The other cells take the verdict of their nearest sampled cell.
    index = NeighborIndex(new_cells, seed)

    def by_nearest(block: np.ndarray, is_candidate: np.ndarray) -> np.ndarray:
        found = np.zeros(len(block), dtype=bool)
        found[is_candidate] = is_excess[index.nearest(block[is_candidate])]
        return found

    return np.concatenate(rows.map(by_nearest, np.isin(classes, classes[new][is_excess])))
