"""Matching the channels of several files into one panel."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from flowutils.compensate import get_spill

from scquorum._channels import (
    INSTRUMENT,
    KIND_COLUMN,
    LINEAR,
    MARKER,
    STAIN,
    channel_kinds,
    compensation_column,
    exported_compensated,
    transform_column,
)
from scquorum._tables import plain
from scquorum._utils import InputError, listing, suggest, warn

from ._file import FcsFile

#: The `$PnTYPE` that FCS 3.2 gives a channel of labels.
LABEL_TYPE = "Classification"


def unique(names: Iterable[str]) -> list[str]:
    """Add a number to each repeat of a name, whatever its case."""
    taken: dict[str, str] = {}
    for name in names:
        candidate, number = name, 1
        while candidate.casefold() in taken:
            number += 1
            candidate = f"{name}_{number}"
        taken[candidate.casefold()] = candidate
    return list(taken.values())


def spillover(file: FcsFile) -> pd.DataFrame | None:
    """Return the file's spillover matrix, if it has a whole one. Columns are numbered, since names may hold "/"."""
    for keyword in ("spillover", "spill"):
        try:
            matrix, names = get_spill(file.keywords[keyword])
        except (KeyError, ValueError):
            continue
        # Some instruments list channel numbers instead of names.
        by_number = {str(at + 1): name for at, name in enumerate(file.channels) if str(at + 1) not in file.channels}
        if names:
            return pd.DataFrame(matrix, [by_number.get(name, name) for name in names]).rename(columns=str)
    return None


def _channels_of(file: FcsFile) -> pd.DataFrame:
    channels = unique(name or f"P{at + 1}" for at, name in enumerate(file.channels))
    is_label = [file.keywords.get(f"p{at + 1}type") == LABEL_TYPE for at in range(len(channels))]
    table = {"channel": channels, "marker": file.markers, "is_label": is_label, "position": range(len(channels))}
    return pd.DataFrame(table, index=[name.casefold() for name in channels])


def _target(marker: str, channel: str) -> str:
    """Reduce a marker's name to what it stains, so that CD8, CD8a, "CD8 FITC" and 146Nd_CD8 are equal."""
    words = re.split(r"[\s_]+", re.sub(r"^\d{2,3}[A-Z][a-z]?[\s_-]", "", marker))
    dyes = (plain(channel), plain(channel.rpartition("-")[0]))
    name = plain("".join(word for word in words if plain(word) not in dyes))
    return re.sub(r"^(cd8)(a|alpha|\u03b1)$|^(cd3)(e|epsilon|\u03b5)$", r"\1\3", name)


def _agree(channel: str, names: dict[str, str]) -> str:
    """Return the marker that the files put on a channel, unless they really differ."""
    spellings = Counter(names.values())
    named = [name for name, _ in spellings.most_common() if _target(name, channel)]
    usual = named[0] if named else spellings.most_common(1)[0][0]
    if len(spellings) == 1 or channel_kinds([channel], [channel])[0] == INSTRUMENT:
        return usual
    for file, name in names.items():
        if _target(name, channel) not in ("", _target(usual, channel)):
            raise InputError(
                f"{file!r} has the marker {name!r} on channel {channel!r}, where other files have {usual!r}. If they "
                f"are the same, pass `markers={{{channel!r}: {usual!r}}}`. Otherwise leave out the file, or choose "
                "`channels`."
            )
    others = [file for file, name in names.items() if name != usual]
    warn(f"Channel {channel!r} is read as {usual!r}, though {listing(others, 3)} calls it {names[others[0]]!r}.")
    return usual


def match_panel(
    files: Mapping[str, FcsFile], channels: Sequence[str] | str | None, markers: Mapping[str, str]
) -> tuple[pd.DataFrame, list[np.ndarray]]:
    """Return `var`, and for each file the positions of those channels in it."""
    tables = {name: _channels_of(file) for name, file in files.items()}
    every = pd.concat(tables.values())
    panel = every[~every.index.duplicated()].copy()

    def find(name: str, argument: str) -> list[str]:
        key = str(name).casefold()
        if not (found := [key] if key in panel.index else list(every.index[every["marker"] == name].unique())):
            options = filter(None, [*panel["marker"], *panel["channel"]])
            raise InputError(f"`{argument}`: no channel or marker is called {name!r}. {suggest(name, options)}")
        return found

    renamed = {key: str(marker) for name, marker in markers.items() for key in find(name, "markers")}
    if isinstance(channels, str):
        panel = panel[every.index.value_counts()[panel.index] == len(files)]
    elif channels is not None:
        panel = panel.loc[list(dict.fromkeys(key for name in channels for key in find(name, "channels")))]
    if panel.empty:
        raise InputError("No channel is left to read. Check `channels`, and that the files are of one panel.")
    for name, table in tables.items():
        if len(lacking := panel.drop(table.index, errors="ignore")):
            owner = next(other for other in tables if lacking.index[0] in tables[other].index)
            described = (lacking["marker"] + " [" + lacking["channel"] + "]").str.strip()
            raise InputError(
                f"{name!r} lacks {listing(described)}, which {owner!r} has. Leave out one of the files, or pass "
                "`channels='shared'` or a list of channels to read."
            )
    said = pd.DataFrame({name: table["marker"][panel.index] for name, table in tables.items()})
    panel["marker"] = [
        renamed.get(key) or _agree(panel["channel"][key], said.loc[key].to_dict()) for key in panel.index
    ]
    for name, own in said.items():
        is_filled_in = (own.map(plain) == "") & (panel["marker"].map(plain) != "") & ~panel.index.isin(list(renamed))
        if len(moved := panel["marker"][is_filled_in & panel["marker"].isin(own)]):
            raise InputError(
                f"{name!r} has {listing(moved)} on another channel than other files do. Leave out the file, or name "
                "the channels with `markers`."
            )
    return _var(panel), [table["position"][panel.index].to_numpy() for table in tables.values()]


def _var(panel: pd.DataFrame) -> pd.DataFrame:
    is_named = panel["marker"].map(plain) != ""
    names = panel["marker"].where(is_named & ~panel["is_label"], panel["channel"])
    kinds = channel_kinds(list(names), list(panel["channel"]))
    kinds[(kinds == MARKER) & (panel["marker"] == "-")] = STAIN  # how an unused detector is marked
    kinds[panel["is_label"]] = INSTRUMENT
    is_repeat = names.str.casefold().duplicated(keep=False) & (names != panel["channel"])
    columns = {"is_marker": kinds == MARKER, KIND_COLUMN: kinds, transform_column(None): LINEAR}
    columns[compensation_column(None)] = exported_compensated(panel["channel"])
    var = panel[["channel", "marker"]].assign(**columns)
    return var.set_axis(unique(names.mask(is_repeat, names + "_" + panel["channel"])))
