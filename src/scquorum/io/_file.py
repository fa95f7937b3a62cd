"""One FCS file: checked before any event is read, then decoded a block at a time."""

import hashlib
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np

from scquorum._utils import InputError, warn

from ._events import Layout, whole_number
from ._keywords import as_written
from ._segments import FormatError, Segments

_BLOCK_VALUES = 2**17
_PROBED_BYTES = 2**16
_MANY_LINE_ENDS, _MANY_EVENTS = 8, 50
#: Of random bytes read as floats, half are beyond this or nearer to zero than its inverse.
_LARGEST, _FEW = 1e20, 0.1
#: The keywords on which the values depend.
_DECISIVE = re.compile(r"tot|par|datatype|byteord|begindata|p\d+([bner]|datatype)")


class FcsFile:
    """The first data set of an FCS file, of version 2.0 to 3.2.

    `offsets` is "header" or "text" to say which segment is right about where the events start, or "auto".
    """

    def __init__(self, path: Path, offsets: str = "auto") -> None:
        self.path = path
        try:
            with path.open("rb") as handle:
                segments = Segments.of(handle)
                repeated = sorted(filter(_DECISIVE.fullmatch, segments.conflicting))
                if repeated:
                    raise FormatError(f"is damaged: it gives ${repeated[0].upper()} two values. Export it again.")
                self.keywords = segments.keywords
                self._layout = Layout.of(self.keywords)
                self._start, self.n_events = self._find_events(handle, segments, offsets)
                self._check_events(handle)
        except FormatError as error:
            raise InputError(f"{str(path)!r} {error}") from None

        self.parameters, self.time_step = self._layout.parameters, self._layout.time_step
        numbers = range(1, len(self.parameters) + 1)
        self.channels = [self.keywords.get(f"p{number}n", "").strip() for number in numbers]
        self.markers = [self.keywords.get(f"p{number}s", "").strip() for number in numbers]

    @cached_property
    def keywords_as_written(self) -> dict[str, str]:
        """The keywords with their "$" and in their own letter case, by which flowCore finds them."""
        with self.path.open("rb") as handle:
            return as_written(Segments.of(handle).pairs)

    @cached_property
    def checksum(self) -> str:
        """The SHA-256 of the whole file."""
        with self.path.open("rb") as handle:
            return hashlib.file_digest(handle, "sha256").hexdigest()

    def calibrated_blocks(self, events: np.ndarray, time_unit: float = 1) -> Iterator[np.ndarray]:
        """Yield some events, divided by their gains, and with time in units of so many seconds."""
        factors = [self.time_step / time_unit if own.is_time else 1 / own.gain for own in self.parameters]
        for block in self.blocks(events):
            with np.errstate(over="ignore", invalid="ignore"):
                block *= factors
            yield block

    def blocks(self, events: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the events at these sorted positions, on the linear scale and in double precision."""
        event_bytes = self._layout.event_bytes
        step = max(1, _BLOCK_VALUES // len(self.channels))
        n_done = 0
        with self.path.open("rb") as handle:
            while n_done < len(events):
                first = int(events[n_done])
                chosen = events[n_done : np.searchsorted(events, first + step)] - first
                n_bytes = (int(chosen[-1]) + 1) * event_bytes
                handle.seek(self._start + first * event_bytes)
                content = handle.read(n_bytes)
                if len(content) < n_bytes:
                    raise InputError(f"{str(self.path)!r} has changed while it was read. Read it again.")
                raw = np.frombuffer(content, np.uint8).reshape(-1, event_bytes)
                yield self._layout.decode(raw if len(raw) == len(chosen) else raw[chosen])
                n_done += len(chosen)

    def _check_events(self, handle: BinaryIO) -> None:
        """Look at the last events, where damage to the bytes before them shows."""
        event_bytes = self._layout.event_bytes
        n_probed = min(self.n_events, max(1, _PROBED_BYTES // event_bytes))
        handle.seek(self._start + (self.n_events - n_probed) * event_bytes)
        content = handle.read(n_probed * event_bytes)
        if content.count(b"\n") == content.count(b"\r\n") >= _MANY_LINE_ENDS:
            raise FormatError("was copied as text, which has changed its line ends and its events. Copy it as binary.")
        sizes = np.abs(self._layout.decode(np.frombuffer(content, np.uint8).reshape(-1, event_bytes)))
        is_absurd = ((sizes > _LARGEST) & np.isfinite(sizes)) | ((sizes > 0) & (sizes < 1 / _LARGEST))
        if is_absurd.mean() > _FEW:
            raise FormatError(
                "holds values that no instrument gives, so its byte order or its offsets are wrong. Export it again."
            )
        if sizes.shape[1] > 2 and n_probed >= _MANY_EVENTS and not sizes[-_MANY_EVENTS:].any():
            warn(f"The last events of {self.path.name!r} are all zeros, as after a failed copy. Check the file.")

    def _find_events(self, handle: BinaryIO, segments: Segments, offsets: str) -> tuple[int, int]:
        """Return the byte at which the events start, and their number."""
        event_bytes = self._layout.event_bytes
        if "tot" in self.keywords:
            n_events = whole_number(self.keywords, "tot")
            if n_events == 0:
                raise FormatError("holds no events. Leave it out.")
            start, end = segments.data_span(n_events * event_bytes, offsets)
        else:  # FCS 2.0 needn't say
            start, end = segments.data_span(None, offsets)
            n_events, n_left_over = divmod(end + 1 - start, event_bytes)
            if n_events < 1 or n_left_over > 1:
                raise FormatError("is damaged: it doesn't say how many events it holds. Export it again.")

        n_held = max(0, min(segments.file_size, end + 2) - start) // event_bytes
        if n_held < n_events:
            raise FormatError(
                f"is truncated or damaged: it claims {n_events:,} events but holds {n_held:,}. Copy it again."
            )
        n_spare_bytes = end + 1 - start - n_events * event_bytes
        if n_spare_bytes > n_events > event_bytes and n_spare_bytes % n_events <= 1 < n_spare_bytes % event_bytes:
            raise FormatError("is damaged: its events are larger than its channels add up to. Export it again.")
        if n_held > n_events + 1:
            warn(f"{self.path.name!r} has room for {n_held:,} events but claims {n_events:,}, so only those are read.")
        if offsets == "auto":
            segments.check_not_shifted(handle, start, n_events * event_bytes)
        return start, n_events
