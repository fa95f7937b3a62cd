"""Real and simulated data, and marker definitions."""

from ._bodenmiller import bodenmiller, bodenmiller_files
from ._breast_cancer import breast_cancer
from ._definitions import human_blood
from ._levine import levine13, levine32, levine32_h2
from ._simulate import simulate
from ._simulate_omics import simulate_omics
from ._simulate_study import simulate_study

__all__ = [
    "bodenmiller",
    "bodenmiller_files",
    "breast_cancer",
    "human_blood",
    "levine13",
    "levine32",
    "levine32_h2",
    "simulate",
    "simulate_omics",
    "simulate_study",
]
