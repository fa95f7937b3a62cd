"""Labelling new cells by their nearest neighbours in a labelled reference."""

from typing import NamedTuple

import numpy as np

from scquorum._rows import NeighborIndex, Rows
from scquorum._utils import balanced_sample, code_dtype

#: The share of the reference's own cells that would count as novel if they were new.
NOVEL_SHARE = 0.01

# A cell's novelty score is its mean distance to this many nearest reference cells.
_N_NEAREST = 3
# How many reference cells are scored, to learn the scores' distribution.
_N_PROBED = 20_000
# A population's own limit on the score stays within this factor of the limit for all cells.
_LIMIT_FACTOR = 2
# A cell is in the reference, up to rounding, if its nearest neighbour is this much nearer than its farthest.
_SAME_CELL = 1e-3

# Short searches compare this many points. One settles a cell if at least this many neighbours agree.
_SHORT_SCANS, _N_UNANIMOUS = (150, 1500), 10
_LARGE_REFERENCE = 60_000
# A full search for k of n cells compares this many times sqrt(n k), which is more than the base methods need.
_SCAN_FACTOR = 3


class Transferred(NamedTuple):
    """What each new cell takes from the reference."""

    codes: np.ndarray
    #: The winner's share of the vote.
    confidence: np.ndarray
    #: Whether the cell is unlike the reference.
    is_novel: np.ndarray


def _novelty_scores(distances: np.ndarray) -> np.ndarray:
    """Return each cell's novelty score, given the rising distances to its neighbours."""
    return distances[:, :_N_NEAREST].mean(axis=1)


class LabelTransfer:
    """A vote of each cell's nearest reference cells, among all of them, so that no rare population is sampled away.

    Of k neighbours at distances d, the i-th weighs d[k] - d[i] (Dudani 1976), which lets a few close cells of a
    rare population outvote more distant ones. Code -1 is a class like any other.

    In a large reference, short searches come first. They settle the cells which lie deep in a population.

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

    def _neighbors(self, X: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        return self._index.query(X, k, round(_SCAN_FACTOR * (len(self._index) * k) ** 0.5))

    def _novelty_limits(self, X: np.ndarray, seed: int) -> np.ndarray:
        """Return each class's 99th centile of novelty scores. Each has its own, as they differ in spread."""
        probed = balanced_sample(len(X), _N_PROBED, seed, self._classes)
        classes = self._classes[probed]
        _, distances = self._neighbors(X[probed], _N_NEAREST + 1)
        scores = _novelty_scores(distances[:, 1:])  # a reference cell's first neighbour is itself

        # The sample is stratified by class, so the overall quantile takes inverse-probability weights.
        n_represented = self._sizes[classes] / np.bincount(classes)[classes]
        overall = np.quantile(scores, 1 - NOVEL_SHARE, weights=n_represented, method="inverted_cdf")

        limits = np.full(len(self._sizes), overall)
        for label in np.unique(classes):
            limits[label] = np.quantile(scores[classes == label], 1 - NOVEL_SHARE)
        return np.clip(limits, overall / _LIMIT_FACTOR, overall * _LIMIT_FACTOR)

    def predict(self, rows: Rows) -> Transferred:
        """Return each row's code, its share of the vote, and whether the row is unlike the reference."""
        by_field = zip(*rows.map_chunks(self._predict_block), strict=True)
        return Transferred(*(np.concatenate(blocks) for blocks in by_field))

    def _predict_block(self, block: np.ndarray) -> Transferred:
        if len(self._index) <= _LARGE_REFERENCE:
            return self._vote(block)

        codes = np.empty(len(block), self._classes.dtype)
        confidence = np.ones(len(block), np.float32)
        is_novel = np.zeros(len(block), bool)
        waiting, cells = np.arange(len(block)), block
        for n_to_scan in _SHORT_SCANS:
            codes[waiting], is_settled = self._short_search(cells, n_to_scan)
            waiting, cells = waiting[~is_settled], cells[~is_settled]
        codes[waiting], confidence[waiting], is_novel[waiting] = self._vote(cells)
        return Transferred(codes, confidence, is_novel)

    def _short_search(self, block: np.ndarray, n_to_scan: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the code of each cell's nearest neighbour in a short search, and whether that is beyond doubt."""
        neighbors, distances = self._index.query(block, max(self._n_neighbors, _N_UNANIMOUS), n_to_scan)
        classes = self._classes.take(neighbors)
        nearest_class = classes[:, 0]
        is_unanimous = (classes == nearest_class[:, None]).all(axis=1)
        # A longer search can only find nearer cells, so a cell within the limit here isn't novel.
        is_near = _novelty_scores(distances) <= self._limits[nearest_class]
        return nearest_class - 1, is_unanimous & is_near

    def _vote(self, block: np.ndarray) -> Transferred:
        """Let each cell's neighbours in the whole reference vote."""
        neighbors, distances = self._neighbors(block, max(self._n_neighbors, _N_NEAREST))
        is_known = distances[:, 0] <= _SAME_CELL * distances[:, -1]
        classes = self._classes[neighbors[:, : self._n_neighbors]]
        weights = _neighbor_weights(distances[:, : self._n_neighbors], is_known)

        # For each neighbour, the votes for its class. Of classes with equal votes, the nearest neighbour's wins.
        votes = np.empty_like(weights)
        for neighbor in range(classes.shape[1]):
            has_same_class = classes == classes[:, [neighbor]]
            votes[:, neighbor] = (weights * has_same_class).sum(axis=1)
        winner = classes[np.arange(len(block)), votes.argmax(axis=1)]

        is_far = _novelty_scores(distances) > self._limits[winner]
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
