"""Marker values by population."""

from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._adata import FINE, Data
from scquorum._inputs import MaskVar, SampleTable, Values, has_panel, layer_of, marker_positions, read_values
from scquorum._results import Consensus, source_of
from scquorum._utils import InputError, Seed, as_seed, balanced_sample, check_choice, check_count
from scquorum.differential import medians_and_steps

from ._labels import label_codes
from ._shares import ALL, Shares


def marker_medians(
    adata: Data,
    *,
    key: str = "geowave",
    level: Literal["coarse", "fine"] | None = None,
    sample_key: str | None = None,
    nested: bool = True,
    layer: str | None = None,
    mask_var: MaskVar = None,
) -> pd.DataFrame:
    """Get the median of each marker in each cluster, or in each sample and cluster.

    Parameters
    ----------
    adata
        The data.
    key
        An `obs` column of labels.
    level
        If `key` is a consensus, `"coarse"` for its populations or `"fine"` for the leaves of its tree, as in
        :func:`support`. For a MuData, or if `X` has over 500 columns, the default markers are then the columns of the
        representation that was clustered.
    sample_key
        An `obs` column of samples, for a row per sample and cluster. A cluster absent from a sample has NaN.
    nested
        Take a parent's cells with those of its children, for nested names. If false, each cell counts once.
    layer
        The values to use. By default they are those that were clustered, or else `X`.
    mask_var
        The markers. By default all are given, whether they were clustered or not.

    Returns
    -------
    A table with a column for each marker.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(n_donors=3)
    >>> scq.get.marker_medians(adata, key="population", sample_key="sample").shape
    (15, 10)
    """
    if level is not None:
        key = _column_of_level(adata, key, level)
    codes, labels = label_codes(adata, key)
    shares = Shares.of(adata, key, labels, ALL, nested=nested)
    index, samples = shares.populations, np.zeros_like(codes)
    if sample_key is not None:
        table = SampleTable.of(adata, sample_key)
        index, samples = pd.MultiIndex.from_product([table.names, index]), table.codes
    if level is None:
        values = _markers(adata, key, layer, mask_var)
    else:
        values = markers_or_representation(adata, key, layer, mask_var)
    medians, _ = medians_and_steps(values.rows.load(), samples, codes, shares.parts)
    return pd.DataFrame(medians.reshape(len(index), -1), index, values.names)


def marker_values(
    adata: AnnData,
    markers: MaskVar,
    *,
    key: str | None = "geowave",
    layer: str | None = None,
    max_cells: int | None = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Get the values of a few markers for each cell, beside its label.

    Parameters
    ----------
    adata
        The data.
    markers
        Names, or anything else that `mask_var` of :func:`~scquorum.tl.ensemble` takes.
    key
        An `obs` column of labels, or `None`.
    layer
        The values to use. By default they are those that were clustered, or else `X`.
    max_cells
        Draw at most this many cells at random.
    rng
        The seed for that draw.

    Returns
    -------
    A table with a row for each cell, a column for each marker and then the categorical column `key`.

    Examples
    --------
    >>> import scquorum as scq
    >>> list(scq.get.marker_values(scq.datasets.simulate(), ["marker0", "marker3"], key="population"))
    ['marker0', 'marker3', 'population']
    """
    if max_cells is not None:
        check_count("max_cells", max_cells)
    values = _markers(adata, key, layer, markers)
    if key in values.names:
        raise InputError(f"{key!r} is both a marker and `key`. Copy the `obs` column to another name.")
    rows = balanced_sample(adata.n_obs, max_cells, as_seed(rng))
    table = pd.DataFrame(values.rows.take(rows), adata.obs_names[rows], values.names, copy=True)
    if key is not None:
        codes, names = label_codes(adata, key)
        table[key] = pd.Categorical.from_codes(codes[rows], list(names))
    return table


def _column_of_level(adata: Data, key: str, level: str) -> str:
    """Return the `obs` column that holds a consensus's populations or leaves."""
    check_choice("level", level, ("coarse", "fine"))
    run = Consensus.load(adata, key)
    if level == "coarse":
        return key
    column = run.pooled.key + FINE  # a cut has no leaves of its own
    run.pooled.check_labels(column)
    return column


def marker_names(adata: AnnData, mask_var: MaskVar) -> list[str]:
    """Return the object's own names for some markers."""
    return list(adata.var_names[marker_positions(adata, mask_var)])


def markers_or_representation(adata: Data, key: str, layer: str | None, mask_var: MaskVar) -> Values:
    """Read the chosen markers. Without a choice or a panel of them, read the representation that was clustered."""
    source = source_of(adata, key)
    if layer is None and mask_var is None and source is not None and source.use_rep and not has_panel(adata):
        return read_values(adata, like=source, check=False)
    return _markers(adata, key, layer, mask_var)


def _markers(adata: Data, key: str | None, layer: str | None, mask_var: MaskVar) -> Values:
    """Read the chosen markers or all, by default from the layer that was clustered."""
    return read_values(adata, mask_var, layer or layer_of(source_of(adata, key)), check=False)
