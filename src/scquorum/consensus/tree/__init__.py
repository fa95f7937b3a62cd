"""The default consensus: a tree of populations, grown on the paper's pooled medians."""

from ._dendrogram import link_by_population
from ._histograms import Expression, Histograms
from ._phenotypes import phenotypes
from ._population_tree import PopulationTree
from ._tree import Tree, best_matches
