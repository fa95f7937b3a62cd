"""What a channel is, and what its values have been through."""

from ._antigens import MarkerFinder, antigen
from ._history import (
    HISTORY_COLUMNS,
    LINEAR,
    compensated,
    compensation_column,
    exported_compensated,
    is_transformed,
    last_transforms,
    recorded_history,
    transform_column,
    transform_record,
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
from ._spillover import NO_NUMBERS, format_spillover, looks_compensated, parse_spillover, spills
from ._values import ENOUGH_CELLS, looks_transformed, why_raw
