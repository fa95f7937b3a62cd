"""Transforms from the linear scale to one on which distances between cells make sense."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scquorum._channels import (
    transform_column,
)
from scquorum._inputs import MaskVar, stamp_as_transformed
from scquorum._rows import dense_copy, float_type
from scquorum._utils import InputError, check_choice, thread_map

from ._choose_cofactors import check_no_split, cofactors_of, estimated_cofactors
from ._matrix import changeable_matrix, replace_matrix
from ._transform_history import check_and_record
from ._transform_parameters import PerMarker, channel_parameters

_BLOCK_VALUES = 2**20
#: An estimated cofactor is several times the noise, which is the unit in which linear values pass any log scale.
_SMALL_UNIT = 2.5


def arcsinh(
    adata: AnnData,
    *,
    cofactor: PerMarker | Literal["auto"] | AnnData,
    layer: str | None = None,
    mask_var: MaskVar = None,
    force: bool = False,
    copy: bool = False,
) -> AnnData | None:
    """Replace each fluorescence or metal channel x by arcsinh(x / cofactor).

    Time, scatter, pulse shape and label channels are left as they are.

    Parameters
    ----------
    adata
        Values on the linear scale, compensated if they need to be.
    cofactor
        "auto" takes a panel table's, from `var["cofactor"]`. Where that has none, it is 5 for mass cytometry. For flow
        it is estimated for each channel, in any unit, from the noise round zero: check the result with
        :func:`scquorum.pl.channels`. Another AnnData gives the cofactors that it was transformed with, which new files
        need in order to be compared with it. Or pass a number, or a dict by marker or channel name that covers every
        marker. One that would split a marker's negative cells in two is refused.
    layer
        Transform this layer instead of `X`.
    mask_var
        Transform these channels and no others: a boolean `var` column, a boolean mask or a list of names.
    force
        Go on even if the values have been transformed before, or look as if they had, or if a cofactor is too small.
    copy
        Return a changed copy.

    Returns
    -------
    `None`, or the copy. Replaces `X` or the layer, and records each channel's transform in `var["transform"]`
    (`var["transform_<layer>"]` for a layer). `obsm["transform_stamp"]` ties that to the cells when objects are joined.

    Examples
    --------
    >>> import anndata, pandas as pd, scquorum as scq
    >>> adata = anndata.AnnData(pd.DataFrame({"Time": [7.0], "CD3": [50.0]}, index=["cell"]))
    >>> scq.pp.arcsinh(adata, cofactor=5)
    >>> adata.X.round(2)
    array([[7., 3.]])
    """
    matrix = changeable_matrix(adata, layer)
    reference = cofactor if isinstance(cofactor, AnnData) else None
    is_plainly_linear = False
    if isinstance(cofactor, AnnData):
        parameters = channel_parameters(adata, mask_var, cofactor=cofactors_of(cofactor, adata, layer))
    elif isinstance(cofactor, str):
        check_choice("cofactor", cofactor, ["auto"])
        parameters, is_plainly_linear = estimated_cofactors(adata, layer, mask_var)
    else:
        parameters = channel_parameters(adata, mask_var, cofactor=cofactor)
    for value in parameters["cofactor"]:
        if value <= 0:
            raise InputError(f"`cofactor` must be above 0, not {value:g}.")
    # A cofactor below 1 says that the linear values are in a small unit, unless it was estimated from transformed ones.
    unit = 1.0
    if is_plainly_linear or not isinstance(cofactor, str):
        unit = min(1, parameters["cofactor"].median() / (_SMALL_UNIT if is_plainly_linear else 1))
    record = check_and_record(adata, layer, "arcsinh", parameters, force=force, unit=unit)
    is_users_own = reference is None and (not isinstance(cofactor, str) or "cofactor" in adata.var)
    if is_users_own and not force:
        check_no_split(adata, layer, parameters["cofactor"])
    stamps = stamp_as_transformed(adata, layer, record[transform_column(layer)], like=reference)

    if sparse.issparse(matrix):
        result = _sparse_arcsinh(matrix, parameters["cofactor"])
    else:
        divisors = parameters["cofactor"].to_numpy()
        result = _apply_to_columns(matrix, parameters.index.to_numpy(), lambda values: np.arcsinh(values / divisors))
    return replace_matrix(adata, layer, result, record, stamps, copy=copy)


def logicle(
    adata: AnnData,
    *,
    t: PerMarker = 262144,
    w: PerMarker = 0.5,
    m: PerMarker = 4.5,
    a: PerMarker = 0,
    layer: str | None = None,
    mask_var: MaskVar = None,
    force: bool = False,
    copy: bool = False,
) -> AnnData | None:
    """Put each fluorescence channel on the logicle scale of Gating-ML 2.0, on which `t` becomes 1.

    Time, scatter, pulse shape and label channels are left as they are. FlowUtils does the calculation.

    Parameters
    ----------
    adata
        Values on the linear scale, compensated if they need to be.
    t, w, m, a
        The top of the linear scale, the decades in the near-linear region, the decades in all, and further negative
        decades. Each is a number, or a dict by marker or channel name that covers every marker.
    layer, mask_var, force, copy
        As in :func:`arcsinh`.

    Returns
    -------
    `None`, or the copy. Replaces `X` or the layer, and records each channel's transform in `var["transform"]`
    (`var["transform_<layer>"]` for a layer).

    Examples
    --------
    >>> import anndata, pandas as pd, scquorum as scq
    >>> adata = anndata.AnnData(pd.DataFrame({"FSC-A": [900.0], "CD3": [262144.0]}, index=["cell"]))
    >>> scq.pp.logicle(adata)
    >>> adata.X.round(2)
    array([[900.,   1.]])
    """
    from flowutils import transforms

    matrix = changeable_matrix(adata, layer)
    parameters = channel_parameters(adata, mask_var, t=t, w=w, m=m, a=a)
    scales = parameters.to_dict("records")
    for scale in scales:
        if not _is_logicle_scale(**scale):
            raise InputError(f"The logicle scale needs t > 0, m > 0, w >= 0 and -w <= a <= m - 2w, not {scale}.")
    record = check_and_record(adata, layer, "logicle", parameters, force=force)
    stamps = stamp_as_transformed(adata, layer, record[transform_column(layer)])

    def transform_block(values: np.ndarray) -> np.ndarray:
        for channel, scale in zip(values.T, scales, strict=True):
            is_finite = np.isfinite(channel)  # FlowUtils would turn NaN into a number
            channel[is_finite] = transforms.logicle(channel[is_finite], channel_indices=None, **scale)
        return values

    result = _apply_to_columns(matrix, parameters.index.to_numpy(), transform_block)
    return replace_matrix(adata, layer, result, record, stamps, copy=copy)


def _is_logicle_scale(t: float, w: float, m: float, a: float) -> bool:
    return t > 0 and m > 0 and w >= 0 and -w <= a <= m - 2 * w


def _sparse_arcsinh(matrix: Any, by_column: pd.Series) -> Any:
    """Transform only the stored values, since zero stays zero. `by_column` has the cofactors."""
    result = matrix.tocsr().astype(float_type(matrix))
    result.sum_duplicates()
    cofactor_of_column = by_column.reindex(range(matrix.shape[1])).to_numpy()  # NaN if it isn't transformed
    cofactor_of_value = cofactor_of_column[result.indices]
    np.arcsinh(result.data / cofactor_of_value, out=result.data, where=~np.isnan(cofactor_of_value))
    return result.asformat(matrix.format)


def _apply_to_columns(matrix: Any, columns: np.ndarray, function: Callable[[np.ndarray], np.ndarray]) -> Any:
    """Return a copy of a dense or Dask matrix with `function` applied to some columns, in double precision."""
    is_dask = hasattr(matrix, "map_blocks")
    if is_dask:
        whole_rows = matrix.rechunk({1: -1})
        meta = np.empty((0, 0), float_type(matrix))
        return whole_rows.map_blocks(lambda block: _apply_to_columns(block, columns, function), meta=meta)

    result = dense_copy(matrix)
    block_rows = max(1, _BLOCK_VALUES // len(columns))

    def apply_to_block(start: int) -> None:
        block = result[start : start + block_rows]
        block[:, columns] = function(block.take(columns, axis=1).astype(np.float64))

    thread_map(apply_to_block, range(0, len(result), block_rows))
    return result
