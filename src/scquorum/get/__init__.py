"""Results as tables."""

from ._agreement import agreement
from ._channels import channels
from ._colors import colors
from ._densities import densities
from ._embedding import embedding
from ._evaluation import confusion, evaluation, population_scores
from ._frequencies import composition, frequencies, frequency_range
from ._geowave import base_clusters, consensus_k, dendrogram, medians
from ._history import history
from ._markers import marker_medians, marker_values
from ._populations import definitions, gates, populations
from ._scan_k import scan_k
from ._stability import coclustering, stability
from ._support import support
from ._tree import tree

__all__ = [
    "agreement",
    "base_clusters",
    "channels",
    "coclustering",
    "colors",
    "composition",
    "confusion",
    "consensus_k",
    "definitions",
    "dendrogram",
    "densities",
    "embedding",
    "evaluation",
    "frequencies",
    "frequency_range",
    "gates",
    "history",
    "marker_medians",
    "marker_values",
    "medians",
    "population_scores",
    "populations",
    "scan_k",
    "stability",
    "support",
    "tree",
]
