"""Reading off what a step has learned: selected features, tuned values and estimates."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from scquorum._adata import SELECTED, Data, modalities
from scquorum.stability import Notes, plain

#: An estimate with more values than this is kept as its quartiles, so that records stay small.
MAX_ESTIMATES = 2000
_QUARTILES = {"min": 0, "q25": 0.25, "median": 0.5, "q75": 0.75, "max": 1}


def _note_estimate(notes: Notes, name: str, values: pd.Series) -> None:
    values = values.astype(float)
    if len(values) > MAX_ESTIMATES:
        values = values.quantile(list(_QUARTILES.values())).set_axis(list(_QUARTILES))
    notes.estimates[name] = dict(zip(map(str, values.index), values.tolist(), strict=True))


def _in_use(var: pd.DataFrame) -> pd.DataFrame:
    return var[var[SELECTED].to_numpy(dtype=bool, na_value=False)] if SELECTED in var else var


@contextmanager
def watching(data: Data, step: str, notes: Notes) -> Iterator[list[Any]]:
    """Note what a function does to `var`, in the data that it is given and in data that it adds to the list."""
    before = {name: (part.var_names, _in_use(part.var).index, set(part.var)) for name, part in modalities(data).items()}
    outputs: list[Any] = []
    yield outputs
    for changed in [data, *(output for output in outputs if hasattr(output, "var_names") and output is not data)]:
        for name, part in modalities(changed).items():
            everything, in_use, columns = before.get(name, (pd.Index([]), pd.Index([]), set()))
            var = _in_use(part.var)
            is_marked = SELECTED in part.var and SELECTED not in columns
            is_narrowed = len(var) < len(everything) and not var.index.equals(in_use)
            if (is_marked or is_narrowed) and var.index.isin(everything).all():
                notes.select(name, list(map(str, var.index)), len(everything))
            for column in var.select_dtypes("number").columns.difference(list(columns), sort=False):
                _note_estimate(notes, ".".join(filter(None, [step, name, str(column)])), var[column])


def note_estimator(fitted: Any, features: np.ndarray, step: str, notes: Notes, *, last: bool) -> None:
    """Note the choices of a fitted estimator and, for a transformer, its fitted numbers and vectors."""
    notes.tuned.update({f"{step}.{name}": plain(v) for name, v in getattr(fitted, "best_params_", {}).items()})
    if hasattr(fitted, "get_support"):
        notes.select("", list(map(str, features[fitted.get_support()])), len(features))
    for name, value in {} if last else vars(fitted).items():
        is_fitted = name.endswith("_") and not name.startswith("_")
        if is_fitted and isinstance(value, float | np.floating | np.ndarray) and np.ndim(value) <= 1:
            values = pd.Series(np.atleast_1d(value))
            if values.dtype.kind == "f":
                _note_estimate(
                    notes, f"{step}.{name}", values.set_axis(features) if len(values) == len(features) else values
                )
