"""Consensus of several partitions, on arrays."""

from ._consensus import Consensus, Level, fit_consensus
from ._geowave import GeoWaVe
from ._grouping import Grouping
from ._medians import geometric_median
from ._pool import Pool
from ._scan import IndexScan, values_to_try
from ._transfer import NOVEL_SHARE, LabelTransfer
from ._vote import vote

# The public names. The other imports are for the folders above this one.
__all__ = ["GeoWaVe", "geometric_median"]
