"""Agreement of partitions, matched F1 and internal indices, on arrays."""

from ._agreement import SURELY_APART, SURELY_TOGETHER, ami, ari, fmi, pac
from ._contingency import contingency, jaccard_indices
from ._gates import NO_CLUSTER, UNGATED, full_table, gate_scores
from ._internal import INDICES, MAX_ROWS, internal_indices
from ._matching import MatchedScores, bootstrap_interval, matched_scores

# The public names. The other imports are for the folders above this one.
__all__ = [
    "MatchedScores",
    "ami",
    "ari",
    "bootstrap_interval",
    "contingency",
    "fmi",
    "internal_indices",
    "matched_scores",
]
