"""Writing one FCS file: events of a source file, with further channels of labels."""

import re
from array import array
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from flowio import create_fcs

from scquorum._adata import UNKNOWN_ORIGIN
from scquorum._utils import InputError, listing

from ._codes import origin_keyword
from ._file import FcsFile
from ._panel import LABEL_TYPE

#: Keywords that describe how the source stored its values, which are written as plain floats.
_STORAGE_KEYWORD = re.compile(r"(p\d+)?datatype|p\d+e")


class LabelChannel(NamedTuple):
    """A channel to add: its name, its largest value, and the run that numbered its clusters."""

    name: str
    top: float
    origin: int


def write_labelled(
    path: Path, source: FcsFile, events: np.ndarray, labels: np.ndarray, channels: Sequence[LabelChannel]
) -> None:
    """Write these events of a file, each with its row of `labels`."""
    names = [channel.name for channel in channels]
    source_names = {name.casefold() for name in source.channels}
    taken = [name for name in names if name.casefold() in source_names]
    if taken:
        raise InputError(
            f"{source.path.name!r} already has a channel {listing(taken)}. Copy the column to another name."
        )

    values = array("f")
    n_done = 0
    for block in source.blocks(events, calibrated=False):
        own_labels = labels[n_done : n_done + len(block)]
        values.frombytes(np.hstack([block, own_labels], dtype=np.float32).tobytes())
        n_done += len(block)

    markers = [source.keywords.get(f"p{number}s", "") for number in range(1, len(source.channels) + 1)]
    # The word "label" tells readers that ignore $PnTYPE, too, that the channel is no marker.
    markers += [f"{name} label" for name in names]
    markers = [_padded(marker) if marker else "" for marker in markers]
    all_names = [_padded(name) for name in [*source.channels, *names]]
    with path.open("wb") as handle:
        create_fcs(handle, values, all_names, markers, _keywords(source, channels))


def _keywords(source: FcsFile, channels: Sequence[LabelChannel]) -> dict[str, str]:
    keywords = {key: value for key, value in source.keywords.items() if not _STORAGE_KEYWORD.fullmatch(key)}
    keywords["originality"] = "DataModified"
    for position, top in source.log_tops.items():  # floats can only be stored on the linear scale
        keywords[f"p{position + 1}r"] = str(int(np.ceil(top)))
    for number, channel in enumerate(channels, start=len(source.channels) + 1):
        keywords[f"p{number}r"] = f"{np.ceil(channel.top) + 1:.0f}"
        keywords[f"p{number}type"] = LABEL_TYPE
        if channel.origin != UNKNOWN_ORIGIN:
            keywords[origin_keyword(number)] = str(channel.origin)
    # FlowIO escapes the delimiter in values, but not in keys.
    return {_padded(key).replace("/", "//"): _padded(value) for key, value in keywords.items()}


def _padded(text: str) -> str:
    """Pad text that is empty, or starts or ends with the delimiter: FCS can't tell that from the delimiter itself."""
    if text == "" or text.startswith("/"):
        text = f" {text}"
    if text.endswith("/"):
        text = f"{text} "
    return text
