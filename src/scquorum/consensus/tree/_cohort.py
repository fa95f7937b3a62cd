"""The populations of a cohort, whose subjects are too few for a valley to show between two groups."""

import numpy as np

from scquorum.consensus._incidence import incidence_matrix
from scquorum.consensus.paper import Pool
from scquorum.metrics import jaccard_indices


def subtype_groups(pool: Pool) -> np.ndarray | None:
    """Return each base cluster's group, if most partitions have found subtypes, and equally many.

    The groups are the clusters of the medoid of those partitions: that with the largest sum of best Jaccard matches to
    the others' clusters. A base cluster goes to the group that holds most of it.
    """
    n_clusters = np.bincount(pool.partition)
    k = int(np.bincount(n_clusters).argmax())
    alike = np.flatnonzero(n_clusters == k)
    if not pool.has_subtypes or len(alike) <= len(n_clusters) / 2:
        return None

    incidence = incidence_matrix(pool.members, len(pool.sizes))
    shared = (incidence.T @ incidence).toarray()
    jaccard = jaccard_indices(shared, pool.sizes, pool.sizes)

    order = pool.order  # so that ties don't go by the clusters' names
    clusters_of = {partition: order[pool.partition[order] == partition] for partition in pool.partition[order]}
    candidates = [clusters for partition, clusters in clusters_of.items() if partition in alike]
    others = np.concatenate(candidates)
    medoid = max(candidates, key=lambda clusters: jaccard[np.ix_(clusters, others)].max(axis=0).sum().round(9))
    return shared[medoid].argmax(axis=0)
