"""Writing one FCS file: events of one or more source files, with further channels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from scquorum._adata import EVENT, FileRecord
from scquorum._channels import format_spillover, spills
from scquorum._utils import InputError, listing

from ._added_channels import AddedChannel, check_names
from ._corrected import CorrectedValues
from ._data_set import write_data_set
from ._description import LABEL, NAME, Description
from ._file import FcsFile

#: Integers up to this are exact as 32-bit floats.
_LARGEST_IN_SINGLE = 2**24
#: FlowJo's mark of a compensated channel.
_COMPENSATED = "Comp-"
_CORRECTED_BY = "SCQUORUM_BATCHES_CORRECTED_BY"


@dataclass(frozen=True)
class Piece:
    """Events of one source file, in their order of acquisition."""

    file: FcsFile
    record: FileRecord
    events: np.ndarray
    #: Each event's row in the object, or -1.
    rows: np.ndarray
    #: The positions in the file of the channels to write.
    columns: np.ndarray
    #: What replaces the measured values of the corrected markers, if those are to be written.
    corrected: CorrectedValues | None = None

    @classmethod
    def of(cls, file: FcsFile, record: FileRecord, events: np.ndarray, rows: np.ndarray, all_events: bool) -> "Piece":
        """Take some rows of the object, which are these events of the file."""
        order = np.argsort(events, kind="stable")
        events, rows = events[order], rows[order]
        if events[0] < 0 or events[-1] >= file.n_events or (np.diff(events) == 0).any():
            raise InputError(f"`obs[{EVENT!r}]` repeats events of {file.path.name!r}, or names some that it lacks.")
        if all_events:
            all_rows = np.full(file.n_events, -1)
            all_rows[events] = rows
            events, rows = np.arange(file.n_events), all_rows
        return cls(file, record, events, rows, np.arange(len(file.channels)))

    def compensation(self) -> pd.DataFrame:
        """Return the weight of each `source` channel in each compensated `target`, by their positions in the file."""
        if self.record.compensation is None:
            raise InputError(
                f"There is no record of a matrix that was applied to {self.file.path.name!r}. Read the files and run "
                "`scq.pp.compensate` first. For files that were exported compensated, leave out `compensated`."
            )
        return self.record.compensation.astype({"source": int, "target": int})

    def needs_doubles(self) -> bool:
        """Tell whether 32-bit floats would round what the file stores."""
        parameters = [self.file.parameters[column] for column in self.columns]
        if any(parameter.datatype == "D" for parameter in parameters):
            return True
        wide = self.columns[[own.range > _LARGEST_IN_SINGLE and not own.decades for own in parameters]]
        return len(wide) > 0 and any(_has_large_integers(block[:, wide]) for block in self.file.blocks(self.events))

    def blocks(self, time_step: float, compensated: bool) -> Iterator[np.ndarray]:
        """Yield the values on the linear scale, with time in ticks of `time_step`."""
        weights = self.compensation().pivot(index="source", columns="target").fillna(0) if compensated else None
        n_done = 0
        for block in self.file.calibrated_blocks(self.events, time_step):
            if weights is not None:
                block[:, weights.columns.get_level_values("target")] = block[:, weights.index] @ weights.to_numpy()
            if self.corrected is not None:
                self.corrected.replace(block, self.rows[n_done : n_done + len(block)], self.record)
            n_done += len(block)
            yield block[:, self.columns]


def write_copy(path: Path, piece: Piece, added: Sequence[AddedChannel], compensated: bool) -> None:
    """Write events of one file, with all its channels and keywords, and the names that the user gave markers."""
    description = Description.of(piece.file)
    if piece.record.columns is not None:
        for name, channel, position in piece.record.columns[["channel", "position"]].itertuples():
            own = piece.file.markers[position]
            if name != channel and not (
                (own and name.startswith(f"{own}_")) or name == own
            ):  # which a repeated marker's name does
                description.channels[position][LABEL] = name
    _write(path, [piece], description, added, compensated)


def write_concatenated(path: Path, pieces: Sequence[Piece], added: Sequence[AddedChannel], compensated: bool) -> None:
    """Write events of several files, with the channels that were read from all, matched as they were then."""
    tables = [piece.record.columns for piece in pieces if piece.record.columns is not None]
    if len(tables) < len(pieces):
        raise InputError("The object doesn't record how the files' channels were matched. Read the files again.")
    shared = tables[0].loc[[name for name in tables[0].index if all(name in table.index for table in tables)]]
    positions = [table.loc[shared.index, "position"].to_numpy(np.intp) for table in tables]
    pieces = [replace(piece, columns=own) for piece, own in zip(pieces, positions, strict=True)]

    descriptions = [Description.of(piece.file) for piece in pieces]
    for own, piece in zip(descriptions, pieces, strict=True):
        own.channels = [own.channels[column] for column in piece.columns]
    description = Description.shared_by(descriptions)
    for keywords, (name, channel) in zip(description.channels, shared["channel"].items(), strict=True):
        keywords[NAME] = channel
        if name != channel:
            keywords[LABEL] = str(name)

    description.general |= {"$FIL": path.name, "$TIMESTEP": str(pieces[0].file.time_step)}
    description.drop_compensation()
    if not compensated:
        description.general |= _shared_spillover(pieces, list(shared["channel"]))
    _write(path, pieces, description, added, compensated)


def _shared_spillover(pieces: Sequence[Piece], channels: Sequence[str]) -> dict[str, str]:
    """Return the keyword of the one matrix that all files have, if they have any."""
    matrices = [piece.record.spillover for piece in pieces]
    texts = [format_spillover(own) if own is not None and spills(own.to_numpy()) else "" for own in matrices]
    cure = "Run `scq.pp.compensate`, and pass `compensated=True`."
    for piece, text in zip(pieces, texts, strict=True):
        if text != texts[0]:
            raise InputError(
                f"{piece.file.path.name!r} has another spillover matrix than {pieces[0].file.path.name!r}, and one "
                f"file can hold only one. {cure}"
            )
    if matrices[0] is None or not texts[0]:
        return {}
    unread = matrices[0].index.difference(channels)
    if len(unread):
        raise InputError(f"The spillover matrix needs {listing(unread)}, which wasn't read. Read all channels.")
    return {"$SPILLOVER": texts[0]}


def _write(
    path: Path, pieces: Sequence[Piece], description: Description, added: Sequence[AddedChannel], compensated: bool
) -> None:
    taken = [channel.get(keyword, "").strip() for channel in description.channels for keyword in (NAME, LABEL)]
    check_names(added, taken, pieces[0].file.path.name)
    if compensated:
        description.drop_compensation()
        are_targets = [np.isin(piece.columns, piece.compensation()["target"]) for piece in pieces]
        for keywords in compress(description.channels, np.any(are_targets, axis=0)):
            keywords[NAME] = _COMPENSATED + keywords[NAME]

    if pieces[0].corrected is not None:
        description.general[_CORRECTED_BY] = pieces[0].corrected.batch_key

    rows = np.concatenate([piece.rows for piece in pieces])
    rows_of_samples = np.concatenate([np.full(len(piece.rows), piece.rows.max()) for piece in pieces])
    added_values = np.empty((len(rows), len(added)))
    for position, channel in enumerate(added):
        own_rows = rows_of_samples if channel.names_samples else rows
        added_values[:, position] = np.where(own_rows >= 0, channel.values[own_rows], channel.missing)
        description.channels.append(channel.keywords())

    def blocks() -> Iterator[np.ndarray]:
        n_done = 0
        for piece in pieces:
            for block in piece.blocks(pieces[0].file.time_step, compensated):
                yield np.hstack([block, added_values[n_done : n_done + len(block)]])
                n_done += len(block)

    needs_doubles = _has_large_integers(added_values) or any(piece.needs_doubles() for piece in pieces)
    dtype = np.dtype(np.float64 if needs_doubles else np.float32)
    write_data_set(path, description.keywords(), blocks(), (len(rows), len(description.channels)), dtype)


def _has_large_integers(values: np.ndarray) -> bool:
    large = values[np.abs(values) > _LARGEST_IN_SINGLE]
    return bool((large != large.astype(np.float32)).any())
