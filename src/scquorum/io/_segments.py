"""Where the segments of an FCS file are, and whether the file bears that out."""

import re
from dataclasses import dataclass
from typing import BinaryIO

from ._keywords import as_keywords, parse_text

HEADER_BYTES = 58
_MOST_TEXT_BYTES = 2**23
#: FCS 3 files end in a checksum of eight digits, or in these zeros if their writer doesn't compute it.
NO_CHECKSUM = b"00000000"
#: The furthest that the events are looked for behind their stated place.
_MOST_SHIFT = 4096
_TEXT_BYTE = rb"[^\x00-\x08\x0e-\x1f]"
_DAMAGED = "is truncated or damaged"
EDITED = (
    "doesn't have its events where it says, as after its keywords were edited as text. Reading it would shift every "
    "channel. Use the original file, and rename markers with `markers` or `panel`."
)

#: The first and the last byte.
Span = tuple[int, int]


class FormatError(Exception):
    """What is wrong with a file, as the rest of a sentence that starts with its name."""


@dataclass(frozen=True)
class Segments:
    """The keywords of a file's first data set, and the places that its HEADER and TEXT give."""

    pairs: list[tuple[str, str]]
    keywords: dict[str, str]
    conflicting: set[str]
    data_in_header: Span
    data_in_text: Span
    #: The last byte of any segment but DATA.
    other_end: int
    delimiter: bytes
    file_size: int

    @classmethod
    def of(cls, handle: BinaryIO) -> "Segments":
        """Read the HEADER, the TEXT and any supplemental TEXT."""
        file_size = handle.seek(0, 2)
        header = _read(handle, 0, HEADER_BYTES)
        if not header:
            raise FormatError("is empty (0 bytes). Copy or export it again.")
        if not header.startswith(b"FCS"):
            raise FormatError("is not an FCS file: it doesn't start with 'FCS'.")
        fields = [header[start : start + 8].decode("latin-1") for start in range(10, HEADER_BYTES, 8)]
        text_start, text_end, data_start, data_end = (_offset(field, "its HEADER") for field in fields[:4])
        analysis_end = int(fields[5]) if fields[5].strip().isdecimal() else 0
        if not HEADER_BYTES <= text_start < text_end < file_size:
            raise FormatError(f"{_DAMAGED}: its keywords aren't within its {file_size:,} bytes. Copy it again.")

        text = _read_text(handle, (text_start, text_end))
        delimiter = text[:1]
        _check_text_ends(handle, text, text_end, data_start)
        pairs = parse_text(text)
        keywords, _ = as_keywords(pairs)
        first, last = _span(keywords, "stext")
        if text_end < first < last < file_size:
            supplement = _read_text(handle, (first, last))
            if supplement.startswith(delimiter):  # some instruments keep other things there, such as XML
                pairs += parse_text(supplement)
        keywords, conflicting = as_keywords(pairs)
        other_end = max(text_end, last, analysis_end, _span(keywords, "analysis")[1])
        in_text = _span(keywords, "data")
        return cls(pairs, keywords, conflicting, (data_start, data_end), in_text, other_end, delimiter, file_size)

    def data_span(self, n_bytes: int | None, offsets: str) -> Span:
        """Return the span of the events. `offsets` says which segment to trust, or is "auto"."""
        spans = {"header": self.data_in_header, "text": self.data_in_text}
        spans = {name: span for name, span in spans.items() if span[0] >= HEADER_BYTES}
        if not spans:
            raise FormatError("is damaged: it doesn't say where its events start.")
        if offsets in spans:
            return spans[offsets]
        # Many instruments give the end one byte late.
        fitting = [span for span in spans.values() if n_bytes is not None and abs(span[1] + 1 - span[0] - n_bytes) <= 1]
        candidates = fitting or list(spans.values())
        # Summit's TEXT offsets are known to be the wrong ones.
        if candidates[0][0] != candidates[-1][0] and not self.keywords.get("sys", "").startswith("Summit"):
            raise FormatError(
                f"says in its HEADER that the events start at byte {self.data_in_header[0]}, and in its TEXT at "
                f"{self.data_in_text[0]}. The wrong one would shift every channel. Pass `offsets='header'` or "
                "`'text'`, and check the values."
            )
        return candidates[0]

    def check_not_shifted(self, handle: BinaryIO, start: int, n_bytes: int) -> None:
        """Refuse events that have moved, which shows as bytes too many or too few at the end of the file."""
        n_spare = self.file_size - max(start + n_bytes, self.other_end + 1)
        has_checksum = _read(handle, max(0, self.file_size - 8), 8).isdigit()
        shift = n_spare - len(NO_CHECKSUM) * has_checksum
        if has_checksum and -len(NO_CHECKSUM) < shift < 0:
            raise FormatError(EDITED)
        # What stands in the place of the first events is then the end of the TEXT, or the spaces after it.
        end_of_text = rb"(%s*%s)? *" % (_TEXT_BYTE, re.escape(self.delimiter))
        if 0 < shift <= min(_MOST_SHIFT, n_bytes) and re.fullmatch(end_of_text, _read(handle, start, shift)):
            raise FormatError(EDITED)


def _read(handle: BinaryIO, start: int, n_bytes: int) -> bytes:
    handle.seek(start)
    return handle.read(n_bytes)


def _read_text(handle: BinaryIO, span: Span) -> bytes:
    n_bytes = span[1] + 1 - span[0]
    if n_bytes > _MOST_TEXT_BYTES:
        raise FormatError(f"has {n_bytes:,} bytes of keywords, and the limit is {_MOST_TEXT_BYTES:,}. Export it again.")
    return _read(handle, span[0], n_bytes)


def _check_text_ends(handle: BinaryIO, text: bytes, text_end: int, data_start: int) -> None:
    """Refuse a TEXT that runs on past its stated end. Some writers leave out only its last delimiter."""
    delimiter = text[:1]
    if text.rstrip(b"\0 \r\n").endswith(delimiter) or text.endswith(delimiter):
        return
    following = _read(handle, text_end + 1, _MOST_SHIFT)
    if following.startswith(delimiter):
        is_run_on = data_start == text_end + 1
    else:
        is_run_on = re.match(rb"[ -~]+%s" % re.escape(delimiter), following) is not None
    if is_run_on:
        raise FormatError(EDITED)


def _offset(text: str, where: str) -> int:
    text = text.strip("\0 \t") or "0"
    if not re.fullmatch(r"\+?[0-9]{1,30}", text):
        raise FormatError(f"{_DAMAGED}: {where} has {text[:20]!r} for a position. Copy it again.")
    return int(text)


def _span(keywords: dict[str, str], segment: str) -> Span:
    values = [keywords.get(end + segment, "") for end in ("begin", "end")]
    if segment != "data" and not all(value.strip().isdecimal() for value in values):
        return 0, 0
    first, last = (_offset(value, "its TEXT") for value in values)
    return first, last
