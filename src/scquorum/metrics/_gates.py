"""Every score of one partition against manual gates."""

import numpy as np

from ._agreement import ami, ari, fmi
from ._contingency import contingency
from ._matching import MatchedScores, bootstrap_interval, matched_scores

#: The names of the last row and the last column of a `full_table`.
UNGATED, NO_CLUSTER = "(ungated)", "(no cluster)"


def full_table(gates: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Count gates x clusters, with a last row for ungated cells and a last column for those in no cluster."""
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
    overall = {score.__name__: score(gated) if len(gated) > 1 else np.nan for score in (ari, fmi, ami)}
    cluster_sizes = (table if count_ungated else gated)[:, :-1].sum(axis=0)
    matched = matched_scores(gated[:, :-1], population_sizes=gated.sum(axis=1), cluster_sizes=cluster_sizes)
    scores = {"precision": matched.precision, "recall": matched.recall, "f1": matched.f1}
    overall |= {name: values.mean() for name, values in scores.items()}
    for name, values in scores.items():
        values = np.sort(values)  # so that the gates' names don't change the draws
        bounds = bootstrap_interval(values, n_resamples=n_resamples, rng=seed) if len(gated) > 1 else (np.nan, np.nan)
        overall[f"{name}_low"], overall[f"{name}_high"] = bounds
    return overall | {"n_clusters": len(cluster_sizes)}, matched
