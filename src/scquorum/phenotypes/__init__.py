"""Naming and gating cells by their markers, on arrays. `tl.identify` and `tl.gate` are the ways in."""

from ._bounds import Cutter, Request
from ._cells import Groups
from ._cuts import UNCLEAR
from ._definitions import UNASSIGNED, Definitions, Path
from ._expressions import Expression, UnreadableError
from ._gates import Controls, Gate, Gater, Parent
from ._human_blood import human_blood
from ._identifier import Identifier, Overlap
from ._scale import Panel
from ._terms import POSITIVE, Terms, level_of, marker_in, parse_phenotype, phenotype_text
