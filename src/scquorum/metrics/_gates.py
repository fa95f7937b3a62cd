"""Every score of one partition against manual gates."""

import numpy as np

from ._agreement import ami, ari, fmi
from ._contingency import contingency
from ._matching import MatchedScores, bootstrap_interval, matched_scores

#: The name of the last row of a `full_table`.
UNGATED = "(ungated)"
#: The name of its last column.
NO_CLUSTER = "(no cluster)"


def full_table(gates: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Count gates x clusters, with a last row for ungated cells and a last column for those in no cluster."""
    # Adding 1 counts the code -1 in the first row and column, which then roll round to the end.
    table = contingency(np.add(gates, 1, dtype=np.intp), np.add(clusters, 1, dtype=np.intp))
    return np.roll(table, -1, axis=(0, 1))


def gate_scores(
    table: np.ndarray, *, count_ungated: bool, n_resamples: int, seed: int
) -> tuple[dict[str, float], MatchedScores]:
    """Return the overall scores of a `full_table`, and those of each population.

    Gated cells in no cluster stay in, or a method could raise its scores by leaving out the hard ones. They form one
    more cluster for ARI, FMI and AMI, and can't be matched to a population.
    """
    gated = table[:-1]
    has_several_gates = len(gated) > 1
    overall = {"ari": np.nan, "fmi": np.nan, "ami": np.nan}
    if has_several_gates:
        overall = {"ari": ari(gated), "fmi": fmi(gated), "ami": ami(gated)}

    counted = table if count_ungated else gated
    cluster_sizes = counted[:, :-1].sum(axis=0)
    matched = matched_scores(gated[:, :-1], population_sizes=gated.sum(axis=1), cluster_sizes=cluster_sizes)
    scores = {"precision": matched.precision, "recall": matched.recall, "f1": matched.f1}
    for name, values in scores.items():
        overall[name] = values.mean()

    for name, values in scores.items():
        low = high = np.nan
        if has_several_gates:
            # Sorted, so that the gates' names don't change the draws.
            low, high = bootstrap_interval(np.sort(values), n_resamples=n_resamples, rng=seed)
        overall[f"{name}_low"] = low
        overall[f"{name}_high"] = high
    overall["n_clusters"] = len(cluster_sizes)
    return overall, matched
