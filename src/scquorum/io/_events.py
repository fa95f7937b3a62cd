"""How an FCS file stores its events, and decoding them."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ._segments import FormatError

_MOST_CHANNELS = 20_000
_FLOAT_BITS = {"F": 32, "D": 64}
_INTEGER_BITS = range(8, 65, 8)
_MOST_DECADES = 30
_EXPORT_AGAIN = "Export it again as FCS 3.1 with floating-point values."


@dataclass(frozen=True)
class Parameter:
    """How one channel is stored."""

    #: "I" for unsigned integers, and "F" or "D" for floats.
    datatype: str
    n_bytes: int
    #: For integers, `$PnR`. Bits beyond it aren't part of the value.
    range: float
    #: For a log-amplified channel, its number of decades and its lowest value. Otherwise there are no decades.
    decades: float
    lowest: float
    #: That of a linear amplifier. Some instruments give one for time or a logarithmic channel too, which doesn't count.
    gain: float
    is_time: bool

    @classmethod
    def of(cls, keywords: Mapping[str, str], number: int) -> "Parameter":
        """Read the keywords of the channel with this number, from 1."""
        datatype = keywords.get(f"p{number}datatype", keywords.get("datatype", "")).strip().upper()
        if datatype not in ("I", "F", "D"):
            raise FormatError(f"holds histograms or text, not a list of binary events. {_EXPORT_AGAIN}")
        bits = whole_number(keywords, f"p{number}b")
        if bits not in (_INTEGER_BITS if datatype == "I" else [_FLOAT_BITS[datatype]]):
            raise FormatError(f"holds {bits}-bit values of type {datatype}, which can't be read. {_EXPORT_AGAIN}")

        top, decades, lowest = 0.0, 0.0, 1.0
        if datatype == "I":  # floats are linear by the standard, and may pass their range
            top = _number(keywords.get(f"p{number}r", ""), f"range ($P{number}R)")
            decades, lowest = _amplification(keywords.get(f"p{number}e", ""), number)
            if top < 1:
                raise FormatError(f"has a range ($P{number}R) of {top:g}. {_EXPORT_AGAIN}")

        is_time = keywords.get(f"p{number}n", "").strip().lower() == "time"
        gain = 1.0 if is_time or decades else _factor(keywords, f"p{number}g", f"gain ($P{number}G)")
        return cls(datatype, bits // 8, top, decades, lowest, gain, is_time)

    def decode(self, raw: np.ndarray, order: str) -> np.ndarray:
        """Return values on the linear scale, from an array whose last axis has each one's bytes."""
        if self.datatype != "I":
            return np.ascontiguousarray(raw).view(f"{order}f{self.n_bytes}")[..., 0]
        padded = np.zeros((*raw.shape[:-1], 8), np.uint8)
        padded[..., : self.n_bytes] = raw if order == "<" else raw[..., ::-1]
        n_bits_used = min(64, (math.ceil(self.range) - 1).bit_length())
        values = padded.view("<u8")[..., 0] & np.uint64(2**n_bits_used - 1)
        if self.decades:
            return self.lowest * 10 ** (self.decades * values / self.range)
        return values


@dataclass(frozen=True)
class Layout:
    """The channels of one event, in the order of their bytes."""

    parameters: list[Parameter]
    #: NumPy's character for the byte order.
    order: str
    #: The seconds in a tick of the time channel.
    time_step: float

    @classmethod
    def of(cls, keywords: Mapping[str, str]) -> "Layout":
        """Read the keywords that say how events are stored."""
        if keywords.get("mode", "L").strip().upper() != "L":
            raise FormatError(f"holds histograms or text, not a list of binary events. {_EXPORT_AGAIN}")
        n_channels = whole_number(keywords, "par")
        if not 0 < n_channels <= _MOST_CHANNELS or f"p{n_channels + 1}b" in keywords:
            raise FormatError(f"is damaged: it claims {n_channels:,} channels, and describes another number.")
        parameters = [Parameter.of(keywords, number) for number in range(1, n_channels + 1)]

        written = keywords.get("byteord", "").replace(" ", "")
        rising = [str(place) for place in range(1, written.count(",") + 2)]
        if written.split(",") not in (rising, rising[::-1]):
            raise FormatError(f"has the byte order {written[:20]!r}, which can't be read. {_EXPORT_AGAIN}")
        has_time = any(parameter.is_time for parameter in parameters)
        time_step = _factor(keywords, "timestep", "time step") if has_time else 1
        return cls(parameters, "<" if written.startswith("1") else ">", time_step)

    @property
    def event_bytes(self) -> int:
        """The size of one event."""
        return sum(parameter.n_bytes for parameter in self.parameters)

    def decode(self, raw: np.ndarray) -> np.ndarray:
        """Return events x channels, from events x bytes."""
        values = np.empty((len(raw), len(self.parameters)))
        first = self.parameters[0]
        with np.errstate(over="ignore", invalid="ignore"):
            if first.datatype != "I" and all(other.datatype == first.datatype for other in self.parameters):
                values[:] = first.decode(raw.reshape(len(raw), -1, first.n_bytes), self.order)
            else:
                start = 0
                for channel, parameter in enumerate(self.parameters):
                    values[:, channel] = parameter.decode(raw[:, start : start + parameter.n_bytes], self.order)
                    start += parameter.n_bytes
        return values


def whole_number(keywords: Mapping[str, str], key: str) -> int:
    """Return the value of a keyword that must be a count."""
    text = keywords.get(key, "").strip()
    if not re.fullmatch(r"\+?[0-9]{1,30}", text):
        raise FormatError(f"is truncated or damaged: ${key.upper()} is {text[:20]!r}, not a count. Copy it again.")
    return int(text)


def _factor(keywords: Mapping[str, str], key: str, what: str) -> float:
    """Return a factor that is 1 where it is missing, blank or 0."""
    return _number(keywords.get(key, "").strip() or "1", what) or 1


def _number(text: str, what: str) -> float:
    try:
        number = float(text.replace(",", "."))  # some instruments follow the computer's locale
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise FormatError(f"has a {what} of {text[:20]!r}, which can't be used. {_EXPORT_AGAIN}")
    return number


def _amplification(text: str, number: int) -> tuple[float, float]:
    """Return the decades and the lowest value in a `$PnE`. By the standard, a lowest value of 0 means 1."""
    what = f"log amplification ($P{number}E)"
    fields = (text.strip() or "0,0").split(",")
    if len(fields) == 4:  # two numbers with decimal commas
        fields = [".".join(fields[:2]), ".".join(fields[2:])]
    decades, lowest, *rest = [*(_number(field, what) for field in fields), 0]
    if len(rest) > 1 or decades > _MOST_DECADES:
        raise FormatError(f"has a {what} of {text[:20]!r}, which can't be used. {_EXPORT_AGAIN}")
    return decades, lowest or 1
