"""How far partitions agree with each other."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from scquorum._adata import Data, check_data
from scquorum._results import Partitions
from scquorum.metrics import ari, contingency

from ._run import find_run


def agreement(adata: Data, partitions: str | Sequence[str] | None = None, *, key: str | None = None) -> pd.DataFrame:
    """Get the adjusted Rand index between each pair of partitions.

    Parameters
    ----------
    adata
        The data.
    partitions
        `obs` columns from any tool, or the key of a :func:`~scquorum.tl.ensemble` run, instead of those of `key`.
    key
        A consensus, for its base partitions and itself, or an ensemble. By default "geowave", or else "ensemble".

    Returns
    -------
    A symmetric table, indexed by `obs` column. Each pair is compared on the cells that both label, and is NaN if
    there are fewer than two.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(n_donors=3)
    >>> scq.get.agreement(adata, ["population", "sample"]).abs().round(1)
                population  sample
    population         1.0     0.0
    sample             0.0     1.0
    """
    check_data(adata)
    if partitions is None:
        run = find_run(adata, key)
        partitions = "ensemble" if run is None else run.partitions()  # whose absence is then reported
    base = Partitions.read(adata, partitions)
    scores = np.eye(len(base.codes))
    for a, b in itertools.combinations(range(len(scores)), 2):
        table = contingency(base.codes[a], base.codes[b])
        scores[a, b] = scores[b, a] = ari(table) if table.sum() > 1 else np.nan
    return pd.DataFrame(scores, base.columns, base.columns)
