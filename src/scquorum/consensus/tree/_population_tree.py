"""The default consensus, as an estimator."""

import numbers
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin

from scquorum._rows import Rows, nearest_centre
from scquorum._utils import InputError, Seed, as_seed, check_count, encode, full_size_order, relabel, size_order
from scquorum.cluster import validated_rows
from scquorum.consensus.paper import ImportanceSample, Pool, vote

from ._classifier import LeafClassifier, choose_voters
from ._cohort import subtype_groups
from ._cutting import TreeCutter
from ._histograms import Histograms
from ._joining import GroupStatistics, Separation
from ._leaves import find_blocks, fit_leaves, group_medians, join_small_blocks, most_leaves
from ._scaling import Scaling
from ._tree import Tree

_MOST_LEAVES = 1000
#: Data with more columns than this is no panel of markers, each of which was chosen to part populations.
_PANEL_SIZE = 60
#: In a small cohort, this share of the rows is a population even if it is fewer than `min_cells`.
_SHARE_OF_COHORT = 0.05


@dataclass(frozen=True)
class FittedTree:
    """A tree whose leaves and populations are both numbered by falling size."""

    tree: Tree
    #: The node of each population.
    population_nodes: np.ndarray
    #: Each cell's leaf.
    leaves: np.ndarray
    sample: ImportanceSample
    classifier: LeafClassifier
    #: The label of the population of each of the classifier's leaves.
    label_of_classifier_leaf: np.ndarray

    def predict(self, rows: Rows, members: np.ndarray) -> np.ndarray:
        """Return the population of further cells, from their base clusters."""
        return relabel(self.classifier.leaves(rows, members), self.label_of_classifier_leaf)


class PopulationTree(ClusterMixin, BaseEstimator):
    r"""Combine partitions into one tree of populations. This is what :func:`scquorum.tl.geowave` does by default.

    To change a constant there, pass this estimator as `metaclusterer`.

    Parameters
    ----------
    separation
        Two groups are different populations if they are more separate than this. Lower it for more populations.
    marker_step
        A population is divided if a marker has two modes in it, this share of the panel's step from negative to
        positive apart, and the base methods mostly keep them apart.
    valley_power, overlap_power
        How much a valley between two groups, and the base partitions' keeping them apart, add to their separation.
    small_share
        A group with less than this share of the cells, or with under 40, has to be further away to stay apart.
    size_power
        So does a group that is larger than that, by this much: splitting a large cloud is the costlier mistake.
    min_cells
        The fewest cells that can be a population, or 5% of all if that is fewer. Copies of a row count as one.
    max_leaves
        The most leaves. There are no more than base clusters, or than one for each ten cells.
    random_state
        The seed of the sample of cells on which the tree is shaped.

    Attributes
    ----------
    labels_, fine_labels_
        Each cell's population and its leaf, both numbered by falling size.
    n_clusters_
        The number of populations.
    children_, separations_
        The two nodes of each merge, numbered as in SciPy with the leaves first, and its height.
    marker_weights_
        The weight of each marker in distances.

    See Also
    --------
    GeoWaVe : Also runs the base methods.

    Notes
    -----
    1. **Weigh** each marker by how well it parts the base clusters.
    2. **Meta-cluster** the base clusters' geometric medians into leaves, and centre each on its cells.
    3. **Join** the two least separate groups, again and again. For a distance d between their centres, a valley of
       relative density v, an overlap o in the base partitions, and a factor f for the smaller one's size, that is

       .. math:: f \, d \; v^{-\mathrm{valley\_power}} \; o^{-\mathrm{overlap\_power}}

    4. **Cut** the tree at `separation`. What a marker or every partition keeps apart isn't joined, and one cloud
       isn't cut. Where the base methods have found a cohort's subtypes, the populations are those.
    5. **Vote.** Each cell's base clusters and its leaf vote for their populations, weighted by their nearness.

    Examples
    --------
    >>> import numpy as np, scquorum as scq
    >>> from sklearn.cluster import KMeans
    >>> X = scq.datasets.simulate(1000, n_populations=3).X
    >>> partitions = np.column_stack([KMeans(k, random_state=0).fit_predict(X) for k in (8, 12)])
    >>> scq.consensus.PopulationTree().fit(X, partitions).n_clusters_
    3
    """

    def __init__(
        self,
        separation: float = 0.67,
        *,
        marker_step: float = 0.45,
        valley_power: float = 0.9,
        overlap_power: float = 0.2,
        small_share: float = 0.004,
        size_power: float = 0.12,
        min_cells: int = 5,
        max_leaves: int = 100,
        random_state: Seed = 0,
    ) -> None:
        self.separation = separation
        self.marker_step = marker_step
        self.valley_power = valley_power
        self.overlap_power = overlap_power
        self.small_share = small_share
        self.size_power = size_power
        self.min_cells = min_cells
        self.max_leaves = max_leaves
        self.random_state = random_state

    def fit(self, X: Any, partitions: Any) -> Self:
        """Build the tree, and label every cell.

        Parameters
        ----------
        X
            Cells x markers.
        partitions
            Labels, as cells x partitions. NaN and -1 abstain.

        Returns
        -------
        The fitted estimator.
        """
        rows = validated_rows(self, X, reset=True)
        labels = np.asarray(partitions)
        if labels.ndim not in (1, 2) or len(labels) != len(rows):
            raise InputError(f"`partitions` must be {len(rows):,} cells x partitions, not {labels.shape}.")
        codes = [encode(column)[0] for column in labels.reshape(len(rows), -1).T]
        fitted = self.grow(rows, Pool.of(rows, codes))

        self.fine_labels_ = fitted.leaves.astype(np.int32)
        self.labels_ = fitted.tree.label_leaves(fitted.population_nodes)[fitted.leaves].astype(np.int32)
        self.n_clusters_ = len(fitted.population_nodes)
        self.children_ = fitted.tree.children
        self.separations_ = fitted.tree.heights
        self.marker_weights_ = fitted.classifier.scaling.weights
        return self

    def fit_predict(self, X: Any, partitions: Any) -> np.ndarray:
        """Build the tree, and return each cell's population. The arguments are those of `fit`."""
        return self.fit(X, partitions).labels_

    def grow(self, rows: Rows, pool: Pool) -> FittedTree:
        """Run the five stages on base clusters that are pooled already.

        :meta private:
        """
        self._check_parameters()
        seed = as_seed(self.random_state)
        sample = pool.draw if seed == 0 else ImportanceSample.of(rows, pool.members, pool.sizes, seed)
        min_cells = min(self.min_cells * sample.copies_per_row(), max(2, _SHARE_OF_COHORT * len(rows)))

        # 1. Weigh the markers.
        scaling = Scaling.of(sample, pool, min_cells)
        cells = scaling(sample.X)
        medians = scaling(pool.medians)

        # 2. Meta-cluster the medians into leaves, none of which reaches across what every partition keeps apart.
        subtypes = subtype_groups(pool)
        blocks = join_small_blocks(
            find_blocks(sample, pool) if subtypes is None else subtypes, medians, pool, min_cells
        )
        n_blocks = int(blocks.max()) + 1
        groups = group_medians(medians, pool, blocks, min(self.max_leaves, max(most_leaves(sample), n_blocks)))
        if n_blocks > self.max_leaves:
            blocks = groups
        block_of_cell = vote(Rows(cells), sample.members, medians, blocks)
        centres, leaf_blocks, leaf_of_cell = fit_leaves(
            cells, sample.weights, block_of_cell, medians, pool, groups, blocks
        )

        # 3 and 4. Join them, and cut.
        n_base = len(pool.sizes)
        statistics = GroupStatistics(sample, scaling, leaf_of_cell, n_base, len(centres), seed)
        # Partitions that keep two groups apart are evidence only if they could have done otherwise.
        is_on_a_grid = sample.is_on_a_grid()
        agree_by_chance = pool.members.shape[1] == 1 or sample.X.shape[1] == 1  # one partition, or one marker's gaps
        overlap_power = 0 if is_on_a_grid else self.overlap_power
        kept_apart = np.zeros_like(leaf_blocks) if is_on_a_grid or agree_by_chance else leaf_blocks
        rule = Separation(self.valley_power, overlap_power, self.small_share, self.size_power, min_cells)
        histograms = None
        if sample.X.shape[1] <= _PANEL_SIZE:
            histograms = Histograms.of(sample.X, leaf_of_cell, sample.weights, len(centres))
        cutter = TreeCutter(statistics, rule, histograms, self.separation, self.marker_step)
        cut = cutter.grow_tree(kept_apart) if subtypes is None else cutter.grow_tree(leaf_blocks, are_whole=True)
        tree, n_populations = cut.tree, cut.n_populations
        leaf_populations = tree.label_leaves(tree.cut(n_populations))

        # 5. Vote.
        overlap = sample.overlap(leaf_populations[leaf_of_cell], n_base, n_populations)
        populations = np.where(
            overlap.any(axis=1), overlap.argmax(axis=1), leaf_populations[nearest_centre(medians, centres)]
        )
        classifier = LeafClassifier(
            scaling, medians, blocks, populations, choose_voters(overlap), centres, leaf_blocks, leaf_populations
        )
        leaves = relabel(classifier.leaves(rows, pool.members), tree.one_leaf_for_each(cut.undivided))
        return _numbered_by_size(tree, classifier, leaves, sample)

    def _check_parameters(self) -> None:
        for name in ("separation", "marker_step", "valley_power", "overlap_power", "small_share", "size_power"):
            value = getattr(self, name)
            if not isinstance(value, numbers.Real) or not 0 <= float(value) < np.inf:
                raise InputError(f"`{name}` must be a number of at least 0, not {value!r}.")
        check_count("min_cells", self.min_cells)
        if check_count("max_leaves", self.max_leaves) > _MOST_LEAVES:
            raise InputError(f"`max_leaves` may be up to {_MOST_LEAVES:,}, since all pairs of leaves are compared.")


def _numbered_by_size(
    tree: Tree, classifier: LeafClassifier, leaves: np.ndarray, sample: ImportanceSample
) -> FittedTree:
    """Order the leaves and the populations by falling size, and prune those that won no cell."""
    n_populations = int(classifier.leaf_populations.max()) + 1
    population_numbers = full_size_order(relabel(leaves, classifier.leaf_populations), n_populations)
    label_of_leaf = population_numbers[classifier.leaf_populations]

    leaf_numbers = size_order(leaves, tree.n_leaves)
    is_kept = leaf_numbers >= 0
    tree = tree.with_leaves(leaf_numbers)
    label_of_kept_leaf = np.empty(tree.n_leaves, np.intp)
    label_of_kept_leaf[leaf_numbers[is_kept]] = label_of_leaf[is_kept]

    nodes = tree.cut(int(label_of_kept_leaf.max()) + 1)
    first_leaves = tree.holds()[nodes].argmax(axis=1)
    nodes = nodes[np.argsort(label_of_kept_leaf[first_leaves])]
    return FittedTree(tree, nodes, relabel(leaves, leaf_numbers), sample, classifier, label_of_leaf)
