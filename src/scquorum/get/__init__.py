"""Results as tables."""

from ._agreement import agreement
from ._channels import channels
from ._colors import colors
from ._densities import densities
from ._differential import abundance_tests, differential
from ._differential_text import ALL_CELLS, WITHOUT
from ._embedding import embedding
from ._evaluation import confusion, evaluation, population_scores
from ._files import files
from ._frequencies import composition, frequencies, frequency_range
from ._geowave import base_clusters, consensus_k, dendrogram, medians
from ._history import history
from ._labels import label_codes, sample_codes, value_of_each_sample
from ._markers import marker_medians, marker_values
from ._populations import definitions, gates, populations
from ._samples import samples
from ._scan_k import scan_k
from ._shares import Shares
from ._stability import assessment, coclustering, names_in_runs, run_labels, stability
from ._subtype_features import feature_scores, subtype_features
from ._support import support
from ._sweep import sweep
from ._tree import tree

# The public names. The other imports are for the folders above this one.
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
    "differential",
    "embedding",
    "evaluation",
    "files",
    "frequencies",
    "frequency_range",
    "gates",
    "history",
    "marker_medians",
    "marker_values",
    "medians",
    "population_scores",
    "populations",
    "samples",
    "scan_k",
    "stability",
    "subtype_features",
    "support",
    "sweep",
    "tree",
]
