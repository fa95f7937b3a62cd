"""Step 1 of GeoWaVe: the clusters of all base partitions, each summarised by its geometric median."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scquorum._rows import Rows
from scquorum._utils import InputError, count
from scquorum.consensus._incidence import memberships

from ._importance_sample import ImportanceSample
from ._medians import cluster_medians, medians_in_one_pass

MAX_POOLED = 5000
#: Exact medians take many passes. With so few markers those are cheap, and the one-pass estimate is poor.
_MOST_CELLS_FOR_EXACT, _MOST_MARKERS_FOR_EXACT = 100_000, 2
#: Of more base clusters than this, the importance sample has too few cells each for the one-pass estimate.
_MOST_CLUSTERS_FOR_SAMPLE = 500


@dataclass(frozen=True)
class Pool:
    """Base clusters, listed partition by partition."""

    rows: Rows
    #: Cells x partitions: the base cluster that holds the cell, or -1.
    members: np.ndarray
    #: For each base cluster: its partition and its number of cells.
    partition: np.ndarray
    sizes: np.ndarray
    #: The importance sample of the cells, under the seed 0.
    draw: ImportanceSample
    #: Whether most partitions are of `cluster.Subtypes`, which finds the number of groups.
    has_subtypes: bool = False
    #: The medians of an earlier, identical pool.
    known_medians: np.ndarray | None = None

    @classmethod
    def of(cls, rows: Rows, codes: Sequence[np.ndarray], kinds: Sequence[str] = ()) -> "Pool":
        """Pool partitions, given as codes with none unused. `kinds` names the class that made each, if known."""
        sizes_by_partition = [count(labels) for labels in codes]
        n_codes = [len(sizes) for sizes in sizes_by_partition]
        n_pooled = sum(n_codes)
        if not 0 < n_pooled <= MAX_POOLED:
            raise InputError(
                f"The partitions hold {n_pooled:,} clusters in all, and GeoWaVe takes 1 to {MAX_POOLED:,}. "
                "Use fewer or coarser partitions."
            )
        members = memberships(codes, n_codes)
        sizes = np.concatenate(sizes_by_partition)
        return cls(
            rows=rows,
            members=members,
            partition=np.repeat(np.arange(len(codes)), n_codes),
            sizes=sizes,
            draw=ImportanceSample.of(rows, members, sizes, 0),
            has_subtypes=list(kinds).count("Subtypes") > len(codes) / 2,
        )

    @cached_property
    def medians(self) -> np.ndarray:
        """Each base cluster's geometric median."""
        if self.known_medians is not None:
            return self.known_medians
        n_pooled = len(self.sizes)
        n_cells, n_markers = self.rows.shape
        is_cheap = n_cells <= _MOST_CELLS_FOR_EXACT or n_markers <= _MOST_MARKERS_FOR_EXACT
        if is_cheap or n_pooled > _MOST_CLUSTERS_FOR_SAMPLE:
            return cluster_medians(self.rows, self.members, n_pooled)
        sample_members = self.draw.uniform_members(n_pooled)
        return medians_in_one_pass(self.rows, self.members, self.sizes, Rows(self.draw.X), sample_members)

    @property
    def order(self) -> np.ndarray:
        """An order of the base clusters that depends neither on their names nor on the order of the partitions."""
        # The last key sorts first: by falling size, and then by the median.
        return np.lexsort((*self.medians.T, -self.sizes))
