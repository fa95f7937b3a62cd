"""Consensus by graph partitioning."""

from collections.abc import Sequence
from typing import Literal

from scquorum._adata import Data
from scquorum._inputs import MaskVar
from scquorum._results import GraphConsensus, Partitions
from scquorum._utils import InputError, Seed, as_seed, check_choice, limit_threads, warn
from scquorum.consensus.graph import METHODS


def graph_consensus(
    adata: Data,
    partitions: str | Sequence[str] = "ensemble",
    *,
    method: Literal["mcla", "hgpa", "hbgf", "cspa"],
    n_clusters: int | Literal["auto"] = "auto",
    balanced: bool = False,
    layer: str | None = None,
    use_rep: str | None = None,
    mask_var: MaskVar = None,
    allow_raw: bool = False,
    key_added: str | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
    copy: bool = False,
) -> Data | None:
    """Combine base partitions by cutting a graph of their cells and clusters.

    These are the methods that the GeoWaVe paper compares itself with. They see the labels alone: the markers serve
    only to choose the number of clusters. A partition abstains where it is NaN or -1.

    Parameters
    ----------
    adata
        An AnnData or a MuData.
    partitions
        The key of a :func:`~scquorum.tl.ensemble` run, or a list of `obs` columns from any tool.
    method
        "mcla" groups base clusters by their overlap and lets each cell pick a group. "hgpa" cuts the hypergraph whose
        edges are base clusters, "hbgf" the bipartite graph of cells and clusters, and "cspa" the co-association graph.
    n_clusters
        The number of parts. A part may end up with no cell, most often in MCLA. "auto" runs
        :func:`~scquorum.tl.scan_k` with its defaults.
    balanced
        Demand parts of near-equal size, with METIS or Mt-KaHyPar, as the paper did. This splits large populations and
        merges small ones, and needs the `graph` extra. By default, spectral cuts let parts have any size.
    layer, use_rep, mask_var
        The values on which "auto" judges clusters. By default, those that the ensemble used.
    allow_raw
        Accept values that look like raw intensities.
    key_added
        Where to store the result. By default, the name of the method. A column of your own by that name is kept as
        `<key_added>_previous`.
    n_jobs
        The number of threads. It doesn't change the result.
    rng
        The seed.
    copy
        Return a copy and leave `adata` as it is.

    Returns
    -------
    The copy if `copy=True`, otherwise `None`. Sets these fields:

    `obs[key_added]`
        Consensus clusters, numbered by falling size. NaN for a cell that no partition labels.
    `uns[key_added]`
        `params`, the number of parts asked for or chosen (`n_clusters`), the number of distinct label patterns
        (`n_patterns`) and, with "auto", the `scan` that :func:`~scquorum.get.scan_k` reads.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(500, n_populations=3)
    >>> adata.obs["a"] = adata.obs["b"] = adata.obs["population"]
    >>> adata.obs["c"] = adata.X[:, 0] > 0.3
    >>> scq.tl.graph_consensus(adata, ["a", "b", "c"], method="mcla")
    >>> adata.obs["mcla"].value_counts().tolist()
    [255, 153, 92]
    """
    check_choice("method", method, METHODS)
    key = method if key_added is None else key_added
    adata = GraphConsensus.target(adata, key, copy=copy)
    seed = as_seed(rng)
    base = Partitions.read(adata, partitions)
    if key in base.columns:
        raise InputError(f"The result would overwrite the partition {key!r}. Pass another `key_added`.")

    values = None
    with limit_threads(n_jobs):
        if isinstance(n_clusters, str):
            check_choice("n_clusters", n_clusters, ["auto"])
            values = base.read_values(adata, mask_var, layer, use_rep, allow_raw=allow_raw)
        result = GraphConsensus.fit(key, base, method, n_clusters, balanced, seed, values)
    n_unlabelled = int(result.columns[""].isna().sum())
    if n_unlabelled:
        warn(f"{n_unlabelled:,} cells have no label in any partition, so they are NaN in `obs[{key!r}]`.")
    result.save(adata, inputs=base.columns, values=None if values is None else values.checksums())
    return adata if copy else None
