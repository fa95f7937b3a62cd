"""Reading columns of `obs`, whose cluster numbers must all come from one run."""

import re

import numpy as np
import pandas as pd

from scquorum._utils import InputError, MissingResultError, StaleResultError, encode, suggest, without_unused

from ._keys import STAMP_SUFFIX
from ._modalities import Data, modalities, orientation
from ._record import all_records, writer_of
from ._stamps import NO_ORIGIN, UNKNOWN_ORIGIN, Stamp, is_stamp, origin_from

#: More distinct labels than this are measurements or identifiers, not clusters.
MAX_CLUSTERS = 2000

#: A run's own labels: numbers or nodes of a tree, and what `tl.subcluster` makes of them, as "3-n5,0" or "T cells,0".
_CLUSTER_NUMBER = re.compile(r"n?\d+|.+,n?\d+")


def obs_column(data: Data, key: str, argument: str) -> pd.Series:
    """Return the `obs` column that the argument called `argument` names."""
    if not isinstance(key, str):
        raise MissingResultError(f"`{argument}` must be the name of an `obs` column, not a {type(key).__name__}.")
    if key not in data.obs:
        raise MissingResultError(f"`{argument}`: {_why_missing(data, key)}")
    _check_one_numbering(data, key)
    return data.obs[key]


def _why_missing(data: Data, key: str) -> str:
    """Say where a column is that `obs` lacks, if it is nearby."""
    for name, part in modalities(data).items():
        own = key.removeprefix(f"{name}:")
        if own in part.obs and name:
            return (
                f"{own!r} is a column of the modality {name!r}, not of the MuData. Copy it with "
                f"`mdata.obs[{key!r}] = mdata[{name!r}].obs[{own!r}]`."
            )
    if key in data.var:
        return f"{key!r} is a column of `var`, not of `obs`. {orientation(data)}"
    return f"there is no column {key!r} in `obs`. {suggest(key, data.obs)}"


def label_column(data: Data, key: str, argument: str, *, may_be_empty: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Return the codes and names of a column of labels. NaN and -1 are no label, and have the code -1."""
    codes, names = encode(obs_column(data, key, argument))
    if len(names) > MAX_CLUSTERS or not (len(names) or may_be_empty):
        raise InputError(
            f"`{argument}`: `obs[{key!r}]` has {len(names):,} distinct values. "
            f"Pass a column of labels, with 1 to {MAX_CLUSTERS:,} of them."
        )
    return codes, names


def group_codes(data: Data, key: str, argument: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the codes and names of a column that must put every row in a group, such as its sample."""
    groups = without_unused(obs_column(data, key, argument))
    n_missing = int(groups.isna().sum())
    if n_missing:
        raise InputError(f"`obs[{key!r}]` is empty for {n_missing:,} rows. Fill it in, or drop those rows.")
    names = [str(name) for name in groups.categories]
    return groups.codes, np.array(names, dtype=object)


def is_cluster_number(label: object) -> bool:
    """Tell a label that means something only within its run from a name, which holds across runs."""
    return _CLUSTER_NUMBER.fullmatch(str(label)) is not None


def origin_of(data: Data, column: str) -> int:
    """Return the run that gave the cluster numbers of a column their meaning, as far as that is known."""
    record = writer_of(data, column)
    found = _stamp_of(data, column)
    if found is not None:
        origin = _origin_in_stamp(data, column, found[1])
    elif record is not None:
        origin = record.lineage.origin
    else:
        return UNKNOWN_ORIGIN
    if record is None or origin == UNKNOWN_ORIGIN:
        return origin

    # Numbers that the user has dealt out anew no longer mean what they did in the run.
    renumbered = {old: new for old, new in record.names(column).items() if new != old and is_cluster_number(new)}
    if renumbered:
        return origin_from(origin=origin, renumbered=renumbered)
    return origin


def _origin_in_stamp(data: Data, column: str, stamp: Stamp) -> int:
    origin = stamp.only_origin()
    if origin is not None:
        return origin
    origins = _numbered_rows(data, column, stamp)["origin"].unique()
    return int(origins[0]) if len(origins) == 1 else UNKNOWN_ORIGIN


def _stamp_of(data: Data, column: str) -> tuple[str, Stamp] | None:
    """Return the key and the stamp of the result that wrote a column.

    Joining objects drops `uns`, so the result may have to be found by its key, with which its columns' names start.
    """
    records = {record.key: record for record in all_records(data)}
    keys = [name.removesuffix(STAMP_SUFFIX) for name in data.obsm if name.endswith(STAMP_SUFFIX)]
    for key in sorted(keys, key=len, reverse=True):
        if key in records and records[key].obs_columns:
            is_writer = column in records[key].obs_columns
        else:
            is_writer = column == key or column.startswith(f"{key}_")
        array = data.obsm[key + STAMP_SUFFIX]
        if is_writer and is_stamp(array):
            return key, Stamp(array)
    return None


def _numbered_rows(data: Data, column: str, stamp: Stamp) -> pd.DataFrame:
    """Return the distinct pairs of a cluster number, as its code, and the known origin of a row that has it."""
    labels = pd.Categorical(data.obs[column])
    is_number = np.array([is_cluster_number(label) for label in labels.categories] + [False])
    origins = stamp.origins()
    # Rows that came without a stamp are those of the result in `uns`, if it never had one.
    record = writer_of(data, column)
    if record is not None:
        origins[origins == NO_ORIGIN] = record.lineage.origin
    counted = is_number[labels.codes] & (origins > UNKNOWN_ORIGIN)
    return pd.DataFrame({"code": labels.codes[counted], "origin": origins[counted]}).drop_duplicates()


def _check_one_numbering(data: Data, column: str) -> None:
    """Refuse a column in which one cluster number stands for clusters of different runs."""
    if pd.api.types.is_float_dtype(data.obs[column]):
        return
    found = _stamp_of(data, column)
    if found is None:
        key = _joined_without_stamp(data, column)
    else:
        key, stamp = found
        if stamp.only_origin() is not None or _numbered_rows(data, column, stamp)["code"].is_unique:
            return
    if key is not None:
        raise StaleResultError(
            f"`obs[{column!r}]` holds cluster numbers from different runs of {key!r}, as after joining objects that "
            "were clustered apart, so one number stands for unrelated clusters. Cluster the joined object again "
            "(`scq.tl.ensemble`, then `scq.tl.geowave`), or label all parts from one with `scq.tl.ingest`. If you "
            "have put labels of your own there since, copy them to a column of another name."
        )


def _joined_without_stamp(data: Data, column: str) -> str | None:
    """Return the key of the result behind a column, if its entry in `uns` shows that objects were joined."""
    for record in all_records(data):
        if column not in record.obs_columns or not record.entry.get("has_own_numbers", True) or record.is_newer:
            continue
        labels = data.obs[column].dropna()
        is_joined = not record.is_whole or len(labels) > record.n_obs
        if is_joined and any(is_cluster_number(label) for label in labels.unique()):
            return record.key
    return None
