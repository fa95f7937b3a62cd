"""A family of tests as a stored table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from scquorum._utils import InputError
from scquorum.differential import Tests
from scquorum.get import Shares

from ._study import Study

#: Samples x populations x the columns of the design and the markers.
MAX_VALUES = 5 * 10**7
_NO_SAMPLES = "too few samples have these cells"


def check_size(study: Study, n_populations: int, n_markers: int = 0) -> None:
    """Refuse a family of tests that wouldn't fit in memory."""
    design = study.design
    width = (design.columns.shape[1] + n_markers) * len(design.contrasts[0].matrix)
    if study.n_samples * n_populations * width > MAX_VALUES:
        raise InputError(
            f"{study.n_samples:,} samples x {n_populations:,} populations x {width:,} coefficients and markers "
            f"is over the limit of {MAX_VALUES:,}. Test fewer populations or markers in one call."
        )


def table_of_tests(
    study: Study,
    tests: Tests,
    robustness: np.ndarray,
    values: np.ndarray,
    shares: Shares,
    markers: Sequence[str] | None,
    why_untested: str,
) -> pd.DataFrame:
    """Return a row for each population, contrast and marker.

    `values` are the shares or medians, populations x samples x markers. `why_untested` is the note on a row that has
    enough samples and no test.
    """
    design = study.design
    population, contrast, marker = np.indices(tests.p.shape).reshape(3, -1)
    group_means = design.group_means(values, tests.is_used)
    lower, upper = np.full((2, *tests.p.shape), np.nan)
    for number, own in enumerate(design.contrasts):
        if own.reference:
            lower[:, number], upper[:, number] = group_means[:, own.lower][:, 0], group_means[:, own.upper][:, 0]
    is_involved = np.array([own.involved[design.groups] for own in design.contrasts], dtype=int)
    n_samples = (tests.is_used @ is_involved.T)[population, contrast]
    notes = np.where(tests.has_samples[population, contrast], why_untested, _NO_SAMPLES)
    notes = np.where(shares.is_resolved[population], notes, "unresolved: nothing shows its cut")

    columns = {"population": shares.populations.to_numpy(dtype=object)[population]}
    if markers is not None:
        columns["marker"] = np.array(markers, dtype=object)[marker]
    columns |= {
        "group": np.array([own.name for own in design.contrasts], dtype=object)[contrast],
        "effect": tests.effect.ravel(),
        "ci_low": tests.ci_low.ravel(),
        "ci_high": tests.ci_high.ravel(),
        "p": tests.p.ravel(),
        "q": tests.q.ravel(),
        "robustness": robustness.ravel(),
        "mean_reference": lower.ravel(),
        "mean_group": upper.ravel(),
        "n_samples": n_samples,
        "n_left_out": is_involved.sum(axis=1)[contrast] - n_samples,
        "note": np.where(np.isnan(tests.p.ravel()), notes, "").astype(object),
    }
    return pd.DataFrame(columns).rename(index=str)
