"""The label-association matrix, with cells that no partition tells apart merged into one weighted node."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from scquorum._utils import InputError
from scquorum.consensus._incidence import incidence_matrix, memberships

#: Every method works on a dense table of base clusters x base clusters.
MAX_BASE_CLUSTERS = 4000

#: From a number of parts to the part of each node.
Cut: TypeAlias = Callable[[int], np.ndarray]


@dataclass(frozen=True)
class Hypergraph:
    """Label patterns as nodes and base clusters as edges."""

    #: Nodes x base clusters, 1 where the cluster holds the node.
    incidence: sparse.csr_array
    #: The number of cells in each node.
    weights: np.ndarray
    #: The node of each cell, or -1 if no partition labels it.
    node: np.ndarray

    @property
    def n_nodes(self) -> int:
        """The number of distinct label patterns."""
        return self.incidence.shape[0]

    @property
    def n_base_clusters(self) -> int:
        """The number of base clusters that hold a cell."""
        return self.incidence.shape[1]

    @property
    def sizes(self) -> np.ndarray:
        """The number of cells in each base cluster."""
        return self.weights @ self.incidence


def overlaps(incidence: sparse.csr_array, weights: np.ndarray) -> np.ndarray:
    """Sum the weights of the nodes that each pair of base clusters shares."""
    weighted = sparse.diags_array(weights) @ incidence
    return (incidence.T @ weighted).toarray()


def build(partitions: Sequence[np.ndarray]) -> Hypergraph:
    """Build the hypergraph of codes where -1 abstains. Their names and the partitions' order leave no trace in it."""
    counts = [int(codes.max()) + 1 for codes in partitions]
    if sum(counts) > MAX_BASE_CLUSTERS:
        raise InputError(
            f"The partitions have {sum(counts):,} clusters in all, and a graph ensemble takes {MAX_BASE_CLUSTERS:,}. "
            "Use fewer or coarser partitions."
        )

    has_label = np.any([codes >= 0 for codes in partitions], axis=0)
    labelled = np.flatnonzero(has_label)
    patterns = _number_patterns(partitions, counts, labelled)
    node = np.full(len(has_label), -1)
    node[labelled] = patterns
    weights = np.bincount(patterns).astype(float)

    # Any one cell of a node has the labels of all of them.
    example_cell = np.empty(len(weights), dtype=np.intp)
    example_cell[patterns] = labelled
    members = memberships([codes[example_cell] for codes in partitions], counts)

    incidence = incidence_matrix(members, sum(counts))
    order = _order_base_clusters(incidence, weights)
    return Hypergraph(incidence[:, order].sorted_indices(), weights, node)


def _number_patterns(partitions: Sequence[np.ndarray], counts: list[int], cells: np.ndarray) -> np.ndarray:
    """Give cells with the same labels in every partition the same number, in order of first appearance."""
    # `np.unique(axis=0)` would sort the cells, and number the patterns by the clusters' names.
    patterns = np.zeros(len(cells), dtype=np.int64)
    for codes, count in zip(partitions, counts, strict=True):
        n_possible = count + 1  # with -1
        combined = patterns * n_possible + codes[cells]
        patterns, _ = pd.factorize(combined)
    return patterns


def _order_base_clusters(incidence: sparse.csr_array, weights: np.ndarray) -> np.ndarray:
    """List the base clusters that hold a cell, by falling size and then by a hash of their members."""
    sizes = weights @ incidence
    node_hashes = np.random.default_rng(0).uniform(1, 2, len(weights))
    hashes = node_hashes @ incidence
    order = np.lexsort((hashes, -sizes))  # the last key sorts first
    return order[: np.count_nonzero(sizes)]
