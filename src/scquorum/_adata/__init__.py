"""Reading a matrix from an AnnData or MuData, storing a result in it, and knowing what that was made from."""

from . import _keys as keys
from ._checks import (
    changed_inputs,
    check_inputs,
    check_labels,
    check_rows,
    check_tables,
    check_together,
    parents_of,
    renewal,
    stored,
)
from ._columns import MAX_CLUSTERS, group_codes, is_cluster_number, obs_column, origin_of
from ._consensus import (
    CONSENSUS_KINDS,
    check_has_tree,
    describing_features,
    has_markers,
    pooling_run,
    refined_by,
    stored_consensus,
)
from ._keys import SELECTED
from ._modalities import Data, check_data, check_matched, is_mudata, modalities, orientation
from ._partitions import Partitions, features_for, read_partitions
from ._read import (
    Features,
    MaskVar,
    check_finite,
    check_transformed,
    features_like,
    features_of,
    is_selected,
    matrix_of,
    read_features,
    selected_positions,
    var_positions,
)
from ._result import FieldChange, Result, RowChange, all_results, find_result, whole_results, writer_of
from ._sources import EVENT, FCS, FILE, FILE_ID, feature_params, source_files
from ._stamps import UNKNOWN_ORIGIN, is_stamp
from ._storable import describe
from ._store import store, target

__all__ = [
    "CONSENSUS_KINDS",
    "EVENT",
    "FCS",
    "FILE",
    "FILE_ID",
    "MAX_CLUSTERS",
    "SELECTED",
    "UNKNOWN_ORIGIN",
    "Data",
    "Features",
    "FieldChange",
    "MaskVar",
    "Partitions",
    "Result",
    "RowChange",
    "all_results",
    "changed_inputs",
    "check_data",
    "check_finite",
    "check_has_tree",
    "check_inputs",
    "check_labels",
    "check_matched",
    "check_rows",
    "check_tables",
    "check_together",
    "check_transformed",
    "describe",
    "describing_features",
    "feature_params",
    "features_for",
    "features_like",
    "features_of",
    "find_result",
    "group_codes",
    "has_markers",
    "is_cluster_number",
    "is_mudata",
    "is_selected",
    "is_stamp",
    "keys",
    "matrix_of",
    "modalities",
    "obs_column",
    "orientation",
    "origin_of",
    "parents_of",
    "pooling_run",
    "read_features",
    "read_partitions",
    "refined_by",
    "renewal",
    "selected_positions",
    "source_files",
    "store",
    "stored",
    "stored_consensus",
    "target",
    "var_positions",
    "whole_results",
    "writer_of",
]
