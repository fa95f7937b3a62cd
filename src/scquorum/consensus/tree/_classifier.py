"""Stage 5 of the default consensus: the vote, and each cell's leaf within the population that wins it."""

from dataclasses import dataclass

import numpy as np

from scquorum._rows import Rows, frozen, nearest_centre
from scquorum._utils import relabel
from scquorum.consensus.paper import vote

from ._leaves import move_to_owner
from ._scaling import Scaling

#: A base cluster has swallowed a population if it holds this share of what that population's main base cluster does.
_SWALLOWED = 0.25


def choose_voters(overlap: np.ndarray) -> np.ndarray:
    """Return the mask of the base clusters that speak for one population. `overlap` has their cells in each.

    One that has swallowed a second population would pull that one's cells over.
    """
    share_of_population = overlap / np.maximum(overlap.max(axis=0), 1e-9)
    share_of_population[np.arange(len(overlap)), overlap.argmax(axis=1)] = 0
    return share_of_population.max(axis=1) < _SWALLOWED


@dataclass(frozen=True)
class LeafClassifier:
    """What it takes to label a cell, given its values and its base clusters."""

    scaling: Scaling
    #: For each base cluster: its median in the weighted space, its block, its population, and whether it votes.
    medians: np.ndarray
    blocks: np.ndarray
    populations: np.ndarray
    is_voter: np.ndarray
    #: For each leaf: its centre in that space, its block and its population.
    centres: np.ndarray
    leaf_blocks: np.ndarray
    leaf_populations: np.ndarray

    def leaves(self, rows: Rows, members: np.ndarray) -> np.ndarray:
        """Return each cell's leaf."""
        return np.concatenate(rows.map(self._leaves_of_block, members))

    def _leaves_of_block(self, block: np.ndarray, members: np.ndarray) -> np.ndarray:
        X = frozen(self.scaling(block))
        leaves = nearest_centre(X, self.centres)
        if self.leaf_blocks.any():
            blocks = vote(Rows(X), members, self.medians, self.blocks)
            move_to_owner(X, self.centres, self.leaf_blocks, blocks.astype(np.intp), leaves)

        # The cell's leaf votes beside its base clusters, so that a population which no method has alone still can win.
        n_base = len(self.medians)
        voters = relabel(members, np.where(self.is_voter, np.arange(n_base), -1))
        voters = np.column_stack([voters, n_base + leaves]).astype(np.int16)
        medians = np.vstack([self.medians, self.centres])
        winners = vote(Rows(X), voters, medians, np.append(self.populations, self.leaf_populations))
        move_to_owner(X, self.centres, self.leaf_populations, winners.astype(np.intp), leaves)
        return leaves.astype(np.int16)
