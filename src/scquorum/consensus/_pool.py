"""Step 1 of GeoWaVe: the clusters of all base partitions, each summarised by its geometric median."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scquorum._rows import Rows
from scquorum._utils import InputError, count, relabel

from ._medians import cluster_medians

MAX_POOLED = 5000


def memberships(codes: Sequence[np.ndarray], n_codes: Sequence[int] | np.ndarray) -> np.ndarray:
    """Return each cell's pooled cluster in each partition (cells x partitions), where -1 abstains."""
    n_cells = len(codes[0])
    members = np.empty((n_cells, len(codes)), np.int16)
    n_pooled = 0
    for partition, labels in enumerate(codes):
        pooled_numbers = n_pooled + np.arange(n_codes[partition])
        members[:, partition] = relabel(labels, pooled_numbers)
        n_pooled += n_codes[partition]
    return members


@dataclass(frozen=True)
class Pool:
    """Base clusters, listed partition by partition."""

    #: Cells x partitions: the base cluster that holds the cell, or -1.
    members: np.ndarray
    #: For each base cluster: its partition, its number of cells and its geometric median.
    partition: np.ndarray
    sizes: np.ndarray
    medians: np.ndarray
    #: Whether most partitions are of `cluster.Subtypes`, which finds the number of groups.
    has_subtypes: bool = False

    @classmethod
    def of(
        cls, rows: Rows, codes: Sequence[np.ndarray], medians: np.ndarray | None = None, kinds: Sequence[str] = ()
    ) -> "Pool":
        """Pool partitions, given as codes with none unused.

        `medians` are those of an earlier, identical pool. `kinds` names the class that made each partition, if known.
        """
        sizes_by_partition = [count(labels) for labels in codes]
        n_codes = [len(sizes) for sizes in sizes_by_partition]
        n_pooled = sum(n_codes)
        if not 0 < n_pooled <= MAX_POOLED:
            raise InputError(
                f"The partitions hold {n_pooled:,} clusters in all, and GeoWaVe takes 1 to {MAX_POOLED:,}. "
                "Use fewer or coarser partitions."
            )
        members = memberships(codes, n_codes)
        if medians is None:
            medians = cluster_medians(rows, members, n_pooled)
        return cls(
            members=members,
            partition=np.repeat(np.arange(len(codes)), n_codes),
            sizes=np.concatenate(sizes_by_partition),
            medians=medians,
            has_subtypes=list(kinds).count("Subtypes") > len(codes) / 2,
        )

    @property
    def order(self) -> np.ndarray:
        """An order of the base clusters that depends neither on their names nor on the order of the partitions."""
        # The last key sorts first: by falling size, and then by the median.
        return np.lexsort((*self.medians.T, -self.sizes))
