"""Writing one FCS 3.1 data set that FlowIO, flowCore and we read alike.

FlowIO's own writer has only 32-bit floats and one delimiter, and changes the case of keywords.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from ._segments import HEADER_BYTES, NO_CHECKSUM

#: flowCore doesn't understand a delimiter that is escaped by doubling, so one is chosen that no text holds. FlowIO puts
#: it in a regular expression, which rules out most punctuation.
_DELIMITERS = "/|\f!~"
_LAST_DELIMITER = "\x1e"
_LARGEST_IN_HEADER = 99_999_999
_OFFSET_DIGITS = 14


def write_data_set(
    path: Path, keywords: Mapping[str, str], blocks: Iterable[np.ndarray], shape: tuple[int, int], dtype: np.dtype
) -> None:
    """Write blocks of events x channels as floats of 32 or 64 bits. The keywords of the layout are added here."""
    n_events, n_channels = shape
    layout = {
        "$BYTEORD": "1,2,3,4",
        "$DATATYPE": "F" if dtype == np.float32 else "D",
        "$MODE": "L",
        "$PAR": str(n_channels),
        "$TOT": str(n_events),
        **dict.fromkeys(["$NEXTDATA", "$BEGINANALYSIS", "$ENDANALYSIS", "$BEGINSTEXT", "$ENDSTEXT"], "0"),
    }
    for number in range(1, n_channels + 1):
        layout |= {f"$P{number}B": str(8 * dtype.itemsize), f"$P{number}E": "0,0"}

    def text_with(data_start: int, data_end: int) -> bytes:
        offsets = {"$BEGINDATA": f"{data_start:0{_OFFSET_DIGITS}}", "$ENDDATA": f"{data_end:0{_OFFSET_DIGITS}}"}
        return _text({**keywords, **layout, **offsets})

    data_start = HEADER_BYTES + len(text_with(0, 0))
    data_end = data_start + n_events * n_channels * dtype.itemsize - 1
    data_in_header = (data_start, data_end) if data_end <= _LARGEST_IN_HEADER else (0, 0)
    with path.open("wb") as handle:
        handle.write(b"FCS3.1    " + b"%8d" * 6 % (HEADER_BYTES, data_start - 1, *data_in_header, 0, 0))
        handle.write(text_with(data_start, data_end))
        for block in blocks:
            handle.write(block.astype(dtype.newbyteorder("<"), order="C").data)
        handle.write(NO_CHECKSUM)


def _text(keywords: Mapping[str, str]) -> bytes:
    """Return the TEXT segment."""
    # FlowIO ignores the "$" and keeps the last of two keywords, so the standard's own come last.
    pairs = sorted(keywords.items(), key=lambda pair: pair[0].startswith("$"))
    everything = "".join(field for pair in pairs for field in pair)
    delimiter = next((character for character in _DELIMITERS if character not in everything), _LAST_DELIMITER)
    # An empty field would look like a doubled delimiter. FlowIO takes every "$" out before it looks.
    fields = [field if field.strip("$") else f"{field} " for pair in pairs for field in pair]
    fields = [field.replace(delimiter, " ") for field in fields]
    return (delimiter + delimiter.join(fields) + delimiter).encode(errors="replace")
