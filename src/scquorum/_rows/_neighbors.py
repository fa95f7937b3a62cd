"""Nearest-neighbour search.

A query opens the groups that are nearest to it, and scans the nearest of their lists until it has seen enough points.
Small sets are scanned whole, so their search is exact. scikit-learn's exact searches compare nearly every pair at the
dimensions of cytometry, and pynndescent takes longer to compile than this takes to run.
"""

import numpy as np

from scquorum._utils import kernel, thread_map

from ._centres import frozen, split_into_tasks
from ._lists import Lists, sort_into_lists
from ._tiles import WIDTH, nearest_in_tiles, place_of, squared_distances

#: A query for k of n points scans at least this many times sqrt(n (k + 1)) of them, and at least this many.
_SCAN_FACTOR, _LEAST_SCANNED = 1.8, 140
#: It opens at least this many groups, which hold at least this many times the points to scan.
_LEAST_OPENED, _OPENED_FACTOR = 3, 8
#: About as many values as stay in the processor's cache.
_CACHED_VALUES = 2**17
_ROWS_PER_TASK = 4096
_SCANNED = np.iinfo(np.int32).max
_INFINITELY_FAR = int(np.float32(np.inf).view(np.int32))


@kernel
def _insert(nearest: np.ndarray, candidate: int) -> None:
    """Put a candidate in its place, and drop the farthest. There is no branch for the processor to mispredict."""
    for rank in range(len(nearest)):
        nearest[rank], candidate = min(nearest[rank], candidate), max(nearest[rank], candidate)


@kernel
def _take_lowest(ranks: np.ndarray, n: int) -> int:
    """Strike out the lowest of the first `n` ranks, and return its place. Unlike `argmin`, this can use SIMD."""
    lowest = np.int32(_SCANNED)
    for place in range(n):
        lowest = min(lowest, ranks[place])
    first = np.int32(n)
    for place in range(n):
        first = min(first, np.int32(place) if ranks[place] == lowest else np.int32(n))
    ranks[first] = _SCANNED
    return int(first)


@kernel
def _home_lists(X: np.ndarray, lists: Lists) -> np.ndarray:
    """Return the nearest list of each row's nearest group."""
    homes = np.empty(len(X), np.int32)
    distances = np.empty((len(lists.centres), WIDTH), np.float32)
    for i in range(len(X)):
        group = nearest_in_tiles(X, i, lists.group_centres, distances)
        start, end = lists.group_starts[group], lists.group_starts[group + 1]
        homes[i] = start * WIDTH + nearest_in_tiles(X, i, lists.centres[start:end], distances)
    return homes


@kernel
def _search(
    X: np.ndarray, queries: np.ndarray, lists: Lists, n_to_scan: int, found: np.ndarray, best: np.ndarray
) -> None:
    """Search for some rows of `X`. `best` takes the bits of each row's squared distances, smallest first."""
    group_centres, group_sizes, centres, group_starts, sizes, starts, tiles, ids = lists
    n_groups, k = len(group_sizes), best.shape[1]
    to_groups = np.empty((len(group_centres), WIDTH), np.float32)
    to_lists = np.empty((len(centres), WIDTH), np.float32)
    to_points = np.empty((1, WIDTH), np.float32)
    opened = np.empty(len(centres), np.intp)  # the tile of `centres` that each row of `to_lists` is for
    # Read as integers, the distances keep their order, and SIMD can take their minimum.
    group_ranks = to_groups.reshape(-1).view(np.int32)
    list_ranks = to_lists.reshape(-1).view(np.int32)
    point_ranks = to_points.reshape(-1).view(np.int32)
    # A point is one integer, with its distance in the upper half and its position in the lower.
    nearest = np.empty(k, np.int64)
    candidates = np.empty(WIDTH + 1, np.int64)

    for i in queries:
        if n_groups > 1:
            for tile in range(len(group_centres)):
                squared_distances(X, i, group_centres, tile, to_groups, tile)
        n_opened = 0
        n_in_reach = 0
        for rank in range(n_groups):
            if rank >= _LEAST_OPENED and n_in_reach >= _OPENED_FACTOR * n_to_scan:
                break
            group = _take_lowest(group_ranks, len(group_ranks)) if n_groups > 1 else 0
            n_in_reach += group_sizes[group]
            for tile in range(group_starts[group], group_starts[group + 1]):
                squared_distances(X, i, centres, tile, to_lists, n_opened)
                opened[n_opened] = tile
                n_opened += 1

        nearest[:] = _INFINITELY_FAR << 32
        n_scanned = 0
        while n_scanned < n_to_scan:
            row, place = divmod(_take_lowest(list_ranks, n_opened * WIDTH), WIDTH)
            current = opened[row] * WIDTH + place
            n_scanned += sizes[current]
            for tile in range(starts[current], starts[current + 1]):
                least = squared_distances(X, i, tiles, tile, to_points, 0)
                limit = nearest[k - 1] >> 32
                if np.float32(least).view(np.int32) >= limit:
                    continue
                if k == 1:
                    point = place_of(least, to_points, 0)
                    nearest[0] = np.int64(point_ranks[point]) << 32 | ids[tile, point]
                    continue
                n_candidates = 0
                for point in range(WIDTH):
                    candidates[n_candidates] = np.int64(point_ranks[point]) << 32 | ids[tile, point]
                    n_candidates += point_ranks[point] < limit
                for candidate in range(n_candidates):
                    _insert(nearest, candidates[candidate])

        for rank in range(k):
            best[i, rank], found[i, rank] = divmod(nearest[rank], 2**32)


class NeighborIndex:
    """Seeded, approximate search for the nearest rows of `X` by Euclidean distance."""

    def __init__(self, X: np.ndarray, seed: int = 0) -> None:
        self._lists = sort_into_lists(X, seed)

    def __len__(self) -> int:
        return int(self._lists.group_sizes.sum())

    def query(self, X: np.ndarray, k: int = 1, n_to_scan: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of each row's `k` nearest points and the distances to them, nearest first.

        `n_to_scan` is how many points to compare, by default enough to find nearly all of them.
        """
        X = frozen(X)
        k = min(k, len(self))
        if n_to_scan is None:
            n_to_scan = max(_LEAST_SCANNED, round(_SCAN_FACTOR * (len(self) * (k + 1)) ** 0.5))
        n_scanned = min(max(2 * k, n_to_scan), len(self))

        found = np.empty((len(X), k), np.int32)
        best = np.empty((len(X), k), np.float32)
        order = self._order(X)
        tasks = [order[start : start + _ROWS_PER_TASK] for start in range(0, len(X), _ROWS_PER_TASK)]
        thread_map(lambda queries: _search(X, queries, self._lists, n_scanned, found, best.view(np.int32)), tasks)
        return found, np.sqrt(best, out=best)

    def _order(self, X: np.ndarray) -> np.ndarray:
        """Put together the rows that will scan much the same points, which then stay in the cache."""
        if self._lists.tiles.size <= _CACHED_VALUES:
            return np.arange(len(X))
        homes = np.concatenate(thread_map(lambda part: _home_lists(part, self._lists), split_into_tasks(X)))
        return np.argsort(homes.astype(np.uint16), kind="stable")  # 16 bits sort in one pass

    def nearest(self, X: np.ndarray) -> np.ndarray:
        """Return the position of each row's nearest point."""
        positions, _ = self.query(X)
        return positions[:, 0]
