"""Making sure that new cells can be compared with a reference: the same columns, prepared in the same way."""

import numpy as np
from anndata import AnnData

from scquorum._adata import SCALING, Data, Features, MaskVar, feature_params, matrix_of, read_features
from scquorum._channels import ENOUGH_CELLS, LINEAR, compensated, is_transformed, looks_transformed, transforms
from scquorum._rows import unordered_fingerprint
from scquorum._utils import InputError, balanced_sample, listing

#: Batches of one panel differ in range by well under this. Linear, arcsinh and logicle scales differ by more.
SCALE_RATIO = 3
#: Cofactors differ by less, so for them most cells must be unlike the reference too.
COFACTOR_RATIO = 1.5

_N_PROBED = 20_000
_CENTRED = 1e-5
_MOST_MARKERS, _LEAST_VARYING = 100, 0.2
_SCALED_APART = (
    "The new data and the reference were each centred or scaled on itself, which erases what sets the new rows apart: "
    "a cohort of one subtype would be spread over all. Apply the reference's scaling, as with "
    "`scq.pp.join_modalities(new, reference=joint)`, or scale both together. `force=True` goes on regardless."
)
_CURE = "Prepare the new data as the reference was (in cytometry, `cofactor=reference`), or pass `force=True` if it is."


def shared_features(
    adata: Data, reference: Data, key: str, *, layer: str | None, use_rep: str | None, mask_var: MaskVar
) -> tuple[Features, Features]:
    """Return the same columns of the reference and of the new cells."""
    if use_rep not in (None, "X"):
        old = read_features(reference, layer=layer, use_rep=use_rep, mask_var=mask_var)
        new = read_features(adata, layer=layer, use_rep=use_rep, mask_var=mask_var)
        if old.names != new.names:
            raise InputError(f"`obsm[{use_rep!r}]` has other columns in the reference, so it isn't the same space.")
        return old, new

    old = _reference_markers(reference, key, use_rep, mask_var)
    missing = [name for name in old.names if name not in adata.var_names]
    if missing:
        others = [name for name in adata.var_names if name not in reference.var_names]
        hint = f" They have {listing(others)}, which the reference doesn't." if others else ""
        raise InputError(
            f"The new cells lack the reference's marker {listing(missing)}.{hint} "
            "Rename it if it is spelt otherwise, or name the shared markers with `mask_var`."
        )
    if layer is None and old.layer is not None and old.layer in adata.layers:
        layer = old.layer
    return old, read_features(adata, layer=layer, mask_var=old.names)


def _reference_markers(reference: Data, key: str, use_rep: str | None, mask_var: MaskVar) -> Features:
    """Read the markers that the reference's labels were made from, unless others are named."""
    made_from = feature_params(reference, key)
    fitted_rep = made_from.get("use_rep")
    if fitted_rep is not None and mask_var is None and use_rep is None:
        raise InputError(
            f"{key!r} was made from `obsm[{fitted_rep!r}]`, which was fitted to the reference, and new cells "
            "can't be put in it. Compare markers instead (`use_rep='X'`, or `mask_var`), or compute one representation "
            "for both objects together and pass it as `use_rep`."
        )
    if made_from and fitted_rep is None and mask_var is None:
        mask_var = list(made_from["markers"])
    return read_features(reference, layer=made_from.get("layer"), mask_var=mask_var)


def check_scaling_records(adata: Data, reference: Data, layer: str | None, use_rep: str | None) -> None:
    """Refuse data that `pp.join_modalities` or `scanpy.pp.scale` is on record as having scaled apart."""
    if use_rep not in (None, "X"):
        ids = [data.uns.get(use_rep, {}).get(SCALING) for data in (adata, reference)]
        differ = None not in ids and ids[0] != ids[1]
    elif layer is None and all({"mean", "std"} <= set(data.var) for data in (adata, reference)):
        means = [data.var["mean"][~data.var_names.duplicated()] for data in (adata, reference)]
        ours, theirs = means[0].align(means[1], join="inner")
        differ = not np.allclose(ours, theirs, equal_nan=True)
    else:
        differ = False
    if differ:
        raise InputError(_SCALED_APART)


def check_not_centred_apart(new: Features, old: Features) -> None:
    """Refuse two different sets of rows that each have a mean of exactly 0, whatever tool made them so."""
    for features in (old, new):
        _, spaced = features.rows.spaced
        if (np.abs(spaced.mean(axis=0)) > spaced.std(axis=0)).any():  # plainly not, which saves a pass
            return
        sums = features.rows.map(lambda block: [block.sum(axis=0, dtype=float), np.abs(block).sum(axis=0, dtype=float)])
        total, size = np.sum(sums, axis=0)
        if len(features.names) < 2 or not size.any() or (np.abs(total) > _CENTRED * size).any():
            return
    if unordered_fingerprint(new.rows) != unordered_fingerprint(old.rows):
        raise InputError(_SCALED_APART)


def check_no_dead_marker(new: Features, old: Features) -> None:
    """Refuse a marker that has one value in all new cells, though it varies in the reference."""
    _, new_values = new.rows.spaced
    if len(new_values) < ENOUGH_CELLS or len(new.names) > _MOST_MARKERS:  # a gene may well be off in some cells
        return
    _, old_values = old.rows.spaced
    for marker in np.flatnonzero(np.ptp(new_values, axis=0) == 0):
        if np.mean(old_values[:, marker] != np.median(old_values[:, marker])) > _LEAST_VARYING:
            raise InputError(
                f"{new.names[marker]!r} is {new_values[0, marker]:g} in all new cells, as if it hadn't been measured, "
                "so cells that express it would get other labels. Leave it out with `mask_var`, or pass `force=True`."
            )


def check_history(adata: AnnData, new: Features, reference: AnnData, old: Features) -> bool:
    """Refuse a difference in recorded history, and return whether both have a record of their transforms."""
    ours = _transforms(adata, new)
    theirs = _transforms(reference, old)
    for marker, our_transform, their_transform in zip(new.names, ours, theirs, strict=True):
        if our_transform and their_transform and our_transform != their_transform:
            raise InputError(
                f"{marker!r} is {our_transform} in the new cells and {their_transform} in the reference. {_CURE}"
            )

    compensation = (_is_compensated(adata, new), _is_compensated(reference, old))
    if compensation == (True, False):
        raise InputError(f"Only the new cells are compensated. {_CURE}")
    if compensation == (False, True):
        raise InputError(f"Only the reference is compensated. {_CURE}")
    return bool(is_transformed(ours).all() and is_transformed(theirs).all())


def _transforms(adata: AnnData, features: Features) -> np.ndarray:
    """Return each marker's recorded transform, or "" where it isn't known."""
    positions = adata.var_names.get_indexer_for(features.names)
    history = transforms(adata, features.layer)[positions]
    # Other packages transform the values without changing the record.
    is_linear = history == LINEAR
    if is_linear.any() and looks_transformed(matrix_of(adata, features.layer), positions):
        history[is_linear] = ""
    return history


def _is_compensated(adata: AnnData, features: Features) -> bool | None:
    flags = compensated(adata, features.layer)
    if flags is None:
        return None
    return bool(flags[adata.var_names.get_indexer_for(features.names)].any())


def check_range(new: Features, old: Features, ratio: float) -> None:
    """Refuse values whose ranges differ by more than this ratio."""
    new_top = _typical_top(new)
    old_top = _typical_top(old)
    if max(new_top, old_top) > ratio * min(new_top, old_top):
        raise InputError(
            f"The new cells reach about {new_top:.3g} and the reference {old_top:.3g}, so they have had different "
            f"transforms. {_CURE}"
        )


def _typical_top(features: Features) -> float:
    """Return the value that the brightest marker passes in a tenth of the cells."""
    values = features.rows.take(balanced_sample(len(features.rows), _N_PROBED, 0))
    return float(np.quantile(np.abs(values).max(axis=1), 0.9))
