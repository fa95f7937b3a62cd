"""Graph ensembles: consensus from the labels alone, by cutting a graph of cells and base clusters."""

from ._ensemble import METHODS, GraphEnsemble
