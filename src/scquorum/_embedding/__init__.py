"""Two-dimensional layouts of an array."""

from ._layouts import METHODS, density, embed

__all__ = ["METHODS", "density", "embed"]
