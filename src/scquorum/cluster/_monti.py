"""Consensus clustering by resampling (Monti et al. 2003), and the choice of k from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from scquorum._utils import InputError, check_count, kernel, progress
from scquorum.metrics import SURELY_APART, SURELY_TOGETHER, pac

from ._tree import cut_tree

#: One k, a (smallest, largest) pair, or a range or list of values to choose among.
ClusterCounts: TypeAlias = int | tuple[int, int] | Sequence[int]
#: Clusters rows at each k, and returns a row of labels for each.
Cut: TypeAlias = Callable[[np.ndarray, np.ndarray], np.ndarray]

CDF_GRID = np.linspace(0, 1, 101)


def candidate_ks(value: Any, name: str = "n_clusters") -> np.ndarray:
    """Return the sorted values of k that a `ClusterCounts` stands for."""
    if isinstance(value, tuple) and len(value) == 2:
        smallest = check_count(name, value[0])
        largest = check_count(name, value[1])
        values = list(range(smallest, largest + 1))
    elif isinstance(value, tuple | list | range | np.ndarray):
        values = list(value)
    else:
        values = [value]
    if not values:
        raise InputError(f"`{name}` holds no values. Give the smallest k first.")
    return np.unique([check_count(name, k) for k in values])


@dataclass(frozen=True)
class Scan:
    """The chosen k with its labels, and for every k the area, delta area, PAC and CDF."""

    k: int
    labels: np.ndarray
    table: pd.DataFrame
    cdf: np.ndarray


@kernel
def _add_pairs(together: np.ndarray, drawn: np.ndarray, labels: np.ndarray) -> None:
    """Count the pairs of `drawn` rows that share a cluster, in the upper triangle of each level of `together`."""
    for level in range(len(labels)):
        for a in range(len(drawn)):
            for b in range(a + 1, len(drawn)):
                together[level, drawn[a], drawn[b]] += labels[level, a] == labels[level, b]


def _count_together(
    X: np.ndarray, ks: np.ndarray, cut: Cut, seed: int, n_resamples: int, fraction: float
) -> np.ndarray:
    """Return how many resamples put each pair of rows in one cluster, as ks x pairs in the order of `pdist`."""
    n = len(X)
    size = max(2, round(fraction * n))
    together = np.zeros((len(ks), n, n), np.int32)
    rng = np.random.default_rng(seed)
    for _ in progress(range(n_resamples), "Resampling"):
        drawn = np.sort(rng.choice(n, size, replace=False))
        labels = cut(X[drawn], np.minimum(ks, size))
        _add_pairs(together, drawn, np.asarray(labels, dtype=np.int32))
    return np.array([squareform(counts, checks=False) for counts in together])


def _scan_table(ks: np.ndarray, area: np.ndarray, consensus: np.ndarray) -> pd.DataFrame:
    """Return each k's CDF area, its relative rise, and the proportion of ambiguous clustering (PAC)."""
    area_before = area[:-1]  # `area` starts at the k before `ks`
    delta_area = np.diff(area) / np.where(area_before > 0, area_before, 1)
    return pd.DataFrame({"k": ks, "area": area[1:], "delta_area": delta_area, "pac": pac(consensus)})


def _cdf(values: np.ndarray) -> np.ndarray:
    """Return the share of the values at or below each point of `CDF_GRID`."""
    return np.searchsorted(np.sort(values), CDF_GRID, side="right") / len(values)


def _choose(ks: np.ndarray, area: np.ndarray, consensus: np.ndarray) -> int:
    """Return the position of the least ambiguous k, from the elbow of the CDF area to twice that k.

    The largest delta area nearly always falls on the smallest k tried. The elbow (the point farthest above the line
    between the curve's ends) still merges small groups, which hold few pairs. PAC falls with k whatever the data, so
    ambiguous pairs are counted as a share of those with a consensus above 0.1. `area` starts at the k before `ks`.
    """
    line = np.interp(ks, [ks[0] - 1, ks[-1]], [area[0], area[-1]])
    elbow = int(np.argmax(area[1:] - line))
    end = int(np.searchsorted(ks, 2 * ks[elbow], side="right"))

    n_sure = (consensus >= SURELY_TOGETHER).sum(axis=1)
    n_not_apart = (consensus > SURELY_APART).sum(axis=1)
    ambiguity = 1 - n_sure / np.maximum(n_not_apart, 1)
    best = elbow + int(np.argmin(ambiguity[elbow:end]))
    while best + 1 < end and ambiguity[best + 1] == ambiguity[best]:  # a further split that is just as sure
        best += 1
    return best


def monti(X: np.ndarray, ks: np.ndarray, cut: Cut, seed: int, *, n_resamples: int = 100, fraction: float = 0.9) -> Scan:
    """Cluster resamples of the rows at each k, choose a k, and group the rows by their consensus at it.

    The consensus of two rows is the share of the resamples holding both in which they share a cluster. Values of k
    above the number of rows are lowered to it. `_choose` describes the choice.
    """
    ks = np.unique(np.minimum(ks, len(X)))
    if len(X) == 1:
        table = pd.DataFrame({"k": [1], "area": 0.0, "delta_area": 0.0, "pac": 0.0})
        return Scan(1, np.zeros(1, np.int32), table, np.zeros((1, len(CDF_GRID))))
    n_resamples = check_count("n_resamples", n_resamples)

    # Also cut at 1, which counts how often a pair is drawn, and at the k before the first, for its delta area.
    k_before = max(1, ks[0] - 1)
    counts = _count_together(X, np.concatenate([[1, k_before], ks]), cut, seed, n_resamples, fraction)
    times_drawn = counts[0]
    was_drawn = times_drawn > 0
    consensus = counts[1:, was_drawn] / times_drawn[was_drawn]
    area = 1 - consensus.mean(axis=1)
    consensus = consensus[1:]  # from here on, a row for each of `ks`

    best = _choose(ks, area, consensus)
    k = int(ks[best])
    times_together = counts[2:][best]
    distances = 1 - times_together / np.maximum(times_drawn, 1)
    labels = cut_tree(linkage(distances, "average"), [k])[0]
    cdf = np.array([_cdf(values) for values in consensus])
    return Scan(k, labels, _scan_table(ks, area, consensus), cdf)
