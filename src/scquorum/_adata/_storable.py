"""Parameters in a form that h5ad, Zarr and h5mu all give back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd


def storable(value: Any) -> Any:
    """Convert a value to a form that every format stores. What has no such form becomes its `repr`."""
    if value is None or isinstance(value, bool | int | float | str | np.ndarray | pd.DataFrame):
        return value
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Mapping) and all(is_storable_name(key) for key in value):
        return {key: storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range | pd.Index | pd.Series):
        items = [_as_python(item) for item in value]
        are_text = all(isinstance(item, str) for item in items)
        are_numbers = all(isinstance(item, int | float) for item in items)
        if are_text or are_numbers:
            return items
    return repr(value)


def is_storable_name(name: object) -> bool:
    """Tell whether a name can be a key in a file, where "/" would start a group."""
    return isinstance(name, str) and name != "" and "/" not in name


def describe(estimator: Any) -> dict[str, Any]:
    """Return an estimator's package, class and every parameter, the last as Python literals where they have one."""
    params = {}
    if hasattr(estimator, "get_params"):
        for name, value in estimator.get_params(deep=False).items():
            params[name] = repr(_as_python(value))
    package = type(estimator).__module__.partition(".")[0]
    return {"package": package, "class": type(estimator).__name__, "params": params}


def _as_python(value: Any) -> Any:
    """Replace NumPy's numbers and arrays, and ranges, by Python's own numbers and lists."""
    if type(value) in (tuple, list):
        return type(value)(_as_python(item) for item in value)
    if isinstance(value, range | np.ndarray | np.generic):
        return np.array(value).tolist()
    return value
