"""New cells as they would be on the scale of a corrected reference."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from scquorum._batches import Curves
from scquorum._inputs import Values, read_values
from scquorum._results import Correction, read_batches
from scquorum._rows import Rows
from scquorum._utils import InputError, logger


@dataclass(frozen=True)
class _CorrectedMatrix:
    """A matrix whose rows are corrected as they are read, so that it may stay on disk."""

    rows: Rows
    curves: Curves
    batches: np.ndarray
    columns: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.shape

    def __getitem__(self, span: slice) -> np.ndarray:
        values = Rows(self.rows.matrix[span], self.rows.columns).load().copy()
        self.curves.apply_in_place(values, self.batches[span], self.columns)
        return values


def on_reference_scale(new: Values, old: Values, seed: int, *, force: bool) -> Rows:
    """Return the new cells' rows, corrected if the reference's are and they don't share its scale."""
    stored = Correction.in_force(old.data)
    if stored is None or old.source.use_rep is not None or old.source.layer is not None:
        return new.rows
    own = Correction.in_force(new.data) if new.source.layer is None else None
    columns = np.flatnonzero(np.isin(old.names, stored.markers))
    if len(columns) == 0 or (own is not None and own.scale == stored.scale):
        return new.rows

    data = new.data
    # The stored curves are for measured values, so corrected ones are a batch like no other.
    batches = pd.Categorical.from_codes(np.zeros(data.n_obs, np.int8), ["of the new cells"])
    if own is None and stored.batch_key in data.obs:
        batches = read_batches(data, stored.batch_key)
    design = stored.design_of(data, batches, [])
    values = read_values(data, [new.names[column] for column in columns], new.source.layer, check=False)
    try:
        curves, _ = stored.curves_for(values, [old.names[column] for column in columns], design, [], seed)
    except InputError as error:
        if force:
            return new.rows
        raise InputError(
            f"The reference's batches were corrected, and the new cells can't be put on its scale. {error} "
            "`force=True` compares them as they are."
        ) from error
    logger.info("The new cells are compared on the corrected scale of the reference.")
    return Rows(_CorrectedMatrix(new.rows, curves, design.batches, columns))
