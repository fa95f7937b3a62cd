"""Labelling new cells by their nearest neighbours in a labelled reference."""

import numpy as np

from scquorum._rows import NeighborIndex, Rows
from scquorum._utils import balanced_sample, code_dtype

#: The share of the reference's own cells that would count as novel if they were new.
NOVEL_SHARE = 0.01

_N_NEAREST = 3  # neighbours whose mean distance measures how far a cell lies from the reference
_N_PROBED = 20_000
_N_SCREEN, _LEAST_PER_CLASS = 15_000, 50


class LabelTransfer:
    """A vote of each cell's nearest reference cells, among all of them, so that no rare population is sampled away.

    Of k neighbours at distances d, the i-th weighs d[k] - d[i] (Dudani 1976), which lets a few close cells of a
    rare population outvote more distant ones. Code -1 is a class like any other.

    A large reference is first searched through a sample. That settles the cells which lie deep in a common population.
    """

    def __init__(self, X: np.ndarray, codes: np.ndarray, n_neighbors: int = 10, seed: int = 0) -> None:
        self._index, self._n_neighbors = NeighborIndex(X, seed), n_neighbors
        self._classes = (codes + 1).astype(code_dtype(int(codes.max()) + 2))
        # Populations differ in spread, so each has its own limit, within a factor of 2 of the one for all cells.
        probed = balanced_sample(len(X), _N_PROBED, seed, self._classes)
        own, sizes = self._classes[probed], np.bincount(self._classes)
        gaps = self._index.query(X[probed], _N_NEAREST + 1)[1][:, 1:].mean(axis=1)
        weights = sizes[own] / np.bincount(own)[own]
        common = np.quantile(gaps, 1 - NOVEL_SHARE, weights=weights, method="inverted_cdf")
        limits = [np.quantile(gaps[own == c], 1 - NOVEL_SHARE) if c in own else common for c in range(len(sizes))]
        self._limits = np.clip(limits, common / 2, common * 2)
        self._screen = None
        if len(X) > 4 * _N_SCREEN:
            # Rare populations are topped up so that they can prevent a shortcut, which they never take themselves.
            uniform = balanced_sample(len(X), _N_SCREEN, seed)
            drawn = np.union1d(uniform, balanced_sample(len(X), _LEAST_PER_CLASS * len(sizes), seed, self._classes))
            self._screen, self._screen_classes = NeighborIndex(X[drawn], seed), self._classes[drawn]
            self._is_common = sizes * _N_SCREEN > 2 * _LEAST_PER_CLASS * len(X)

    def predict(self, rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each row's code, its share of the vote, and whether the row is unlike the reference."""
        codes, confidence, is_novel = map(np.concatenate, zip(*rows.map(self._predict_block), strict=True))
        return codes, confidence, is_novel

    def _predict_block(self, block: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if self._screen is None:
            return self._vote(block)
        found, distances = self._screen.query(block, max(self._n_neighbors, 10))
        classes = self._screen_classes[found]
        first = classes[:, 0]
        # The whole reference can only be nearer than its sample, so a cell within the limit here isn't novel.
        is_near = distances[:, :_N_NEAREST].mean(axis=1) <= self._limits[first]
        is_open = ~((classes == first[:, None]).all(axis=1) & self._is_common[first] & is_near)
        codes, confidence, is_novel = first - 1, np.ones(len(block), np.float32), np.zeros(len(block), bool)
        codes[is_open], confidence[is_open], is_novel[is_open] = self._vote(block[is_open])
        return codes, confidence, is_novel

    def _vote(self, block: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        found, distances = self._index.query(block, max(self._n_neighbors, _N_NEAREST))
        near, classes = distances[:, : self._n_neighbors], self._classes[found[:, : self._n_neighbors]]
        # A cell that is in the reference, up to rounding, keeps its label. Neighbours all equally far weigh the same.
        is_known = near[:, 0] <= 1e-3 * distances[:, -1]
        is_plain = (is_known | (near[:, 0] == near[:, -1]))[:, None]
        weights = np.where(is_plain, near == near[:, :1], near[:, -1:] - near)
        votes = np.column_stack([(weights * (classes == column[:, None])).sum(axis=1) for column in classes.T])
        winner = classes[np.arange(len(block)), votes.argmax(axis=1)]
        is_novel = (distances[:, :_N_NEAREST].mean(axis=1) > self._limits[winner]) & ~is_known
        return winner - 1, votes.max(axis=1) / weights.sum(axis=1), is_novel
