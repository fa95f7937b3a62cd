"""Consensus by graph partitioning."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Literal

from scquorum._adata import Data, MaskVar, read_partitions, store, target
from scquorum._utils import InputError, Seed, as_categorical, as_seed, check_choice, derive_seed, limit_threads, warn
from scquorum.consensus import IndexScan, values_to_try
from scquorum.consensus.graph import METHODS, GraphEnsemble

from ._scan_k import checked_features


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
    adata = target(adata, key, "graph_consensus", copy=copy)
    seed = as_seed(rng)
    base = read_partitions(adata, partitions)
    if key in base.columns:
        raise InputError(f"The result would overwrite the partition {key!r}. Pass another `key_added`.")

    params = {"partitions": base.columns, "method": method, "n_clusters": n_clusters, "balanced": balanced, "rng": seed}
    tables: dict[str, Any] = {}
    features = None
    ensemble = GraphEnsemble(base.codes, method, balanced=balanced, seed=derive_seed(seed, "cut"))
    if isinstance(n_clusters, str):
        check_choice("n_clusters", n_clusters, ["auto"])
        scan = IndexScan()
        with limit_threads(n_jobs):
            features = checked_features(adata, base, allow_raw, layer=layer, use_rep=use_rep, mask_var=mask_var)
            values = values_to_try(None, [len(names) for names in base.names], ensemble.most_clusters)
            n_clusters, tables["scan"] = scan.run(features.rows, ensemble.labels, values, derive_seed(seed, "scan"))
        params.update(asdict(scan), allow_raw=allow_raw)

    labels = ensemble.labels(n_clusters)
    n_unlabelled = int((labels < 0).sum())
    if n_unlabelled:
        warn(f"{n_unlabelled:,} cells have no label in any partition, so they are NaN in `obs[{key!r}]`.")
    tables.update(n_clusters=n_clusters, n_patterns=len(ensemble.graph.weights))
    obs = {key: as_categorical(labels)}
    store(adata, key, "graph_consensus", params=params, features=features, inputs=base.columns, obs=obs, tables=tables)
    return adata if copy else None
