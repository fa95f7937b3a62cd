"""Precision, recall and F1 after pairing populations with clusters one to one."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from scquorum._utils import Seed, as_seed, check_count


class MatchedScores(NamedTuple):
    """Scores with one value per population."""

    #: The column of the matched cluster, or -1 if there is none.
    cluster: np.ndarray
    #: The share of the cluster that lies in the population.
    precision: np.ndarray
    #: The share of the population that lies in the cluster.
    recall: np.ndarray
    #: The harmonic mean of precision and recall.
    f1: np.ndarray


def matched_scores(
    table: np.ndarray, *, population_sizes: np.ndarray | None = None, cluster_sizes: np.ndarray | None = None
) -> MatchedScores:
    """Pair populations and clusters one to one for the largest sum of F1, by the Hungarian algorithm.

    Parameters
    ----------
    table
        A table from :func:`contingency`, with populations in rows and clusters in columns.
    population_sizes, cluster_sizes
        The sizes, if cells that the table leaves out should count as errors. By default, the table's margins.

    Returns
    -------
    The `cluster`, `precision`, `recall` and `f1` of each row. A population left without a cluster scores 0.

    Examples
    --------
    >>> import numpy as np, scquorum as scq
    >>> scores = scq.metrics.matched_scores(np.array([[1, 3], [3, 1]]))
    >>> scores.cluster.tolist(), float(scores.f1.mean())
    ([1, 0], 0.75)
    """
    if population_sizes is None:
        population_sizes = table.sum(axis=1)
    if cluster_sizes is None:
        cluster_sizes = table.sum(axis=0)
    # An empty population or cluster scores 0, not NaN.
    row_sizes = np.maximum(population_sizes, 1)
    column_sizes = np.maximum(cluster_sizes, 1)

    f1_of_pairs = 2 * table / np.add.outer(row_sizes, column_sizes)
    rows, columns = linear_sum_assignment(f1_of_pairs, maximize=True)
    shared = table[rows, columns]

    n = len(table)
    scores = MatchedScores(cluster=np.full(n, -1), precision=np.zeros(n), recall=np.zeros(n), f1=np.zeros(n))
    scores.cluster[rows] = np.where(shared > 0, columns, -1)
    scores.precision[rows] = shared / column_sizes[columns]
    scores.recall[rows] = shared / row_sizes[rows]
    scores.f1[rows] = f1_of_pairs[rows, columns]
    return scores


def bootstrap_interval(values: np.ndarray, *, n_resamples: int = 1000, rng: Seed = 0) -> tuple[float, float]:
    """Compute the 95% percentile bootstrap interval of a mean.

    Parameters
    ----------
    values
        The values, such as one score per population.
    n_resamples
        The number of draws with replacement.
    rng
        The seed.

    Returns
    -------
    The lower and upper bound.

    Examples
    --------
    >>> import numpy as np, scquorum as scq
    >>> scq.metrics.bootstrap_interval(np.array([0.5, 1.0]))
    (0.5, 1.0)
    """
    # `scipy.stats.bootstrap` gives the same interval, but refuses a single value and is three times slower.
    n_resamples = check_count("n_resamples", n_resamples)
    generator = np.random.default_rng(as_seed(rng))
    resamples = generator.choice(values, size=(n_resamples, len(values)))
    low, high = np.quantile(resamples.mean(axis=1), [0.025, 0.975])
    return float(low), float(high)
