"""What a channel is, and what its values have been through."""

from ._antigens import MarkerFinder, antigen
from ._history import (
    LINEAR,
    cofactors,
    compensated,
    compensation_column,
    exported_compensated,
    is_transformed,
    recorded_history,
    transform_column,
    transforms,
)
from ._judge import INSTRUMENT, MARKER, MAX_CHANNELS, STAIN, Channel, Verdict, described, judge, judge_names
from ._kinds import (
    KIND_COLUMN,
    N_JUDGED,
    REASON_COLUMN,
    channel_kinds,
    default_markers,
    measured_markers,
    state_markers,
    verdicts,
)
from ._names import is_detector, mass_of, names_an_antigen
from ._probe import probe
from ._spillover import NO_NUMBERS, looks_compensated, parse_spillover, spills
from ._values import ENOUGH_CELLS, looks_transformed, refuse_not_finite, why_raw

__all__ = [
    "ENOUGH_CELLS",
    "INSTRUMENT",
    "KIND_COLUMN",
    "LINEAR",
    "MARKER",
    "MAX_CHANNELS",
    "NO_NUMBERS",
    "N_JUDGED",
    "REASON_COLUMN",
    "STAIN",
    "Channel",
    "MarkerFinder",
    "Verdict",
    "antigen",
    "channel_kinds",
    "cofactors",
    "compensated",
    "compensation_column",
    "default_markers",
    "described",
    "exported_compensated",
    "is_detector",
    "is_transformed",
    "judge",
    "judge_names",
    "looks_compensated",
    "looks_transformed",
    "mass_of",
    "measured_markers",
    "names_an_antigen",
    "parse_spillover",
    "probe",
    "recorded_history",
    "refuse_not_finite",
    "spills",
    "state_markers",
    "transform_column",
    "transforms",
    "verdicts",
    "why_raw",
]
