"""From pooled clusters to labelled cells, with the evidence for and against each cluster."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from scquorum._rows import Rows
from scquorum._utils import full_size_order, relabel
from scquorum.cluster import Scan

from ._draw import Draw
from ._grouping import Grouping
from ._histograms import Expression, Histograms
from ._merges import Merges, find_merges
from ._pool import Pool
from ._population_tree import PopulationTree
from ._support import confidence, overlap, typicality
from ._tree import Tree
from ._vote import vote


@dataclass(frozen=True)
class Level:
    """A label for each cell, numbered by falling size."""

    labels: np.ndarray
    #: How many cells of each base cluster have each label.
    overlap: np.ndarray
    merges: Merges


@dataclass(frozen=True)
class Nodes:
    """The tree of a consensus, and what is known of each node."""

    tree: Tree
    of_populations: np.ndarray
    merges: Merges
    expression: Expression


@dataclass(frozen=True)
class Consensus:
    """The labels of the pooled cells, and what it takes to label further ones."""

    populations: Level
    confidence: np.ndarray
    #: The population that each base cluster's median went to, or -1 if its group won no cell.
    of_base_clusters: np.ndarray
    #: Gives the population of further cells, from their values and their base clusters.
    predict: Callable[[Rows, np.ndarray], np.ndarray]
    subsets: Level | None = None
    nodes: Nodes | None = None
    scan: Scan | None = None


def fit_consensus(rows: Rows, pool: Pool, grouping: Grouping, seed: int, markers: Rows | None = None) -> Consensus:
    """Group the medians, and let the cells vote. Clusters are described by `markers`, or else by `rows`."""
    estimator = grouping.tree_estimator
    if estimator is not None:
        return _fit_tree(rows, pool, estimator, markers)

    groups, scan = grouping(pool, seed)
    winners = vote(rows, pool.members, pool.medians, groups)
    numbering = full_size_order(winners, groups.max() + 1)
    labels = relabel(winners, numbering)
    n_labels = int(labels.max()) + 1

    draw = pool.draw
    drawn_labels = labels[draw.positions]
    histograms = Histograms.of(_values(draw, markers), drawn_labels, draw.weights, n_labels)
    merges = find_merges(histograms, draw, pool, drawn_labels, np.eye(n_labels, dtype=bool))
    level = Level(labels, overlap(pool.members, labels, len(pool.sizes), n_labels), merges)
    return Consensus(
        populations=level,
        confidence=confidence(pool.members, labels, level.overlap, merges.same_mode),
        of_base_clusters=np.where(numbering[groups] < n_labels, numbering[groups], -1),
        predict=partial(_vote_again, pool.medians, groups, numbering),
        scan=scan,
    )


def _vote_again(
    medians: np.ndarray, groups: np.ndarray, numbering: np.ndarray, rows: Rows, members: np.ndarray
) -> np.ndarray:
    return relabel(vote(rows, members, medians, groups), numbering)


def _values(draw: Draw, markers: Rows | None) -> np.ndarray:
    """Return the drawn cells' values that clusters are described by. A missing value counts as the lowest."""
    if markers is None:
        return draw.X
    values = markers.take(draw.positions)
    is_finite = np.isfinite(values)
    return np.where(is_finite, values, np.min(values, axis=0, where=is_finite, initial=0))


def _fit_tree(rows: Rows, pool: Pool, estimator: PopulationTree, markers: Rows | None) -> Consensus:
    fitted = estimator.grow(rows, pool)
    tree, draw = fitted.tree, fitted.draw
    drawn_leaves = fitted.leaves[draw.positions]
    histograms = Histograms.of(_values(draw, markers), drawn_leaves, draw.weights, tree.n_leaves).of_nodes(tree)
    merges = find_merges(histograms, draw, pool, drawn_leaves, tree.holds())
    nodes = Nodes(tree, fitted.population_nodes, merges, histograms.expression(tree.n_leaves))

    in_leaves = overlap(pool.members, fitted.leaves, len(pool.sizes), tree.n_leaves)
    subsets = Level(fitted.leaves, in_leaves, merges[np.arange(tree.n_leaves)])
    labels = relabel(fitted.leaves, tree.label_leaves(nodes.of_populations))
    in_populations = np.ascontiguousarray(tree.sum_up(in_leaves.T)[nodes.of_populations].T)
    populations = Level(labels, in_populations, merges[nodes.of_populations])

    agreement = confidence(pool.members, labels, in_populations, populations.merges.same_mode)
    return Consensus(
        populations=populations,
        confidence=agreement * typicality(rows, labels, pool.medians, in_populations),
        of_base_clusters=in_populations.argmax(axis=1),
        predict=fitted.predict,
        subsets=subsets,
        nodes=nodes,
    )
