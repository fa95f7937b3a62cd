"""Names from marker definitions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from scquorum._adata import CONFIDENCE, FINE
from scquorum._inputs import Values, read_values
from scquorum._utils import encode, warn
from scquorum.phenotypes import Definitions, Identifier

from ._base import Derived, Resample, Result, param
from ._consensus import Consensus
from ._names import Names


@dataclass(kw_only=True, eq=False)
class Identification(Derived, Names):
    """The names of `tl.identify`, and what was learned of each marker. `source` is the panel that they were set in."""

    kind = "identify"
    default_key = "cell_type"
    refits = ("the marker levels by which populations were named",)
    gives_names = True

    rng: int = param()
    #: A row for each term of each definition.
    terms: pd.DataFrame
    #: For each marker of the definitions, the cuts that the user has fixed, or else NaN.
    fixed: np.ndarray
    gates: pd.DataFrame
    #: Notes of the built-in definitions that the panel couldn't resolve.
    unresolved: list[str]

    @classmethod
    def fit(
        cls,
        key: str,
        made_from: str,
        definitions: Definitions,
        fixed: np.ndarray,
        panel: Values,
        values: Values,
        clusters: Sequence[pd.Series | pd.Categorical],
        seed: int,
    ) -> Self:
        """Learn the cuts and name each cell. `values` are the panel's, and any other defining marker's."""
        identifier = Identifier(definitions, values.names, panel.names, fixed)
        gating = identifier.fit(values.rows, *(encode(column)[0] for column in clusters), seed=seed)
        codes, confidence = gating.predict(values.rows)
        for marker, verdict in gating.close_calls().items():
            warn(
                f"{marker!r} has one level, between the panel's negative and positive, and was taken as {verdict}. If "
                f"that is wrong, say which it is, as in `levels={{{marker!r}: '+'}}`."
            )
        result = cls(
            key=key,
            source=panel.source,
            made_from=made_from,
            rng=seed,
            populations=definitions.populations_table(),
            terms=definitions.terms_table(),
            fixed=fixed,
            gates=gating.cuts_table(),
            unresolved=[],
        )
        result.set_labels(definitions.labels(codes))
        result.columns[CONFIDENCE] = confidence
        return result

    def _own_markers(self) -> Sequence[str]:
        return [*super()._own_markers(), *self.terms["marker"]]

    def rerun(self, resample: Resample) -> Result:
        """Learn each marker's levels anew, from the rerun's clusters."""
        assert self.parent is not None and self.populations is not None
        earlier, labels = self._rerun_parent(resample)
        clusters = [labels]
        if isinstance(earlier, Consensus) and self.made_from == self.parent.key and FINE in earlier.pooled.columns:
            clusters.append(earlier.pooled.columns[FINE])
        definitions = Definitions.from_tables(self.populations, self.terms)
        panel = read_values(resample.data, like=self.source, check=False)
        values = panel.with_markers(definitions.markers)
        seed = resample.seed_or(self.rng)
        return self.fit(self.key, self.made_from, definitions, self.fixed, panel, values, clusters, seed)
