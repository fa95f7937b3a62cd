"""Labelling new cells by their nearest neighbours in a labelled reference."""

from typing import NamedTuple

import numpy as np

from scquorum._rows import NeighborIndex, Rows
from scquorum._utils import balanced_sample, code_dtype

#: The share of the reference's own cells that would count as novel if they were new.
NOVEL_SHARE = 0.01

# A cell's gap to the reference is its mean distance to this many neighbours.
_N_NEAREST = 3
# How many reference cells have their gaps measured, to learn what gap is usual.
_N_PROBED = 20_000
# A population's own limit on the gap stays within this factor of the limit for all cells.
_LIMIT_FACTOR = 2
# A cell is in the reference, up to rounding, if its nearest neighbour is this much nearer than its farthest.
_SAME_CELL = 1e-3

# The sample through which a large reference is first searched: its even part, and the cells added for each class.
_N_SCREEN = 15_000
_LEAST_PER_CLASS = 50
_LARGE_REFERENCE = 4 * _N_SCREEN
# At least this many neighbours in the sample must agree to settle a cell.
_N_UNANIMOUS = 10


class Transferred(NamedTuple):
    """What each new cell takes from the reference."""

    codes: np.ndarray
    #: The winner's share of the vote.
    confidence: np.ndarray
    #: Whether the cell is unlike the reference.
    is_novel: np.ndarray


def _gaps(distances: np.ndarray) -> np.ndarray:
    """Return how far each cell lies from the reference, given the rising distances to its neighbours."""
    return distances[:, :_N_NEAREST].mean(axis=1)


class LabelTransfer:
    """A vote of each cell's nearest reference cells, among all of them, so that no rare population is sampled away.

    Of k neighbours at distances d, the i-th weighs d[k] - d[i] (Dudani 1976), which lets a few close cells of a
    rare population outvote more distant ones. Code -1 is a class like any other.

    A large reference is first searched through a sample. That settles the cells which lie deep in a common population.

    scikit-learn's `KNeighborsClassifier` can cast the same vote, but its search is exact, and so takes time in
    proportion to the reference for every new cell. Flagging novel cells would take a second search.
    """

    def __init__(self, X: np.ndarray, codes: np.ndarray, n_neighbors: int = 10, seed: int = 0) -> None:
        self._index = NeighborIndex(X, seed)
        self._n_neighbors = n_neighbors
        # A class is a code plus 1, so that it can index an array.
        n_classes = int(codes.max()) + 2
        self._classes = (codes + 1).astype(code_dtype(n_classes))
        self._sizes = np.bincount(self._classes)
        self._limits = self._novelty_limits(X, seed)

        self._screen: NeighborIndex | None = None
        if len(X) > _LARGE_REFERENCE:
            self._prepare_screen(X, seed)

    def _novelty_limits(self, X: np.ndarray, seed: int) -> np.ndarray:
        """Return the gap above which a cell of each class is novel. Each has its own, as they differ in spread."""
        probed = balanced_sample(len(X), _N_PROBED, seed, self._classes)
        classes = self._classes[probed]
        _, distances = self._index.query(X[probed], _N_NEAREST + 1)
        gaps = _gaps(distances[:, 1:])  # a reference cell's first neighbour is itself

        # The probe favours small classes. For the limit of all cells, each probed one counts for those it stands for.
        n_represented = self._sizes[classes] / np.bincount(classes)[classes]
        overall = np.quantile(gaps, 1 - NOVEL_SHARE, weights=n_represented, method="inverted_cdf")

        limits = []
        for label in range(len(self._sizes)):
            own_gaps = gaps[classes == label]
            if len(own_gaps) > 0:
                limits.append(np.quantile(own_gaps, 1 - NOVEL_SHARE))
            else:
                limits.append(overall)
        return np.clip(limits, overall / _LIMIT_FACTOR, overall * _LIMIT_FACTOR)

    def _prepare_screen(self, X: np.ndarray, seed: int) -> None:
        # Rare populations are topped up, so that they show among a cell's neighbours and send it to the full search.
        even_draw = balanced_sample(len(X), _N_SCREEN, seed)
        top_up = balanced_sample(len(X), _LEAST_PER_CLASS * len(self._sizes), seed, self._classes)
        drawn = np.union1d(even_draw, top_up)
        self._screen = NeighborIndex(X[drawn], seed)
        self._screen_classes = self._classes[drawn]

        # The top-up makes a rare population look denser than it is, so only common ones may settle a cell.
        n_in_even_draw = self._sizes * _N_SCREEN / len(X)
        self._is_common = n_in_even_draw > 2 * _LEAST_PER_CLASS

    def predict(self, rows: Rows) -> Transferred:
        """Return each row's code, its share of the vote, and whether the row is unlike the reference."""
        blocks = rows.map(self._predict_block)
        return Transferred(
            codes=np.concatenate([block.codes for block in blocks]),
            confidence=np.concatenate([block.confidence for block in blocks]),
            is_novel=np.concatenate([block.is_novel for block in blocks]),
        )

    def _predict_block(self, block: np.ndarray) -> Transferred:
        if self._screen is None:
            return self._vote(block)

        neighbors, distances = self._screen.query(block, max(self._n_neighbors, _N_UNANIMOUS))
        classes = self._screen_classes[neighbors]
        nearest_class = classes[:, 0]
        is_unanimous = (classes == nearest_class[:, None]).all(axis=1)
        # The whole reference can only be nearer than its sample, so a cell within the limit here isn't novel.
        is_near = _gaps(distances) <= self._limits[nearest_class]
        is_settled = is_unanimous & is_near & self._is_common[nearest_class]

        codes = nearest_class - 1
        confidence = np.ones(len(block), np.float32)
        is_novel = np.zeros(len(block), bool)

        voted = self._vote(block[~is_settled])
        codes[~is_settled] = voted.codes
        confidence[~is_settled] = voted.confidence
        is_novel[~is_settled] = voted.is_novel
        return Transferred(codes, confidence, is_novel)

    def _vote(self, block: np.ndarray) -> Transferred:
        """Let each cell's neighbours in the whole reference vote."""
        neighbors, distances = self._index.query(block, max(self._n_neighbors, _N_NEAREST))
        is_known = distances[:, 0] <= _SAME_CELL * distances[:, -1]
        classes = self._classes[neighbors[:, : self._n_neighbors]]
        weights = _neighbor_weights(distances[:, : self._n_neighbors], is_known)

        # For each neighbour, the votes for its class. Of classes with equal votes, the nearest neighbour's wins.
        votes = np.empty_like(weights)
        for neighbor in range(classes.shape[1]):
            has_same_class = classes == classes[:, [neighbor]]
            votes[:, neighbor] = (weights * has_same_class).sum(axis=1)
        winner = classes[np.arange(len(block)), votes.argmax(axis=1)]

        is_far = _gaps(distances) > self._limits[winner]
        return Transferred(
            codes=winner - 1,
            confidence=votes.max(axis=1) / weights.sum(axis=1),
            is_novel=is_far & ~is_known,
        )


def _neighbor_weights(distances: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    """Return Dudani's weights, except where only the nearest neighbours vote, with a weight of 1 each.

    That is so for a cell that is in the reference, which thereby keeps its label, and for one whose neighbours are all
    equally far, since they would all weigh 0.
    """
    nearest = distances[:, :1]
    farthest = distances[:, -1:]
    only_nearest_vote = is_known[:, None] | (nearest == farthest)
    return np.where(only_nearest_vote, distances == nearest, farthest - distances)
