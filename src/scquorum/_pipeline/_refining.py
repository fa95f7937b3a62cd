"""Repeating a consensus with what was done to it since: cuts of its tree, subclusterings and naming by definitions.

Choosing nodes or populations took a person's eye. A rerun stands in for that by taking those of its own clusters
that hold the same cells, so it needs the stored labels of its rows. They come as `obs` columns, called guides.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from scquorum._adata import Data, read_features
from scquorum._utils import derive_seed
from scquorum.consensus import Tree, best_matches
from scquorum.metrics import contingency
from scquorum.phenotypes import Identifier
from scquorum.stability import Notes

from ._steps import EstimatorStep, Step


@dataclass(frozen=True)
class Found:
    """The labels of a rerun so far, and its latest tree. `leaves` is -1 for a cell outside that."""

    labels: np.ndarray
    leaves: np.ndarray | None
    tree: Tree | None

    def with_labels(self, cells: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """Return the labels, with new ones for some cells."""
        labels = self.labels.astype(np.intp)
        labels[cells] = labels.max() + 1 + numbers
        return labels


@dataclass(frozen=True)
class StoredTree:
    """The tree of a stored result, and the guide that has each cell's leaf in it."""

    tree: Tree
    guide: str
    result_id: str

    def matches(self, found: Found, data: Data) -> tuple[np.ndarray, np.ndarray]:
        """Return each node's best match in a rerun's tree, and their Jaccard index."""
        assert found.tree is not None and found.leaves is not None
        # The first row and column count the cells that are outside either tree.
        shape = (self.tree.n_leaves + 1, found.tree.n_leaves + 1)
        shared = contingency(data.obs[self.guide].to_numpy() + 1, found.leaves + 1, shape=shape)
        return best_matches(self.tree, found.tree, shared[1:, 1:], shared.sum(axis=1)[1:], shared.sum(axis=0)[1:])


@dataclass(frozen=True)
class Cut:
    """A cut at a number of clusters, or at the nodes that match some of a stored tree."""

    stored: StoredTree
    n_clusters: int | None
    nodes: np.ndarray

    def __call__(self, found: Found, data: Data, seed: int | None) -> Found:
        if found.tree is None or found.leaves is None:
            return found  # the rerun had none of the cells that were subclustered
        cells = np.flatnonzero(found.leaves >= 0)
        if self.n_clusters is not None:
            nodes = found.tree.cut(min(self.n_clusters, found.tree.n_leaves))
        else:
            nodes = self._matching_nodes(found, data, found.tree, found.leaves[cells], found.labels[cells])
        labels = found.with_labels(cells, found.tree.label_leaves(nodes)[found.leaves[cells]])
        return Found(labels, found.leaves, found.tree)

    def _matching_nodes(
        self, found: Found, data: Data, tree: Tree, leaves: np.ndarray, labels: np.ndarray
    ) -> np.ndarray:
        matches, jaccard = self.stored.matches(found, data)
        holds = tree.holds()
        chosen: list[int] = []
        for node in self.nodes[np.argsort(-jaccard[self.nodes], kind="stable")]:
            if jaccard[node] > 0 and not (holds[chosen] & holds[matches[node]]).any():
                chosen.append(matches[node])
        label_of_leaf = np.empty(tree.n_leaves, np.intp)
        label_of_leaf[leaves] = labels
        return tree.completed(np.array(chosen, dtype=np.intp), tree.branches(label_of_leaf))


@dataclass(frozen=True)
class Subcluster:
    """A consensus within the populations most of whose cells the guide marks."""

    step: EstimatorStep
    guide: str

    def __call__(self, found: Found, data: Data, seed: int | None) -> Found:
        is_marked = data.obs[self.guide].to_numpy()
        sizes = np.bincount(found.labels)
        is_chosen = 2 * np.bincount(found.labels, is_marked) > sizes
        cells = np.flatnonzero(is_chosen[found.labels])
        if len(cells) < 2:
            return Found(found.labels, None, None)

        own_seed = self.step.stored_seed if seed is None else derive_seed(seed, self.step.name)
        numbers, fitted = self.step.run(data[cells], own_seed or 0, Notes(), last=True)
        leaves = np.full(len(found.labels), -1)
        leaves[cells] = fitted.fine_labels_
        return Found(found.with_labels(cells, numbers), leaves, fitted.tree_)


@dataclass(frozen=True)
class Naming:
    """Marker definitions, whose levels each rerun learns for itself."""

    identifier: Identifier
    layer: str | None
    stored_seed: int

    def __call__(self, found: Found, data: Data, seed: int | None) -> pd.Categorical:
        rows = read_features(data, layer=self.layer, mask_var=list(self.identifier.markers)).rows
        own_seed = self.stored_seed if seed is None else seed
        codes, _ = self.identifier.fit(rows, found.labels, found.leaves, seed=own_seed).predict(rows)
        return self.identifier.definitions.labels(codes)


@dataclass(frozen=True)
class StoredStep(EstimatorStep):
    """A stored consensus and its refinements, as one step. It notes how well each run's tree matches the stored one."""

    refinements: tuple[Cut | Subcluster, ...] = ()
    naming: Naming | None = None
    stored_tree: StoredTree | None = None
    guides: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def definition(self) -> str:
        """The estimator and what follows it, for the record."""
        names = [type(refinement).__name__.lower() for refinement in self.refinements]
        if self.naming is not None:
            names.append("identify")
        return ", then ".join([super().definition, *names])

    def run(self, data: Data, seed: int, notes: Notes, *, last: bool) -> tuple[Any, Any]:
        """Return the labels, and the fitted consensus."""
        labels, fitted = super().run(data, seed, notes, last=last)
        found = Found(labels, fitted.fine_labels_, fitted.tree_)
        new_seed = None if seed == self.stored_seed else seed
        for refinement in self.refinements:
            found = refinement(found, data, new_seed)

        if self.stored_tree is not None:
            jaccard = np.zeros(self.stored_tree.tree.n_nodes)
            if found.tree is not None:
                _, jaccard = self.stored_tree.matches(found, data)
            notes.node_jaccard = jaccard.tolist()
        if self.naming is not None:
            return self.naming(found, data, new_seed), fitted
        return found.labels, fitted


def gives_names(step: Step) -> bool:
    """Tell whether a step's labels mean the same in every run."""
    return isinstance(step, StoredStep) and step.naming is not None
