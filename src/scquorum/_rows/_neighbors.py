"""Nearest-neighbour search.

Points are grouped into about sqrt(n) lists by k-means, and a query scans the nearest lists until it has seen
enough points. Small sets are scanned whole, so their search is exact. scikit-learn's exact searches compare nearly
every pair at the dimensions of cytometry, and pynndescent takes longer to compile than this takes to run.
"""

import math

import numpy as np

from scquorum._utils import kernel, rows_by_code, thread_map

from ._centres import frozen, lloyd, nearest_centre, nearest_points, split_into_tasks
from ._tiles import WIDTH, as_tiles, nearest_in_tiles, place_of, squared_distances

#: Up to this many points form one list.
_MOST_FOR_EXACT = 600
#: A query for k of n points scans at least this many times sqrt(n k) of them.
_SCAN_FACTOR = 3
#: The k-means that makes the lists runs for a few steps, on a sample.
_N_KMEANS_STEPS = 4
_KMEANS_POINTS_PER_LIST = 64
#: About as many values as stay in the processor's cache.
_CACHED_VALUES = 2**17
_SCANNED = np.iinfo(np.int32).max


@kernel
def _insert(best: np.ndarray, found: np.ndarray, i: int, distance: float, point: int) -> None:
    """Put a point in its place among the nearest of query `i`. The farthest of them drops out."""
    rank = best.shape[1] - 1
    while rank > 0 and best[i, rank - 1] > distance:
        best[i, rank] = best[i, rank - 1]
        found[i, rank] = found[i, rank - 1]
        rank -= 1
    best[i, rank] = distance
    found[i, rank] = point


@kernel
def _first_lowest(values: np.ndarray, n: int) -> int:
    """Return where the lowest of the first `n` values stands. Unlike `argmin`, the first loop can use SIMD."""
    lowest = _SCANNED
    for place in range(n):
        lowest = min(lowest, values[place])
    place = 0
    while values[place] != lowest:
        place += 1
    return place


@kernel
def _search(
    X: np.ndarray,
    centres: np.ndarray,
    tiles: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
    ids: np.ndarray,
    k: int,
    n_to_scan: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Do the work of `NeighborIndex.query`, whose attributes describe the arrays."""
    found = np.zeros((len(X), k), np.int32)
    best = np.full((len(X), k), np.inf, np.float32)  # squared distances, smallest first
    to_points = np.empty((1, WIDTH), np.float32)
    to_lists = np.empty((len(centres), WIDTH), np.float32)
    # Read as integers, the distances keep their order, and SIMD can take their minimum.
    list_ranks = to_lists.reshape(-1).view(np.int32)

    queries: np.ndarray = np.arange(len(X))
    if tiles.size > _CACHED_VALUES:
        # Queries that start in the same list scan much the same points, which then stay in the cache.
        first_lists, _ = nearest_points(X, centres)
        queries = np.argsort(first_lists)

    for i in queries:
        current = nearest_in_tiles(X, i, centres, to_lists)
        n_scanned = 0
        while True:
            for tile in range(starts[current], starts[current + 1]):
                least = squared_distances(X, i, tiles, tile, to_points, 0)
                if least >= best[i, k - 1]:
                    continue
                if k == 1:
                    best[i, 0] = least
                    found[i, 0] = ids[tile, place_of(least, to_points, 0)]
                    continue
                for point in range(WIDTH):
                    if to_points[0, point] < best[i, k - 1]:
                        _insert(best, found, i, to_points[0, point], ids[tile, point])

            n_scanned += sizes[current]
            if n_scanned >= n_to_scan:
                break

            # Go on to the nearest list that is left.
            list_ranks[current] = _SCANNED
            current = _first_lowest(list_ranks, len(sizes))
    return found, np.sqrt(best)


def _list_centres(X: np.ndarray, seed: int) -> np.ndarray:
    """Return the centre of each list."""
    n_lists = 1
    if len(X) > _MOST_FOR_EXACT:
        # Centres are compared a tile at a time, so they may as well fill whole tiles.
        n_tiles = max(1, round(len(X) ** 0.5 / WIDTH))
        n_lists = n_tiles * WIDTH
    shuffled = np.random.default_rng(seed).permutation(len(X))
    drawn = X[shuffled[: _KMEANS_POINTS_PER_LIST * n_lists]]
    return lloyd(drawn, drawn[:n_lists], _N_KMEANS_STEPS)


class NeighborIndex:
    """Seeded, approximate search for the nearest rows of `X` by Euclidean distance.

    `_tiles` holds the points list by list, and `_ids` their positions in `X`. List c has `_sizes[c]` points, in the
    tiles from `_starts[c]` to before `_starts[c + 1]`. `_centres` holds the lists' centres, also as tiles.
    """

    def __init__(self, X: np.ndarray, seed: int = 0) -> None:
        X = frozen(X)
        centres = _list_centres(X, seed)
        lists = nearest_centre(X, centres)

        tiles = []
        ids = []
        starts = [0]
        for members in rows_by_code(lists, len(centres)):
            n_tiles = math.ceil(len(members) / WIDTH)
            padded_ids = np.zeros(n_tiles * WIDTH, np.int32)
            padded_ids[: len(members)] = members
            tiles.append(as_tiles(X[members]))
            ids.append(padded_ids)
            starts.append(starts[-1] + n_tiles)

        self._centres = as_tiles(centres)
        self._sizes = np.bincount(lists, minlength=len(centres))
        self._tiles = np.concatenate(tiles)
        self._ids = np.concatenate(ids).reshape(-1, WIDTH)
        self._starts = np.array(starts)

    def __len__(self) -> int:
        return int(self._sizes.sum())

    def query(self, X: np.ndarray, k: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of each row's `k` nearest points and the distances to them, nearest first."""
        n_points = len(self)
        k = min(k, n_points)
        n_to_scan = max(2 * k, round(_SCAN_FACTOR * (n_points * k) ** 0.5))
        n_to_scan = min(n_to_scan, n_points)

        def search(part: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return _search(part, self._centres, self._tiles, self._starts, self._sizes, self._ids, k, n_to_scan)

        results = thread_map(search, split_into_tasks(X))
        positions = np.concatenate([result[0] for result in results])
        distances = np.concatenate([result[1] for result in results])
        return positions, distances

    def nearest(self, X: np.ndarray) -> np.ndarray:
        """Return the position of each row's nearest point."""
        positions, _ = self.query(X)
        return positions[:, 0]
