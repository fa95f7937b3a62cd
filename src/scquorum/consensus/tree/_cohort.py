"""The populations of a cohort, whose subjects are too few for a valley to show between two groups."""

import numpy as np
from scipy import sparse

from scquorum.consensus.paper import Pool


def agreed_groups(pool: Pool) -> np.ndarray | None:
    """Return each base cluster's group, if most partitions have found subtypes, and equally many.

    The groups are those of the partition that is most like the others. A base cluster goes where most of it lies.
    """
    n_clusters = np.bincount(pool.partition)
    k = int(np.bincount(n_clusters).argmax())
    alike = np.flatnonzero(n_clusters == k)
    if not pool.has_subtypes or len(alike) <= len(n_clusters) / 2:
        return None

    rows, partitions = np.nonzero(pool.members >= 0)
    shape = (len(pool.members), len(pool.sizes))
    holds = sparse.csr_array((np.ones(len(rows)), (rows, pool.members[rows, partitions])), shape=shape)
    shared = (holds.T @ holds).toarray()
    jaccard = shared / (pool.sizes[:, None] + pool.sizes - shared)

    order = pool.order  # so that ties don't go by the clusters' names
    clusters_of = {partition: order[pool.partition[order] == partition] for partition in pool.partition[order]}
    candidates = [clusters for partition, clusters in clusters_of.items() if partition in alike]
    others = np.concatenate(candidates)
    central = max(candidates, key=lambda clusters: jaccard[np.ix_(clusters, others)].max(axis=0).sum().round(9))
    return shared[central].argmax(axis=0)
