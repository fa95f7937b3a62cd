"""Distances from one cell to 32 points at a time, which is where the base methods spend their time.

A tile holds 32 points as markers x points, so that one vector operation serves them all. The loop over markers is
written in LLVM's vector types because numba, left to itself, keeps the 32 sums in memory and is several times slower.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from scquorum._utils import kernel

#: The number of points in a tile.
WIDTH = 32
_CACHE_LINE = 64

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)


def empty_tiles(n_tiles: int, n_markers: int) -> np.ndarray:
    """Return room for tiles that starts on a cache line, so that no vector has to be read from two."""
    size = n_tiles * n_markers * WIDTH
    room = np.empty(size + _CACHE_LINE // 4, np.float32)
    start = -room.ctypes.data % _CACHE_LINE // 4
    return room[start : start + size].reshape(n_tiles, n_markers, WIDTH)


def as_tiles(points: np.ndarray) -> np.ndarray:
    """Return points as tiles x markers x `WIDTH`. The last tile is filled with points that are infinitely far."""
    n_points, n_markers = points.shape
    n_tiles = math.ceil(n_points / WIDTH)
    padded = np.full((n_tiles * WIDTH, n_markers), np.inf, np.float32)
    padded[:n_points] = points
    tiles = empty_tiles(n_tiles, n_markers)
    tiles[:] = padded.reshape(n_tiles, WIDTH, n_markers).transpose(0, 2, 1)
    return tiles


def from_tiles(tiles: np.ndarray, n_points: int) -> np.ndarray:
    """Undo `as_tiles`."""
    n_markers = tiles.shape[1]
    padded = tiles.transpose(0, 2, 1).reshape(-1, n_markers)
    return padded[:n_points]


def _tile_distances(term: Any) -> Any:
    """Make a function `f(X, i, tiles, t, out, u)` for kernels to call. Its arrays are C-contiguous float32.

    With `term` applied to each difference, it does what this would::

        out[u] = term(tiles[t] - X[i][:, None]).sum(axis=0)
        return out[u].min()
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def array_argument(position: int) -> Any:
            return context.make_array(signature.args[position])(context, builder, args[position])

        X = array_argument(0)
        tiles = array_argument(2)
        out = array_argument(4)
        _, i, _, t, _, u = args

        # `gep` is pointer arithmetic: these point at X[i], tiles[t] and out[u].
        n_markers = builder.extract_value(X.shape, 1)
        cell = builder.gep(X.data, [builder.mul(i, n_markers)])
        tile = builder.gep(_as_vectors(builder, tiles), [builder.mul(t, n_markers)])
        target = builder.gep(_as_vectors(builder, out), [u])

        sums = _sum_over_markers(builder, term, cell, tile, n_markers)
        builder.store(sums, target, align=4)
        return _minimum(builder, sums)

    def typed(context: Any, X: Any, i: Any, tiles: Any, t: Any, out: Any, u: Any) -> Any:
        for array in (X, tiles, out):
            if array.dtype != types.float32 or array.layout != "C":
                return None  # numba then reports that the types don't fit
        signature = types.float32(X, types.intp, tiles, types.intp, out, types.intp)
        return signature, generate

    return intrinsic(typed)


def _as_vectors(builder: Any, array: Any) -> Any:
    """Point at an array's data in steps of `WIDTH` floats."""
    return builder.bitcast(array.data, _FLOATS.as_pointer())


def _sum_over_markers(builder: Any, term: Any, cell: Any, tile: Any, n_markers: Any) -> Any:
    # Two running sums take turns, so that an addition needn't wait for the one before.
    zeros = ir.Constant(_FLOATS, None)
    older = cgutils.alloca_once_value(builder, zeros)
    newer = cgutils.alloca_once_value(builder, zeros)
    with cgutils.for_range(builder, n_markers) as marker:
        value = builder.load(builder.gep(cell, [marker.index]))
        points = builder.load(builder.gep(tile, [marker.index]), align=4)
        difference = builder.fsub(_repeated(builder, value), points)  # so x86 loads within the subtraction
        total = builder.fadd(builder.load(older), term(builder, difference), flags=["contract"])
        builder.store(builder.load(newer), older)
        builder.store(total, newer)
    return builder.fadd(builder.load(older), builder.load(newer))


def _repeated(builder: Any, value: Any) -> Any:
    """Fill a vector with one value."""
    in_first_place = builder.insert_element(ir.Constant(_FLOATS, None), value, ir.IntType(32)(0))
    always_the_first = ir.Constant(_INTEGERS, None)
    return builder.shuffle_vector(in_first_place, in_first_place, always_the_first)


def _minimum(builder: Any, vector: Any) -> Any:
    # Floats of 0 or more are ordered as their bits are, and the integer minimum has no NaN to care for.
    bits = builder.bitcast(vector, _INTEGERS)
    least = _call(builder, f"llvm.vector.reduce.smin.v{WIDTH}i32", ir.IntType(32), bits)
    return builder.bitcast(least, ir.FloatType())


def _square(builder: Any, vector: Any) -> Any:
    return builder.fmul(vector, vector, flags=["contract"])


def _absolute(builder: Any, vector: Any) -> Any:
    return _call(builder, f"llvm.fabs.v{WIDTH}f32", _FLOATS, vector)


def _call(builder: Any, name: str, return_type: Any, argument: Any) -> Any:
    """Call one of LLVM's built-in functions."""
    function_type = ir.FunctionType(return_type, [argument.type])
    function = cgutils.get_or_insert_function(builder.module, function_type, name)
    return builder.call(function, [argument])


squared_distances = _tile_distances(_square)
manhattan_distances = _tile_distances(_absolute)


@kernel
def nearest_in_tiles(X: np.ndarray, i: int, tiles: np.ndarray, out: np.ndarray) -> int:
    """Return the first of the points nearest to `X[i]`, leaving the squared distances in `out` (tiles x `WIDTH`)."""
    least = np.float32(np.inf)
    best_tile = 0
    for tile in range(len(tiles)):
        least_in_tile = squared_distances(X, i, tiles, tile, out, tile)
        if least_in_tile < least:
            least = least_in_tile
            best_tile = tile
    return best_tile * WIDTH + place_of(least, out, best_tile)


@kernel
def place_of(value: np.float32, out: np.ndarray, t: int) -> int:
    """Return where `value` first stands in `out[t]`. It has no early exit, which the processor would mispredict."""
    place = np.int32(WIDTH - 1)
    for point in range(out.shape[1]):
        candidate = point if out[t, point] == value else WIDTH - 1
        place = min(place, np.int32(candidate))
    return int(place)
