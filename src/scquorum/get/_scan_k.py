"""The scores of a scan over numbers of clusters."""

import pandas as pd

from scquorum._adata import Data
from scquorum._results import GraphConsensus, Scan
from scquorum._utils import MissingResultError


def scan_k(adata: Data, *, key: str = "scan_k") -> pd.DataFrame:
    """Get the internal indices of each number of clusters on each resample.

    Parameters
    ----------
    adata
        The data.
    key
        The key of a :func:`~scquorum.tl.scan_k` run, or of a :func:`~scquorum.tl.graph_consensus` run that chose its
        own number of clusters, such as "mcla".

    Returns
    -------
    A row for each `k` and `resample`, with `calinski_harabasz`, `davies_bouldin`, `distortion` and `silhouette`; the
    number of clusters that won any of the sampled cells (`n_found`); and whether that k was `chosen`.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(300, n_populations=3)
    >>> scq.tl.scan_k(adata, ["population"], method="hbgf", values=[2, 3], n_resamples=5)
    >>> scq.get.scan_k(adata).groupby("k")["chosen"].first().to_dict()
    {2: False, 3: True}
    """
    result = GraphConsensus.find(adata, key) or Scan.load(adata, key)
    if result.scan is None:
        raise MissingResultError(f'{key!r} was given its number of clusters. Rerun it with `n_clusters="auto"`.')
    result.check_tables()
    table = result.scan.reset_index(drop=True)
    return table.assign(chosen=table["k"] == result.n_clusters)
