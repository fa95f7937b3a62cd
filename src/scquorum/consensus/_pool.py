"""Step 1 of GeoWaVe: the clusters of all base partitions, each summarised by its geometric median."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scquorum._rows import Rows
from scquorum._utils import InputError, count

from ._medians import cluster_medians

MAX_POOLED = 5000


def memberships(codes: Sequence[np.ndarray], n_codes: Sequence[int] | np.ndarray) -> np.ndarray:
    """Return each cell's pooled cluster in each partition (cells x partitions), where -1 abstains."""
    members = np.empty((len(codes[0]), len(codes)), np.int16)
    for p, (labels, offset, n) in enumerate(zip(codes, np.cumsum([0, *n_codes[:-1]]), n_codes, strict=True)):
        members[:, p] = np.append(offset + np.arange(n), -1).astype(np.int16).take(labels)
    return members


@dataclass(frozen=True)
class Pool:
    """Base clusters, listed partition by partition."""

    members: np.ndarray
    #: For each base cluster: its partition, its number of cells and its geometric median.
    partition: np.ndarray
    sizes: np.ndarray
    medians: np.ndarray

    @classmethod
    def of(cls, rows: Rows, codes: Sequence[np.ndarray], medians: np.ndarray | None = None) -> "Pool":
        """Pool partitions, given as codes with none unused. `medians` are those of an earlier, identical pool."""
        counts = [count(labels) for labels in codes]
        n_codes = [len(sizes) for sizes in counts]
        if not 0 < sum(n_codes) <= MAX_POOLED:
            raise InputError(
                f"The partitions hold {sum(n_codes):,} clusters in all, and GeoWaVe takes 1 to {MAX_POOLED:,}. "
                "Use fewer or coarser partitions."
            )
        members = memberships(codes, n_codes)
        if medians is None:
            medians = cluster_medians(rows, members, sum(n_codes))
        return cls(members, np.repeat(np.arange(len(codes)), n_codes), np.concatenate(counts), medians)

    @property
    def order(self) -> np.ndarray:
        """An order of the base clusters that depends neither on their names nor on the order of the partitions."""
        return np.lexsort((*self.medians.T, -self.sizes))
