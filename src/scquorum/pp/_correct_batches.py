"""Batch correction in the markers' own units."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._adata import all_or_nothing, keys
from scquorum._batches import Curves, fit_curves
from scquorum._channels import HISTORY_COLUMNS, MAX_CHANNELS, measured_markers, transform_column
from scquorum._inputs import SAMPLE, MaskVar, SampleTable, Values, check_comparable, read_values, shared_values
from scquorum._pipeline import applies_as
from scquorum._results import (
    UNCORRECTED,
    UNDO,
    BatchDesign,
    Correction,
    check_anchors,
    check_measured,
    check_sizes,
    columns_to_keep,
    corrected_matrix,
    has_other_measured_values,
    read_batches,
    table_of_knots,
)
from scquorum._utils import InputError, Seed, as_seed, limit_threads, listing, logger

from ._matrix import changeable_matrix


def correct_batches(
    adata: AnnData,
    batch_key: str = "batch",
    *,
    anchors: str | Sequence[str] | None = None,
    keep: str | Sequence[str] | None = None,
    mask_var: MaskVar = None,
    reference: AnnData | None = None,
    sample_key: str | None = SAMPLE,
    allow_raw: bool = False,
    n_jobs: int | None = None,
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    """Remove differences in staining between batches, in `X` and in the markers' own units.

    Each marker of each batch gets one rising curve, fitted so that the populations which the batch shares with others
    come to lie at their mean. Batches may differ in make-up, and a batch's cells keep their order on each marker.
    A difference that the samples within batches explain as chance is left. Check the result with
    :func:`scquorum.pl.batches`.

    Afterwards the differential tests allow for the batch, and refuse a comparison that the batches determine.
    :func:`scquorum.tl.stability` fits the correction again in each rerun.

    Parameters
    ----------
    adata
        Cleaned and transformed cells.
    batch_key
        The `obs` column of batches, such as days or sites.
    anchors
        The names of samples of one material, at least one in each batch. The curves are then fitted to those alone.
    keep
        `obs` columns whose effects must survive, such as the condition, so that batches are compared like with like.
        By default, each column of classes that describes whole samples and can well be told from the batches.
    mask_var
        The markers to correct. By default all, whether they are clustered or not. Scatter and time are left.
    reference
        A corrected object, whose scale these cells are to get. It isn't changed. A batch that it has, by the name and a
        sample, gets its curves, and any other is fitted to its cells. `anchors` then names samples of both objects.
    sample_key
        The `obs` column of samples, which count equally within a batch.
    allow_raw
        Go on even if the values look raw or uncompensated.
    n_jobs
        The number of threads.
    rng
        The seed that draws and clusters the cells for the fit.
    copy
        Return a changed copy.

    Returns
    -------
    `None`, or the copy. Replaces `X`, and sets these fields:

    `layers["uncorrected"]`
        The measured values. `adata.X = adata.layers.pop("uncorrected")` undoes the correction.
    `uns["batch_correction"]`
        The parameters, and the curves' `knots`.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate_study()
    >>> adata.obs["batch"] = adata.obs["donor"].isin(["donor0", "donor1", "donor2"])
    >>> adata.X[adata.obs["batch"]] += 1
    >>> scq.pp.correct_batches(adata)
    >>> adata.to_df()["state0"].groupby(adata.obs["batch"]).mean().round(1).tolist()
    [1.5, 1.5]
    """
    measured = changeable_matrix(adata, None)
    _check_not_corrected(adata)
    Correction.target(adata, Correction.default_key)
    seed = as_seed(rng)
    batches = read_batches(adata, batch_key)
    samples = SampleTable.find(adata, sample_key)
    anchors = _as_names(anchors) or []
    keep = _as_names(keep)
    design = BatchDesign.of(adata, batches, samples, anchors, columns_to_keep(adata, samples, batch_key, keep))

    with limit_threads(n_jobs):
        if reference is None:
            check_anchors(anchors, _names(samples))
            values = _markers(adata, mask_var, allow_raw=allow_raw)
            curves, kept = _fit(values, design, anchors, [] if anchors else keep or [], seed)
            scale = ""
        else:
            stored = _correction_of(reference)
            check_anchors(anchors, _names(samples) + _names(stored.samples_of(reference)))
            chosen = reference.var_names if mask_var is None else read_values(reference, mask_var, check=False).names
            markers = [name for name in stored.markers if name in chosen]
            values, theirs = shared_values(adata, reference, None, markers, None, None)
            values.check_finite()
            check_comparable(values, theirs)
            curves, kept = stored.curves_for(values, theirs.names, design, anchors, seed)
            scale = stored.scale
        corrected = corrected_matrix(adata, measured, curves, design.batches, values.names)

        if kept and keep is None:
            logger.info("Keeping the effects of %s.", listing(kept))
        result = Correction(
            key=Correction.default_key,
            source=values.source,
            batch_key=batch_key,
            sample_column=None if samples is None else samples.key,
            anchors=anchors,
            keep=kept,
            seed=seed,
            knots=table_of_knots(curves, design.batch_names, values.names),
            reference=scale,
        )
        adata = adata.copy() if copy else adata
        _write(adata, corrected, result)
    return adata if copy else None


def _as_names(names: Any) -> list[str] | None:
    if names is None:
        return None
    return list(dict.fromkeys(map(str, names if pd.api.types.is_list_like(names) else [names])))


def _names(samples: SampleTable | None) -> list[str]:
    return [] if samples is None else list(samples.names)


def _check_not_corrected(adata: AnnData) -> None:
    if Correction.in_force(adata) is not None:
        raise InputError(f"The batches have been corrected already. {UNDO}")
    if has_other_measured_values(adata):
        raise InputError(
            f"There is a layer {UNCORRECTED!r}, so the batches seem to have been corrected already. {UNDO} If the "
            "layer is your own, rename it."
        )


def _markers(adata: AnnData, mask_var: MaskVar, *, allow_raw: bool) -> Values:
    chosen = measured_markers(adata) if mask_var is None else mask_var
    values = read_values(adata, chosen, allow_raw=allow_raw, check=False)
    if len(values.names) > MAX_CHANNELS:
        raise InputError(
            f"{len(values.names):,} features are too many: this is for panels of up to {MAX_CHANNELS} markers. Choose "
            "some with `mask_var`. For genes, use `scq.pp.harmony` on their principal components."
        )
    values.check()
    return values


def _fit(
    values: Values, design: BatchDesign, anchors: list[str], required: list[str], seed: int
) -> tuple[Curves, list[str]]:
    """Return the curves, and the columns whose effects they keep."""
    all_batches = np.ones(len(design.batch_names), dtype=bool)
    check_sizes(design, all_batches, anchors)
    rows = design.draw(all_batches, seed)
    drawn = design.take(rows).keeping(required)
    X = values.rows.take(rows)
    check_measured(X, drawn, values.names)
    return fit_curves(X, drawn.layout(), seed, are_anchors=bool(anchors)), list(drawn.kept)


def _correction_of(reference: AnnData) -> Correction:
    if not isinstance(reference, AnnData):
        raise InputError("`reference` must be a corrected AnnData. Batches are otherwise taken to their mean.")
    stored = Correction.in_force(reference)
    if stored is None:
        raise InputError(
            "The `reference` hasn't been corrected. Run `scq.pp.correct_batches` on it first, even if it is one batch."
        )
    return stored


def _write(adata: AnnData, corrected: np.ndarray, result: Correction) -> None:
    """Put the corrected values in `X`. The old array becomes the layer, and takes its history along."""
    history = {name(UNCORRECTED): adata.var[name(None)] for name in HISTORY_COLUMNS if name(None) in adata.var}
    stamp = adata.obsm.get(keys.stamp_key(transform_column(None)))
    assert result.source is not None
    with all_or_nothing(adata):
        # Assigning first makes a view into an object of its own, so that its parent isn't touched.
        adata.var = pd.DataFrame(adata.var).assign(**history)
        if stamp is not None:
            adata.obsm[keys.stamp_key(transform_column(UNCORRECTED))] = stamp
        adata.layers[UNCORRECTED] = adata.X
        adata.X = corrected
        result.save(adata, inputs=[result.batch_key], values={result.source: result.source.checksums(adata)})


def _apply_fitted(new: AnnData, fitted: AnnData, batch_key: str = "batch", **options: Any) -> AnnData:
    shared = {name: options[name] for name in ("sample_key", "rng") if name in options}
    correct_batches(new, batch_key, reference=fitted, **shared)
    return new


applies_as(correct_batches, _apply_fitted)
