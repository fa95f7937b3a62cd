"""One entry to the four methods."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from scquorum._utils import InputError, by_size, check_choice, check_count, limit_threads, relabel

from . import _cspa, _hbgf, _hgpa, _mcla
from ._hypergraph import build

METHODS = {"mcla": _mcla, "hgpa": _hgpa, "hbgf": _hbgf, "cspa": _cspa}


class GraphEnsemble:
    """The graph of some base partitions, prepared once and cut at any number of clusters.

    Cuts run on one thread, as rounding that varied with the number of threads could break a tie another way.
    """

    def __init__(self, partitions: Sequence[np.ndarray], method: str, *, balanced: bool = False, seed: int = 0) -> None:
        check_choice("method", method, METHODS)
        self.graph = build(partitions)
        self.most_clusters: int = min(self.graph.n_nodes, self.graph.n_base_clusters)
        prepare = METHODS[method].balanced if balanced else METHODS[method].spectral
        with limit_threads(1):
            self._cut = cache(prepare(self.graph, seed))

    def labels(self, n_clusters: int, cells: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return codes by falling size for the chosen cells, with -1 for those that no partition labels."""
        if check_count("n_clusters", n_clusters, 2) > self.most_clusters:
            raise InputError(
                f"These partitions allow at most {self.most_clusters} consensus clusters, not {n_clusters}. "
                "Lower `n_clusters`, or use finer base partitions."
            )
        with limit_threads(1):
            part_of_node = self._cut(n_clusters)
        part_of_cell = relabel(self.graph.node[cells], part_of_node)
        return by_size(part_of_cell)
