"""The results that hold a consensus: a run of `tl.geowave`, and the cuts and subclusterings that refine one."""

import numpy as np

from scquorum._channels import MAX_CHANNELS, default_markers
from scquorum._utils import InputError, MissingResultError, StaleResultError

from ._checks import check_rows, renewal, stored
from ._keys import fine_column
from ._modalities import Data, is_mudata
from ._read import Features, read_features
from ._result import Result, RowChange, find_result

CONSENSUS_KINDS = ("geowave", "cut", "subcluster")


def stored_consensus(data: Data, key: str) -> Result:
    """Return the consensus under `key`."""
    run = stored(data, key, *CONSENSUS_KINDS)
    if run.kind != "geowave" and run.row_change is RowChange.NONE:
        check_rows(pooling_run(run))  # a cut that was made in a subset has the tables of the whole
    return run


def refined_by(run: Result) -> Result | None:
    """Return the consensus that a cut or a subclustering was made from, or `None` if it was other labels."""
    key = run.params["key"]
    if not run.params["refines_consensus"]:
        return None
    parent = find_result(run.data, key)
    if parent is None or not parent.is_whole or parent.lineage.id != run.lineage.parents[key]:
        raise StaleResultError(
            f"`uns[{run.key!r}]` was made from {key!r}, which has been run again or removed since. {renewal(run)}."
        )
    return parent


def pooling_run(run: Result) -> Result:
    """Return the run that pooled the base clusters and grew the tree. That is `run` itself, unless it is a cut."""
    parent = refined_by(run) if run.kind == "cut" else None
    return run if parent is None else pooling_run(parent)


def check_has_tree(run: Result) -> None:
    """Refuse a consensus without a tree of populations."""
    if "tree" not in run.entry:
        key_added = "" if run.key == "geowave" else f", key_added={run.key!r}"
        raise MissingResultError(
            f"{run.key!r} holds no tree of populations, because it was made by an earlier release, or with "
            f"`n_clusters` or `metaclusterer`. Run `scq.tl.geowave(adata{key_added})` without those."
        )


def leaves_of(source: Result) -> np.ndarray:
    """Return each cell's leaf in the tree that a run grew, or -1 for a cell outside it."""
    column = fine_column(source.key)
    written = source.as_written(column)
    if written is None:
        raise InputError(f"`obs[{column!r}]`, which holds the leaves, is gone. {renewal(source)}.")
    return written.set_categories(source["levels"]["fine"]["clusters"].index).codes


def has_markers(data: Data) -> bool:
    """Tell whether `X` is a panel of markers, by which to describe clusters of a representation."""
    return not is_mudata(data) and 0 < data.n_vars <= MAX_CHANNELS and data.X is not None


def describing_features(data: Data, clustered: Features) -> Features:
    """Return the columns by which clusters are described: those clustered, or the markers behind a representation."""
    if clustered.use_rep is None or not has_markers(data):
        return clustered
    is_marker = default_markers(data) & ~data.var_names.duplicated(keep=False)
    return read_features(data, mask_var=is_marker) if is_marker.any() else clustered
