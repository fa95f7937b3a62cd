"""The one judge of what kind of channel a column is. It weighs the evidence in order, and the name last."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from scquorum._utils import MOST_SUBJECTS, is_cohort

from . import _names as names
from ._channel import INSTRUMENT, MARKER, MAX_CHANNELS, STAIN, Channel, Verdict
from ._detectors import once_for_each_detector, with_raw_spectra
from ._patterns import CONSTANT, COUNTER, Events
from ._tags import mass_of

#: Words in a `$PnTYPE` that mean no stain is measured. It is an enumeration only since FCS 3.2.
_INSTRUMENT_TYPES = ("scatter", "time", "index", "classification", "volume")
_SEVERAL = 3
_MASSES = range(75, 210)
#: A panel has known antigens in this share of its columns or more.
_OF_A_PANEL = 0.25
#: Fewer rows are no cohort, whatever their shape.
_LEAST_SUBJECTS = 10

_DEFAULT = Verdict(MARKER, "nothing says otherwise")
_ONE_OF_MANY = Verdict(MARKER, "one of many features")


@dataclass(frozen=True)
class _Habits:
    """How a file's channels are named, which says what the lack of a name means."""

    #: The number of channels with a marker's label, of detectors with an antigen in their name, and of all detectors.
    n_labelled: int
    n_named: int
    n_detectors: int
    #: The number of channels that are named as an antigen and nothing else, as in an image's table.
    n_antigens: int
    n_channels: int
    #: Whether its detectors are a mass cytometer's.
    has_masses: bool

    @classmethod
    def of(cls, channels: Sequence[Channel]) -> "_Habits":
        labelled: set[str] = set()
        named: set[str] = set()
        detectors: set[str] = set()
        antigens: set[str] = set()
        for channel in channels:
            key = names.detector_of(channel.name)
            is_antigen = names.names_an_antigen(channel.name)
            if channel.is_detector:
                detectors.add(key)
            if is_antigen or channel.has_target_beside_mass:
                (named if channel.is_detector else antigens).add(key)
            elif channel.has_label and not names.names_a_reporter(channel.label):
                labelled.add(key)
        has_masses = 2 * sum(channel.is_mass for channel in channels) > len(detectors)
        return cls(len(labelled), len(named), len(detectors), len(antigens), len(channels), has_masses)

    def expects_label(self, channel: Channel) -> bool:
        """Tell whether a channel that names no target would, if it were a marker."""
        if channel.is_blank and (self.n_labelled >= 2 or 2 * self.n_labelled > self.n_detectors > 0):
            return True
        # Software fills in a dye's name for a label, and antigens that we don't know may stand in names.
        is_dye = names.is_only_a_dye(channel.name if channel.is_blank else channel.label)
        return is_dye and self.n_labelled + self.n_named >= _SEVERAL

    @property
    def has_detectors(self) -> bool:
        """Whether markers are measured by detectors here."""
        return self.n_detectors >= _SEVERAL and self.n_detectors > self.n_antigens


def judge(channels: Sequence[Channel], matrix: Any = None) -> list[Verdict]:
    """Judge the channels of an FCS file, by its events too if there are any.

    Instrument channels are neither transformed nor clustered. Stains are transformed but not clustered.
    """
    verdicts = [_by_type(channel, channels) or _by_purpose(channel, len(channels)) for channel in channels]
    if len(channels) > MAX_CHANNELS:  # genes, whose names say nothing
        return [verdict or _ONE_OF_MANY for verdict in verdicts]
    events = Events(matrix)
    habits = _Habits.of([channel for channel, verdict in zip(channels, verdicts, strict=True) if verdict is None])
    found = [
        verdicts[position] or _by_company(channel, position, events, habits)
        for position, channel in enumerate(channels)
    ]
    return with_raw_spectra(channels, once_for_each_detector(channels, found, events), events)


def judge_names(columns: Sequence[str], matrix: Any = None) -> list[Verdict]:
    """Judge the columns of a table that has no keywords. They may be a cytometer's channels, or a cohort's features."""
    if len(columns) > MAX_CHANNELS:
        return [_ONE_OF_MANY] * len(columns)
    events = Events(matrix)
    # Where some numbers are no masses, all are identifiers, such as Entrez's or a column's position.
    are_numbered = any(name.isdecimal() and int(name[:9]) not in _MASSES for name in columns)
    verdicts = [_DEFAULT if are_numbered and name.isdecimal() else _by_name(name) or _DEFAULT for name in columns]
    if not _is_of_cells(columns, verdicts, events):
        return [
            verdict if _is_plainly_so(verdict, columns[position], position, events) else _DEFAULT
            for position, verdict in enumerate(verdicts)
        ]

    channels = [Channel(name) for name in columns]
    masses = [
        position for position, channel in enumerate(channels) if channel.is_mass and verdicts[position] is _DEFAULT
    ]
    habits = _Habits.of([channels[position] for position in masses])
    for position in masses:
        verdicts[position] = _by_company(channels[position], position, events, habits)
    return with_raw_spectra(channels, once_for_each_detector(channels, verdicts, events), events)


def _is_of_cells(columns: Sequence[str], verdicts: Sequence[Verdict], events: Events) -> bool:
    """Tell whether a table came from a cytometer or a microscope, by anything but names that a cohort may have too."""
    n_dyes = sum(names.is_only_a_dye(name) and mass_of(name) is None for name in columns)
    if any(map(names.shows_a_cytometer, columns)) or 2 * n_dyes > len(columns):
        return True
    if any(map(names.shows_a_cohort, columns)):
        return False
    if events.n_rows > MOST_SUBJECTS and 2 * sum(mass_of(name) is not None for name in columns) > len(columns):
        return True
    suspects = [name for name, verdict in zip(columns, verdicts, strict=True) if verdict.kind != MARKER]
    if suspects and all(map(names.may_be_gene, suspects)):
        return False
    n_antigens = sum(map(names.is_an_antigen, columns))
    is_panel = n_antigens > 0 and n_antigens >= _OF_A_PANEL * (len(columns) - len(suspects))
    return is_panel and not (events.n_rows >= _LEAST_SUBJECTS and is_cohort(events.n_rows, len(columns)))


def _is_plainly_so(verdict: Verdict, name: str, position: int, events: Events) -> bool:
    """Tell whether the values bear out a name that nothing else does. Among a cohort's few rows they can't."""
    if verdict.kind != INSTRUMENT or names.may_be_gene(name) or is_cohort(events.n_rows, events.n_columns):
        return False
    pattern = events.pattern(position)
    return pattern == COUNTER or (pattern is not None and events.n_rows > MOST_SUBJECTS)


def _by_type(channel: Channel, channels: Sequence[Channel]) -> Verdict | None:
    if any(word in channel.declared for word in _INSTRUMENT_TYPES):
        return Verdict(INSTRUMENT, f"its declared type is {channel.declared}")
    if channel.declared == "raw fluorescence" and any("unmixed" in other.declared for other in channels):
        return Verdict(STAIN, "a raw detector, beside the unmixed channels")
    return None


def _by_purpose(channel: Channel, n_channels: int) -> Verdict | None:
    """Judge a channel that says what else it is for. A marker's label on a detector outweighs the detector's name."""
    if channel.label == "-":
        return Verdict(STAIN, "marked as unused")
    if channel.is_detector and channel.has_label:
        what = names.stain_named(channel.label)
        if what is not None:
            return Verdict(STAIN, f"named as {what}")
        verdict = _by_name(channel.name)  # the label "CD4" outweighs "DAPI-A", and not "FSC-A"
        return verdict if verdict is not None and verdict.kind == INSTRUMENT else None
    for name in (channel.name, channel.label):
        verdict = None if n_channels > MAX_CHANNELS and names.may_be_gene(name) else _by_name(name)
        if verdict is not None:
            return verdict
    return None


def _by_name(name: str) -> Verdict | None:
    what = names.instrument_named(name)
    if what is not None:
        return Verdict(INSTRUMENT, f"named as {what}")
    what = names.stain_named(name)
    return None if what is None else Verdict(STAIN, f"named as {what}")


def _by_company(channel: Channel, position: int, events: Events, habits: _Habits) -> Verdict:
    """Judge a channel by how it compares with the others, and by its values."""
    is_antigen = names.names_an_antigen(channel.label) or names.names_an_antigen(channel.name)
    if channel.is_detector:
        return _of_a_detector(channel, is_antigen, position, events, habits)
    if is_antigen or names.names_a_reporter(channel.name):
        return Verdict(MARKER, "named as a marker")
    if channel.is_blank and habits.expects_label(channel):
        return Verdict(INSTRUMENT, "no marker's label, where other channels have one")
    pattern = events.pattern(position)
    if pattern is not None and habits.n_channels > _SEVERAL:
        return Verdict(INSTRUMENT, f"its values are {pattern}")
    if habits.has_detectors and (channel.is_blank or habits.has_masses):
        return Verdict(INSTRUMENT, "no detector, where other channels are")
    return _DEFAULT


def _of_a_detector(channel: Channel, is_antigen: bool, position: int, events: Events, habits: _Habits) -> Verdict:
    if channel.is_mass and not is_antigen:
        if names.is_background_mass(channel.name) and not names.names_a_probe(f"{channel.name} {channel.label}"):
            return Verdict(STAIN, "a mass that no antibody carries")
        if events.lacks_ions(position):
            return Verdict(STAIN, "no event has more than a few ions")
    if channel.names_target:
        return Verdict(MARKER, "a detector with a marker's label")
    if habits.expects_label(channel):
        return Verdict(STAIN, "no marker's label, where other channels have one")
    if names.is_auxiliary_mass(channel.name):
        return Verdict(STAIN, "a mass of barcodes, beads, DNA or viability stains")
    if events.pattern(position) == CONSTANT:
        return Verdict(STAIN, "its values are constant")
    return Verdict(MARKER, "in the spillover matrix" if channel.is_in_spillover else "a detector")
