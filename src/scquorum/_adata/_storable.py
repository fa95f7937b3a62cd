"""Parameters in a form that h5ad, Zarr and h5mu all give back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd


def storable(value: Any) -> Any:
    """Convert a value to a form that h5ad, Zarr and h5mu all give back. What has no such form becomes its `repr`."""
    if value is None or isinstance(value, bool | int | float | str | np.ndarray | pd.DataFrame):
        return value
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Mapping) and all(isinstance(key, str) and key and "/" not in key for key in value):
        return {key: storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range | pd.Index | pd.Series):
        items = [item.item() if isinstance(item, np.generic) else item for item in value]
        if all(isinstance(item, str) for item in items) or all(isinstance(item, int | float) for item in items):
            return items
    return repr(value)


def as_text(value: Any) -> str:
    """Write a value as a Python literal where it has one."""
    return repr(_plain(value))


def _plain(value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(map(_plain, value))
    return np.array(value).tolist() if isinstance(value, range | np.ndarray | np.generic) else value


def describe(estimator: Any) -> dict[str, Any]:
    """Return an estimator's package, class and every parameter, as text."""
    params = estimator.get_params(deep=False) if hasattr(estimator, "get_params") else {}
    return {
        "package": type(estimator).__module__.partition(".")[0],
        "class": type(estimator).__name__,
        "params": {name: as_text(value) for name, value in params.items()},
    }
