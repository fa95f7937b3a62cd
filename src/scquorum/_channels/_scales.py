"""Between a channel's transformed values and the instrument's own units."""

import re
from dataclasses import dataclass

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike

from ._history import is_transformed, last_transforms, transforms


@dataclass(frozen=True)
class ChannelScale:
    """An arcsinh with a cofactor, or a logicle with its parameters."""

    cofactor: float = np.nan
    logicle: dict[str, float] | None = None

    def to_raw(self, values: ArrayLike) -> np.ndarray:
        """Undo the transform."""
        if self.logicle is None:
            return self.cofactor * np.sinh(values)
        return self._by_flowutils("logicle_inverse", values)

    def from_raw(self, values: ArrayLike) -> np.ndarray:
        """Apply it."""
        if self.logicle is None:
            return np.arcsinh(np.divide(values, self.cofactor))
        return self._by_flowutils("logicle", values)

    def _by_flowutils(self, name: str, values: ArrayLike) -> np.ndarray:
        from flowutils import transforms

        values = np.array(values, dtype=float)
        is_finite = np.isfinite(values)
        if is_finite.any():
            values[is_finite] = getattr(transforms, name)(values[is_finite], channel_indices=None, **self.logicle or {})
        return values


def channel_scales(adata: AnnData, layer: str | None) -> dict[str, ChannelScale]:
    """Return the scale of each channel that has had one transform, of ours."""
    history = transforms(adata, layer)
    last = last_transforms(adata, layer)
    scales = {}
    for position in np.flatnonzero(is_transformed(history)):
        name, cofactor = str(adata.var_names[position]), last["cofactor"].iloc[position]
        if np.isfinite(cofactor):
            scales[name] = ChannelScale(float(cofactor))
        elif re.fullmatch(r"logicle\([^()]*\)", history[position]):
            parameters = re.findall(r"\b([twma])=([^,)]+)", history[position])
            scales[name] = ChannelScale(logicle={key: float(value) for key, value in parameters})
    return scales
