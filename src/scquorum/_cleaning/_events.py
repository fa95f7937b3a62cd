"""What cleaning reads of each event, and what a step finds."""

from dataclasses import dataclass, field

import numpy as np

STEPS = ("time", "margins", "beads", "debris", "doublets", "dead")


@dataclass
class Events:
    """A value for each event, on the linear scale. What wasn't measured is `None` or empty."""

    #: The rows of each sample.
    samples: list[np.ndarray]
    #: Whether it can be learned from: it lies in no fault in time, and is finite.
    is_usable: np.ndarray
    viability: np.ndarray | None = None

    #: In flow: forward and side scatter, the height or width of the former, and whether any marker is positive.
    size: np.ndarray | None = None
    side: np.ndarray | None = None
    pulse: list[np.ndarray] = field(default_factory=list)
    is_stained: np.ndarray | None = None

    #: In mass cytometry: DNA, the least of the beads' masses, and the event's length and residual.
    dna: np.ndarray | None = None
    beads: np.ndarray | None = None
    shape: list[np.ndarray] = field(default_factory=list)


@dataclass
class Finding:
    """The events that one step would remove, whatever the other steps do."""

    is_unwanted: np.ndarray
    #: Each event's value of what is cut, and of something to plot it against.
    measure: np.ndarray
    against: np.ndarray
    #: Each sample's cut.
    cuts: np.ndarray
    #: Whether each sample's unwanted events make a cloud of their own.
    has_cloud: np.ndarray
