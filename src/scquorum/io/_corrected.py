"""Corrected values, taken back to the linear scale of a file."""

from dataclasses import dataclass

import numpy as np
from anndata import AnnData

from scquorum._adata import FileRecord
from scquorum._channels import ChannelScale, channel_scales
from scquorum._inputs import read_values
from scquorum._results import UNCORRECTED, Correction
from scquorum._rows import Rows
from scquorum._utils import InputError, listing

#: The share of a channel's largest value by which a transform and its inverse may err in single precision.
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class CorrectedValues:
    """The corrected markers of an object, and the measured ones, which show that the way back is right."""

    batch_key: str
    markers: list[str]
    channels: list[str]
    scales: dict[str, ChannelScale]
    corrected: Rows
    measured: Rows

    @classmethod
    def of(cls, adata: AnnData) -> "CorrectedValues":
        """Read them, or refuse an object that has none."""
        correction = Correction.in_force(adata)
        if correction is None or UNCORRECTED not in adata.layers:
            raise InputError(f"`corrected=True` needs `scq.pp.correct_batches`, and its layer {UNCORRECTED!r}.")
        if correction.record.changed_values():
            raise InputError("`X` has changed since the batches were corrected, so it has no values of a file's scale.")
        markers = [name for name in correction.markers if name in adata.var_names]
        channels = list(adata.var.get("channel", adata.var_names.to_series())[markers])
        corrected, measured = (read_values(adata, markers, layer, check=False).rows for layer in (None, UNCORRECTED))
        return cls(correction.batch_key, markers, channels, channel_scales(adata, None), corrected, measured)

    def replace(self, block: np.ndarray, rows: np.ndarray, record: FileRecord) -> None:
        """Put the corrected values in a block of a file's events, which are these rows of the object."""
        if record.columns is None:
            raise InputError("The object doesn't record how the files' channels were matched. Read the files again.")
        position_of = dict(zip(record.columns["channel"], record.columns["position"], strict=True))
        position_of |= record.columns["position"].to_dict()
        pairs = zip(self.markers, self.channels, strict=True)
        positions = np.array([position_of.get(marker, position_of.get(channel, -1)) for marker, channel in pairs])

        in_file = block[:, positions]
        errors = np.abs(self._linear(self.measured, rows) - in_file).max(axis=0)
        is_other = (errors > _TOLERANCE * (1 + np.abs(in_file).max(axis=0))) | (positions < 0)
        if is_other.any():
            raise InputError(
                f"The values of {listing(np.array(self.markers)[is_other])} can't be taken back to the scale of the "
                "files. That needs `scq.pp.compensate`, and `scq.pp.arcsinh` or `scq.pp.logicle`, and no other change."
            )
        block[:, positions] = self._linear(self.corrected, rows)

    def _linear(self, values: Rows, rows: np.ndarray) -> np.ndarray:
        result = values.take(rows).astype(float)
        for column, marker in enumerate(self.markers):
            if marker in self.scales:
                result[:, column] = self.scales[marker].to_raw(result[:, column])
        return result
