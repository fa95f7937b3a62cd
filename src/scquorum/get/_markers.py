"""Marker values by population."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._adata import (
    Data,
    Features,
    MaskVar,
    check_labels,
    feature_params,
    has_markers,
    keys,
    pooling_run,
    read_features,
    stored_consensus,
)
from scquorum._utils import InputError, Seed, as_seed, balanced_sample, check_choice, check_count
from scquorum.differential import sample_medians

from ._labels import label_codes, sample_codes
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
        samples, sample_names = sample_codes(adata, sample_key)
        index = pd.MultiIndex.from_product([sample_names, index])
    if level is None:
        features = read_features(adata, layer=layer or _clustered_layer(adata, key), mask_var=mask_var)
    else:
        features = markers_or_representation(adata, key, layer, mask_var)
    medians = sample_medians(features.rows.load(), samples, codes, shares.parts)
    return pd.DataFrame(medians.reshape(len(index), -1), index, features.names)


def marker_values(
    adata: AnnData,
    markers: Sequence[str],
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
        Names in `var_names`.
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
    markers = [markers] if isinstance(markers, str) else list(markers)
    if key in markers:
        raise InputError(f"{key!r} is both a marker and `key`. Copy the `obs` column to another name.")
    if max_cells is not None:
        check_count("max_cells", max_cells)
    features = read_features(adata, layer=layer or _clustered_layer(adata, key), mask_var=markers)
    rows = balanced_sample(adata.n_obs, max_cells, as_seed(rng))
    table = pd.DataFrame(features.rows.take(rows), adata.obs_names[rows], features.names, copy=True)
    if key is not None:
        codes, names = label_codes(adata, key)
        table[key] = pd.Categorical.from_codes(codes[rows], list(names))
    return table


def _column_of_level(adata: Data, key: str, level: str) -> str:
    """Return the `obs` column that holds a consensus's populations or leaves."""
    check_choice("level", level, ("coarse", "fine"))
    run = stored_consensus(adata, key)
    if level == "coarse":
        return key
    source = pooling_run(run)  # a cut has no leaves of its own
    column = keys.fine_column(source.key)
    check_labels(source, column)
    return column


def markers_or_representation(adata: Data, key: str, layer: str | None, mask_var: MaskVar) -> Features:
    """Read the chosen markers. Without a choice or a panel of them, read the representation that was clustered."""
    if layer is None and mask_var is None and not has_markers(adata):
        use_rep = feature_params(adata, key).get("use_rep")
        if use_rep is not None:
            return read_features(adata, use_rep=use_rep)
    return read_features(adata, layer=layer or _clustered_layer(adata, key), mask_var=mask_var)


def _clustered_layer(adata: Data, key: str | None) -> str | None:
    if key is None:
        return None
    return feature_params(adata, key).get("layer")
