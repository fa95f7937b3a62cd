"""Tests of what differs between groups of samples, on arrays."""

from ._abundance import compare_abundance
from ._composition import steady_bases
from ._design import Design
from ._estimability import ConfoundedError
from ._medians import medians_and_steps
from ._question import Model, Question
from ._reruns import complete_labels, matching_clusters
from ._state import StateTests, compare_states
from ._subjects import find_subjects
from ._tests import FALSE_DISCOVERY_RATE, ROBUST, Tests
