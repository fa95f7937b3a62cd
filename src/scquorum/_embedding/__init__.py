"""Two-dimensional layouts of an array."""

from ._layouts import METHODS, density, embed
from ._samples import map_samples
