"""Finding the base partitions of a consensus, and the run that made them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from scquorum._utils import InputError, StaleResultError, encode, listing, warn

from ._checks import check_inputs, check_together, renewal, stored
from ._columns import MAX_CLUSTERS, obs_column
from ._modalities import Data
from ._read import Features, MaskVar, features_like, read_features
from ._result import Result, RowChange, find_result, whole_results


@dataclass(frozen=True)
class Partitions:
    """Base partitions as codes, where -1 abstains."""

    columns: list[str]
    methods: list[str]
    codes: list[np.ndarray]
    names: list[np.ndarray]
    #: The `tl.ensemble` run that made some or all of them, if there is one whose values they share.
    ensemble: Result | None


def read_partitions(data: Data, partitions: str | Sequence[str]) -> Partitions:
    """Read the partitions of a `tl.ensemble` run, or a list of `obs` columns."""
    method_of = _method_names(data, partitions)
    codes, names, silent = {}, {}, []
    for column in method_of:
        codes[column], names[column] = _read(data, column)
        if len(names[column]) == 0:
            silent.append(column)

    columns = [column for column in method_of if column not in silent]
    if not columns:
        raise InputError(f"{listing(silent)} labels no cell. Pass columns of cluster labels as `partitions`.")
    if silent:
        warn(f"{listing(silent)} labels no cell, and has no part in the consensus.")
    check_together(data, columns)
    return Partitions(
        columns=columns,
        methods=[method_of[column] for column in columns],
        codes=[codes[column] for column in columns],
        names=[names[column] for column in columns],
        ensemble=_ensemble_behind(data, columns),
    )


def _method_names(data: Data, partitions: str | Sequence[str]) -> dict[str, str]:
    """Return the name of each partition's method, by its column."""
    if isinstance(partitions, str):
        result = find_result(data, partitions)
        is_ensemble = result is not None and result.kind == "ensemble"
        if is_ensemble or partitions not in data.obs:
            columns = stored(data, partitions, "ensemble").obs_columns
            return {column: column.removeprefix(f"{partitions}_") for column in columns}
        partitions = [partitions]
    columns = list(partitions)
    if not columns or len(set(columns)) < len(columns):
        raise InputError(f"`partitions` must name one or more `obs` columns, each once, not [{listing(columns)}].")
    return {column: column for column in columns}


def _read(data: Data, column: str) -> tuple[np.ndarray, np.ndarray]:
    values = obs_column(data, column, "partitions")
    if values.dtype.kind == "f" and (values % 1 > 0).any():
        raise InputError(f"`obs[{column!r}]` holds fractions, so it is a measurement. Pass columns of cluster labels.")
    codes, names = encode(values)
    if len(names) > MAX_CLUSTERS:
        raise InputError(
            f"`obs[{column!r}]` has {len(names):,} distinct values, and a partition may have {MAX_CLUSTERS:,}. "
            "Pass columns of cluster labels."
        )
    return codes, names


def _ensemble_behind(data: Data, columns: list[str]) -> Result | None:
    runs = [run for run in whole_results(data, "ensemble") if set(columns) & set(run.obs_columns)]
    for run in runs:
        if run.row_change in (RowChange.EXTENDED, RowChange.JOINED):
            raise StaleResultError(
                f"The object has cells that `tl.ensemble` didn't label under {run.key!r}. Cluster numbers from objects "
                f"that were joined are unrelated. {renewal(run)}."
            )
    sources = {_source(run.params) for run in runs}
    return runs[0] if len(sources) == 1 else None


def _source(params: Mapping[str, Any]) -> tuple[Any, ...]:
    return params["layer"], params["use_rep"], frozenset(params["markers"])


def features_for(
    data: Data, partitions: Partitions, *, layer: str | None, use_rep: str | None, mask_var: MaskVar
) -> Features:
    """Read the columns that `tl.ensemble` used, changed only in what the caller names."""
    run = partitions.ensemble
    if run is None:
        return read_features(data, layer=layer, use_rep=use_rep, mask_var=mask_var)
    features = features_like(data, run.params, layer=layer, use_rep=use_rep, mask_var=mask_var)
    if features.use_rep is not None and features.use_rep == run.params["use_rep"]:
        check_inputs(run, strict=True)  # the representation may have been made anew
    return features
