"""The one judge of whether values are ready to be clustered or compared."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._channels import (
    ENOUGH_CELLS,
    KIND_COLUMN,
    LINEAR,
    MAX_CHANNELS,
    default_markers,
    names_a_target,
    transform_column,
    why_raw,
)
from scquorum._utils import InputError, listing

from ._keys import stamp_key
from ._lineage import identity
from ._modalities import Data
from ._read import Features
from ._sources import FILE, FILE_ID
from ._spillovers import unapplied_matrices
from ._stamps import Stamp, is_stamp, make_stamp, origin_of_id

_N_PROBED = 10_000
_MOST_PROBED_VALUES = 5 * 10**6
#: Rows are markers if this share of them is named as a known one, and a smaller share of the columns is.
_NAMED_AS_MARKERS = 0.3
#: A file's values may reach this many times as far as another's, on one scale.
_MOST_BETWEEN_FILES = 20


def check_ready(data: Data, features: Features) -> None:
    """Refuse values that would give a wrong answer. A representation is taken as it is."""
    problem = why_not_ready(data, features)
    if problem is not None:
        raise InputError(f"{problem} If the values are meant as they are, pass `allow_raw=True`.")


def why_not_ready(data: Data, features: Features) -> str | None:
    """Say what is wrong with some values and the cure, if anything is."""
    if features.use_rep is not None:
        return None
    return (
        _markers_in_rows(data)
        or _different_transforms(data, features.layer)
        or _raw(data, features)
        or _uncompensated(data, features.layer)
    )


def transform_stamp(adata: AnnData, layer: str | None, history: np.ndarray) -> tuple[str, np.ndarray]:
    """Return the key and the array for `obsm` that say, for each cell, how it is about to be transformed.

    `var` can't say that once objects are joined. The stamp also marks the cells that should have been compensated,
    which is known only while their values are linear.
    """
    is_marker = default_markers(adata)
    by_marker = dict(zip(adata.var_names[is_marker], history[is_marker], strict=True))
    distinct = set(by_marker.values())
    transform = sorted(distinct) if len(distinct) == 1 else sorted(by_marker.items())

    earlier = _stamp(adata, layer)
    is_uncompensated = np.zeros(adata.n_obs, np.int8)
    if earlier is not None and (adata.var.get(transform_column(layer), pd.Series([LINEAR])) != LINEAR).any():
        is_uncompensated[earlier.field(0) == 1] = 1
    else:
        for matrix in unapplied_matrices(adata, layer):
            is_uncompensated[matrix.rows] = 1
    stamp = make_stamp(origin_of_id(identity({"transform": transform})), [is_uncompensated], adata.n_obs)
    return stamp_key(transform_column(layer)), stamp


def _stamp(adata: AnnData, layer: str | None) -> Stamp | None:
    array = adata.obsm.get(stamp_key(transform_column(layer)))
    return Stamp(array) if is_stamp(array) else None


def _markers_in_rows(adata: AnnData) -> str | None:
    if adata.n_obs > min(adata.n_vars, MAX_CHANNELS):
        return None
    in_rows, in_columns = (
        np.mean([names_a_target(str(name)) for name in names[:MAX_CHANNELS]])
        for names in (adata.obs_names, adata.var_names)
    )
    if KIND_COLUMN not in adata.obs and not in_columns < _NAMED_AS_MARKERS <= in_rows:
        return None
    return (
        f"The object has {adata.n_obs:,} rows, named as markers ({listing(adata.obs_names, 3)}), and {adata.n_vars:,} "
        "columns. Cells must be rows: use `adata.T`."
    )


def _different_transforms(adata: AnnData, layer: str | None) -> str | None:
    stamp = _stamp(adata, layer)
    if stamp is not None:
        is_mixed = stamp.only_origin() is None
    else:  # `anndata.concat` keeps only the columns of `var` on which the parts agree
        was_read = layer is None and FILE_ID in adata.obs and KIND_COLUMN in adata.var
        is_mixed = was_read and transform_column(None) not in adata.var
    if not is_mixed:
        return None
    return (
        "The object was joined from parts that had different transforms, so their cells would cluster apart. Join the "
        "linear values and transform them once, or give each part the same cofactors, as with `cofactor=first_part`."
    )


def _raw(adata: AnnData, features: Features) -> str | None:
    n_probed = min(adata.n_obs, _N_PROBED, max(ENOUGH_CELLS, _MOST_PROBED_VALUES // len(features.names)))
    rows = np.linspace(0, adata.n_obs - 1, n_probed).astype(np.intp)
    values = features.rows.take(rows)
    history = adata.var.get(transform_column(features.layer))
    is_linear = history is not None and bool((history[features.names] == LINEAR).any())

    if history is None and FILE in adata.obs:  # so a raw file may have been joined to transformed ones
        tops = pd.Series(values.max(axis=1)).groupby(adata.obs[FILE].to_numpy()[rows]).median()
        is_raw = (tops > _MOST_BETWEEN_FILES * tops.min()) & (tops.min() > 0)
        if is_raw.any():
            return (
                f"The values of {listing(tops.index[is_raw], 3)} are on another scale than those of {tops.idxmin()!r}, "
                "as after joining raw and transformed parts. Give each part the same transform."
            )
    return why_raw(values, features.names, is_linear=is_linear)


def _uncompensated(adata: AnnData, layer: str | None) -> str | None:
    stamp = _stamp(adata, layer)
    if stamp is None:
        sources = [matrix.source for matrix in unapplied_matrices(adata, layer)]
    elif FILE in adata.obs:
        sources = [repr(file) for file in adata.obs[FILE][stamp.field(0) == 1].unique()]
    else:
        sources = ["the file"] if (stamp.field(0) == 1).any() else []
    if not sources:
        return None
    others = f" and {len(sources) - 1} more" if len(sources) > 1 else ""
    return (
        f"The spillover matrix of {sources[0]}{others} hasn't been applied, so a bright dye would pass for other "
        "markers. Start again from the linear values, and run `scq.pp.compensate(adata)` before the transform."
    )
