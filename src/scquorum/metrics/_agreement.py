"""The adjusted Rand index, the Fowlkes-Mallows index and adjusted mutual information.

scikit-learn's functions take labels, and sort them again for each score. These take one table, which is all that
stored results keep, and their cost barely grows with the number of cells.
"""

import math

import numpy as np
from scipy.special import entr, gammaln

#: Two observations are an ambiguous pair if their consensus lies strictly between these.
SURELY_APART, SURELY_TOGETHER = 0.1, 0.9


def pac(consensus: np.ndarray) -> np.ndarray:
    """Return the proportion of ambiguous clustering (Șenbabaoğlu et al. 2014) of the pairs along the last axis."""
    return np.mean((consensus > SURELY_APART) & (consensus < SURELY_TOGETHER), axis=-1)


def _n_pairs(sizes: np.ndarray) -> int:
    """Count the pairs within groups of these sizes, as a Python integer, whose products can't overflow."""
    return int((sizes * (sizes - 1) // 2).sum())


def ari(table: np.ndarray) -> float:
    """Compute the adjusted Rand index of Hubert and Arabie.

    Parameters
    ----------
    table
        A table from :func:`contingency`.

    Returns
    -------
    1 for equal partitions, and about 0 for unrelated ones.

    Examples
    --------
    >>> import numpy as np, scquorum as scq
    >>> scq.metrics.ari(np.array([[3, 1], [1, 3]]))
    0.125
    """
    all_pairs = _n_pairs(table.sum())
    in_both = _n_pairs(table)
    in_first = _n_pairs(table.sum(axis=1))
    in_second = _n_pairs(table.sum(axis=0))
    # Both are multiplied by 2 * all_pairs, which keeps them whole numbers.
    above_chance = 2 * (in_both * all_pairs - in_first * in_second)
    most_above_chance = (in_first + in_second) * all_pairs - 2 * in_first * in_second
    if most_above_chance == 0:
        return 1.0
    return above_chance / most_above_chance


def fmi(table: np.ndarray) -> float:
    """Compute the Fowlkes-Mallows index: the geometric mean of precision and recall over pairs of observations.

    Parameters
    ----------
    table
        A table from :func:`contingency`.

    Returns
    -------
    A value from 0 to 1. It isn't adjusted for chance, so a few large clusters score high.

    Examples
    --------
    >>> import numpy as np, scquorum as scq
    >>> scq.metrics.fmi(np.array([[3, 1], [1, 3]]))
    0.5
    """
    in_both = _n_pairs(table)
    if in_both == 0:
        return 0.0
    in_first = _n_pairs(table.sum(axis=1))
    in_second = _n_pairs(table.sum(axis=0))
    return in_both / math.sqrt(in_first * in_second)


def ami(table: np.ndarray) -> float:
    """Compute the adjusted mutual information of Vinh et al., normalised by the mean of the two entropies.

    Parameters
    ----------
    table
        A table from :func:`contingency`.

    Returns
    -------
    1 for equal partitions, and about 0 for unrelated ones.

    Examples
    --------
    >>> import numpy as np, scquorum as scq
    >>> round(scq.metrics.ami(np.array([[30, 10], [10, 30]])), 3)
    0.181
    """
    row_sizes = table.sum(axis=1)
    row_sizes = row_sizes[row_sizes > 0]
    column_sizes = table.sum(axis=0)
    column_sizes = column_sizes[column_sizes > 0]
    are_equal = np.count_nonzero(table) == len(row_sizes) == len(column_sizes)
    if are_equal:
        return 1.0
    if len(row_sizes) == 1 or len(column_sizes) == 1:
        return 0.0

    n = row_sizes.sum()
    mean_entropy = (entr(row_sizes / n).sum() + entr(column_sizes / n).sum()) / 2
    joint_entropy = entr(table / n).sum()
    # Mutual information is the two entropies less the joint entropy, and chance changes only the last.
    expected = _expected_joint_entropy(row_sizes, column_sizes)
    return float((expected - joint_entropy) / (expected - mean_entropy))


def _expected_joint_entropy(row_sizes: np.ndarray, column_sizes: np.ndarray) -> float:
    """Average the joint entropy over random tables with these margins, in which each count is hypergeometric.

    scikit-learn sums over every possible count, which is slow for many cells. This skips the unlikely ones.
    """
    n = int(row_sizes.sum())
    # Clusters of one size contribute alike, so each size is worked out once.
    distinct_rows, row_repeats = np.unique(row_sizes, return_counts=True)
    distinct_columns, column_repeats = np.unique(column_sizes, return_counts=True)
    total = 0.0
    for row_size, repeats in zip(distinct_rows, row_repeats, strict=True):
        column, shared = _likely_counts(row_size, distinct_columns, n)
        column_size = distinct_columns[column]
        log_ways = _log_choose(column_size, shared) + _log_choose(n - column_size, row_size - shared)
        chance = np.exp(log_ways - _log_choose(n, row_size))
        entropy = np.bincount(column, weights=chance * entr(shared / n))
        # Dividing by the sum of chances cancels the rounding that large factorials share.
        entropy /= np.bincount(column, weights=chance)
        total += repeats * (column_repeats @ entropy)
    return total


def _likely_counts(row_size: int, column_sizes: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """List the numbers of observations that a row may share with each column, as arrays of columns and of counts."""
    mean = row_size * column_sizes / n
    reach = 12 * np.sqrt(mean) + 50  # Bernstein's bound leaves a chance under 1e-30 outside
    fewest_possible = np.maximum(row_size + column_sizes - n, 0)
    most_possible = np.minimum(row_size, column_sizes)
    low = np.maximum(fewest_possible, mean - reach).astype(np.intp)
    high = np.minimum(most_possible, mean + reach).astype(np.intp)

    # The ranges from `low` to `high`, laid end to end.
    lengths = high + 1 - low
    starts = np.cumsum(lengths) - lengths
    column = np.repeat(np.arange(len(column_sizes)), lengths)
    return column, np.arange(len(column)) + (low - starts)[column]


def _log_choose(n: np.ndarray | int, k: np.ndarray | int) -> np.ndarray:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
