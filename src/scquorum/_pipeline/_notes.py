"""Reading off what a step has learned: selected features, tuned values and estimates."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from scquorum._adata import SELECTED, Data, modalities
from scquorum._inputs import is_selected
from scquorum.stability import Notes, plain

#: An estimate with more values than this is kept as its quartiles, so that records stay small.
MAX_ESTIMATES = 2000
_QUARTILES = {"min": 0, "q25": 0.25, "median": 0.5, "q75": 0.75, "max": 1}


class _VarState(NamedTuple):
    features: pd.Index
    selected: pd.Index
    columns: list[str]


class VarWatch:
    """Remembers each modality's `var` before a function runs, to note what the function does to it."""

    def __init__(self, data: Data) -> None:
        self._before = {}
        for name, part in modalities(data).items():
            self._before[name] = _VarState(
                part.var_names, part.var_names[is_selected(part.var)], list(part.var.columns)
            )

    def note(self, data: Data, step: str, notes: Notes) -> None:
        """Note a selection of features, and each new column of numbers as an estimate."""
        for name, part in modalities(data).items():
            before = self._before.get(name, _VarState(pd.Index([]), pd.Index([]), []))
            var: pd.DataFrame = part.var[is_selected(part.var)]

            is_marked = SELECTED in part.var and SELECTED not in before.columns
            is_narrowed = len(var) < len(before.features) and not var.index.equals(before.selected)
            are_given_features = var.index.isin(before.features).all()  # and not, say, principal components
            if (is_marked or is_narrowed) and are_given_features:
                notes.select(name, [str(feature) for feature in var.index], len(before.features))

            prefix = f"{step}.{name}" if name else step
            for column in var.select_dtypes("number"):
                if column not in before.columns:
                    _note_estimate(notes, f"{prefix}.{column}", var[column])


def note_estimator(fitted: Any, features: np.ndarray, step: str, notes: Notes, *, last: bool) -> None:
    """Note the choices of a fitted estimator and, for a transformer, its fitted numbers and vectors."""
    for name, value in getattr(fitted, "best_params_", {}).items():
        notes.tuned[f"{step}.{name}"] = plain(value)
    if hasattr(fitted, "get_support"):
        notes.select("", [str(feature) for feature in features[fitted.get_support()]], len(features))
    if last:
        return
    for name, value in vars(fitted).items():
        is_fitted = name.endswith("_") and not name.startswith("_")  # scikit-learn's convention
        if is_fitted and _is_float_or_vector(value):
            values = pd.Series(np.atleast_1d(value))
            if len(values) == len(features):
                values.index = features
            _note_estimate(notes, f"{step}.{name}", values)


def _is_float_or_vector(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim <= 1 and value.dtype.kind == "f"
    return isinstance(value, float | np.floating)


def _note_estimate(notes: Notes, name: str, values: pd.Series) -> None:
    values = values.astype(float)
    if len(values) > MAX_ESTIMATES:
        values = values.quantile(list(_QUARTILES.values())).set_axis(list(_QUARTILES))
    notes.estimates[name] = {str(feature): value for feature, value in values.items()}
