"""Carrying labels from a reference to new cells, and finding the cells that are unlike it."""

from ._density_ratio import overrepresented
from ._vote import NOVEL_SHARE, LabelTransfer
