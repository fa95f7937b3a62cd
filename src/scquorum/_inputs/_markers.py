"""Which matrix and which of its columns an argument means."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._adata import SELECTED, Data, is_mudata
from scquorum._channels import MAX_CHANNELS, MarkerFinder, default_markers
from scquorum._utils import InputError, MissingResultError, listing, suggest

#: A boolean `var` column, a boolean mask, or one or more names.
MaskVar: TypeAlias = str | np.ndarray | pd.Series | pd.Index | list[str] | list[bool] | None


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


def has_panel(data: Data) -> bool:
    """Tell whether `X` is a panel of markers, by which clusters of a representation can be described."""
    return not is_mudata(data) and 0 < data.n_vars <= MAX_CHANNELS and data.X is not None


def find_markers(adata: AnnData, names: Iterable[object]) -> list[str | None]:
    """Return the object's own name for each marker, or `None` where it has none.

    A name is looked for as it stands, then as a file's channel, and then as another spelling or a synonym.
    """
    wanted = [str(name) for name in names]
    own_names = [str(name) for name in adata.var_names]
    own_name_of = dict(zip(adata.var.get("channel", own_names), own_names, strict=True))
    own_name_of |= {name: name for name in own_names}
    if all(name in own_name_of for name in wanted):
        return [own_name_of[name] for name in wanted]
    find = MarkerFinder.of(adata)
    return [own_name_of.get(name) or find(name) for name in wanted]


def marker_positions(adata: AnnData, mask_var: MaskVar) -> np.ndarray:
    """Return the positions of the chosen columns: in the order of a list of names, otherwise in the order of `var`."""
    if mask_var is None:
        return np.flatnonzero(default_markers(adata))
    if isinstance(mask_var, str):
        mask_var = _column_or_marker(adata, mask_var)
    if isinstance(mask_var, pd.Series) and pd.api.types.infer_dtype(mask_var) == "boolean":
        mask_var = _in_order_of_var(adata, mask_var).to_numpy(dtype=bool, na_value=False)

    chosen = np.array(sorted(mask_var) if isinstance(mask_var, set) else list(mask_var))
    if chosen.dtype == bool:
        if chosen.shape != (adata.n_vars,):
            raise InputError(f"`mask_var` has {len(chosen)} values, but there are {adata.n_vars} variables.")
        return np.flatnonzero(chosen)

    found = find_markers(adata, chosen)
    missing = [name for name, own_name in zip(chosen, found, strict=True) if own_name is None]
    if missing:
        raise InputError(f"No marker is called {listing(missing)}. {suggest(missing[0], adata.var_names)}")
    return adata.var_names.get_indexer_for(list(dict.fromkeys(found)))


def _column_or_marker(adata: AnnData, name: str) -> pd.Series | list[str]:
    columns = [column for column in adata.var if pd.api.types.is_bool_dtype(adata.var[column])]
    if name in columns:
        return adata.var[name]
    if find_markers(adata, [name]) == [None]:
        hint = suggest(name, [*columns, *adata.var_names])
        raise InputError(f"`mask_var`: there is no boolean column {name!r} in `var`, and no such marker. {hint}")
    return [name]


def _in_order_of_var(adata: AnnData, mask: pd.Series) -> pd.Series:
    """Read a mask by its index, unless that merely numbers it."""
    if mask.index.equals(adata.var_names) or mask.index.equals(pd.RangeIndex(len(mask))):
        return mask
    lacking = adata.var_names.difference(mask.index, sort=False)
    if len(lacking) or mask.index.has_duplicates:
        raise InputError(
            f"`mask_var` is a Series, whose index must name each variable once, and it lacks [{listing(lacking)}]. "
            "Pass a list of names, or `.to_numpy()` to go by position."
        )
    return mask.reindex(adata.var_names)


def is_selected(var: pd.DataFrame) -> np.ndarray:
    """Return the mask of the features that a selection has kept, which is all of them if there was none."""
    if SELECTED not in var:
        return np.ones(len(var), dtype=bool)
    return var[SELECTED].to_numpy(dtype=bool, na_value=False)


def selected_positions(adata: AnnData, mask_var: MaskVar = None) -> np.ndarray:
    """Return the positions of the chosen markers, less those that a feature selection has passed over."""
    positions = marker_positions(adata, mask_var)
    return positions[is_selected(adata.var)[positions]]
