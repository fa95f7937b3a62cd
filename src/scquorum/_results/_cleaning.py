"""What `pp.clean` removed, and enough of the events to show why."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._cleaning import STEPS
from scquorum._inputs import SAMPLE, SampleTable

from ._base import Result

#: The column of `obs` that marks events instead of removing them.
REMOVED_AS = "removed_as"
#: A sample is named if it loses this share of its events more than the others, and this many standard deviations.
_FAR_MORE, _Z = 0.15, 4


@dataclass
class StepView:
    """Some of the events that reached a step, on the axes of its gate."""

    #: Its columns `x`, `y` and `removed`. For time, a row is a bin of one channel, which `channel` names.
    points: pd.DataFrame
    x: str
    y: str
    #: "x" or "y", the axis that is cut, or "".
    cut_on: str = ""
    #: The axes that show light scatter, which is plotted on a linear scale.
    scatter_on: str = ""


@dataclass(kw_only=True, eq=False)
class Cleaning(Result):
    """The record of `pp.clean`."""

    kind = "clean"
    namespace = "pp"
    default_key = "cleaning"

    #: Samples x steps: the events removed, and the cuts. A step that was skipped has NaN.
    removed: pd.DataFrame
    cuts: pd.DataFrame
    #: Each sample's events before.
    n_events: list[int]
    #: Why a step was skipped, by its name.
    skipped: dict[str, str]
    #: The steps whose events are gone, and not only marked.
    applied: list[str]
    views: dict[str, StepView]

    @classmethod
    def of_these_events(cls, adata: AnnData) -> "Cleaning | None":
        """Return the record of an earlier removal, unless a sample has more events than that one left it."""
        earlier = cls.find(adata, cls.default_key)
        if earlier is None or not earlier.applied or earlier.sample_column not in (None, SAMPLE, *adata.obs):
            return None
        table = SampleTable.find(adata, earlier.sample_column)
        n_events = pd.Series({"all": adata.n_obs}) if table is None else pd.Series(table.sizes, table.names)
        n_left = earlier.n_events - earlier.removed[earlier.applied].sum(axis=1)
        return earlier if (n_events <= n_left.reindex(n_events.index, fill_value=0)).all() else None

    @property
    def sample_column(self) -> str | None:
        """The `sample_key` of its call."""
        column = self.arguments.get("sample_key")
        return SAMPLE if column == SAMPLE else column

    def add(self, earlier: "Cleaning") -> None:
        """Count in what an earlier call removed, so that the record is still of the events as they were read."""
        samples = self.removed.index
        self.n_events = pd.Series(earlier.n_events, earlier.removed.index)[samples].tolist()
        for step in earlier.applied:
            n_more = self.removed[step] if step in self.applied else 0
            self.removed[step] = earlier.removed.loc[samples, step] + n_more
            self.skipped.pop(step, None)
            if step not in self.applied:
                self.cuts[step], self.views[step] = earlier.cuts.loc[samples, step], earlier.views[step]
                self.applied.append(step)
        steps = [step for step in STEPS if step in self.removed]
        self.removed, self.cuts = self.removed[steps], self.cuts[steps]

    @property
    def outliers(self) -> list[str]:
        """The samples that lost far more than the others. Of few, the lower median stands for those."""
        shares = self.removed.sum(axis=1) / self.n_events
        typical = np.quantile(shares, 0.5, method="lower")
        sd = np.quantile(np.abs(shares - typical), 0.5, method="lower") / 0.6745
        return list(shares.index[shares - typical > max(_FAR_MORE, _Z * sd)])
