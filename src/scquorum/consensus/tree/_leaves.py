"""Stage 2 of the default consensus: meta-clustering the medians into the leaves of the tree."""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import linkage
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist

from scquorum._rows import count_distinct, frozen, lloyd, means_by_label, nearest_centre
from scquorum._utils import kernel
from scquorum.cluster import cut_tree
from scquorum.consensus._incidence import incidence_matrix
from scquorum.consensus.paper import ImportanceSample, Pool

_N_STEPS = 15
_CELLS_PER_LEAF, _LEAST_LEAVES = 10, 4
_N_PROBED = 5000
#: A single cell doesn't tie two base clusters together, unless one of them has fewer cells than this.
_SMALL_CLUSTER = 10


def find_blocks(sample: ImportanceSample, pool: Pool) -> np.ndarray:
    """Return each base cluster's block: its connected component, where clusters that share cells are linked."""
    incidence = incidence_matrix(sample.members, len(pool.sizes))
    shared = (incidence.T @ incidence).tocoo()
    is_tie = (shared.data > 1) | (np.minimum(pool.sizes[shared.row], pool.sizes[shared.col]) < _SMALL_CLUSTER)
    ties = sparse.coo_array((is_tie[is_tie], (shared.row[is_tie], shared.col[is_tie])), shape=shared.shape)
    order = pool.order  # so that blocks are numbered alike whatever the clusters are called
    blocks = np.empty(len(order), np.intp)
    blocks[order] = connected_components(ties.tocsr()[order][:, order], directed=False)[1]
    return blocks


def join_small_blocks(blocks: np.ndarray, medians: np.ndarray, pool: Pool, min_cells: float) -> np.ndarray:
    """Add each block of too few cells for a population, such as a stray event, to that of the nearest other median."""
    sizes = np.zeros((pool.members.shape[1], blocks.max() + 1))
    np.add.at(sizes, (pool.partition, blocks), pool.sizes)
    sizes = sizes.max(axis=0)
    is_large = sizes[blocks] >= min(min_cells, sizes.max())
    hosts = pool.order[is_large[pool.order]]
    joined = np.where(is_large, blocks, blocks[hosts[nearest_centre(medians, medians[hosts])]])
    return np.unique(joined, return_inverse=True)[1]


def most_leaves(sample: ImportanceSample) -> int:
    """Return how many leaves there are cells enough to judge. A row counts once, unless it has a great many copies."""
    n_distinct = count_distinct(sample.X[:_N_PROBED])
    by_all_rows = min(n_distinct, len(sample.X) // _CELLS_PER_LEAF**2)
    return max(_LEAST_LEAVES, n_distinct // _CELLS_PER_LEAF, by_all_rows)


def group_medians(medians: np.ndarray, pool: Pool, blocks: np.ndarray, n_groups: int) -> np.ndarray:
    """Cut Ward's tree of the medians. Blocks are joined only if there are more of them than groups."""
    order = pool.order
    groups = np.zeros(len(order), np.intp)
    if len(order) > 1:
        distances = pdist(medians[order])
        # A further distance, larger than any at which Ward's rule merges within a block, keeps blocks apart.
        far = 2 * np.sqrt(len(order)) * distances.max() + 1
        distances[pdist(blocks[order, None], "hamming") > 0] += far
        groups[order] = cut_tree(linkage(distances, "ward"), [min(n_groups, len(order))])[0]
    return groups


def fit_leaves(
    cells: np.ndarray,
    weights: np.ndarray,
    block_of_cell: np.ndarray,
    medians: np.ndarray,
    pool: Pool,
    groups: np.ndarray,
    blocks: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Centre each group of medians on the cells nearest to it, by k-means within each block.

    Return the centres that hold a cell, their blocks, and each cell's centre.
    """
    order = pool.order
    centres, _ = means_by_label(medians[order], groups[order], int(groups.max()) + 1)
    leaf_blocks = np.empty(len(centres), np.intp)
    leaf_blocks[groups] = blocks
    assign = partial(_nearest_in_block, leaf_blocks, block_of_cell.astype(np.intp))
    centres = lloyd(cells, centres, _N_STEPS, weights=weights, assign=assign, keep_empty=True)
    used, leaf_of_cell = np.unique(assign(cells, centres), return_inverse=True)
    return centres[used], leaf_blocks[used], leaf_of_cell


def _nearest_in_block(
    leaf_blocks: np.ndarray, block_of_cell: np.ndarray, cells: np.ndarray, centres: np.ndarray
) -> np.ndarray:
    nearest = nearest_centre(cells, centres)
    move_to_owner(frozen(cells), centres, leaf_blocks, block_of_cell, nearest)
    return nearest


@kernel
def move_to_owner(
    X: np.ndarray, centres: np.ndarray, owners: np.ndarray, owner_of_cell: np.ndarray, nearest: np.ndarray
) -> None:
    """Give each cell whose `nearest` centre has another owner the nearest of its own owner's."""
    for cell in range(len(X)):
        if owners[nearest[cell]] == owner_of_cell[cell]:
            continue
        least = np.float32(np.inf)
        for centre in range(len(centres)):
            if owners[centre] != owner_of_cell[cell]:
                continue
            squared = np.float32(0)
            for marker in range(X.shape[1]):
                squared += (X[cell, marker] - centres[centre, marker]) ** 2
            if squared < least:
                least = squared
                nearest[cell] = centre
