"""Consensus of several partitions, on arrays."""

from ._consensus import Consensus, Level, Nodes, fit_consensus
from ._dendrogram import link_by_population
from ._geowave import GeoWaVe
from ._grouping import Grouping
from ._medians import geometric_median
from ._phenotypes import phenotypes
from ._pool import Pool
from ._population_tree import PopulationTree
from ._scan import IndexScan, values_to_try
from ._tree import Tree, best_matches
from ._vote import vote

# The public names. The other imports are for the folders above this one.
__all__ = ["GeoWaVe", "PopulationTree", "geometric_median"]
