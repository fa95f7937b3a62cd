"""Preprocessing."""

from ._clean import clean
from ._compensate import compensate
from ._correct_batches import correct_batches
from ._harmony import harmony
from ._join_modalities import join_modalities
from ._select_features import select_features
from ._transform import arcsinh, logicle

__all__ = [
    "arcsinh",
    "clean",
    "compensate",
    "correct_batches",
    "harmony",
    "join_modalities",
    "logicle",
    "select_features",
]
