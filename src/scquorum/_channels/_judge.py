"""The one judge of what kind of channel a column is. It weighs the evidence in order, and the name last."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from . import _names as names
from ._antigens import antigen
from ._history import exported_compensated
from ._patterns import pattern_of

MARKER, STAIN, INSTRUMENT = "marker", "stain", "instrument"
#: A wider matrix is an omics one, in which no name means a channel.
MAX_CHANNELS = 500

#: Words in a `$PnTYPE` that mean no stain is measured. It is an enumeration only since FCS 3.2.
_INSTRUMENT_TYPES = ("scatter", "time", "index", "classification", "volume")
_SEVERAL = 3
_MASSES = range(75, 210)


class Verdict(NamedTuple):
    """A channel's kind, and why."""

    kind: str
    reason: str


@dataclass(frozen=True)
class Channel:
    """What a file says of one channel."""

    #: `$PnN`, `$PnS`, and `$PnTYPE` in lower case.
    name: str
    label: str = ""
    declared: str = ""
    is_in_spillover: bool = False
    is_log_amplified: bool = False

    @property
    def is_detector(self) -> bool:
        """Whether it measures fluorescence or a mass."""
        is_declared = "fluorescence" in self.declared or self.declared == "mass"
        return is_declared or self.is_in_spillover or names.is_detector(self.name)

    @property
    def has_label(self) -> bool:
        """Whether its label says what was stained, and not only with what."""
        return not (names.restates(self.label, self.name) or names.is_only_a_dye(self.label))

    @property
    def is_blank(self) -> bool:
        """Whether it has no label at all, not even a dye's name."""
        return names.restates(self.label, self.name)

    @property
    def names_target(self) -> bool:
        """Whether its label, or else its name, says what was stained."""
        return self.has_label or names.names_an_antigen(self.name) or names.names_a_reporter(self.name)


@dataclass(frozen=True)
class _Habits:
    """How a file's channels are named, which says what the lack of a name means."""

    #: The number of channels with a marker's label, of detectors with an antigen in their name, and of all detectors.
    n_labelled: int
    n_named: int
    n_detectors: int
    #: The number of channels that are named as an antigen and nothing else, as in an image's table.
    n_antigens: int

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
            if is_antigen:
                (named if channel.is_detector else antigens).add(key)
            elif channel.has_label and not names.names_a_reporter(channel.label):
                labelled.add(key)
        return cls(len(labelled), len(named), len(detectors), len(antigens))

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


def described(
    channels: Sequence[str], labels: Sequence[str], keywords: Mapping[str, str], in_spillover: Collection[str]
) -> list[Channel]:
    """Return channels with what a file's keywords say of them. Keywords are in lower case and without "$"."""
    number_of = {}
    for key, value in keywords.items():
        if key[:1] == "p" and key[1:-1].isdigit() and key[-1] == "n":
            number_of[str(value).strip().casefold()] = key[1:-1]
    found = []
    for channel, label in zip(channels, labels, strict=True):
        number = number_of.get(channel.casefold(), "")
        declared = names.words_of(str(keywords.get(f"p{number}type", "")))
        decades = str(keywords.get(f"p{number}e", "0")).partition(",")[0]
        is_log = bool(decades.strip(" 0.")) or names.words_of(channel).endswith((" log", " hlog"))
        found.append(Channel(channel, label, declared, channel in in_spillover or label in in_spillover, is_log))
    return found


def judge(channels: Sequence[Channel], values: np.ndarray | None = None) -> list[Verdict]:
    """Judge the channels of an FCS file, by some of its events in their order if there are any.

    Instrument channels are neither transformed nor clustered. Stains are transformed but not clustered.
    """
    verdicts = [_by_type(channel, channels) or _by_purpose(channel, len(channels)) for channel in channels]
    habits = _Habits.of([channel for channel, verdict in zip(channels, verdicts, strict=True) if verdict is None])

    found = []
    for position, (channel, verdict) in enumerate(zip(channels, verdicts, strict=True)):
        pattern = None
        if verdict is None and values is not None and len(channels) <= MAX_CHANNELS:
            pattern = pattern_of(values[:, position])
        if len(channels) > MAX_CHANNELS:  # genes, whose names say nothing
            verdict = verdict or Verdict(MARKER, "one of many features")
        found.append(verdict or _by_company(channel, pattern, habits))
    return _once_for_each_detector(channels, found)


def judge_names(columns: Sequence[str]) -> list[Verdict]:
    """Judge the columns of a table that has nothing but their names."""
    if len(columns) > MAX_CHANNELS:
        return [Verdict(MARKER, "one of many features")] * len(columns)
    default = Verdict(MARKER, "nothing says otherwise")
    # Where some numbers are no masses, all are identifiers, such as Entrez's or a column's position.
    are_numbered = any(name.isdecimal() and int(name[:9]) not in _MASSES for name in columns)
    verdicts = [default if are_numbered and name.isdecimal() else _by_name(name) or default for name in columns]
    suspects = [name for name, verdict in zip(columns, verdicts, strict=True) if verdict.kind != MARKER]
    if all(names.may_be_gene(name) for name in suspects):  # there is no other sign of a cytometer
        verdicts = [default] * len(columns)
    return _once_for_each_detector([Channel(name) for name in columns], verdicts)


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


def _by_company(channel: Channel, pattern: str | None, habits: _Habits) -> Verdict:
    """Judge a channel by how it compares with the others, and by the pattern of its values."""
    is_antigen = names.names_an_antigen(channel.label) or names.names_an_antigen(channel.name)
    if channel.is_detector:
        if names.is_background_mass(channel.name) and not is_antigen:
            return Verdict(STAIN, "a mass that no antibody carries")
        if channel.names_target:
            return Verdict(MARKER, "a detector with a marker's label")
        if habits.expects_label(channel):
            return Verdict(STAIN, "no marker's label, where other channels have one")
        if names.is_auxiliary_mass(channel.name):
            return Verdict(STAIN, "a mass of barcodes, beads, DNA or viability stains")
        if pattern == "constant":
            return Verdict(STAIN, "its values are constant")
        return Verdict(MARKER, "in the spillover matrix" if channel.is_in_spillover else "a detector")

    if is_antigen or names.names_a_reporter(channel.name):
        return Verdict(MARKER, "named as a marker")
    if channel.is_blank and habits.expects_label(channel):
        return Verdict(INSTRUMENT, "no marker's label, where other channels have one")
    if pattern is not None:
        return Verdict(INSTRUMENT, f"its values are {pattern}")
    if habits.has_detectors and channel.is_blank:
        return Verdict(INSTRUMENT, "no detector, where other channels are")
    return Verdict(MARKER, "nothing says otherwise")


def _once_for_each_detector(channels: Sequence[Channel], verdicts: list[Verdict]) -> list[Verdict]:
    """Keep one channel of each detector: the compensated, then the labelled, the logarithmic and the area."""
    is_compensated = exported_compensated([channel.name for channel in channels])

    def merit(position: int) -> tuple[bool, ...]:
        channel = channels[position]
        can_be_compensated = (is_compensated[position], channel.is_in_spillover)
        is_described = (channel.has_label, bool(channel.label))
        return *can_be_compensated, *is_described, channel.is_log_amplified, names.is_area(channel.name)

    markers = [position for position, verdict in enumerate(verdicts) if verdict.kind == MARKER]
    kept: dict[str, Channel] = {}
    verdicts = list(verdicts)
    for position in sorted(markers, key=merit, reverse=True):
        channel = channels[position]
        first = kept.setdefault(names.detector_of(channel.name), channel)
        if first is not channel and channel.is_detector and not _have_different_targets(first, channel):
            verdicts[position] = Verdict(STAIN, f"the same detector as {first.name}")
    return verdicts


def _have_different_targets(first: Channel, second: Channel) -> bool:
    targets = {names.detector_of(antigen(channel.label)) for channel in (first, second)}
    return len(targets) > 1 and names.names_an_antigen(first.label) and names.names_an_antigen(second.label)
