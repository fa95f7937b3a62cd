"""Batch correction: a monotone curve for each batch and marker, fitted to the populations that batches share."""

from ._correction import LEAST_CELLS, cells_to_fit, fit_curves
from ._curves import Curves
from ._levels import Layout, can_separate
