"""Differential abundance: whether each population's share differs between groups of samples."""

import numpy as np

from ._counts import CountModel
from ._design import Design
from ._tests import Tests

#: A population is tested if it has this many cells in all, and so has the rest of its base.
LEAST_CELLS = 10


def compare_abundance(
    design: Design, by_label: np.ndarray, parts: np.ndarray, bases: np.ndarray, *, intervals: bool = True
) -> Tests:
    """Test counts of samples x labels. Effects are log2 fold changes.

    The masks of labels x populations say which labels are in a population, and which in the base that it is set
    against. Without `intervals`, which take most of the time, those are NaN.
    """
    by_label = by_label.astype(float)
    counts, base_counts = (by_label @ parts).T, (by_label @ bases).T
    is_used = design.with_partners(base_counts > 0)
    has_samples = design.can_test(is_used)

    in_base = ((by_label @ (parts & bases)).T * is_used).sum(axis=1)
    n_cells, n_in_base = (counts * is_used).sum(axis=1), (base_counts * is_used).sum(axis=1)
    n_apart = n_cells + n_in_base - 2 * in_base
    tested = np.flatnonzero(has_samples.any(axis=1) & (n_cells >= LEAST_CELLS) & (n_apart >= LEAST_CELLS))

    effect, ci_low, ci_high, p = np.full((4, *has_samples.shape), np.nan)
    if len(tested):
        headroom = np.maximum(1 - in_base[tested] ** 2 / (n_cells[tested] * n_in_base[tested]), 1e-6)
        # Parents are sums of their children, and shares sum to 1, so not every population tells something new.
        n_independent = min(len(tested), int(np.count_nonzero(by_label.sum(axis=0))) - 1)
        model = CountModel(design, counts[tested], base_counts[tested], headroom, n_independent)
        effect[tested] = model.effects / np.log(2)
        for contrast in range(design.n_contrasts):
            p[tested, contrast] = model.p_values(contrast)
            if intervals:
                ci_low[tested, contrast] = model.interval_end(contrast, -1) / np.log(2)
                ci_high[tested, contrast] = model.interval_end(contrast, 1) / np.log(2)

    effect, ci_low, ci_high, p = np.where(has_samples, [effect, ci_low, ci_high, p], np.nan)[..., None]
    return Tests(effect, ci_low, ci_high, p, is_used, has_samples)
