"""The designs that can't answer the question, and why."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from scquorum._utils import InputError, listing

from ._design import Design, SubjectEffect
from ._sandwich import split_variance

if TYPE_CHECKING:
    from ._question import Model

MAX_CLASSES = 200
#: Other terms all but coincide with the tested one if they raise its variance this many times.
_MOST_INFLATION = 100


class ConfoundedError(InputError):
    """The tested columns can't be told from the `others`."""

    others: list[str]


def orthonormal(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a basis of the columns and the constant, with a mean square of 1, and what turns contrasts to it."""
    with_constant = np.column_stack([values, np.ones(len(values))])
    spans_constant = np.linalg.matrix_rank(_scaled(with_constant)[0]) == np.linalg.matrix_rank(_scaled(values)[0])
    scaled, norms = _scaled(values if spans_constant else with_constant)
    left, singular, right = np.linalg.svd(scaled, full_matrices=False)
    is_kept = singular > 1e-10 * singular[0]
    root_n = np.sqrt(len(values))
    to_basis = right[is_kept].T / singular[is_kept] / norms[:, None] * root_n
    return left[:, is_kept] * root_n, to_basis[: values.shape[1]]


def _scaled(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    norms = np.linalg.norm(values, axis=0)
    norms[norms == 0] = 1
    return values / norms, norms


def check_levels(values: pd.Series, most_tested: int | None) -> None:
    """Refuse a column with too many levels or, if it is tested, with one value."""
    n_values = values.nunique()
    if most_tested is not None and n_values < 2:
        raise InputError(f"Every sample has the {values.name!r} {listing(values.unique())}, so none can be compared.")
    if isinstance(values.dtype, pd.CategoricalDtype) and n_values == len(values) > 2:
        raise InputError(
            f"{values.name!r} has another value in every sample, and isn't numbers or dates, so each would be a class "
            "of its own. If it is a measurement, convert it with `pandas.to_numeric` or `pandas.to_datetime`."
        )
    most = most_tested or MAX_CLASSES
    if isinstance(values.dtype, pd.CategoricalDtype) and n_values > most:
        raise InputError(
            f"{values.name!r} has {n_values:,} classes, and the limit is {most}. Give a measurement as numbers, for a "
            "trend, and subjects as `subject_key`."
        )


def check_design(model: Model, design: Design, group_names: list[str], subject_key: str) -> None:
    """Refuse a design whose contrasts have no estimate, or no replicates to judge it by."""
    tested = listing(model.tested)
    everyone = np.ones((1, len(design.groups)), dtype=bool)
    involved = np.any([contrast.involved for contrast in design.contrasts], axis=0)
    _check_complete(model)
    alone = np.array(group_names)[involved & (np.bincount(design.groups) < 2)]
    if len(alone):
        raise InputError(
            f"There is only one sample of {listing(alone)} in {tested}. Its cells can't show how samples vary, so each "
            "group needs at least two. Leave that group out, or check `sample_key`."
        )
    _check_not_confounded(model)

    is_used = design.with_partners(everyone)
    layout = design.layout(is_used)
    are_pairs = design.subject_effect is SubjectEffect.FIXED
    if are_pairs and not any(layout.can_estimate(contrast.matrix) for contrast in design.contrasts):
        raise InputError(
            f"No {subject_key!r} has samples that differ in {tested} alone, so the samples aren't paired. Instead of "
            f"`pair_key`, pass `subject_key={subject_key!r}`."
        )
    if layout.df[0] < 1 and not (are_pairs and len(model.table.columns) == 1):
        raise InputError(
            f"The design, with {listing(model.table.columns)}, leaves none of the {is_used.sum()} samples to measure "
            "the noise with. Use fewer terms, or give a covariate as a number or in fewer classes."
        )
    for contrast, can_test in zip(design.contrasts, design.can_test(is_used)[0], strict=True):
        if can_test and split_variance(layout, design.subjects, contrast.matrix).own_df[0] > 0:
            continue
        if are_pairs:
            raise InputError(
                f"Fewer than two pairs of {subject_key!r} show {contrast.title!r}. Pass `subject_key` instead of "
                "`pair_key`, or leave out the samples of that group."
            )
        raise InputError(
            f"Too few of {subject_key or 'the samples'!r} show {contrast.title!r} to tell how they vary. Each group "
            "needs at least two, and a trend three."
        )


def _check_complete(model: Model) -> None:
    """Refuse an interaction of factors that lacks a combination of their levels, if the test needs them all."""
    if np.isfinite(_variances(model, model.relevant)).all():
        return
    factors = model.table[[name for name in model.relevant if name in model.factors]]
    lacking = []
    if factors.shape[1] > 1:
        sizes = factors.groupby(list(factors), observed=False).size()
        lacking = [", ".join(map(str, levels)) for levels in sizes.index[sizes == 0]]
    cause = f"No sample has {listing(lacking)}" if lacking else "Their values coincide"
    error = ConfoundedError(
        f"{listing(model.relevant)} are confounded, so the test has no estimate. {cause}. Leave out the interaction, "
        "or the samples of that level."
    )
    error.others = model.relevant
    raise error


def _check_not_confounded(model: Model) -> None:
    """Refuse other terms that leave the test no estimate, or next to none, and name the fewest that do."""
    alone = _variances(model, model.relevant)

    def confound(names: list[str]) -> bool:
        return bool((_variances(model, model.relevant + names) > _MOST_INFLATION * alone).any())

    others = [str(name) for name in model.table if name not in model.relevant]
    if not confound(others):
        return
    for name in reversed(others.copy()):
        if confound([other for other in others if other != name]):
            others.remove(name)
    degree = "all but " if np.isfinite(_variances(model, model.relevant + others)).all() else ""
    error = ConfoundedError(
        f"{listing(others)} {degree}coincides with {listing(model.tested)}, so no test can tell their effects apart. "
        "That takes samples of different groups that are alike in it. Without it, a difference may be due to either."
    )
    error.others = others
    raise error


def _variances(model: Model, variables: list[str]) -> np.ndarray:
    """Return the variance of each tested row under the terms of some columns, or infinity if it has no estimate."""
    is_in = [term is None or set(term.variables) <= set(variables) for term in model.matrix.terms]
    scaled, norms = _scaled(model.matrix.values[:, is_in])
    rows = np.vstack(model.rows)[:, is_in] / norms
    influences = rows @ np.linalg.pinv(scaled, 1e-10)
    is_estimable = np.linalg.norm(influences @ scaled - rows, axis=1) <= 1e-5 * np.linalg.norm(rows, axis=1)
    return np.where(is_estimable, np.sum(influences**2, axis=1), np.inf)
