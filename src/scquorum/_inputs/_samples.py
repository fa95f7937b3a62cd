"""What the samples of an object are."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from scquorum._adata import Data, group_codes, obs_column
from scquorum._utils import InputError, count, listing, without_unused


class _Default(str):
    """A column that the user hasn't named, and that an object may therefore lack."""


#: The default `sample_key`.
SAMPLE = _Default("sample")


@dataclass(frozen=True)
class SampleTable:
    """Each cell's sample, and the columns of `obs` that describe whole samples."""

    data: Data
    key: str
    #: Each cell's position among the `names`.
    codes: np.ndarray
    names: pd.Index

    @classmethod
    def of(cls, data: Data, sample_key: str, argument: str = "sample_key") -> "SampleTable":
        """Read the samples for a function that can't do without."""
        codes, names = group_codes(data, sample_key, argument)
        return cls(data, str(sample_key), codes, pd.Index(names, name=str(sample_key)))

    @classmethod
    def find(cls, data: Data, sample_key: str | None = SAMPLE) -> "SampleTable | None":
        """Read the samples for a function that uses them where there are any.

        By default there are none if the column is missing or, as in a cohort, each row is its own. Rows in which it is
        empty are then one more sample.
        """
        if not isinstance(sample_key, _Default):
            return None if sample_key is None else cls.of(data, sample_key)
        if sample_key not in data.obs:
            return None
        samples = without_unused(data.obs[sample_key])
        codes, names = samples.codes, [str(name) for name in samples.categories]
        if len(names) == np.count_nonzero(codes >= 0):
            return None
        if codes.min() < 0:
            codes, names = codes.astype(np.intp) % (len(names) + 1), [*names, "nan"]
        return cls(data, str(sample_key), codes, pd.Index(names, name=str(sample_key)))

    def __len__(self) -> int:
        return len(self.names)

    @property
    def sizes(self) -> np.ndarray:
        """Each sample's number of cells."""
        return count(self.codes, len(self))

    def constant_columns(self) -> list[str]:
        """Name the other columns of `obs` that have one value in each sample."""
        others = [str(name) for name in self.data.obs if name != self.key]
        return [name for name in others if len(self._samples_that_vary(self.data.obs[name])) == 0]

    def column(self, name: str, argument: str) -> Any:
        """Return each sample's value in the `obs` column that the argument called `argument` names."""
        column = obs_column(self.data, name, argument)
        mixed = self._samples_that_vary(column)
        if len(mixed):
            raise InputError(
                f"`obs[{name!r}]` has more than one value in the sample {listing(self.names[mixed])}, but must "
                f"describe whole samples, as [{listing(self.constant_columns())}] do. If those are a donor's several "
                "samples, pass a `sample_key` that tells them apart."
            )
        return column.array[self._one_cell_of_each()]

    def _one_cell_of_each(self) -> np.ndarray:
        cells = np.empty(len(self), np.intp)
        cells[self.codes] = np.arange(len(self.codes))
        return cells

    def _samples_that_vary(self, column: pd.Series) -> np.ndarray:
        levels, _ = pd.factorize(column)
        return np.unique(self.codes[levels != levels[self._one_cell_of_each()][self.codes]])
