"""Reading the matrix and the `obs` columns that a function works on."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._channels import default_markers, refuse_not_finite, refuse_raw, transform_column
from scquorum._rows import Rows
from scquorum._utils import InputError, MissingResultError, listing, logger, suggest

#: An AnnData or a MuData. mudata is optional, so it can't be named here.
Data: TypeAlias = Any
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


def is_mudata(data: Data) -> bool:
    """Tell a MuData from an AnnData, and refuse anything else."""
    if isinstance(data, AnnData):
        return False
    if hasattr(data, "mod") and hasattr(data, "obs"):
        return True
    raise TypeError(
        f"Expected an AnnData or a MuData, not {type(data).__name__}. "
        "Wrap a table or array of cells x markers with `anndata.AnnData(table)`."
    )


def obs_column(data: Data, key: str, argument: str) -> pd.Series:
    """Return the `obs` column that the argument called `argument` names."""
    if not isinstance(key, str):
        raise MissingResultError(f"`{argument}` must be the name of an `obs` column, not a {type(key).__name__}.")
    if key not in data.obs:
        raise MissingResultError(f"`{argument}`: there is no column {key!r} in `obs`. {suggest(key, data.obs)}")
    return data.obs[key]


def group_codes(data: Data, key: str, argument: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the codes and names of a column that must put every row in a group, such as its sample."""
    groups = pd.Categorical(obs_column(data, key, argument)).remove_unused_categories()
    if missing := int((groups.codes < 0).sum()):
        raise InputError(f"`obs[{key!r}]` is empty for {missing:,} rows. Fill it in, or drop those rows.")
    return groups.codes, np.array([str(name) for name in groups.categories], dtype=object)


def var_positions(var: pd.DataFrame, mask_var: MaskVar) -> np.ndarray:
    """Return the positions of the chosen columns: in the order of a list of names, otherwise in the order of `var`."""
    if mask_var is None:
        return np.flatnonzero(default_markers(var))
    if isinstance(mask_var, str):
        if mask_var not in var or not pd.api.types.is_bool_dtype(var[mask_var]):
            options = [column for column in var if pd.api.types.is_bool_dtype(var[column])]
            raise InputError(
                f"`mask_var`: there is no boolean column {mask_var!r} in `var`. {suggest(mask_var, options)} "
                "To name markers, pass a list."
            )
        return np.flatnonzero(var[mask_var].to_numpy(dtype=bool, na_value=False))
    values = np.array(sorted(mask_var) if isinstance(mask_var, set) else list(mask_var))
    if values.dtype == bool:
        if values.shape != (len(var),):
            raise InputError(f"`mask_var` has {len(values)} values, but there are {len(var)} variables.")
        return np.flatnonzero(values)
    names = pd.Index(values.astype(str)).unique()
    if len(missing := names.difference(var.index, sort=False)):
        raise InputError(f"No marker is called {listing(missing)}. {suggest(missing[0], var.index)}")
    return var.index.get_indexer_for(names)


def matrix_of(adata: AnnData, layer: str | None) -> Any:
    """Return `X` or a layer."""
    if layer is not None and layer not in adata.layers:
        raise MissingResultError(f"There is no layer {layer!r}. {suggest(layer, filter(None, adata.layers))}")
    matrix = adata.X if layer is None else adata.layers[layer]
    if matrix is None:
        raise InputError("`X` is empty. Pass `layer` or `use_rep`.")
    return matrix


def read_features(
    data: Data, *, layer: str | None = None, use_rep: str | None = None, mask_var: MaskVar = None
) -> Features:
    """Choose the columns to work on. Time, scatter and the like are left out unless `mask_var` asks for them."""
    if use_rep == "X":
        use_rep = None
    if is_mudata(data) and use_rep is None:
        raise InputError(
            "A MuData has no single matrix. Pass `use_rep` (`pp.join_modalities` makes one), "
            f"or pass one modality, as in `mdata[{next(iter(data.mod), 'rna')!r}]`."
        )
    if data.n_obs == 0:
        raise InputError("The object has no observations. Check the filters applied to it.")
    if use_rep is not None:
        return _read_representation(data, use_rep, layer is not None or mask_var is not None)

    matrix = matrix_of(data, layer)
    positions = var_positions(data.var, mask_var)
    if len(positions) == 0:
        raise InputError(f"No markers are selected among {listing(data.var_names)}. Name them with `mask_var`.")
    names = data.var_names[positions]
    if len(repeated := names.intersection(data.var_names[data.var_names.duplicated()])):
        raise InputError(f"Marker names are repeated: {listing(repeated)}. Run `adata.var_names_make_unique()`.")
    excluded = tuple(data.var_names.delete(positions)) if mask_var is None else ()
    if excluded:
        logger.info("Left out as not markers: %s. Choose with `mask_var`.", listing(excluded, 100))
    return Features(Rows(matrix, positions), list(names), layer=layer, excluded=excluded)


def _read_representation(data: Data, use_rep: str, has_other_choice: bool) -> Features:
    if has_other_choice:
        raise InputError("`use_rep` replaces the markers, so it can't be combined with `layer` or `mask_var`.")
    if use_rep not in data.obsm:
        raise MissingResultError(f"`use_rep`: there is no {use_rep!r} in `obsm`. {suggest(use_rep, data.obsm)}")
    matrix = data.obsm[use_rep]
    if isinstance(matrix, pd.DataFrame):
        return Features(Rows(matrix.to_numpy(np.float32)), [str(name) for name in matrix], use_rep=use_rep)
    if len(matrix.shape) != 2:
        raise InputError(f"`obsm[{use_rep!r}]` has the shape {matrix.shape}, but must be observations x dimensions.")
    return Features(Rows(matrix), [f"{use_rep}_{i + 1}" for i in range(matrix.shape[1])], use_rep=use_rep)


def features_of(data: Data, params: dict[str, Any]) -> Features:
    """Read the columns that a stored run used, by name."""
    if params["use_rep"] is not None:
        return read_features(data, use_rep=params["use_rep"])
    if len(gone := pd.Index(params["markers"]).difference(data.var_names, sort=False)):
        raise InputError(
            f"The earlier run used the markers {listing(gone)}, which the object no longer has. "
            "Run it again, or name the markers with `mask_var`."
        )
    features = read_features(data, layer=params["layer"], mask_var=list(params["markers"]))
    return Features(features.rows, features.names, params["layer"], excluded=tuple(params["excluded"]))


def check_finite(data: Data, features: Features, sample_key: str | None = None) -> None:
    """Refuse NaN and infinity, naming the markers and samples that hold them."""
    refuse_not_finite(features.rows, features.names, data.obs, sample_key)


def check_transformed(data: Data, features: Features) -> None:
    """Refuse raw intensities. A representation is taken as it is."""
    if features.use_rep is None:
        history = data.var.get(transform_column(features.layer))
        refuse_raw(features.rows, features.names, matrix_of(data, features.layer), history)
