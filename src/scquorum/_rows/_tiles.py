"""Distances from one cell to 32 points at a time, which is where the base methods spend their time.

A tile holds 32 points as markers x points, so that one vector operation serves them all. The loop over markers is
written in LLVM's vector types because numba, left to itself, keeps the 32 sums in memory and is several times slower.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from scquorum._utils import kernel

WIDTH = 32


def as_tiles(points: np.ndarray) -> np.ndarray:
    """Return points as tiles x markers x `WIDTH`. The last tile is filled with points that are infinitely far."""
    padded = np.full((-(-len(points) // WIDTH) * WIDTH, points.shape[1]), np.inf, np.float32)
    padded[: len(points)] = points
    return np.array(padded.reshape(-1, WIDTH, points.shape[1]).transpose(0, 2, 1), order="C")


def _tile_distances(term: Any) -> Any:
    """Make `f(X, i, tiles, t, out, u)`, which writes the sums of `term` from `X[i]` to `tiles[t]` into `out[u]`.

    It returns the least of them. The arrays are C-contiguous float32.
    """
    floats, integers = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(ir.IntType(32), WIDTH)
    zeros = ir.Constant(integers, None)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        X, tiles, out = (context.make_array(signature.args[a])(context, builder, args[a]) for a in (0, 2, 4))
        i, t, u = args[1::2]
        d = builder.extract_value(X.shape, 1)
        cell = builder.gep(X.data, [builder.mul(i, d)])
        tile = builder.gep(builder.bitcast(tiles.data, floats.as_pointer()), [builder.mul(t, d)])
        # Two running sums take turns, so that an addition needn't wait for the one before.
        older, newer = (cgutils.alloca_once_value(builder, ir.Constant(floats, None)) for _ in range(2))
        with cgutils.for_range(builder, d) as loop:
            value = builder.load(builder.gep(cell, [loop.index]))
            first = builder.insert_element(ir.Constant(floats, None), value, ir.IntType(32)(0))
            points = builder.load(builder.gep(tile, [loop.index]), align=4)
            difference = builder.fsub(points, builder.shuffle_vector(first, first, zeros))
            total = builder.fadd(builder.load(older), term(builder, difference), flags=["contract"])
            builder.store(builder.load(newer), older)
            builder.store(total, newer)
        sums = builder.fadd(builder.load(older), builder.load(newer))
        builder.store(sums, builder.gep(builder.bitcast(out.data, floats.as_pointer()), [u]), align=4)
        # Floats of 0 or more are ordered as their bits are, and the integer minimum has no NaN to care for.
        least = _call(builder, "llvm.vector.reduce.smin.v32i32", ir.IntType(32), builder.bitcast(sums, integers))
        return builder.bitcast(least, ir.FloatType())

    def typed(context: Any, X: Any, i: Any, tiles: Any, t: Any, out: Any, u: Any) -> Any:
        if all(array.dtype == types.float32 and array.layout == "C" for array in (X, tiles, out)):
            return types.float32(X, types.intp, tiles, types.intp, out, types.intp), generate
        return None

    return intrinsic(typed)


def _call(builder: Any, name: str, returns: Any, argument: Any) -> Any:
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(returns, [argument.type]), name)
    return builder.call(function, [argument])


squared_distances = _tile_distances(lambda builder, x: builder.fmul(x, x, flags=["contract"]))
manhattan_distances = _tile_distances(lambda builder, x: _call(builder, "llvm.fabs.v32f32", x.type, x))


@kernel
def nearest_in_tiles(X: np.ndarray, i: int, tiles: np.ndarray, out: np.ndarray) -> int:
    """Return the first of the points nearest to `X[i]`, leaving the squared distances in `out` (tiles x `WIDTH`)."""
    least, best = np.float32(np.inf), 0
    for t in range(len(tiles)):
        found = squared_distances(X, i, tiles, t, out, t)
        if found < least:
            least, best = found, t
    return best * WIDTH + place_of(least, out, best)


@kernel
def place_of(value: np.float32, out: np.ndarray, t: int) -> int:
    """Return where `value` first stands in `out[t]`. It has no early exit, which the processor would mispredict."""
    place = np.int32(WIDTH - 1)
    for c in range(out.shape[1]):
        place = min(place, np.int32(c if out[t, c] == value else WIDTH - 1))
    return int(place)
