"""The modes of a histogram of one or two variables, and the bins that belong to each."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

#: Two modes are one unless the density between them falls below this share of the lower, by this many standard errors.
_SHALLOW, _Z = 0.85, 2


class Clouds(NamedTuple):
    """Modes, numbered by their place along the first axis."""

    density: np.ndarray
    #: The mode that each bin climbs to, and the bin of each mode: modes x axes.
    of_bin: np.ndarray
    peaks: np.ndarray
    shares: np.ndarray


def find_clouds(counts: np.ndarray, bandwidth: float) -> Clouds:
    """Smooth counts with a Gaussian of so many bins, and part them by a watershed.

    Modes that a shallow or uncertain saddle parts are joined, as in ToMATo (Chazal et al. 2013).
    """
    density = ndimage.gaussian_filter(counts.astype(float), bandwidth, mode="constant")
    heights = density.ravel()
    neighbours = _neighbours(density.shape)
    summit = neighbours[np.arange(len(heights)), heights[neighbours].argmax(axis=1)]
    while not np.array_equal(summit[summit], summit):
        summit = summit[summit]

    # From the highest saddle down, the lower of two modes joins the higher unless it stands out.
    roughness = (2 * math.sqrt(math.pi) * bandwidth) ** -counts.ndim
    joined_to = np.arange(len(heights))
    for saddle, *pair in _saddles(heights, neighbours, summit):
        lower, higher = sorted((_root(joined_to, mode) for mode in pair), key=heights.__getitem__)
        error = math.sqrt(roughness * (heights[lower] + saddle))
        if saddle > _SHALLOW * heights[lower] - _Z * error:
            joined_to[lower] = higher

    modes, of_bin = np.unique(summit, return_inverse=True)
    modes, joined = np.unique([_root(joined_to, mode) for mode in modes], return_inverse=True)
    of_bin = joined[of_bin]
    shares = np.bincount(of_bin, counts.ravel(), len(modes)) / max(counts.sum(), 1)
    peaks = np.column_stack(np.unravel_index(modes, density.shape))
    return Clouds(density, of_bin.reshape(density.shape), peaks, shares)


def _neighbours(shape: tuple[int, ...]) -> np.ndarray:
    """Return each bin's flat position and those of the bins round it, in rising order."""
    positions = np.pad(np.arange(math.prod(shape)).reshape(shape), 1, mode="edge")
    windows = np.lib.stride_tricks.sliding_window_view(positions, (3,) * len(shape))
    return windows.reshape(math.prod(shape), -1)


def _saddles(heights: np.ndarray, neighbours: np.ndarray, summit: np.ndarray) -> list[tuple[float, int, int]]:
    """Return the highest pass between each two adjacent modes, highest first."""
    bins, sides = np.nonzero(summit[neighbours] > summit[:, None])
    others = neighbours[bins, sides]
    passes = np.minimum(heights[bins], heights[others])
    order = np.argsort(-passes, kind="stable")
    pairs = (summit[bins] * len(heights) + summit[others])[order]
    highest = order[np.sort(np.unique(pairs, return_index=True)[1])]
    return list(zip(passes[highest], summit[bins[highest]], summit[others[highest]], strict=True))


def _root(joined_to: np.ndarray, mode: int) -> int:
    while joined_to[mode] != mode:
        mode = joined_to[mode]
    return mode


def valley_floor(density: np.ndarray, left: int, right: int) -> tuple[int, int, int]:
    """Return the lowest bin between two peaks, with the first and the last within a tenth of the way up the lower."""
    between = density[left : right + 1]
    level = between.min() + (min(between[0], between[-1]) - between.min()) / 10
    floor = np.flatnonzero(between <= level)
    lowest = np.flatnonzero(between == between.min())
    return left + int(floor[0]), left + int(lowest[len(lowest) // 2]), left + int(floor[-1])
