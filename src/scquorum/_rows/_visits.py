"""Which lists each query of a neighbour search will scan.

A query opens the groups that are nearest to it, and visits the nearest of their lists until it has seen enough points.
"""

from typing import NamedTuple

import numpy as np

from scquorum._utils import kernel

from ._lists import Lists
from ._tiles import WIDTH, nearest_in_tiles, squared_distances

#: A query opens at least this many groups, which hold at least this many times the points to scan.
_LEAST_OPENED, _OPENED_FACTOR = 3, 8


class Visits(NamedTuple):
    """The queries of each turn, which stand in `visitors` from `bounds[turn]` to before `bounds[turn + 1]`.

    Each of n lists has two turns. Turn c is for the queries whose nearest list is c, and turn n + c for its other
    visitors. By then they have found near points, and can pass over most others.
    """

    visitors: np.ndarray
    bounds: np.ndarray


@kernel
def home_lists(X: np.ndarray, lists: Lists) -> np.ndarray:
    """Return the nearest list of each row's nearest group."""
    homes = np.empty(len(X), np.int32)
    distances = np.empty((len(lists.centres), WIDTH), np.float32)
    for i in range(len(X)):
        group = nearest_in_tiles(X, i, lists.group_centres, distances)
        start, end = lists.group_starts[group], lists.group_starts[group + 1]
        homes[i] = start * WIDTH + nearest_in_tiles(X, i, lists.centres[start:end], distances)
    return homes


@kernel
def _make_ranks(bits: np.ndarray, n: int) -> int:
    """Write its place over the last bits of each of the first `n` distances, and return the mask of those bits."""
    mask = WIDTH - 1
    while mask < n - 1:
        mask += mask + 1
    for place in range(n):
        bits[place] = bits[place] & np.uint32(~mask) | np.uint32(place)
    return mask


@kernel
def _next_rank(ranks: np.ndarray, n: int, last: int) -> int:
    """Return the lowest of the first `n` ranks above `last`. The others wrap round to large numbers, so SIMD serves."""
    first = np.uint32(last + 1)
    least_step = np.uint32(2**32 - 1)
    for place in range(n):
        least_step = min(least_step, np.uint32(ranks[place] - first))
    return last + 1 + int(least_step)


@kernel
def _by_turn(queries: np.ndarray, turns: np.ndarray, n_turns: int) -> Visits:
    bounds = np.zeros(n_turns + 1, np.intp)
    for turn in turns:
        bounds[turn + 1] += 1
    bounds = np.cumsum(bounds)
    free_places = bounds.copy()
    visitors = np.empty(len(queries), np.int32)
    for visit, turn in enumerate(turns):
        visitors[free_places[turn]] = queries[visit]
        free_places[turn] += 1
    return Visits(visitors, bounds)


@kernel
def plan_visits(X: np.ndarray, lists: Lists, n_to_scan: int, most_visits: int) -> Visits:
    """Choose each row's lists. No more than `most_visits` are needed to see `n_to_scan` points."""
    group_centres, group_sizes, centres, group_starts, sizes = lists[:5]
    n_groups = len(group_sizes)
    to_groups = np.zeros((len(group_centres), WIDTH), np.float32)
    to_lists = np.empty((len(centres), WIDTH), np.float32)
    opened = np.empty(len(centres), np.intp)  # the tile of `centres` that each row of `to_lists` is for
    # Read as integers, the distances keep their order.
    group_ranks = to_groups.reshape(-1).view(np.uint32)
    list_ranks = to_lists.reshape(-1).view(np.uint32)
    queries = np.empty(len(X) * most_visits, np.int32)
    turns = np.empty(len(X) * most_visits, np.int32)
    n_visits = 0

    for i in range(len(X)):
        if n_groups > 1:
            for tile in range(len(group_centres)):
                squared_distances(X, i, group_centres, tile, to_groups, tile)
        place_bits = _make_ranks(group_ranks, len(group_ranks))
        rank = -1
        n_opened = 0
        n_in_reach = 0
        for n_groups_opened in range(n_groups):
            if n_groups_opened >= _LEAST_OPENED and n_in_reach >= _OPENED_FACTOR * n_to_scan:
                break
            rank = _next_rank(group_ranks, len(group_ranks), rank)
            group = rank & place_bits
            n_in_reach += group_sizes[group]
            for tile in range(group_starts[group], group_starts[group + 1]):
                squared_distances(X, i, centres, tile, to_lists, n_opened)
                opened[n_opened] = tile
                n_opened += 1

        place_bits = _make_ranks(list_ranks, n_opened * WIDTH)
        rank = -1
        n_seen = 0
        while n_seen < n_to_scan:
            rank = _next_rank(list_ranks, n_opened * WIDTH, rank)
            row, place = divmod(rank & place_bits, WIDTH)
            current = opened[row] * WIDTH + place
            if sizes[current] > 0:
                queries[n_visits] = i
                turns[n_visits] = current + len(sizes) * (n_seen > 0)
                n_visits += 1
                n_seen += sizes[current]
    return _by_turn(queries[:n_visits], turns[:n_visits], 2 * len(sizes))
