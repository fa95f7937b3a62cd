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
#: and are at least this share of all cells nearby.
_LEAST_SHARE = 0.5
#: This share is added to both sides of the odds, which are otherwise infinite where no reference cell is.
_PRIOR = 0.02


def _share_of_new(X: np.ndarray, is_new: np.ndarray, seed: int) -> np.ndarray:
    """Return the share of new cells among each cell's neighbours' neighbours."""
    order = np.random.default_rng(seed).permutation(len(X))  # or of equal cells, the reference's would come first
    neighbors, _ = NeighborIndex(X[order], seed).query(X[order], _N_NEIGHBORS + 1)
    others = neighbors[:, 1:]
    shares = np.empty(len(X))
    shares[order] = is_new[order][others].mean(axis=1)[others].mean(axis=1)
    return shares


def _odds(shares: np.ndarray) -> np.ndarray:
    return (shares + _PRIOR) / (1 - shares + _PRIOR)


def in_crowds(rows: Rows, classes: np.ndarray, X: np.ndarray, own_classes: np.ndarray, seed: int) -> np.ndarray:
    """Return the mask of the new `rows` that lie in a crowd, given their `classes` and those of the reference `X`."""
    old = balanced_sample(len(X), _N_DRAWN, seed)
    new = balanced_sample(len(rows), len(old), seed + 1)
    if len(new) <= _N_NEIGHBORS:
        return np.zeros(len(rows), dtype=bool)
    drawn = rows.take(new)
    is_new = np.arange(len(old) + len(new)) >= len(old)
    shares = _share_of_new(np.vstack([X[old], drawn]), is_new, seed)

    # A population that has expanded as a whole is dense around its reference cells too, and that is nothing new.
    by_class = pd.Series(shares[~is_new]).groupby(own_classes[old]).median()
    usual = np.fmax(by_class.reindex(classes[new]).to_numpy(), is_new.mean())
    is_crowded = (_odds(shares[is_new]) >= _EXCESS * _odds(usual)) & (shares[is_new] >= _LEAST_SHARE)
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
