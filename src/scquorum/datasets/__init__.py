"""Real and simulated data, and marker definitions."""

from ._bundled import levine32_h2
from ._definitions import human_blood
from ._download import levine13, levine32
from ._simulate import simulate
from ._simulate_omics import simulate_omics
from ._simulate_study import simulate_study

__all__ = ["human_blood", "levine13", "levine32", "levine32_h2", "simulate", "simulate_omics", "simulate_study"]
