"""Reading the cuts that a user gives `pp.clean`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from scquorum._utils import InputError, check_choice, suggest


def read_cuts(cuts: Mapping[str, Any], steps: Sequence[str], samples: pd.Index) -> dict[str, np.ndarray]:
    """Return each sample's cut for each step that has any, or NaN. For time, it is a first and a last time."""
    if not isinstance(cuts, Mapping):
        raise InputError(f"`cuts` must be a dict such as {{'dead': 2000}}, not a {type(cuts).__name__}.")
    fixed = {}
    for step, given in cuts.items():
        check_choice("cuts", step, steps)
        fixed[step] = np.full((len(samples), 2) if step == "time" else len(samples), np.nan)
        by_sample = given if isinstance(given, Mapping | pd.Series) else dict.fromkeys(samples, given)
        for sample, cut in by_sample.items():
            if str(sample) not in samples:
                raise InputError(f"`cuts`: there is no sample {sample!r}. {suggest(sample, samples)}")
            fixed[step][samples.get_loc(str(sample))] = _as_cut(step, cut)
    return fixed


def _as_cut(step: str, cut: Any) -> np.ndarray:
    numbers = np.asarray(cut)
    if step == "time":
        if numbers.dtype.kind not in "fiu" or numbers.shape != (2,) or not numbers[0] < numbers[1]:
            raise InputError(
                f"`cuts`: 'time' takes the first and the last time to keep, such as (5, 120), not {cut!r}."
            )
    elif numbers.dtype.kind not in "fiu" or numbers.shape != ():
        raise InputError(f"`cuts`: {step!r} takes a number, or a dict of sample to number, not {cut!r}.")
    return numbers
