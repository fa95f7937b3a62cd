"""Batch correction with Harmony."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from scquorum._adata import Data, group_codes
from scquorum._inputs import MaskVar, read_values
from scquorum._results import Harmony
from scquorum._utils import InputError, Seed, as_seed, derive_seed, limit_threads, n_threads, require

# Harmony makes one cluster for each 30 cells, and needs two.
_LEAST_CELLS = 60


def harmony(
    adata: Data,
    batch_key: str | Sequence[str] = "batch",
    *,
    layer: str | None = None,
    use_rep: str | None = None,
    mask_var: MaskVar = None,
    allow_raw: bool = False,
    key_added: str = "X_harmony",
    n_jobs: int | None = None,
    rng: Seed = 0,
    copy: bool = False,
    **options: Any,
) -> Data | None:
    """Align batches with Harmony (Korsunsky et al. 2019), into a representation for `use_rep`.

    The markers are corrected directly, with no PCA, and `X` is left as it is. Harmony also removes real differences
    between batches, so each batch should hold every condition. It needs the `harmony` extra.

    Parameters
    ----------
    adata
        Transformed values.
    batch_key
        One or more `obs` columns.
    layer, use_rep, mask_var
        The values to correct. By default these are the markers in `X`.
    allow_raw
        Go on even if the values look like raw intensities.
    key_added
        The key in `obsm` and `uns`.
    n_jobs
        The number of threads.
    rng
        The seed.
    copy
        Return a changed copy.
    **options
        Passed to `harmonypy.run_harmony`, such as `theta` or `max_iter_harmony`.

    Returns
    -------
    `None`, or the copy. Sets `obsm[key_added]`, with one column for each marker, and `uns[key_added]["params"]`.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(500, n_donors=2, donor_shift=0.5)
    >>> scq.pp.harmony(adata, "sample")  # doctest: +SKIP
    >>> scq.tl.ensemble(adata, use_rep="X_harmony")  # doctest: +SKIP
    """
    adata = Harmony.target(adata, key_added, copy=copy)
    seed = as_seed(rng)
    batch_keys = [batch_key] if isinstance(batch_key, str) else list(batch_key)
    batches = pd.DataFrame({key: group_codes(adata, key, "batch_key")[0] for key in batch_keys})
    if batches.empty or (batches.nunique() < 2).any() or adata.n_obs < _LEAST_CELLS:
        raise InputError(
            f"Harmony needs {_LEAST_CELLS} cells or more, and two batches or more in each of {batch_keys}."
        )
    if use_rep == key_added:
        raise InputError(f"The result would replace its input, `obsm[{use_rep!r}]`. Pass another `key_added`.")
    values = read_values(adata, mask_var, layer, use_rep, allow_raw=allow_raw)
    with limit_threads(n_jobs):
        corrected = _correct(values.rows.load(), batches, seed, options)
    result = Harmony(
        key=key_added, source=values.source, arguments={"batch_key": batch_keys, "options": options, "rng": seed}
    )
    result.save(adata, {"": corrected}, values=values.checksums())
    return adata if copy else None


def _correct(values: np.ndarray, batches: pd.DataFrame, seed: int, options: dict[str, Any]) -> np.ndarray:
    harmonypy = require("harmonypy", "harmony")
    # Harmony groups cells by their angle from the origin, and expects centred values as from a PCA.
    centre = values.mean(axis=0, dtype=np.float64)
    settings = {"verbose": False, "random_state": derive_seed(seed), "ncores": n_threads(), **options}
    result = harmonypy.run_harmony((values - centre).T, batches, list(batches), **settings)
    corrected = (result.Z_corr + centre).astype(np.float32, order="C")
    if not np.isfinite(corrected).all():
        raise InputError("Harmony gave values that aren't finite. Check for constant markers and very small batches.")
    return corrected
