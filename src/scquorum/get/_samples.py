"""Each sample's size, and its place among the others."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._channels import measured_markers
from scquorum._embedding import map_samples
from scquorum._inputs import SAMPLE, MaskVar, SampleTable, read_values
from scquorum._utils import InputError

MAX_SAMPLES = 5000
MAX_MARKERS = 1000


def samples(
    adata: AnnData,
    *,
    sample_key: str = SAMPLE,
    obs_keys: str | Sequence[str] = (),
    layer: str | None = None,
    use_rep: str | None = None,
    mask_var: MaskVar = None,
    allow_raw: bool = False,
) -> pd.DataFrame:
    """Get each sample's number of cells, and its place in a multidimensional scaling (MDS) of the samples.

    A sample is described by each marker's distribution, on up to 20,000 of its cells. Look at the result before
    you cluster.

    Parameters
    ----------
    adata
        The data.
    sample_key
        An `obs` column of samples.
    obs_keys
        `obs` columns with one value for each sample, to put in front.
    layer, use_rep, allow_raw
        As in :func:`~scquorum.tl.ensemble`.
    mask_var
        The markers. By default all, those of state included.

    Returns
    -------
    A row for each sample, with `n_cells`, `x` and `y`, and its `distance` from the second nearest in all dimensions.
    Among five samples or more, an `outlier` is over 2.5 times as far as is usual, or is far out on the markers in
    `outlying_on`. `attrs["explained"]` is each axis's share of the variance.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate_study()
    >>> adata.X[adata.obs["sample"] == "donor2_control", 0] = 9
    >>> scq.get.samples(adata).query("outlier")["outlying_on"].to_dict()
    {'donor2_control': 'marker0'}
    """
    studied = SampleTable.of(adata, sample_key)
    if len(studied) > MAX_SAMPLES:
        raise InputError(f"`obs[{sample_key!r}]` has {len(studied):,} samples, and the limit is {MAX_SAMPLES:,}.")
    table = pd.DataFrame(index=studied.names)
    for name in [obs_keys] if isinstance(obs_keys, str) else obs_keys:
        table[name] = studied.column(name, "obs_keys")

    if mask_var is None and use_rep is None and isinstance(adata, AnnData):
        mask_var = measured_markers(adata)
    markers = read_values(adata, mask_var, layer, use_rep, allow_raw=allow_raw, check=False)
    if len(markers.names) > MAX_MARKERS:
        raise InputError(f"{len(markers.names):,} markers are over {MAX_MARKERS:,}. Pass `mask_var` or `use_rep`.")
    markers.check()

    found = map_samples(markers.rows, studied.codes)
    columns = {
        "n_cells": studied.sizes,
        "x": found.points[:, 0],
        "y": found.points[:, 1],
        "distance": found.distances,
        "outlier": found.is_outlier,
        "outlying_on": [", ".join(np.array(markers.names)[row]) for row in found.is_outlying_on],
    }
    for name, values in columns.items():
        if name in table:
            raise InputError(f"The table has a column {name!r} of its own. Copy `obs[{name!r}]` to another name.")
        table[name] = values
    table.attrs["explained"] = found.explained.tolist()
    return table
