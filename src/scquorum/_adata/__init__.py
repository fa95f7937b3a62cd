"""The one place that reads a matrix from an AnnData or MuData and writes a result to it."""

from . import _keys as keys
from ._modalities import check_matched, modalities, orientation
from ._partitions import MAX_CLUSTERS, Partitions, features_for, features_like, read_partitions
from ._read import (
    Data,
    Features,
    MaskVar,
    check_finite,
    check_transformed,
    features_of,
    group_codes,
    is_mudata,
    matrix_of,
    obs_column,
    read_features,
    var_positions,
)
from ._results import check_current, is_result, store, stored, target
from ._selected import SELECTED, selected_positions
from ._sources import EVENT, FCS, FILE, FILE_ID, feature_params, run_behind, source_files
from ._storable import describe

__all__ = [
    "EVENT",
    "FCS",
    "FILE",
    "FILE_ID",
    "MAX_CLUSTERS",
    "SELECTED",
    "Data",
    "Features",
    "MaskVar",
    "Partitions",
    "check_current",
    "check_finite",
    "check_matched",
    "check_transformed",
    "describe",
    "feature_params",
    "features_for",
    "features_like",
    "features_of",
    "group_codes",
    "is_mudata",
    "is_result",
    "keys",
    "matrix_of",
    "modalities",
    "obs_column",
    "orientation",
    "read_features",
    "read_partitions",
    "run_behind",
    "selected_positions",
    "source_files",
    "store",
    "stored",
    "target",
    "var_positions",
]
