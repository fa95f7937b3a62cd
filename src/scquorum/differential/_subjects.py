"""Finding the subjects that a study's samples came from, so that replicates don't count as independent."""

import re

import numpy as np
import pandas as pd

from scquorum._utils import InputError

_NAMES = (
    "donor patient subject participant individual volunteer person mouse mice animal rat monkey macaque pig pid ptid "
    "subj usubjid subjid"
)
_SUBJECT = re.compile(rf"((human|pbmc|blood|study)?({'|'.join(_NAMES.split())}))s?(id|no|nr|number|code|name)?")
#: Tied numbers are taken for one subject's if chance would keep them within the groups less often than this.
_CHANCE = 0.05


def find_subjects(table: pd.DataFrame, tested: list[str], is_factor: list[bool]) -> str | None:
    """Return the column of the samples' `table` that holds their subjects, if one has replicates of a tested value.

    That is a column with a name such as "donor". Any other in which the samples are nested within groups is refused.
    """
    others = table.drop(columns=tested)
    codes_of = {str(name): _codes(others[name]) for name in others}
    repeating = {name: codes for name, codes in codes_of.items() if 1 < codes.max() + 1 < len(table)}

    named = [name for name in repeating if _SUBJECT.fullmatch(re.sub(r"[\W_]", "", name.lower()))]
    for name in named:
        for variable, has_levels in zip(tested, is_factor, strict=True):
            if not has_levels or pd.MultiIndex.from_arrays([repeating[name], table[variable]]).has_duplicates:
                return name
    if named:
        return None

    for name, codes in repeating.items():
        for variable, has_levels in zip(tested, is_factor, strict=True):
            if _is_nested(codes, _codes(table[variable]), has_levels, pd.api.types.is_numeric_dtype(table[name])):
                raise InputError(
                    f"Samples share a {name!r} only within a value of {variable!r}, as the replicates or visits of a "
                    f"subject do, and those are no independent evidence. Pass `subject_key={name!r}`. If every sample "
                    "is independent, pass the column of samples as `subject_key`."
                )
    return None


def _codes(column: pd.Series) -> np.ndarray:
    """Return a code for each value. Each gap is a value of its own."""
    codes, values = pd.factorize(column)
    codes[codes < 0] = len(values) + np.arange(np.sum(codes < 0))
    return codes


def _is_nested(codes: np.ndarray, groups: np.ndarray, has_levels: bool, are_numbers: bool) -> bool:
    """Tell whether each code is in one group, and each group has several, so that they aren't its synonyms."""
    group_of_code = np.unique(np.column_stack([codes, groups]), axis=0)[:, 1]
    if len(group_of_code) > codes.max() + 1:
        return False
    if has_levels and np.bincount(group_of_code).min() < 2:
        return False
    n_ties = len(codes) - len(group_of_code)
    chance_of_same_group = float(np.sum((np.bincount(groups) / len(groups)) ** 2))
    if has_levels:
        return not are_numbers or chance_of_same_group**n_ties < _CHANCE
    # A measurement that is the same in all samples of a code is the subject's, such as its age.
    return len(group_of_code) > np.bincount(group_of_code).size and chance_of_same_group**n_ties < _CHANCE
