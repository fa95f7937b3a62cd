"""Naming cells from marker definitions, on arrays. :func:`scquorum.tl.identify` is the way in."""

from ._definitions import UNASSIGNED, Definitions, Path
from ._human_blood import human_blood
from ._identifier import Identifier
from ._terms import Terms, level_of, marker_in, parse_phenotype, phenotype_text
