"""Another cut of a tree of populations."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from scquorum._adata import Checksums
from scquorum._utils import relabel

from ._base import Resample, Result, Stage, param
from ._consensus import Consensus, Pooled
from ._consensus_tables import Level
from ._refinement import Refinement, with_new_labels


@dataclass(frozen=True)
class ChosenNodes:
    """The node of each cluster, and the cluster of each leaf."""

    populations: np.ndarray
    population_of_leaf: np.ndarray


@dataclass(kw_only=True, eq=False)
class Cut(Refinement):
    """The clusters of `tl.cut`."""

    kind = "cut"

    #: A number of clusters, or the names of nodes.
    asked: int | list[str] = param("nodes")
    tree: ChosenNodes

    @classmethod
    def fit(cls, key: str, run: Consensus, nodes: int | np.ndarray, labels: pd.Categorical | None) -> Self:
        """Cut at a number of clusters, or so as to have some nodes. Cells outside the tree keep their `labels`."""
        pooled = run.pooled
        shape, table = pooled.shape, pooled.nodes.nodes
        chosen = shape.cut(nodes) if isinstance(nodes, int) else shape.completed(nodes, run.populations)
        chosen = chosen[np.lexsort((-chosen, -table["size"].to_numpy()[chosen]))]
        suffixes = range(len(chosen)) if isinstance(nodes, int) else table.index[chosen]
        names = [f"{pooled.prefix}{suffix}" for suffix in suffixes]

        population_of_leaf = shape.label_leaves(chosen)
        level = Level(
            clusters=table.iloc[chosen][["size"]].set_axis(names),
            overlap=shape.sum_up(pooled.levels["fine"].overlap.T)[chosen].T.copy(),
            parted=pooled.nodes.parted[chosen],
            mixed_on=pooled.nodes.mixed_on[chosen],
        )
        cut = cls(
            key=key,
            source=pooled.source,
            made_from=run.key,
            refines_consensus=True,
            asked=nodes if isinstance(nodes, int) else list(table.index[nodes]),
            levels={"coarse": level},
            tree=ChosenNodes(chosen, population_of_leaf),
        )
        cut.parent = run

        numbers = relabel(pooled.leaves, population_of_leaf)
        if labels is None:
            cut.columns = {"": pd.Categorical.from_codes(numbers, names)}
        else:
            cells = np.flatnonzero(numbers >= 0)
            cut.columns = {"": with_new_labels(labels, cells, numbers[cells], names, in_place=False)}
        return cut

    @classmethod
    def like(cls, pooled: Pooled, nodes: np.ndarray, again: Consensus, rows: np.ndarray) -> Self:
        """Cut a rerun on these rows at the nodes that hold the same cells as some of a stored tree.

        That stands in for the eye of whoever chose them. Where two matches overlap, the better one counts.
        """
        matches, jaccard = pooled.matches(again.pooled, rows)
        holds = again.pooled.shape.holds()
        chosen: list[int] = []
        for node in nodes[np.argsort(-jaccard[nodes], kind="stable")]:
            if jaccard[node] > 0 and not (holds[chosen] & holds[matches[node]]).any():
                chosen.append(matches[node])
        return cls.fit("", again, np.array(chosen, dtype=np.intp), again.columns[""])

    @property
    def pooled(self) -> Pooled:
        """The run that grew the tree."""
        refined = self.refined()
        assert refined is not None
        return refined.pooled

    @property
    def populations(self) -> np.ndarray:
        """The node that each of its clusters is."""
        return self.tree.populations

    def check_values(self, *, strict: bool, known: Checksums | None = None) -> bool:
        """Check the values of the tree, since it read none itself."""
        return self.pooled.check_values(strict=strict, known=known)

    @property
    def follows_a_choice(self) -> bool:
        """Whether the user chose nodes, and not a number."""
        return not isinstance(self.asked, int | np.integer)

    def stages(self) -> list[Stage]:
        """Return those of the run that was cut."""
        return super().stages() if self.parent is None else self.parent.stages()

    def _parent_to_rerun(self) -> Result | None:
        return self.refined()

    def rerun(self, resample: Resample) -> Result:
        """Cut the rerun's tree at the same number of clusters, or at the matching nodes."""
        earlier, labels = self._rerun_parent(resample)
        if not isinstance(earlier, Consensus):  # the resample had none of the cells that were subclustered
            return earlier
        if isinstance(self.asked, int | np.integer):
            return self.fit(self.key, earlier, min(int(self.asked), earlier.pooled.shape.n_leaves), labels)
        return self.like(self.pooled, self.pooled.nodes.nodes.index.get_indexer(self.asked), earlier, resample.rows)
