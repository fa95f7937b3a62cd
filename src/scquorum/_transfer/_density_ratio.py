"""Finding crowds: clusters of new cells where the reference has few.

Each of a missing subset's cells may lie within the tail of a known population. Together, they are far too many.
"""

import numpy as np
import pandas as pd

from scquorum._rows import NeighborIndex, Rows
from scquorum._utils import balanced_sample

_N_DRAWN = 20_000
_N_NEIGHBORS = 15
#: In a crowd, new cells are this many times as dense as is usual in their population, relative to reference cells,
_EXCESS = 8
#: and this many times as dense as single samples of the reference are there,
_BEYOND_ONE_SAMPLE = 3
#: and are at least this share of all cells nearby.
_LEAST_SHARE = 0.5
#: This share is added to both sides of the odds, which are otherwise infinite where no reference cell is.
_PRIOR = 0.02


def _neighbors(X: np.ndarray, seed: int) -> np.ndarray:
    """Return the positions of each cell's nearest other cells."""
    order = np.random.default_rng(seed).permutation(len(X))  # or of equal cells, the reference's would come first
    found, _ = NeighborIndex(X[order], seed).query(X[order], _N_NEIGHBORS + 1)
    neighbors = np.empty_like(found[:, 1:])
    neighbors[order] = order[found[:, 1:]]
    return neighbors


def _nearby(values: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """Return the mean over each cell's neighbours' neighbours."""
    return values[neighbors].mean(axis=1)[neighbors].mean(axis=1)


def _excess_of_one_sample(X: np.ndarray, samples: np.ndarray, new_cells: np.ndarray, seed: int) -> np.ndarray:
    """Return how much denser than the whole reference its own samples are, where each new cell lies.

    Each donor has places of their own. A new donor who crowds one of those is no more unusual.
    """
    if np.ptp(samples) == 0:
        return np.ones(len(new_cells))
    is_same_sample = samples[_neighbors(X, seed)] == samples[:, None]
    by_chance = np.bincount(samples)[samples] / len(samples)
    excess = is_same_sample.mean(axis=1) / by_chance
    nearest, _ = NeighborIndex(X, seed).query(new_cells, _N_NEIGHBORS)
    return excess[nearest].mean(axis=1)


def _odds(shares: np.ndarray) -> np.ndarray:
    return (shares + _PRIOR) / (1 - shares + _PRIOR)


def overrepresented(
    rows: Rows, classes: np.ndarray, X: np.ndarray, own_classes: np.ndarray, own_samples: np.ndarray, seed: int
) -> np.ndarray:
    """Return the mask of the new `rows` that lie in a crowd, given their `classes`. `X` is the reference."""
    old = balanced_sample(len(X), _N_DRAWN, seed)
    new = balanced_sample(len(rows), len(old), seed + 1)
    if len(new) <= _N_NEIGHBORS:
        return np.zeros(len(rows), dtype=bool)
    drawn = rows.take(new)
    is_new = np.arange(len(old) + len(new)) >= len(old)
    shares = _nearby(is_new, _neighbors(np.vstack([X[old], drawn]), seed))

    # A population that has expanded as a whole is dense around its reference cells too, and that is nothing new.
    by_class = pd.Series(shares[~is_new]).groupby(own_classes[old]).median()
    usual = np.fmax(by_class.reindex(classes[new]).to_numpy(), is_new.mean())
    of_one_sample = _excess_of_one_sample(X[old], own_samples[old], drawn, seed)
    least_odds = np.maximum(_EXCESS, _BEYOND_ONE_SAMPLE * of_one_sample) * _odds(usual)
    is_crowded = (_odds(shares[is_new]) >= least_odds) & (shares[is_new] >= _LEAST_SHARE)
    if len(new) == len(rows):
        return is_crowded
    if not is_crowded.any():
        return np.zeros(len(rows), dtype=bool)

    # The other cells follow their nearest drawn cell.
    index = NeighborIndex(drawn, seed)

    def follow(block: np.ndarray, may_be_crowded: np.ndarray) -> np.ndarray:
        found = np.zeros(len(block), dtype=bool)
        found[may_be_crowded] = is_crowded[index.nearest(block[may_be_crowded])]
        return found

    return np.concatenate(rows.map(follow, np.isin(classes, classes[new][is_crowded])))
