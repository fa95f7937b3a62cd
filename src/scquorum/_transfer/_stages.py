"""Transferring labels that were made in stages, each of which divided some cells on markers of its own."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scquorum._rows import Rows

from ._density_ratio import overrepresented
from ._vote import LabelTransfer


class StageValues(NamedTuple):
    """The mask of the reference cells that a stage divided, and every new and reference cell on its markers."""

    cells: np.ndarray | None
    new: Rows
    reference: Rows


class Labelled(NamedTuple):
    """Each new cell's code, and the product of its shares of the votes."""

    codes: np.ndarray
    confidence: np.ndarray
    #: Whether it lies far from the reference, and whether it does that or lies where new cells are overrepresented.
    is_far: np.ndarray
    is_novel: np.ndarray


def transfer_in_stages(
    stages: Sequence[StageValues], codes: np.ndarray, samples: np.ndarray, n_neighbors: int, seed: int
) -> Labelled:
    """Classify top-down. The last stage's cells are one class to the earlier stages, and then vote among themselves.

    `codes` and `samples` are those of the reference cells. The first stage has all of them.
    """
    *earlier, last = stages
    if not earlier or last.cells is None:
        return _vote(last.new, last.reference.load(), codes, samples, n_neighbors, seed)
    if not last.cells.any():
        return transfer_in_stages(earlier, codes, samples, n_neighbors, seed)

    undivided = int(codes.max()) + 1
    found = transfer_in_stages(earlier, np.where(last.cells, undivided, codes), samples, n_neighbors, seed)
    chosen, voters = np.flatnonzero(found.codes == undivided), np.flatnonzero(last.cells)
    if len(chosen):
        rows = Rows(last.new.take(chosen))
        within = _vote(rows, last.reference.take(voters), codes[voters], samples[voters], n_neighbors, seed)
        found.codes[chosen] = within.codes
        found.confidence[chosen] *= within.confidence
        found.is_far[chosen] |= within.is_far
        found.is_novel[chosen] |= within.is_novel
    return found


def _vote(rows: Rows, X: np.ndarray, codes: np.ndarray, samples: np.ndarray, n_neighbors: int, seed: int) -> Labelled:
    new_codes, confidence, is_far = LabelTransfer(X, codes, n_neighbors, seed).predict(rows)
    return Labelled(new_codes, confidence, is_far, is_far | overrepresented(rows, new_codes, X, codes, samples, seed))
