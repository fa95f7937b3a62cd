"""The keywords of a file that we write: those of its sources that still hold, in their own letter case."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ._file import FcsFile
from ._panel import unique

#: A keyword of one channel, such as "$P3V", "P3DISPLAY" or "flowCore_$P3Rmax".
_OF_A_CHANNEL = re.compile(r"((?:flowCore_)?[$#@]?P)(\d{1,5})(\D.*)", re.IGNORECASE)
#: What a source says of how it stored its values. They are written as floats, with no gain or log amplification.
_STORAGE = re.compile(
    r"\$?(byteord|datatype|mode|par|tot|nextdata|(begin|end)(analysis|data|stext)|originality|p\d+([begn]|datatype))",
    re.IGNORECASE,
)
_COMPENSATION = re.compile(r"\$?(spill|spillover|comp|dfc\d+to\d+|apply compensation)", re.IGNORECASE)

#: A channel's keywords, by what stands before its number and after it.
ChannelKeywords = dict[tuple[str, str], str]
NAME, LABEL, RANGE, DISPLAY = ("$P", "N"), ("$P", "S"), ("$P", "R"), ("$P", "D")


@dataclass
class Description:
    """The keywords of a whole file, and of each of its channels."""

    general: dict[str, str]
    channels: list[ChannelKeywords]

    @classmethod
    def of(cls, file: FcsFile) -> "Description":
        """Describe a file's values once they are on the linear scale."""
        general = {}
        channels: list[ChannelKeywords] = [{} for _ in file.channels]
        for keyword, value in file.keywords_as_written.items():
            parts = _OF_A_CHANNEL.fullmatch(keyword)
            if _STORAGE.fullmatch(keyword):
                continue
            if parts is None:
                general[keyword] = value
            elif 1 <= int(parts[2]) <= len(channels):  # exports leave the keywords of channels that they drop
                channels[int(parts[2]) - 1][parts[1], parts[3]] = value

        names = unique(name or f"P{number}" for number, name in enumerate(file.channels, 1))
        for channel, name, parameter in zip(channels, names, file.parameters, strict=True):
            channel[NAME] = name
            if parameter.decades:
                channel[RANGE] = f"{np.ceil(parameter.lowest * 10**parameter.decades):.0f}"
                channel.setdefault(DISPLAY, f"Logarithmic,{parameter.decades:g},{parameter.lowest:g}")
            else:
                channel[RANGE] = f"{np.ceil(_range(channel) / parameter.gain):.0f}"
        return cls(general, channels)

    @classmethod
    def shared_by(cls, descriptions: Sequence["Description"]) -> "Description":
        """Keep the keywords on which files with the same channels agree, and each channel's widest range."""
        channels = []
        for versions in zip(*(description.channels for description in descriptions), strict=True):
            widest = max(versions, key=_range)
            channels.append(_agreed(versions) | {RANGE: widest[RANGE]})
        return cls(_agreed([description.general for description in descriptions]), channels)

    def drop_compensation(self) -> None:
        """Leave out the spillover matrix, under any of its keywords."""
        self.general = {key: value for key, value in self.general.items() if not _COMPENSATION.fullmatch(key)}

    def keywords(self) -> dict[str, str]:
        """Return all keywords, with the channels numbered in their order."""
        keywords = {key: value for key, value in self.general.items() if key.lower() != "transformation"}
        keywords["$ORIGINALITY"] = "DataModified"
        # Without this keyword, flowCore cuts values off at their channel's range. "custom" needs its own ranges.
        is_custom = self.general.get("transformation") == "custom"
        keywords["transformation"] = "custom" if is_custom else "applied"
        for number, channel in enumerate(self.channels, 1):
            if is_custom:
                channel = {("flowCore_$P", "Rmin"): "0", ("flowCore_$P", "Rmax"): channel[RANGE], **channel}
            keywords |= {f"{before}{number}{after}": value for (before, after), value in channel.items()}
        return keywords


def _range(channel: ChannelKeywords) -> float:
    """Return a channel's range. Files of floats are read without one, so it may be anything."""
    found = re.fullmatch(r"\s*\+?(\d{1,30}(\.\d*)?(e\+?\d{1,2})?)\s*", channel.get(RANGE, ""), re.IGNORECASE)
    return float(found[1]) if found else 2**18


def _agreed(versions: Sequence[dict]) -> dict:
    return {key: value for key, value in versions[0].items() if all(other.get(key) == value for other in versions)}
