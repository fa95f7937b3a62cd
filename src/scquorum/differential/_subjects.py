"""Finding the subjects that a study's samples came from, so that replicates don't count as independent."""

import re

import numpy as np
import pandas as pd
from scipy import stats

from scquorum._utils import InputError, listing

from ._estimability import orthonormal
from ._linear import least_squares
from ._question import Model

_NAMES = (
    "donor patient subject participant individual volunteer person mouse mice animal rat monkey macaque pig pid ptid "
    "subj usubjid subjid"
)
_SUBJECT = re.compile(
    rf"((human|pbmc|blood|study)?({'|'.join(_NAMES.split())}))s?(id|no|nr|number|code|name|barcode|initials)?|id"
)
#: Tied numbers are taken for one subject's if chance would keep them within the groups less often than this.
_CHANCE = 0.05
#: Samples resemble each other as replicates do if half of the populations show it at this level.
_RESEMBLANCE = 0.01


def find_subjects(table: pd.DataFrame, model: Model, counts: np.ndarray) -> str | None:
    """Return the column of the samples' `table` that holds their subjects, if one has replicates of a tested value.

    That is a column with a name such as "donor". Any other is refused if its values are nested within the groups, or
    if the `counts`, samples x labels, show that its samples are replicates.
    """
    others = table.drop(columns=model.tested, errors="ignore")
    codes_of = {str(name): _codes(others[name]) for name in others}
    repeating = {name: codes for name, codes in codes_of.items() if 1 < codes.max() + 1 < len(table)}

    named = [name for name in repeating if _SUBJECT.fullmatch(re.sub(r"[\W_]", "", name.lower()))]
    factors = {name: _codes(model.table[name]) for name in model.tested if name in model.factors}
    for name in named:
        has_replicates = [len(set(zip(repeating[name], own, strict=True))) < len(table) for own in factors.values()]
        if any(has_replicates) or len(factors) < len(model.tested):
            return name

    for name, codes in repeating.items():
        if name in model.table:
            continue
        are_numbers = pd.api.types.is_numeric_dtype(table[name])
        is_nested = any(_is_nested(codes, groups, are_numbers) for groups in factors.values())
        if is_nested or _are_replicates(codes, list(factors.values()), model, counts):
            raise InputError(
                f"Samples that share a {name!r} and their {listing(model.tested)} look like the replicates or visits "
                f"of one subject, and those are no independent evidence. Pass `subject_key={name!r}` or, if that is a "
                "batch, add it to `covariates`. If every sample is independent, pass their column as `subject_key`."
            )
    return None


def _codes(column: pd.Series) -> np.ndarray:
    """Return a code for each value. Each gap is a value of its own."""
    codes, values = pd.factorize(column)
    codes[codes < 0] = len(values) + np.arange(np.sum(codes < 0))
    return codes


def _is_nested(codes: np.ndarray, groups: np.ndarray, are_numbers: bool) -> bool:
    """Tell whether each code is in one group, and each group has several, so that they aren't its synonyms."""
    group_of_code = np.unique(np.column_stack([codes, groups]), axis=0)[:, 1]
    if len(group_of_code) > codes.max() + 1 or np.bincount(group_of_code).min() < 2:
        return False
    chance_of_same_group = float(np.sum((np.bincount(groups) / len(groups)) ** 2))
    return not are_numbers or chance_of_same_group ** (len(codes) - len(group_of_code)) < _CHANCE


def _are_replicates(codes: np.ndarray, factors: list[np.ndarray], model: Model, counts: np.ndarray) -> bool:
    """Tell by F-tests whether samples of one code and group are more alike in their shares than the model explains.

    A column that is crossed with the groups, as sex is, may have a main effect: leaving that out only costs power.
    """
    units = np.unique(np.column_stack([codes, *factors]), axis=0, return_inverse=True)[1].ravel()
    is_crossed = units.max() + 1 >= 2 * (codes.max() + 1)
    logs = np.log(counts[:, counts.mean(axis=0) >= 1] + 0.5)
    if logs.shape[1] < 2:
        return False
    log_ratios = (logs - np.median(logs, axis=1, keepdims=True))[None]
    columns, weights = orthonormal(model.matrix.values)[0], np.ones((1, len(codes)))
    without = least_squares(columns, codes, log_ratios, weights, 0 if is_crossed else np.inf)
    within = least_squares(columns, units, log_ratios, weights, 0)
    df_between, df_within = without.df[0] - within.df[0], within.df[0]
    if min(df_between, df_within) < 2:
        return False
    statistics = (without.squares - within.squares) / df_between / (within.squares / df_within + 1e-12)
    return bool(stats.f.sf(np.median(statistics), df_between, df_within) < _RESEMBLANCE)
