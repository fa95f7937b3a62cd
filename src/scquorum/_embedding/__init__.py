"""Two-dimensional layouts of an array."""

from ._layouts import METHODS, density, embed
from ._samples import map_samples

__all__ = ["METHODS", "density", "embed", "map_samples"]
