"""Writing labels back into copies of the FCS files."""

import re
from array import array
from collections import Counter
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from anndata import AnnData
from flowio import create_fcs

from scquorum._adata import EVENT, FCS, group_codes, obs_column, source_files
from scquorum._utils import InputError, listing, progress

from ._codes import CODES, NO_LABEL, Codes
from ._file import FcsFile
from ._panel import LABEL_TYPE, unique
from ._samples import stem
from ._write_table import write_table


def write_fcs(
    adata: AnnData,
    folder: str | PathLike[str],
    *,
    keys: str | Sequence[str],
    sample_key: str = "sample",
    all_events: bool = False,
    sources: str | PathLike[str] | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write an FCS file for each sample, with the original values, keywords and spillover, and a channel per key.

    The values are read again from the source files, which must not have changed, so `X` may have been compensated,
    transformed and subset. Events are in their order of acquisition. No file appears until all are complete.

    Parameters
    ----------
    adata
        Cells read by :func:`read_fcs`.
    folder
        Where to write `<sample>.fcs`, and `codes.csv` with the label behind each number. A sample made of several
        files gets one for each. The codes of files written there earlier are kept, and added to.
    keys
        `obs` columns. Numbered clusters keep their numbers, names are numbered from 0, and no label is -1.
        Columns of numbers, such as a confidence, are written as they are.
    sample_key
        The `obs` column that names the files.
    all_events
        Also write the events that are no longer in `adata`, with -1 in each new channel.
    sources
        The folder that holds the source files now, if they have been moved.
    overwrite
        Replace files in `folder`. A source file is never replaced.

    Returns
    -------
    The paths of the FCS files.

    Examples
    --------
    >>> import flowio, scquorum as scq
    >>> folder = getfixture("tmp_path")
    >>> with open(folder / "donor1.fcs", "wb") as file:
    ...     _ = flowio.create_fcs(file, [500, 30], ["CD3"])
    >>> adata = scq.io.read_fcs(folder)
    >>> adata.obs["gate"] = ["T cell", "other"]
    >>> scq.io.read_fcs(scq.io.write_fcs(adata, folder / "labelled", keys="gate")).to_df()
         CD3  gate
    0  500.0   0.0
    1   30.0   1.0
    """
    folder, keys = Path(folder).expanduser(), list(dict.fromkeys([keys] if isinstance(keys, str) else keys))
    if not keys or adata.n_obs == 0:
        raise InputError("There is nothing to write: `keys` must name an `obs` column, and `adata` must hold cells.")
    columns = [obs_column(adata, key, "keys") for key in keys]
    records = source_files(adata)
    parts = _parts(adata, sample_key, {name: rows for name, (_, rows) in records.items()})
    if all_events and len(parts) > len(records):
        raise InputError(
            f"A file holds several samples of `obs[{sample_key!r}]`, and `all_events` would put all its events in "
            "each. Leave it out, or pass `sample_key='file'`."
        )
    codes = Codes(folder, replaced=parts)
    labels = np.column_stack([codes.encode(key, column) for key, column in zip(keys, columns, strict=True)])
    files = {name: _reopen(record, sources) for name, (record, _) in progress(records.items(), "Checking")}

    inputs = [file.path for file in files.values()] + [Path(record["path"]) for record in adata.uns[FCS].values()]
    protected = {_identity(path) for path in inputs if path.exists()}
    replaced = [*parts, CODES] if codes.is_new else list(parts)
    for path in filter(Path.exists, (folder / name for name in replaced)):
        if _identity(path) in protected:
            raise InputError(f"{str(path)!r} is one of the source files. Write to another folder.")
        if not overwrite or path.is_dir():
            raise InputError(f"{str(path)!r} exists. Write to another folder, or pass `overwrite=True`.")

    folder.mkdir(parents=True, exist_ok=True)
    events = adata.obs[EVENT].to_numpy(np.int64)
    tops = dict(zip(keys, np.fmax.reduce(labels, axis=0, initial=0), strict=True))
    with TemporaryDirectory(dir=folder, prefix=".") as scratch:
        for name, (source, rows) in progress(parts.items(), "Writing"):
            file, rows = files[source], rows[np.argsort(events[rows], kind="stable")]
            chosen, values = events[rows], labels[rows]
            if chosen[0] < 0 or chosen[-1] >= file.n_events or (np.diff(chosen) == 0).any():
                raise InputError(f"`obs[{EVENT!r}]` repeats events of {source!r}, or names some that it doesn't have.")
            if all_events:
                chosen, values = np.arange(file.n_events), np.full((file.n_events, len(keys)), NO_LABEL, np.float32)
                values[events[rows]] = labels[rows]
            _write(Path(scratch, name), file, chosen, values, tops)
        write_table(codes.table(), Path(scratch, CODES))
        for name in [*parts, CODES]:
            Path(scratch, name).replace(folder / name)
    return [folder / name for name in parts]


def _identity(path: Path) -> tuple[int, int]:
    """Return what is the same for one file under any name or link."""
    status = path.stat()
    return status.st_dev, status.st_ino


def _parts(adata: AnnData, sample_key: str, rows_of: Mapping[str, np.ndarray]) -> dict[str, tuple[str, np.ndarray]]:
    """Return the source and the cells of each file to write, under a name that is safe on any system."""
    codes, samples = group_codes(adata, sample_key, "sample_key")
    parts = [
        (code, file, rows[codes[rows] == code]) for file, rows in rows_of.items() for code in np.unique(codes[rows])
    ]
    n_files = Counter(code for code, _, _ in parts)
    names = (samples[code] if n_files[code] == 1 else f"{samples[code]}_{stem(file)}" for code, file, _ in parts)
    safe = (re.sub(r"[^\w +()#,.-]|^[. ]", "_", stem(name)).encode()[:200].decode(errors="ignore") for name in names)
    # Windows keeps these names for devices.
    safe = (re.sub(r"(?i)^(?=(con|prn|aux|nul|com\d|lpt\d|)(\.|$))", "_", name) for name in safe)
    return {f"{name}.fcs": part[1:] for name, part in zip(unique(safe), parts, strict=True)}


def _reopen(record: Mapping[str, Any], sources: str | PathLike[str] | None) -> FcsFile:
    path = Path(record["path"])
    if sources is not None:
        parts = re.split(r"[\\/]+", record["path"])  # it may have been read on another system
        moved = [Path(sources).expanduser().joinpath(*parts[at:]) for at in range(1, len(parts))]
        path = next(filter(Path.is_file, moved), moved[-1])
    if not path.is_file():
        raise InputError(f"The source file {str(path)!r} is gone. Pass the folder that holds it now as `sources`.")
    if (file := FcsFile(path, record["offsets"])).checksum() != record["sha256"]:
        raise InputError(
            f"{str(path)!r} has changed since it was read, so the labels may not fit its events. "
            "Restore it, or read and label it again."
        )
    return file


def _write(path: Path, file: FcsFile, events: np.ndarray, labels: np.ndarray, tops: Mapping[str, float]) -> None:
    """Write these events of a file, with a further channel for each key of `tops`."""
    if taken := [key for key in tops if key.casefold() in map(str.casefold, file.channels)]:
        raise InputError(f"{file.path.name!r} already has a channel {listing(taken)}. Copy the column to another name.")
    keywords = {key: value for key, value in file.keywords.items() if not re.fullmatch(r"(p\d+)?datatype|p\d+e", key)}
    keywords["originality"] = "DataModified"
    for at, top in file.log_tops.items():  # floats can only be stored on the linear scale
        keywords[f"p{at + 1}r"] = str(int(np.ceil(top)))
    for number, top in enumerate(tops.values(), len(file.channels) + 1):
        keywords |= {f"p{number}r": f"{np.ceil(top) + 1:.0f}", f"p{number}type": LABEL_TYPE}

    values, row = array("f"), 0
    for block in file.blocks(events, calibrated=False):
        values.frombytes(np.hstack([block, labels[row : row + len(block)]], dtype=np.float32).tobytes())
        row += len(block)
    # The word "label" tells readers that ignore $PnTYPE, too, that the channel is no marker.
    markers = [keywords.get(f"p{at + 1}s", "") for at in range(len(file.channels))] + [f"{key} label" for key in tops]
    channels = [*file.channels, *tops]
    escaped = {_padded(key).replace("/", "//"): _padded(value) for key, value in keywords.items()}
    with path.open("wb") as handle:
        create_fcs(handle, values, list(map(_padded, channels)), [name and _padded(name) for name in markers], escaped)


def _padded(text: str) -> str:
    """Pad text that is empty, or starts or ends with the delimiter: FCS can't tell that from the delimiter itself."""
    return re.sub(r"^(?=/|$)|(?<=/)$", " ", text)
