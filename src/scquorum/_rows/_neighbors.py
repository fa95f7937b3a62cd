"""Nearest-neighbour search.

Points are grouped into about sqrt(n) lists by k-means, and a query scans the nearest lists until it has seen
enough points. Small sets are scanned whole, so their search is exact.
"""

import numpy as np

from scquorum._utils import kernel, rows_by_code, thread_map

from ._tiles import WIDTH, as_tiles, nearest_in_tiles, place_of, squared_distances

_EXACT_BELOW = 600
_POINTS_SEEN = 3  # times sqrt(n k)
_QUERIES_PER_TASK = 4096
_CACHED_VALUES = 2**17


@kernel
def _nearest(X: np.ndarray, tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    nearest, squared = np.empty(len(X), np.int32), np.empty(len(X), np.float32)
    out = np.empty((len(tiles), WIDTH), np.float32)
    for i in range(len(X)):
        c = nearest_in_tiles(X, i, tiles, out)
        nearest[i], squared[i] = c, out[c // WIDTH, c % WIDTH]
    return nearest, squared


def nearest_centre(X: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return, exactly, the position of each row's nearest centre."""
    tiles = as_tiles(centres)
    return np.concatenate(thread_map(lambda part: _nearest(part, tiles)[0], _split(X)))


def distance_to_centres(X: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return each row's squared distance to its nearest centre."""
    return _nearest(frozen(X), as_tiles(centres))[1]


def lloyd(X: np.ndarray, centres: np.ndarray, n_steps: int) -> np.ndarray:
    """Move centres by a few steps of k-means, and drop those that lose every row."""
    for _ in range(n_steps):
        sums, sizes = _sum_by(frozen(X), nearest_centre(X, centres), len(centres))
        centres = sums[sizes > 0] / sizes[sizes > 0, None]
    return centres.astype(np.float32)


@kernel
def _sum_by(X: np.ndarray, codes: np.ndarray, n_codes: int) -> tuple[np.ndarray, np.ndarray]:
    sums, sizes = np.zeros((n_codes, X.shape[1])), np.zeros(n_codes)
    for i in range(len(X)):
        sizes[codes[i]] += 1
        for j in range(X.shape[1]):
            sums[codes[i], j] += X[i, j]
    return sums, sizes


@kernel
def _search(
    X: np.ndarray,
    centres: np.ndarray,
    tiles: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
    ids: np.ndarray,
    k: int,
    enough: int,
) -> tuple[np.ndarray, np.ndarray]:
    found, best = np.zeros((len(X), k), np.int32), np.full((len(X), k), np.inf, np.float32)
    to_lists, to_points = np.empty((len(centres), WIDTH), np.float32), np.empty((1, WIDTH), np.float32)
    bits = to_lists.reshape(-1).view(np.int32)  # ordered as the distances are, and SIMD can take their minimum
    # Queries that start in the same list scan much the same points, which then stay in the cache.
    for i in np.argsort(_nearest(X, centres)[0]) if tiles.size > _CACHED_VALUES else np.arange(len(X)):
        nearest, seen = nearest_in_tiles(X, i, centres, to_lists), 0
        while True:
            for t in range(starts[nearest], starts[nearest + 1]):
                least = squared_distances(X, i, tiles, t, to_points, 0)
                if least >= best[i, k - 1]:
                    continue
                if k == 1:
                    best[i, 0], found[i, 0] = least, ids[t, place_of(least, to_points, 0)]
                    continue
                for c in range(WIDTH):
                    if to_points[0, c] < best[i, k - 1]:
                        place = k - 1
                        while place > 0 and best[i, place - 1] > to_points[0, c]:
                            best[i, place], found[i, place] = best[i, place - 1], found[i, place - 1]
                            place -= 1
                        best[i, place], found[i, place] = to_points[0, c], ids[t, c]
            seen += sizes[nearest]
            if seen >= enough:
                break
            lowest = bits[nearest] = np.iinfo(np.int32).max
            for c in range(len(sizes)):
                lowest = min(lowest, bits[c])
            nearest = 0
            while bits[nearest] != lowest:
                nearest += 1
    return found, np.sqrt(best)


def frozen(X: np.ndarray) -> np.ndarray:
    """Return `X` as the one kind of array that kernels are compiled for."""
    X = np.ascontiguousarray(X, dtype=np.float32).view()
    X.flags.writeable = False
    return X


def _split(X: np.ndarray) -> list[np.ndarray]:
    X = frozen(X)
    return [X[start : start + _QUERIES_PER_TASK] for start in range(0, max(1, len(X)), _QUERIES_PER_TASK)]


class NeighborIndex:
    """Seeded, approximate search for the nearest rows of `X` by Euclidean distance."""

    def __init__(self, X: np.ndarray, seed: int = 0) -> None:
        X = frozen(X)
        n_lists = 1 if len(X) <= _EXACT_BELOW else WIDTH * max(1, round(len(X) ** 0.5 / WIDTH))
        drawn = X[np.random.default_rng(seed).permutation(len(X))[: 64 * n_lists]]
        centres = lloyd(drawn, drawn[:n_lists], n_steps=4)
        lists = nearest_centre(X, centres)
        self._centres, self._sizes = as_tiles(centres), np.bincount(lists, minlength=len(centres))
        members = [ids.astype(np.int32) for ids in rows_by_code(lists, len(centres))]
        self._tiles = np.concatenate([as_tiles(X[ids]) for ids in members])
        self._ids = np.concatenate([np.pad(ids, (0, -len(ids) % WIDTH)) for ids in members]).reshape(-1, WIDTH)
        self._starts = np.append(0, np.cumsum(-(-self._sizes // WIDTH)))

    def __len__(self) -> int:
        return int(self._sizes.sum())

    def query(self, X: np.ndarray, k: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of each row's `k` nearest points and the distances to them, nearest first."""
        X, k = frozen(X), min(k, len(self))
        enough = min(len(self), max(2 * k, round(_POINTS_SEEN * (len(self) * k) ** 0.5)))
        lists = (self._centres, self._tiles, self._starts, self._sizes, self._ids)
        parts = thread_map(lambda part: _search(part, *lists, k, enough), _split(X))
        return np.concatenate([found for found, _ in parts]), np.concatenate([distances for _, distances in parts])

    def nearest(self, X: np.ndarray) -> np.ndarray:
        """Return the position of each row's nearest point."""
        return self.query(X)[0][:, 0]
