"""Naming cells from marker definitions."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._adata import FINE, LINEAGE, is_mudata, label_column, modalities
from scquorum._channels import INSTRUMENT, MarkerFinder, channel_kinds, default_markers
from scquorum._inputs import Values, check_unmixed, has_panel, read_values
from scquorum._results import Consensus, Identification, source_of
from scquorum._tables import Table
from scquorum._utils import InputError, MissingResultError, Seed, as_seed, limit_threads, listing, suggest
from scquorum.phenotypes import Definitions

from ._definitions import read_definitions
from ._dirt import check_clean

#: The cuts that put every cell on one side.
_EVERY_CELL = {"+": (-np.inf, np.nan), "-": (np.inf, np.inf)}


def identify(
    adata: AnnData,
    definitions: Mapping[str, Any] | Table,
    *,
    key: str = "geowave",
    key_added: str = "cell_type",
    levels: Mapping[str, float | tuple[float, float] | str] | None = None,
    layer: str | None = None,
    allow_raw: bool = False,
    allow_dirty: bool = False,
    n_jobs: int | None = None,
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    """Name each cell from marker definitions, with no threshold to set.

    Negative and positive are learned from the data, and a child is judged among its parent's cells. A cell that fits a
    parent and none of its children keeps the parent's name, and one that fits nothing is "Unassigned". Check the
    result with :func:`scquorum.pl.gates`.

    Parameters
    ----------
    adata
        Transformed markers, after :func:`geowave`. A marker need not have been clustered.
    definitions
        A dict of phenotypes, such as `{"T cells": "CD3+ CD19-", "T cells/CD4 T": "CD4+ CD8-"}`; a table of populations
        by markers, as a DataFrame or a CSV, TSV or xlsx file; or "human_blood", for the model-written set of
        :func:`scquorum.datasets.human_blood`. A level is + or 1, - or -1, hi, lo or dim, and a blank or NA is either.
    key
        The `obs` column of clusters. They keep rare populations in view, and settle the cells near a cut.
    key_added
        The `obs` column for the names. One of your own by that name is kept as `<key_added>_previous`.
    levels
        What not to learn, by marker: its cut, as in `{"CD25": 2.5}`; a pair of cuts on either side of dim; or "+" or
        "-" if every cell is that. No cell on the wrong side of such a cut gets the name.
    layer
        The values to use. By default they are those that were clustered, or else `X`.
    allow_raw
        Go on even if the values look like raw intensities.
    allow_dirty
        Go on even if the events hold an evident cloud of dead cells or debris.
    n_jobs
        The number of threads.
    rng
        The seed that draws the cells from which levels are learned.
    copy
        Return a changed copy.

    Returns
    -------
    `None`, or the copy. Sets:

    `obs[key_added]`
        Each cell's deepest name, without its path. A last name that occurs twice has its parent's before it.
    `obs[f"{key_added}_lineage"]`
        Its topmost name.
    `obs[f"{key_added}_confidence"]`
        From 0 to 1. It ranks cells, and is no probability. It is 0 for an unassigned cell.
    `uns[key_added]`
        The parameters, and the tables of :func:`scquorum.get.definitions` and :func:`scquorum.get.gates`.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.levine32_h2()[::4].copy()
    >>> scq.tl.ensemble(adata)
    >>> scq.tl.geowave(adata)
    >>> scq.tl.identify(adata, {"T cells": "CD3+", "T cells/CD4 T": "CD4+ CD8-", "B cells": "CD19+ CD3-"})
    >>> list(adata.obs["cell_type"].cat.categories)
    ['T cells', 'CD4 T', 'B cells', 'Unassigned']
    """
    adata = Identification.target(adata, key_added, copy=copy)
    if is_mudata(adata):
        example = list(modalities(adata))[-1]
        raise InputError(f"Pass the modality that holds the markers, such as `mdata[{example!r}]`, with its clusters.")
    seed = as_seed(rng)
    if not allow_raw:  # or else the error would be that the detectors aren't the definitions' markers
        check_unmixed(adata, layer)
    scheme, unresolved = read_definitions(definitions, MarkerFinder.of(adata))
    fixed = _read_levels(levels or {}, scheme, MarkerFinder.of(adata, scheme.markers))
    columns = _cluster_columns(adata, key, key_added)
    panel = _read_panel(adata, scheme.markers, key, layer, allow_raw)
    values = panel.with_markers(scheme.markers)

    with limit_threads(n_jobs):
        values.check_finite()
        panel.check_ready()
        if not allow_dirty:
            check_clean(adata, values.source.layer)
        _check_in_range(values, scheme, fixed)
        clusters = [adata.obs[column] for column in columns]
        result = Identification.fit(key_added, key, scheme, fixed, panel, values, clusters, seed)
    result.unresolved = unresolved
    result.save(adata, inputs=columns, values=values.checksums())
    return adata if copy else None


def _cluster_columns(adata: AnnData, key: str, key_added: str) -> list[str]:
    """Return the column of clusters and, if they are a consensus with a tree, that of its leaves."""
    if key == "geowave" and key not in adata.obs:
        raise MissingResultError(
            "Naming starts from clusters. Run `scq.tl.ensemble` and `scq.tl.geowave` first, or pass your own as `key`."
        )
    if key in (key_added, key_added + LINEAGE):
        raise InputError(f"The names would replace the clusters in `obs[{key!r}]`. Pass another `key_added`.")
    label_column(adata, key, "key", may_be_empty=True)
    run = Consensus.in_column(adata, key)
    if run is not None and "fine" in run.pooled.levels and run.pooled.key + FINE in adata.obs:
        return [key, run.pooled.key + FINE]
    return [key]


def _read_panel(adata: AnnData, defining: Sequence[str], key: str, layer: str | None, allow_raw: bool) -> Values:
    """Read the markers that were clustered or define a population, less those on other scales, such as scatter."""
    clustered = source_of(adata, key)
    if clustered is not None and clustered.use_rep is None:
        others = adata.var_names.isin(clustered.markers)
        layer = layer or clustered.layer
    else:
        others = default_markers(adata) & ~adata.var_names.duplicated(keep=False)
    is_read = adata.var_names.isin(defining) | (others & has_panel(adata))
    is_antibody = is_read & (channel_kinds(adata) != INSTRUMENT)
    return read_values(adata, is_antibody if is_antibody.any() else is_read, layer, allow_raw=allow_raw, check=False)


def _read_levels(levels: Mapping[str, Any], scheme: Definitions, find: MarkerFinder) -> np.ndarray:
    """Return the fixed cuts, as `Identifier` takes them."""
    if not isinstance(levels, Mapping):
        raise InputError(f"`levels` must be a dict such as {{'CD25': 2.5}}, not a {type(levels).__name__}.")
    fixed = np.full((len(scheme.markers), 2), np.nan)
    for name, value in levels.items():
        marker = find(str(name))
        if marker is None:
            raise InputError(f"`levels`: the data has no marker {name!r}. {suggest(name, find.names)}")
        if marker not in scheme.markers:
            raise InputError(f"`levels`: no definition uses {name!r}. They use {listing(scheme.markers, 30)}.")
        fixed[scheme.markers.index(marker)] = _cuts(name, value)
    return fixed


def _check_in_range(values: Values, scheme: Definitions, fixed: np.ndarray) -> None:
    """Refuse a cut that no cell is beyond, such as one on the raw scale, or -1 for "negative"."""
    if not np.isfinite(fixed).any():
        return
    extremes = np.concatenate(values.rows.map(lambda block: np.array([block.min(axis=0), block.max(axis=0)])))
    for marker, cuts in zip(scheme.markers, fixed, strict=True):
        own = extremes[:, values.names.index(marker)]
        lowest, highest = own.min(), own.max()
        if any(np.isfinite(cut) and not lowest <= cut <= highest for cut in cuts):
            raise InputError(
                f"`levels`: the cut for {marker!r} is outside its values, from {lowest:.3g} to {highest:.3g}. "
                "Give it on that scale, or '+' or '-' for the level of every cell."
            )


def _cuts(marker: str, value: Any) -> tuple[float, float]:
    if isinstance(value, str) and value in _EVERY_CELL:
        return _EVERY_CELL[value]
    cuts = list(value) if pd.api.types.is_list_like(value) else [value]
    are_numbers = all(isinstance(cut, numbers.Real) and not isinstance(cut, bool) for cut in cuts)
    if are_numbers and np.isfinite(cuts).all():
        if len(cuts) == 1:
            return cuts[0], np.nan
        if len(cuts) == 2 and cuts[0] < cuts[1]:
            return cuts[0], cuts[1]
    raise InputError(
        f"`levels[{marker!r}]` must be a transformed value, a rising pair of cuts, '+' or '-', not {value!r}."
    )
