"""Reading any matrix in blocks, and finding a row's nearest neighbours."""

from ._blocks import Rows, count_distinct, dask_client
from ._centres import distance_to_centres, frozen, lloyd, means_by_label, nearest_centre
from ._fingerprint import fingerprint, unordered_fingerprint
from ._neighbors import NeighborIndex
from ._tiles import WIDTH, as_tiles, from_tiles, manhattan_distances, nearest_in_tiles

__all__ = [
    "WIDTH",
    "NeighborIndex",
    "Rows",
    "as_tiles",
    "count_distinct",
    "dask_client",
    "distance_to_centres",
    "fingerprint",
    "from_tiles",
    "frozen",
    "lloyd",
    "manhattan_distances",
    "means_by_label",
    "nearest_centre",
    "nearest_in_tiles",
    "unordered_fingerprint",
]
