"""What one run of a pipeline hands back."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

#: The pipeline saw the observation and put it in no cluster.
NOISE = -1
#: The observation wasn't in the resample or, with `compare="assign"`, in the evaluation set.
NOT_DRAWN = -2
#: The observation was drawn, and a step filtered it out.
DROPPED = -3
#: The observation was drawn, and the run raised an error.
FAILED = -4

#: The arm in which every step is fitted again.
REFIT = "refit"
#: What the name of a frozen arm starts with.
FROZEN = "frozen:"


def frozen_arm(step: str | None) -> str:
    """Name the arm that is frozen through a step, or through none."""
    if step is None:
        return REFIT
    return FROZEN + step


@dataclass
class Notes:
    """What a run learned on the way to its labels, in types that JSON holds."""

    #: The values that the pipeline passed to `record`.
    recorded: dict[str, Any] = field(default_factory=dict)
    #: The parameter values that tuning steps chose.
    tuned: dict[str, Any] = field(default_factory=dict)
    #: The selected features of each modality ("" for an AnnData), and how many there were to choose from.
    selected: dict[str, list[str]] = field(default_factory=dict)
    n_candidates: dict[str, int] = field(default_factory=dict)
    #: Each estimate's value for each feature.
    estimates: dict[str, dict[str, float]] = field(default_factory=dict)
    #: What each estimator step read.
    inputs: dict[str, str] = field(default_factory=dict)
    #: For each node of a stored tree that the run repeats, the Jaccard index of its best match in the run's own.
    node_jaccard: list[float] = field(default_factory=list)

    def select(self, modality: str, names: list[str], n_candidates: int) -> None:
        """Note that a step selected `names` from `n_candidates` features.

        A later selection replaces an earlier one only if it is a subset of it. Otherwise it was made among derived
        features, such as principal components, and says nothing about the original ones.
        """
        earlier = self.selected.get(modality)
        if earlier is not None and not set(names) <= set(earlier):
            return
        self.selected[modality] = names
        self.n_candidates.setdefault(modality, n_candidates)


@dataclass
class Run:
    """A label code for every observation of the original data, and the run's records."""

    labels: np.ndarray
    n_obs: int
    notes: Notes
    seconds: float = 0.0
    failed_step: str = ""
    error: str = ""
    warnings: list[str] = field(default_factory=list)
    #: The name of each cluster, if the pipeline gives names that mean the same in every run.
    names: list[str] | None = None

    def copy(self) -> "Run":
        """Return a run that can go on by itself. Steps replace a note's entries, and never change one."""
        notes = Notes(**{name: entries.copy() for name, entries in vars(self.notes).items()})
        return replace(self, labels=self.labels.copy(), notes=notes, warnings=list(self.warnings))

    @property
    def n_clusters(self) -> int:
        """The number of clusters, which are numbered from 0."""
        return max(0, int(self.labels.max()) + 1)
