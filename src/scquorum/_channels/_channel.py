"""What a file says of a channel, and the kinds of channel."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from . import _names as names
from ._tags import mass_of

MARKER, STAIN, INSTRUMENT = "marker", "stain", "instrument"
#: A wider matrix is an omics one, in which no name means a channel.
MAX_CHANNELS = 500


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
    def is_mass(self) -> bool:
        """Whether it is named as a mass cytometer's."""
        return mass_of(self.name) is not None

    @property
    def has_target_beside_mass(self) -> bool:
        """Whether its name says what was stained as well as the isotope, as "142Nd_Perforin" does."""
        return self.is_mass and bool(names.beside_the_mass(self.name))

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
        is_named = names.names_an_antigen(self.name) or names.names_a_reporter(self.name)
        return self.has_label or is_named or self.has_target_beside_mass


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
        is_log = bool(decades.strip(" 0.")) or names.is_log(channel)
        found.append(Channel(channel, label, declared, channel in in_spillover or label in in_spillover, is_log))
    return found
