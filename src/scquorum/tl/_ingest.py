"""Labelling new cells from a reference."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._adata import (
    Data,
    Features,
    MaskVar,
    check_finite,
    feature_params,
    is_mudata,
    is_result,
    keys,
    matrix_of,
    obs_column,
    read_features,
    store,
    target,
)
from scquorum._channels import LINEAR, compensated, is_transformed, looks_transformed, transforms
from scquorum._utils import InputError, Seed, as_seed, balanced_sample, check_count, limit_threads, listing, warn
from scquorum.consensus import NOVEL_SHARE, LabelTransfer

_N_PROBED = 20_000
# Batches of one panel differ in range by well under this. Linear, arcsinh and logicle scales differ by more.
_SCALE_RATIO = 3
# Cofactors differ by less, so for them most cells must be unlike the reference too.
_COFACTOR_RATIO = 1.5
_MANY_NOVEL = 0.2
_CURE = "Prepare the new cells as the reference was, or pass `force=True` if they are."


def ingest(
    adata: Data,
    reference: Data,
    *,
    key: str = "geowave",
    key_added: str | None = None,
    layer: str | None = None,
    use_rep: str | None = None,
    mask_var: MaskVar = None,
    n_neighbors: int = 10,
    force: bool = False,
    n_jobs: int | None = None,
    rng: Seed = 0,
    copy: bool = False,
) -> Data | None:
    """Label new cells by a weighted vote of their nearest cells in a reference.

    The reference is an ordinary object, which may have been saved and read back. Cells are compared on the markers
    that its labels were made from, matched by name. New cells are read in blocks, so they may be backed or in Dask.

    Parameters
    ----------
    adata
        New cells, compensated and transformed as the reference was.
    reference
        Labelled cells. New cells that are nearest to its unlabelled ones get no label.
    key
        The reference's `obs` column: a consensus, an annotation or any other labels.
    key_added
        The column to write, by default `key`. One of your own by that name is kept as `<key_added>_previous`.
    layer
        The layer of `adata` to read. By default it is the one that the reference was clustered on, or else `X`.
    use_rep
        A representation that both objects have in one space, such as from correcting them together.
    mask_var
        The reference's markers to compare, instead of those that were clustered.
    n_neighbors
        The number of reference cells that vote.
    force
        Go on even if the two seem to differ in transform or compensation.
    n_jobs
        The number of threads.
    rng
        The seed of the neighbour search.
    copy
        Return a changed copy.

    Returns
    -------
    `None`, or the copy. Sets

    - `obs[key_added]`, with the reference's categories and colours;
    - `obs[f"{key_added}_confidence"]`, the label's share of the vote;
    - `obs[f"{key_added}_novel"]`, true for a cell further from the reference than 99% of that population's own
      cells are from their neighbours. It still gets the nearest label;
    - `uns[key_added]["params"]`.

    Examples
    --------
    >>> import scquorum as scq
    >>> cells = scq.datasets.simulate(2000)
    >>> reference, new = cells[:1000].copy(), cells[1000:].copy()
    >>> scq.tl.ingest(new, reference, key="population", key_added="predicted")
    >>> bool((new.obs["predicted"] == new.obs["population"]).all())
    True
    """
    is_mudata(adata), is_mudata(reference)
    key_added, seed = key if key_added is None else key_added, as_seed(rng)
    if adata is reference and key_added == key:
        raise InputError(f"This would replace the reference's own `obs[{key!r}]`. Pass another `key_added`.")
    adata = target(adata, key_added, _replaceable_kind(adata, reference, key_added), copy=copy)
    labels = pd.Categorical(obs_column(reference, key, "key"))
    if len(labels) < 2 or labels.isna().all():
        raise InputError(f"The reference needs two cells or more, and labels in `obs[{key!r}]`.")
    check_count("n_neighbors", n_neighbors)

    with limit_threads(n_jobs):
        old, new = _features(adata, reference, key, layer, use_rep, mask_var)
        check_finite(reference, old)
        check_finite(adata, new)
        is_unrecorded = not force and use_rep in (None, "X") and not _check_history(adata, new, reference, old)
        if is_unrecorded:
            _check_range(new, old, _SCALE_RATIO)
        transfer = LabelTransfer(old.rows.load(), labels.codes.astype(np.int32), n_neighbors, seed)
        codes, confidence, is_novel = transfer.predict(new.rows)
    if is_unrecorded and is_novel.mean() > 0.5:
        _check_range(new, old, _COFACTOR_RATIO)
    if is_novel.mean() > _MANY_NOVEL:
        warn(
            f"{is_novel.mean():.0%} of the cells are unlike the reference, where about {NOVEL_SHARE:.0%} is usual. "
            f"Look for a batch effect or a new population among `obs['{key_added}_novel']`."
        )
    obs = {
        key_added: pd.Categorical.from_codes(codes, labels.categories.astype(str)),
        keys.confidence_column(key_added): confidence,
        f"{key_added}_novel": is_novel,
    }
    params = {**new.params, "key": key, "n_neighbors": n_neighbors, "force": force, "rng": seed}
    colors = reference.uns.get(keys.colors_key(key))
    store(adata, key_added, "ingest", params=params, obs=obs, tables={"n_reference": reference.n_obs})
    if colors is not None:
        adata.uns[keys.colors_key(key_added)] = list(colors)
    return adata if copy else None


def _replaceable_kind(adata: Data, reference: Data, key: str) -> str:
    """Cells copied from the reference carry its result, which may go. A run of their own may not."""
    ours, theirs = adata.uns.get(key), reference.uns.get(key)
    if adata is reference or not (is_result(ours) and is_result(theirs)):
        return "ingest"
    is_copy = all(ours.get(field) == theirs.get(field) for field in ("kind", "n_obs", "fingerprint"))
    return ours["kind"] if is_copy else "ingest"


def _features(
    adata: Data, reference: Data, key: str, layer: str | None, use_rep: str | None, mask_var: MaskVar
) -> tuple[Features, Features]:
    """Return the same columns of the reference and of the new cells."""
    if use_rep not in (None, "X"):
        old, new = (read_features(data, layer=layer, use_rep=use_rep, mask_var=mask_var) for data in (reference, adata))
        if old.names != new.names:
            raise InputError(f"`obsm[{use_rep!r}]` has other columns in the reference, so it isn't the same space.")
        return old, new
    made = feature_params(reference, key)
    if made.get("use_rep") is None:
        mask_var = list(made["markers"]) if made and mask_var is None else mask_var
    elif mask_var is None and use_rep is None:
        raise InputError(
            f"{key!r} was made from `obsm[{made['use_rep']!r}]`, which was fitted to the reference, and new cells "
            "can't be put in it. Compare markers instead (`use_rep='X'`, or `mask_var`), or compute one representation "
            "for both objects together and pass it as `use_rep`."
        )
    old = read_features(reference, layer=made.get("layer"), mask_var=mask_var)
    if missing := [name for name in old.names if name not in adata.var_names]:
        others = [name for name in adata.var_names if name not in reference.var_names]
        hint = f" They have {listing(others)}, which the reference doesn't." if others else ""
        raise InputError(
            f"The new cells lack the reference's marker {listing(missing)}.{hint} "
            "Rename it if it is spelt otherwise, or name the shared markers with `mask_var`."
        )
    if layer is None and old.layer is not None and old.layer in adata.layers:
        layer = old.layer
    return old, read_features(adata, layer=layer, mask_var=old.names)


def _check_history(adata: AnnData, new: Features, reference: AnnData, old: Features) -> bool:
    """Refuse a difference in recorded history, and return whether both have a record of their transforms."""
    histories, states = [], []
    for data, features in ((adata, new), (reference, old)):
        positions, flags = data.var_names.get_indexer_for(features.names), compensated(data, features.layer)
        history = transforms(data, features.layer)[positions]
        # Other packages transform the values without changing the record.
        if (history == LINEAR).any() and looks_transformed(matrix_of(data, features.layer), positions):
            history[history == LINEAR] = ""
        histories.append(history)
        states.append(None if flags is None else bool(flags[positions].any()))
    ours, theirs = histories
    if len(differing := np.flatnonzero((ours != theirs) & (ours != "") & (theirs != ""))):
        at = differing[0]
        raise InputError(f"{new.names[at]!r} is {ours[at]} in the new cells and {theirs[at]} in the reference. {_CURE}")
    if set(states) == {True, False}:
        raise InputError(f"Only {'the new cells are' if states[0] else 'the reference is'} compensated. {_CURE}")
    return bool((is_transformed(ours) & is_transformed(theirs)).all())


def _check_range(new: Features, old: Features, ratio: float) -> None:
    """Refuse values whose ranges differ by more than this ratio."""
    tops = []
    for features in (new, old):
        values = features.rows.take(balanced_sample(len(features.rows), _N_PROBED, 0))
        tops.append(np.quantile(np.abs(values).max(axis=1), 0.9))
    if max(tops) > ratio * min(tops):
        raise InputError(
            f"The new cells reach about {tops[0]:.3g} and the reference {tops[1]:.3g}, so they have had different "
            f"transforms. {_CURE}"
        )
