"""Differential abundance: whether each population's share differs between groups of samples."""

import numpy as np

from ._counts import CountModel
from ._design import Design
from ._tests import Tests

#: A population is tested if enough samples have this many of its cells, and as many other cells of its base.
_LEAST_CELLS = 3


def compare_abundance(
    design: Design, by_label: np.ndarray, parts: np.ndarray, bases: np.ndarray, *, intervals: bool = True
) -> Tests:
    """Test the counts `by_label`, samples x labels, by `CountModel`. Effects are log2 fold changes.

    `parts` is the mask of the labels (rows) in each population. `bases`, contrasts x labels x populations, is that of
    the labels in the denominator of its share. Without `intervals`, which take most of the time, those are NaN.
    """
    by_label = by_label.astype(float)
    counts = (by_label @ parts).T
    is_used = design.with_partners((by_label @ bases.all(axis=0)).T > 0)
    has_samples = design.can_test(is_used)
    # Parents are sums of their children, and shares sum to 1, so only this many shares are linearly independent.
    n_free_shares = int(np.count_nonzero(by_label.sum(axis=0))) - 1

    effect, ci_low, ci_high, p = np.full((4, *has_samples.shape), np.nan)
    correlation = 0.0
    distinct_bases, base_of_contrast = np.unique(bases, axis=0, return_inverse=True)
    for number, base in enumerate(distinct_bases):
        base_counts = (by_label @ base).T * is_used
        in_base = (by_label @ (parts & base)).T * is_used
        is_prevalent = _is_prevalent(design, counts * is_used) & _is_prevalent(design, base_counts - in_base)
        tested = np.flatnonzero(is_prevalent & has_samples.any(axis=1))
        if len(tested) == 0:
            continue
        n_cells, n_base, n_both = (values[tested].sum(axis=1) for values in (counts * is_used, base_counts, in_base))
        # The finite-population correction, which is 1 - n_cells / n_base for a population within its base.
        fpc = 1 - n_both**2 / (n_cells * n_base)
        model = CountModel(design, counts[tested], base_counts[tested], fpc, min(len(tested), n_free_shares))
        correlation = model.correlation
        for column in np.flatnonzero(base_of_contrast == number).tolist():
            test = model.test(design.contrasts[column])
            effect[tested, column] = test.effects / np.log(2)
            p[tested, column] = test.p_values()
            if intervals and not test.contrast.is_joint:
                ci_low[tested, column] = test.interval_end(-1) / np.log(2)
                ci_high[tested, column] = test.interval_end(1) / np.log(2)

    effect, ci_low, ci_high, p = np.where(has_samples & np.isfinite(p), [effect, ci_low, ci_high, p], np.nan)[..., None]
    return Tests(effect, ci_low, ci_high, p, is_used, has_samples, correlation)


def _is_prevalent(design: Design, counts: np.ndarray) -> np.ndarray:
    """Filter by prevalence: a population must be in as many samples as most of a group, or a fifth of a large one.

    One that a few tubes have to themselves would borrow the others' small variance, and be a finding by chance.
    """
    involved = np.any([contrast.involved for contrast in design.contrasts], axis=0)
    smallest = np.bincount(design.groups)[involved].min()
    n_needed = min(np.ceil(0.7 * smallest), 6 + smallest // 5)
    return (counts >= _LEAST_CELLS).sum(axis=1) >= n_needed
