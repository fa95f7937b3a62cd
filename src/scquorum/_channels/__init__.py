"""What a channel is, and whether its values are ready to cluster."""

from ._antigens import MarkerFinder
from ._history import (
    LINEAR,
    compensated,
    compensation_column,
    exported_compensated,
    is_transformed,
    looks_transformed,
    recorded_history,
    transform_column,
    transforms,
)
from ._kinds import INSTRUMENT, KIND_COLUMN, MARKER, MAX_CHANNELS, STAIN, channel_kinds, default_markers, var_kinds
from ._values import refuse_not_finite, refuse_raw

__all__ = [
    "INSTRUMENT",
    "KIND_COLUMN",
    "LINEAR",
    "MARKER",
    "MAX_CHANNELS",
    "STAIN",
    "MarkerFinder",
    "channel_kinds",
    "compensated",
    "compensation_column",
    "default_markers",
    "exported_compensated",
    "is_transformed",
    "looks_transformed",
    "recorded_history",
    "refuse_not_finite",
    "refuse_raw",
    "transform_column",
    "transforms",
    "var_kinds",
]
