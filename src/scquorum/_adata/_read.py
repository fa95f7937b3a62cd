"""Reading the matrix that a function works on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._channels import default_markers, refuse_not_finite
from scquorum._rows import Rows
from scquorum._utils import InputError, MissingResultError, listing, logger, suggest

from ._keys import SELECTED
from ._modalities import Data, is_mudata, modalities

#: A boolean `var` column, a boolean mask or a list of names.
MaskVar: TypeAlias = str | np.ndarray | pd.Series | pd.Index | list[str] | list[bool] | None


@dataclass(frozen=True)
class Features:
    """The columns that a function works on, and where they came from."""

    rows: Rows
    names: list[str]
    layer: str | None = None
    use_rep: str | None = None
    excluded: tuple[str, ...] = ()

    @property
    def params(self) -> dict[str, Any]:
        """What to store so that `features_of` finds the same columns."""
        return {"layer": self.layer, "use_rep": self.use_rep, "markers": self.names, "excluded": self.excluded}


def var_positions(adata: AnnData, mask_var: MaskVar) -> np.ndarray:
    """Return the positions of the chosen columns: in the order of a list of names, otherwise in the order of `var`."""
    var: pd.DataFrame = adata.var
    if mask_var is None:
        return np.flatnonzero(default_markers(adata))
    if isinstance(mask_var, str):
        return np.flatnonzero(_boolean_column(var, mask_var))

    if isinstance(mask_var, set):
        mask_var = sorted(mask_var)
    values = np.array(list(mask_var))
    if values.dtype == bool:
        if values.shape != (len(var),):
            raise InputError(f"`mask_var` has {len(values)} values, but there are {len(var)} variables.")
        return np.flatnonzero(values)

    names = pd.Index(values.astype(str)).unique()
    missing = names.difference(var.index, sort=False)
    if len(missing):
        raise InputError(f"No marker is called {listing(missing)}. {suggest(missing[0], var.index)}")
    return var.index.get_indexer_for(names)


def _boolean_column(var: pd.DataFrame, name: str) -> np.ndarray:
    options = [column for column in var if pd.api.types.is_bool_dtype(var[column])]
    if name not in options:
        raise InputError(
            f"`mask_var`: there is no boolean column {name!r} in `var`. {suggest(name, options)} "
            "To name markers, pass a list."
        )
    return var[name].to_numpy(dtype=bool, na_value=False)


def is_selected(var: pd.DataFrame) -> np.ndarray:
    """Return the mask of the features that a selection has kept, which is all of them if there was none."""
    if SELECTED not in var:
        return np.ones(len(var), dtype=bool)
    return var[SELECTED].to_numpy(dtype=bool, na_value=False)


def selected_positions(adata: AnnData, mask_var: MaskVar = None) -> np.ndarray:
    """Return the positions of the chosen markers, less those that a feature selection has passed over."""
    positions = var_positions(adata, mask_var)
    return positions[is_selected(adata.var)[positions]]


def matrix_of(adata: AnnData, layer: str | None) -> Any:
    """Return `X` or a layer."""
    if layer is None:
        if adata.X is None:
            raise InputError("`X` is empty. Pass `layer` or `use_rep`.")
        return adata.X
    if layer not in adata.layers:
        names = filter(None, adata.layers)  # recent anndata lists `X` as the layer None
        raise MissingResultError(f"There is no layer {layer!r}. {suggest(layer, names)}")
    return adata.layers[layer]


def read_features(
    data: Data, *, layer: str | None = None, use_rep: str | None = None, mask_var: MaskVar = None
) -> Features:
    """Choose the columns to work on. Time, scatter and the like are left out unless `mask_var` asks for them."""
    if use_rep == "X":
        use_rep = None
    if is_mudata(data) and use_rep is None:
        example = next(iter(modalities(data)), "rna")
        raise InputError(
            "A MuData has no single matrix. Pass `use_rep` (`pp.join_modalities` makes one), "
            f"or pass one modality, as in `mdata[{example!r}]`."
        )
    if data.n_obs == 0:
        raise InputError("The object has no observations. Check the filters applied to it.")
    if use_rep is None:
        return _read_markers(data, layer, mask_var)
    if layer is not None or mask_var is not None:
        raise InputError("`use_rep` replaces the markers, so it can't be combined with `layer` or `mask_var`.")
    return _read_representation(data, use_rep)


def features_to_cluster(data: Data, *, layer: str | None, use_rep: str | None, mask_var: MaskVar) -> Features:
    """Read as `read_features` does, except that by default a selection of features counts, as in scanpy."""
    features = read_features(data, layer=layer, use_rep=use_rep, mask_var=mask_var)
    if mask_var is not None or features.use_rep is not None or SELECTED not in data.var:
        return features
    positions = selected_positions(data)
    if len(positions) == 0:
        raise InputError(f"`var[{SELECTED!r}]` marks no marker. Select features again, or name them with `mask_var`.")
    logger.info("Using the %d features in `var[%r]`.", len(positions), SELECTED)
    return replace(features, rows=Rows(matrix_of(data, layer), positions), names=list(data.var_names[positions]))


def _read_markers(adata: AnnData, layer: str | None, mask_var: MaskVar) -> Features:
    matrix = matrix_of(adata, layer)
    positions = var_positions(adata, mask_var)
    if len(positions) == 0:
        raise InputError(f"No markers are selected among {listing(adata.var_names)}. Name them with `mask_var`.")

    names = adata.var_names[positions]
    repeated = names.intersection(adata.var_names[adata.var_names.duplicated()])
    if len(repeated):
        raise InputError(f"Marker names are repeated: {listing(repeated)}. Run `adata.var_names_make_unique()`.")

    excluded: tuple[str, ...] = ()
    if mask_var is None:
        excluded = tuple(adata.var_names.delete(positions))
    if excluded:
        logger.info("Left out as not markers: %s. `scq.get.channels` says why.", listing(excluded, 100))
    return Features(Rows(matrix, positions), list(names), layer=layer, excluded=excluded)


def _read_representation(data: Data, use_rep: str) -> Features:
    if use_rep not in data.obsm:
        raise MissingResultError(f"`use_rep`: there is no {use_rep!r} in `obsm`. {suggest(use_rep, data.obsm)}")
    matrix = data.obsm[use_rep]
    if isinstance(matrix, pd.DataFrame):
        names = [str(name) for name in matrix.columns]
        return Features(Rows(matrix.to_numpy(np.float32)), names, use_rep=use_rep)
    if len(matrix.shape) != 2:
        raise InputError(f"`obsm[{use_rep!r}]` has the shape {matrix.shape}, but must be observations x dimensions.")
    names = [f"{use_rep}_{i + 1}" for i in range(matrix.shape[1])]
    return Features(Rows(matrix), names, use_rep=use_rep)


def features_of(data: Data, params: Mapping[str, Any]) -> Features:
    """Read the columns that a stored run used, by name."""
    if params["use_rep"] is not None:
        return read_features(data, use_rep=params["use_rep"])
    gone = pd.Index(params["markers"]).difference(data.var_names, sort=False)
    if len(gone):
        raise InputError(
            f"The earlier run used the markers {listing(gone)}, which the object no longer has. "
            "Run it again, or name the markers with `mask_var`."
        )
    features = read_features(data, layer=params["layer"], mask_var=list(params["markers"]))
    return replace(features, excluded=tuple(params["excluded"]))


def features_like(
    data: Data, params: Mapping[str, Any] | None, *, layer: str | None, use_rep: str | None, mask_var: MaskVar
) -> Features:
    """Read the columns that a run with these parameters used, if there was one, changed only in what is named."""
    if params is None or use_rep is not None:
        return features_to_cluster(data, layer=layer, use_rep=use_rep, mask_var=mask_var)
    if layer is None and mask_var is None:
        return features_of(data, params)
    if params["use_rep"] is not None:
        return read_features(data, layer=layer, mask_var=mask_var)
    if layer is None:
        layer = params["layer"]
    if mask_var is None:
        return features_of(data, {**params, "layer": layer})
    return read_features(data, layer=layer, mask_var=mask_var)


def with_markers(data: Data, features: Features, markers: Sequence[str]) -> Features:
    """Return the features with further markers after them, if they lack any."""
    further = [marker for marker in markers if marker not in features.names]
    if not further:
        return features
    return read_features(data, layer=features.layer, mask_var=[*features.names, *further])


def check_finite(data: Data, features: Features, sample_key: str | None = None) -> None:
    """Refuse NaN and infinity, naming the markers and samples that hold them."""
    refuse_not_finite(features.rows, features.names, data.obs, sample_key)
