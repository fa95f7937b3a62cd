"""Labels that were carried over from a reference."""

from dataclasses import dataclass

from scquorum._utils import InputError

from ._base import Resample, Result
from ._names import Names


@dataclass(kw_only=True, eq=False)
class Transfer(Names):
    """The labels of `tl.ingest`."""

    kind = "ingest"
    gives_names = True

    n_reference: int

    def _parent_to_rerun(self) -> None:
        if "" not in self.columns:
            raise InputError(f"`obs[{self.key!r}]` is gone. {self.renewal}.")

    def rerun(self, resample: Resample) -> Result:
        """Keep each cell's label, which depends on that cell and the reference alone."""
        again = Transfer(key=self.key, n_reference=self.n_reference)
        again.columns = {suffix: labels[resample.rows] for suffix, labels in self.columns.items()}
        return again
