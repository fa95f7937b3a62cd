"""What every family of tests gives."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

#: A finding is a test with a q-value under this.
FALSE_DISCOVERY_RATE = 0.05
CONFIDENCE = 0.95
#: A finding is called robust if this share of the reruns gave it.
ROBUST = 0.8


@dataclass(frozen=True)
class Tests:
    """Populations x contrasts x responses. What couldn't be tested is NaN."""

    effect: np.ndarray
    ci_low: np.ndarray
    ci_high: np.ndarray
    p: np.ndarray
    #: Populations x samples.
    is_used: np.ndarray
    #: Populations x contrasts: whether enough samples were left for a test.
    has_samples: np.ndarray
    #: That between the samples of a subject, if subjects are a random effect.
    correlation: float

    @cached_property
    def q(self) -> np.ndarray:
        """Benjamini and Hochberg's adjustment, over all tests."""
        from statsmodels.stats.multitest import fdrcorrection

        q = np.full_like(self.p, np.nan)
        is_tested = np.isfinite(self.p)
        q[is_tested] = fdrcorrection(self.p[is_tested])[1]
        return q

    @property
    def findings(self) -> np.ndarray:
        """1 for a rise, -1 for a fall and 0 for no finding."""
        return np.where(self.q < FALSE_DISCOVERY_RATE, np.sign(self.effect), 0)
