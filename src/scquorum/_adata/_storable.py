"""Values in a form that h5ad, Zarr and h5mu all give back, and typed values from that form."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd

_field_types = cache(get_type_hints)


def to_entry(value: Any) -> Any:
    """Turn dataclasses into dicts, at any depth."""
    if is_dataclass(value):
        return {field.name: to_entry(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping):
        return {name: to_entry(item) for name, item in value.items()}
    return value


def from_entry(kind: Any, value: Any) -> Any:
    """Return a stored value as the type `kind`. Files give back lists as arrays, and numbers as NumPy's."""
    origin, arguments = get_origin(kind), get_args(kind)
    if value is None:
        return None
    if origin is UnionType and arguments[1:] == (NoneType,):
        return from_entry(arguments[0], value)
    if isinstance(kind, type) and is_dataclass(kind):
        types = _field_types(kind)
        names = [field.name for field in fields(kind) if field.name in value]
        return kind(**{name: from_entry(types[name], value[name]) for name in names})
    if origin in (list, tuple):
        return origin(map(arguments[0], value))
    if origin is dict:
        return {name: from_entry(arguments[1], item) for name, item in value.items()}
    if kind in (bool, int, float, str):
        return kind(value)
    return value


def storable(value: Any) -> Any:
    """Convert a value to a form that every format stores. What has no such form becomes its `repr`."""
    if isinstance(value, str):
        return str(value)  # a subclass can't be saved
    if value is None or isinstance(value, bool | int | float | np.ndarray | pd.DataFrame):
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
