"""The engine that runs a pipeline on resamples."""

from ._arms import check_steps, make_arms
from ._checkpoint import Checkpoint
from ._nulls import Nulls
from ._parallel import run_all
from ._setup import describe_design, prepare
from ._steps import step_names

__all__ = ["Checkpoint", "Nulls", "check_steps", "describe_design", "make_arms", "prepare", "run_all", "step_names"]
