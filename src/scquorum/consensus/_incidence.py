"""Which base clusters hold which cells. Base clusters are numbered through all partitions, one after another."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from scquorum._utils import relabel


def memberships(codes: Sequence[np.ndarray], n_codes: Sequence[int] | np.ndarray) -> np.ndarray:
    """Return cells x partitions: the base cluster that holds the cell, or -1 where the partition abstains."""
    members = np.empty((len(codes[0]), len(codes)), np.int16)
    first = 0
    for partition, labels in enumerate(codes):
        members[:, partition] = relabel(labels, first + np.arange(n_codes[partition]))
        first += n_codes[partition]
    return members


def incidence_matrix(members: np.ndarray, n_base: int) -> sparse.csr_array:
    """Turn `memberships` into the binary matrix H of cells x base clusters. H'H counts the cells that two share."""
    is_member = members >= 0
    columns = members[is_member]
    row_starts = np.append(0, np.cumsum(is_member.sum(axis=1)))
    return sparse.csr_array((np.ones(len(columns)), columns, row_starts), shape=(len(members), n_base))
