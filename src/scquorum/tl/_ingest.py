"""Labelling new cells from a reference."""

from typing import Any

import numpy as np
import pandas as pd

from scquorum._adata import (
    POPULATIONS,
    Data,
    MaskVar,
    check_data,
    check_finite,
    feature_params,
    find_result,
    keys,
    lineages,
    nesting,
    obs_column,
    origin_of,
    store,
    target,
    why_not_ready,
    writer_of,
)
from scquorum._transfer import NOVEL_SHARE, LabelTransfer, overrepresented
from scquorum._utils import InputError, Seed, as_seed, check_count, encode, limit_threads, warn

from ._comparable import (
    COFACTOR_RATIO,
    SCALE_RATIO,
    check_history,
    check_no_dead_marker,
    check_not_centred_apart,
    check_range,
    check_scaling_records,
    shared_features,
)

_MANY_NOVEL, _MOSTLY_NOVEL = 0.2, 0.5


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
        Go on even if the two seem to differ in transform, compensation or scaling, or a new marker is constant.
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
      cells are from their neighbours, or in a cluster of new cells where the reference, and each of its samples in
      `obs["sample"]`, has few. It still gets the nearest label;
    - for nested names, `obs[f"{key_added}_lineage"]`, and the nesting for :func:`scquorum.get.frequencies`;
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
    check_data(adata)
    check_data(reference)
    seed = as_seed(rng)
    if key_added is None:
        key_added = key
    if adata is reference and key_added == key:
        raise InputError(f"This would replace the reference's own `obs[{key!r}]`. Pass another `key_added`.")
    adata = target(adata, key_added, _replaceable_kind(adata, reference, key_added), copy=copy)
    labels = pd.Categorical(obs_column(reference, key, "key"))
    if len(labels) < 2 or labels.isna().all():
        raise InputError(f"The reference needs two cells or more, and labels in `obs[{key!r}]`.")
    check_count("n_neighbors", n_neighbors)

    with limit_threads(n_jobs):
        if not force:
            check_scaling_records(adata, reference, layer or feature_params(reference, key).get("layer"), use_rep)
        old, new = shared_features(adata, reference, key, layer=layer, use_rep=use_rep, mask_var=mask_var)
        check_finite(reference, old)
        check_finite(adata, new)
        if not force:
            check_not_centred_apart(new, old)
            check_no_dead_marker(new, old)
        # Where the transforms aren't on record, only the values can show that they differ.
        must_judge_values = False
        if not force and old.use_rep is None:
            must_judge_values = not check_history(adata, new, reference, old)
        if must_judge_values:
            check_range(new, old, SCALE_RATIO)
        problem = None if force else why_not_ready(adata, new)
        if problem is not None and why_not_ready(reference, old) is None:  # or else its maker has insisted already
            raise InputError(f"{problem} If the values are meant as they are, pass `force=True`.")
        X, own_codes = old.rows.load(), labels.codes.astype(np.int32)
        codes, confidence, is_far = LabelTransfer(X, own_codes, n_neighbors, seed).predict(new.rows)
        is_novel = is_far | overrepresented(new.rows, codes, X, own_codes, _samples(reference), seed)

    if must_judge_values and is_far.mean() > _MOSTLY_NOVEL:
        check_range(new, old, COFACTOR_RATIO)
    if is_novel.mean() > _MANY_NOVEL:
        warn(
            f"{is_novel.mean():.0%} of the cells are unlike the reference, where about {NOVEL_SHARE:.0%} is usual. "
            f"Look for a batch effect or a new population among `obs['{key_added}_novel']`."
        )

    transferred = pd.Categorical.from_codes(codes, labels.categories.astype(str))
    obs = {key_added: transferred, keys.confidence_column(key_added): confidence, f"{key_added}_novel": is_novel}
    tables: dict[str, Any] = {"n_reference": reference.n_obs}
    populations = nesting(reference, key)
    if populations is not None:
        obs[keys.lineage_column(key_added)] = lineages(transferred, populations)
        tables[POPULATIONS] = populations
    source = writer_of(reference, key)
    colors = reference.uns.get(keys.colors_key(key))
    store(
        adata,
        key_added,
        "ingest",
        params={"key": key, "n_neighbors": n_neighbors, "force": force, "rng": seed},
        features=new,
        obs=obs,
        tables=tables,
        parents={} if source is None else {f"{source.key} of the reference": source.lineage.id},
        origin=origin_of(reference, key),
    )
    if colors is not None:
        adata.uns[keys.colors_key(key_added)] = list(colors)
    return adata if copy else None


def _samples(reference: Data) -> np.ndarray:
    """Return the code of each reference cell's sample, from 0."""
    if "sample" not in reference.obs:
        return np.zeros(reference.n_obs, np.int8)
    return encode(reference.obs["sample"])[0] + 1


def _replaceable_kind(adata: Data, reference: Data, key: str) -> str:
    """Name the kind of result that may be replaced: cells copied from the reference carry its own, which may go."""
    ours = find_result(adata, key)
    theirs = find_result(reference, key)
    if adata is reference or ours is None or theirs is None:
        return "ingest"
    if ours.is_whole and theirs.is_whole and ours.lineage.id == theirs.lineage.id:
        return ours.kind
    return "ingest"
