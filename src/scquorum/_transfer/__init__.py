"""Carrying labels from a reference to new cells, and finding the cells that are unlike it."""

from ._density_ratio import overrepresented
from ._stages import StageValues, transfer_in_stages
from ._vote import NOVEL_SHARE, LabelTransfer
