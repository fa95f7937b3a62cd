"""Channels that measure the same light: a detector's several forms, and the detectors of a spectral cytometer."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from . import _names as names
from ._antigens import antigen
from ._channel import INSTRUMENT, MARKER, STAIN, Channel, Verdict
from ._history import exported_compensated
from ._patterns import Events
from ._tags import mass_of

RAW_DETECTOR = "a raw spectral detector"

#: Two forms of one signal correlate at least this well, and so do neighbours in a spectrum.
_ONE_SIGNAL = 0.95
#: A laser and a detector's number, as in "UV7-A", "V3 (440)-A" or "488CH12-H". No laser has this many filters,
_IN_A_SERIES = re.compile(r"((?:\d{3} ?)?ch|uv|yg|[vbry]|ir) ?(\d{1,2})(?: \d{3})?(?: \w+)?")
_LEAST_IN_SERIES = 10
#: and fewer detectors than this, under other names, are no spectrum.
_LEAST_DETECTORS = 20


def once_for_each_detector(channels: Sequence[Channel], verdicts: list[Verdict], events: Events) -> list[Verdict]:
    """Keep one channel of each detector: the compensated, then the labelled, the logarithmic and the area."""
    is_compensated = exported_compensated([channel.name for channel in channels])

    def merit(position: int) -> tuple[bool, ...]:
        channel = channels[position]
        can_be_compensated = (is_compensated[position], channel.is_in_spillover)
        is_described = (channel.has_label, bool(channel.label))
        return *can_be_compensated, *is_described, channel.is_log_amplified, names.is_area(channel.name)

    markers = [position for position, verdict in enumerate(verdicts) if verdict.kind == MARKER]
    kept: dict[str, int] = {}
    kept_by_stem: dict[str, int] = {}
    verdicts = list(verdicts)
    for position in sorted(markers, key=merit, reverse=True):
        channel = channels[position]
        if not channel.is_detector:
            continue
        first = kept.setdefault(names.detector_of(channel.name), position)
        # The last word may be a form that we don't know, if the values are those of one signal.
        like = kept_by_stem.setdefault(_stem(channel.name), position)
        if first == position != like and events.correlations([like, position])[0, 1] > _ONE_SIGNAL:
            first = like
        if first != position and not _have_different_targets(channels[first], channel):
            verdicts[position] = Verdict(STAIN, f"the same detector as {channels[first].name}")
    return verdicts


def _stem(channel: str) -> str:
    """Return a channel's name without its last word, if that is neither a known form nor part of a dye's name."""
    words = names.words_of(channel)
    stem, _, last = words.rpartition(" ")
    is_unknown = (
        names.detector_of(words) == words.replace(" ", "") and last.isalpha() and not names.is_only_a_dye(words)
    )
    return stem if stem and is_unknown and mass_of(channel) is None else words


def _have_different_targets(first: Channel, second: Channel) -> bool:
    targets = {names.detector_of(antigen(channel.label)) for channel in (first, second)}
    return len(targets) > 1 and names.names_an_antigen(first.label) and names.names_an_antigen(second.label)


def with_raw_spectra(channels: Sequence[Channel], verdicts: list[Verdict], events: Events) -> list[Verdict]:
    """Give that reason to the detectors of a spectral cytometer. Labels on a few of them don't make them markers."""
    is_compensated = exported_compensated([channel.name for channel in channels])
    by_detector = {}
    for position, channel in enumerate(channels):
        is_light = channel.is_detector and not channel.is_mass and verdicts[position].kind != INSTRUMENT
        if is_light and not is_compensated[position] and "unmixed" not in channel.declared:
            by_detector[names.detector_of(channel.name)] = position
    detectors = _in_series(channels, list(by_detector.values())) or _overlapping(channels, by_detector, events)
    raw = {names.detector_of(channels[position].name) for position in detectors}
    return [
        Verdict(MARKER, RAW_DETECTOR) if verdict.kind == MARKER and names.detector_of(channel.name) in raw else verdict
        for channel, verdict in zip(channels, verdicts, strict=True)
    ]


def _in_series(channels: Sequence[Channel], detectors: list[int]) -> list[int]:
    """Return the detectors that are named by laser and number, if one laser has a spectrum's worth."""
    by_laser = defaultdict(list)
    for position in detectors:
        found = _IN_A_SERIES.fullmatch(names.words_of(channels[position].name))
        if found is not None:
            by_laser[found[1]].append(position)
    if max(map(len, by_laser.values()), default=0) < _LEAST_IN_SERIES:
        return []
    return [position for positions in by_laser.values() for position in positions]


def _overlapping(channels: Sequence[Channel], by_detector: dict[str, int], events: Events) -> list[int]:
    """Return the detectors with no label, if they are many, have no matrix, and mostly repeat another's signal."""
    bare = [own for own in by_detector.values() if not channels[own].names_target and not channels[own].is_in_spillover]
    if len(bare) < _LEAST_DETECTORS:
        return []
    with_others = events.correlations(bare) - np.eye(len(bare))
    if np.median(with_others.max(axis=1)) < _ONE_SIGNAL:
        return []
    # Unmixed channels, which have labels, come after the raw ones.
    return [own for own in by_detector.values() if own <= max(bare)]
