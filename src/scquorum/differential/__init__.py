"""Tests of what differs between groups of samples, on arrays."""

from ._abundance import compare_abundance
from ._composition import steady_bases
from ._design import Design, make_design
from ._medians import sample_medians
from ._reruns import complete_labels, matching_clusters
from ._state import StateTests, compare_states
from ._tests import FALSE_DISCOVERY_RATE, ROBUST, Tests
