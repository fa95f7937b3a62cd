"""One partition from all the runs of a stability assessment."""

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from scquorum import get
from scquorum._adata import CONFIDENCE, Data
from scquorum._results import ConsensusPartition, Stability
from scquorum._utils import InputError, as_categorical, by_size, check_count
from scquorum.cluster import cut_tree
from scquorum.stability import REFIT


def consensus_partition(
    data: Data,
    n_clusters: int | None = None,
    *,
    key: str = "stability",
    key_added: str = "consensus",
    copy: bool = False,
) -> Data | None:
    """Group the observations that reruns put together, as ConsensusClusterPlus does for its consensus classes.

    This cuts the average-linkage tree of :func:`scquorum.get.coclustering`, for up to 10,000 observations.

    Parameters
    ----------
    data
        The data.
    n_clusters
        By default the number that the runs had most often.
    key
        The `key_added` of :func:`stability`, or a key from :func:`sweep`.
    key_added
        The key of the result.
    copy
        Return a changed copy.

    Returns
    -------
    `None`, or the copy. Sets these fields:

    `obs[key_added]`
        The clusters, numbered by falling size. An observation that no run clustered has none.
    `obs[f"{key_added}_confidence"]`
        How often runs put the observation with the others of its cluster: its item consensus.
    `uns[key_added]`
        The parameters.

    Examples
    --------
    >>> import scquorum as scq
    >>> from sklearn.cluster import KMeans
    >>> adata = scq.datasets.simulate(100, n_populations=2)
    >>> scq.tl.stability(adata, KMeans(2), n_resamples=10)
    >>> scq.tl.consensus_partition(adata)
    >>> adata.obs["consensus"].value_counts().tolist()
    [63, 37]
    """
    data = ConsensusPartition.target(data, key_added, copy=copy)
    reruns = Stability.load(data, key)
    is_clustered = (reruns.run_labels(REFIT) >= 0).any(axis=1)
    if n_clusters is None:
        runs = reruns.runs
        n_clusters = max(1, int(runs.loc[(runs["arm"] == REFIT) & ~runs["failed"], "n_clusters"].mode().iloc[0]))
    if check_count("n_clusters", n_clusters) >= is_clustered.sum():
        raise InputError(f"`n_clusters` is {n_clusters}, and the runs clustered {is_clustered.sum():,} observations.")

    together = get.coclustering(data, key=key).to_numpy()[np.ix_(is_clustered, is_clustered)]
    # Two observations that no run held together are as near as a typical pair.
    distances = 1 - np.nan_to_num(together, nan=np.nanmean(together))
    found = by_size(cut_tree(linkage(squareform(distances, checks=False), "average"), [n_clusters])[0])

    np.fill_diagonal(together, np.nan)
    are_mates = (found[:, None] == found) & ~np.isnan(together)
    n_mates = are_mates.sum(axis=1)
    labels, confidence = np.full(data.n_obs, -1), np.full(data.n_obs, np.nan)
    labels[is_clustered] = found
    confidence[is_clustered] = together.sum(axis=1, where=are_mates) / np.where(n_mates > 0, n_mates, np.nan)
    result = ConsensusPartition(
        key=key_added, source=reruns.source, made_from=key, arguments={"n_clusters": n_clusters}
    )
    result.columns = {"": as_categorical(labels), CONFIDENCE: confidence}
    inputs = [reruns.key] if reruns.key in data.obs else []
    result.save(data, inputs=inputs, parents={reruns.key: reruns.record.lineage.id})
    return data if copy else None
