"""Writing labels back into copies of the FCS files."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from anndata import AnnData

from scquorum._adata import EVENT, FileRecord, FileRecords, obs_column, origin_of, source_files
from scquorum._inputs import SAMPLE, SampleTable
from scquorum._utils import InputError, thread_map

from ._codes import CODES, NO_LABEL, Codes
from ._file import FcsFile
from ._labelled_file import LabelChannel, write_labelled
from ._panel import unique
from ._samples import stem
from ._write_table import write_table

_LONGEST_NAME = 200  # bytes, which leaves room under the usual limit of 255


class _Part(NamedTuple):
    """The cells of one sample that come from one file."""

    source: str
    rows: np.ndarray


def write_fcs(
    adata: AnnData,
    folder: str | PathLike[str],
    *,
    keys: str | Sequence[str],
    sample_key: str = SAMPLE,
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
    folder = Path(folder).expanduser()
    keys = [keys] if isinstance(keys, str) else list(dict.fromkeys(keys))
    if not keys or adata.n_obs == 0:
        raise InputError("There is nothing to write: `keys` must name an `obs` column, and `adata` must hold cells.")
    columns = {key: obs_column(adata, key, "keys") for key in keys}
    records = source_files(adata)
    parts = _parts(adata, sample_key, {name: rows for name, (_, rows) in records.items()})
    if all_events and len(parts) > len(records):
        raise InputError(
            f"A file holds several samples of `obs[{sample_key!r}]`, and `all_events` would put all its events in "
            "each. Leave it out, or pass `sample_key='file'`."
        )

    codes = Codes(folder, replaced=parts)
    labels = np.empty((adata.n_obs, len(keys)), np.float32)
    channels = []
    for position, (key, column) in enumerate(columns.items()):
        origin = origin_of(adata, key)
        labels[:, position] = codes.encode(key, column, origin)
        channels.append(LabelChannel(key, np.fmax.reduce(labels[:, position], initial=0), origin))

    reopened = thread_map(lambda name: _reopen(records[name][0], sources), records, "Checking")
    files = dict(zip(records, reopened, strict=True))
    source_paths = [file.path for file in files.values()]
    source_paths += [Path(record.path) for record in FileRecords(adata).values()]
    replaced = [*parts, CODES] if codes.is_new else list(parts)
    _check_may_replace([folder / name for name in replaced], source_paths, overwrite)

    folder.mkdir(parents=True, exist_ok=True)
    events = adata.obs[EVENT].to_numpy(np.int64)
    with TemporaryDirectory(dir=folder, prefix=".") as scratch:

        def write(name: str) -> None:
            part = parts[name]
            file = files[part.source]
            own_events, own_labels = _in_order_of_acquisition(file, events[part.rows], labels[part.rows], all_events)
            write_labelled(Path(scratch, name), file, own_events, own_labels, channels)

        thread_map(write, parts, "Writing")
        write_table(codes.table(), Path(scratch, CODES))
        for name in [*parts, CODES]:
            Path(scratch, name).replace(folder / name)
    return [folder / name for name in parts]


def _parts(adata: AnnData, sample_key: str, rows_of_file: Mapping[str, np.ndarray]) -> dict[str, _Part]:
    """Return what goes into each file to write, by its name."""
    table = SampleTable.of(adata, sample_key)
    samples, sample_names = table.codes, table.names
    parts, sample_of_part = [], []
    for source, rows in rows_of_file.items():
        for sample in np.unique(samples[rows]):
            parts.append(_Part(source, rows[samples[rows] == sample]))
            sample_of_part.append(sample_names[sample])

    n_parts = Counter(sample_of_part)
    names = []
    for sample, part in zip(sample_of_part, parts, strict=True):
        name = sample if n_parts[sample] == 1 else f"{sample}_{stem(part.source)}"
        names.append(_safe_name(stem(name)))
    return {f"{name}.fcs": part for name, part in zip(unique(names), parts, strict=True)}


def _safe_name(name: str) -> str:
    """Return a name that is a plain, visible file on any system."""
    name = re.sub(r"[^\w +()#,.-]|^[. ]", "_", name)
    name = name.encode()[:_LONGEST_NAME].decode(errors="ignore")
    is_device = re.match(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)", name)  # on Windows
    if is_device or not name:
        return f"_{name}"
    return name


def _reopen(record: FileRecord, sources: str | PathLike[str] | None) -> FcsFile:
    path = Path(record.path) if sources is None else _moved_path(record.path, Path(sources).expanduser())
    if not path.is_file():
        raise InputError(f"The source file {str(path)!r} is gone. Pass the folder that holds it now as `sources`.")
    file = FcsFile(path, record.offsets)
    if file.checksum != record.sha256:
        raise InputError(
            f"{str(path)!r} has changed since it was read, so the labels may not fit its events. "
            "Restore it, or read and label it again."
        )
    return file


def _moved_path(old_path: str, folder: Path) -> Path:
    """Look for a file in a new folder, under as many of its old subfolders as are there."""
    names = re.split(r"[\\/]+", old_path)  # it may have been read on another system
    for start in range(1, len(names)):
        path = folder.joinpath(*names[start:])
        if path.is_file():
            return path
    return folder / names[-1]


def _check_may_replace(paths: Iterable[Path], sources: Iterable[Path], overwrite: bool) -> None:
    protected = {_file_identity(source) for source in sources if source.exists()}
    for path in paths:
        if not path.exists():
            continue
        if _file_identity(path) in protected:
            raise InputError(f"{str(path)!r} is one of the source files. Write to another folder.")
        if not overwrite or path.is_dir():
            raise InputError(f"{str(path)!r} exists. Write to another folder, or pass `overwrite=True`.")


def _file_identity(path: Path) -> tuple[int, int]:
    """Return what is the same for one file under any name or link."""
    status = path.stat()
    return status.st_dev, status.st_ino


def _in_order_of_acquisition(
    file: FcsFile, events: np.ndarray, labels: np.ndarray, all_events: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the events of a file that are to be written, and their labels."""
    order = np.argsort(events, kind="stable")
    events, labels = events[order], labels[order]
    if events[0] < 0 or events[-1] >= file.n_events or (np.diff(events) == 0).any():
        raise InputError(f"`obs[{EVENT!r}]` repeats events of {file.path.name!r}, or names some that it doesn't have.")
    if not all_events:
        return events, labels
    all_labels = np.full((file.n_events, labels.shape[1]), NO_LABEL, np.float32)
    all_labels[events] = labels
    return np.arange(file.n_events), all_labels
