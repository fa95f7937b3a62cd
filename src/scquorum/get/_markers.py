"""Marker values by population."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._adata import MaskVar, feature_params, group_codes, read_features
from scquorum._utils import InputError, Seed, as_seed, balanced_sample, check_count, rows_by_code, thread_map

from ._frequencies import label_codes


def marker_medians(
    adata: AnnData,
    *,
    key: str = "geowave",
    sample_key: str | None = None,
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
    sample_key
        An `obs` column of samples, for a row per sample and cluster. A cluster absent from a sample has NaN.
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
    codes, index = label_codes(adata, key)
    if sample_key is not None:
        samples, names = group_codes(adata, sample_key, "sample_key")
        codes = samples.astype(np.intp) * len(index) + codes
        index = pd.MultiIndex.from_product([pd.Index(names, name=sample_key), index])
    features = read_features(adata, layer=layer or feature_params(adata, key).get("layer"), mask_var=mask_var)
    values = features.rows.load()

    def median(rows: np.ndarray) -> np.ndarray:
        if len(rows) == 0:
            return np.full(values.shape[1], np.nan, np.float32)
        return np.median(values[rows], axis=0, overwrite_input=True)

    return pd.DataFrame(np.array(thread_map(median, rows_by_code(codes, len(index)))), index, features.names)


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
    features = read_features(adata, layer=layer or feature_params(adata, key or "").get("layer"), mask_var=markers)
    size = None if max_cells is None else check_count("max_cells", max_cells)
    rows = balanced_sample(adata.n_obs, size, as_seed(rng))
    table = pd.DataFrame(features.rows.take(rows), adata.obs_names[rows], features.names, copy=True)
    if key is not None:
        codes, names = label_codes(adata, key)
        table[key] = pd.Categorical.from_codes(codes[rows], list(names))
    return table
