"""What reruns found, and the results that are made from that."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from scquorum._adata import Data, FieldChange
from scquorum._utils import InputError, MissingResultError, StaleResultError, check_choice, listing

from ._base import Result, Stage, param
from ._names import Names

#: What follows the key in the names of its `obs` column of scores and its `obsm` entry of all runs' labels.
SCORE, RUN_LABELS = "_score", "_labels"


@dataclass(frozen=True)
class NodeMatches:
    """The Jaccard index of each node's best match in each run, for the tree with this identity."""

    tree: str
    jaccard: np.ndarray


@dataclass(kw_only=True, eq=False)
class Stability(Result):
    """The tables of `tl.stability`, which `get.StabilityResult` describes."""

    kind = "stability"
    is_assessment = True

    #: The key of the result that was rerun, and the column of labels that was assessed in place of its own.
    pipeline: str | None = param(default=None)
    reference: str | None = param(default=None)
    unit_key: str | None = param()
    rng: int = param()
    #: The facts about the design that the arguments don't give.
    design: dict[str, Any]
    runs: pd.DataFrame
    pairs: pd.DataFrame
    jaccard: pd.DataFrame
    sizes: pd.DataFrame
    selected: pd.DataFrame
    features: pd.DataFrame
    selection: pd.DataFrame
    estimates: pd.DataFrame
    null: pd.DataFrame
    #: Arms x clusters x clusters, and the size of each of those clusters.
    coclustering: np.ndarray
    reference_sizes: np.ndarray
    nodes: NodeMatches | None = None

    @classmethod
    def load(cls, data: Data, key: str) -> Self:
        """Return the reruns, unless they would vouch for later labels. A sweep stands for its chosen candidate."""
        sweep = Sweep.find(data, key)
        result = super().load(data, key if sweep is None else sweep.chosen_key())
        result.check_rows()
        result.check_inputs(strict=True)
        result.check_values(strict=False)
        return result

    def stages(self) -> list[Stage]:
        """Return those of the labels that were assessed."""
        column = self.reference or self.pipeline
        assessed = None if column is None or self.record.changed_inputs() else Result.behind(self.data, column)
        return super().stages() if assessed is None else assessed.stages()

    def run_labels(self, arm: str) -> np.ndarray:
        """Return the label codes of one arm, observations x runs. Negative codes are named in `scquorum.stability`."""
        arms = self.runs["arm"]
        check_choice("arm", arm, list(arms.unique()))
        name = self.key + RUN_LABELS
        if name not in self.data.obsm:
            raise MissingResultError(f"`obsm[{name!r}]` has been removed. {self.renewal}.")
        columns = np.flatnonzero(arms == arm)
        return np.asarray(self.data.obsm[name])[:, columns[0] : columns[-1] + 1]

    def names_in_runs(self, arm: str, key: str) -> dict[int, list[str]] | None:
        """Return the present names of each run's clusters, if the runs gave the names in `obs[key]` themselves."""
        naming = Names.nested_in(self.data, key)
        if naming is None or self.pipeline != key:
            return None
        renamed = naming.present_names()
        sizes = self.sizes[self.sizes["arm"] == arm]
        return {run: [renamed.get(name, name) for name in names] for run, names in sizes.groupby("run")["cluster"]}

    def cluster_names(self) -> list[str]:
        """Name the all-data clusters, largest first. If they are the assessed labels, a renaming of either counts."""
        are_assessed = self.design["ari_stored"] == 1 or self.reference is not None
        if are_assessed and self.record.change(self.key) is not FieldChange.RENAMED:
            return list(self.record.names(self.record.lineage.inputs[0]).values())
        return list(self.record.names(self.key).values())


@dataclass(kw_only=True, eq=False)
class Sweep(Result):
    """The comparison of `tl.sweep`. Each candidate has a `Stability` of its own."""

    kind = "sweep"
    is_assessment = True

    candidates: pd.DataFrame

    def chosen_key(self) -> str:
        """Return the key of the chosen candidate's reruns."""
        keys = self.candidates["key"]
        if not self.candidates["chosen"].any():
            raise InputError(f"The sweep {self.key!r} chose no candidate. Pass one's key: {listing(keys)}.")
        return keys[self.candidates["chosen"]].iloc[0]


@dataclass(kw_only=True, eq=False)
class ConsensusPartition(Result):
    """The clusters of `tl.consensus_partition`."""

    kind = "consensus_partition"
    default_key = "consensus"

    made_from: str = param("key")

    def reruns(self) -> Stability:
        """Return the very runs that it was made from."""
        if not any(self.record.is_made_from(parent) for parent in self.record.parents):
            raise StaleResultError(
                f"{self.key!r} was made from earlier runs of {self.made_from!r}, whose selections are gone. "
                f"{self.renewal}."
            )
        return Stability.load(self.data, self.made_from)
