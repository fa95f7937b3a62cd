"""Errors and warnings that users can catch or filter, and helpers that word them."""

import difflib
import importlib
import inspect
import numbers
import warnings
from collections.abc import Collection, Iterable
from pathlib import Path
from types import ModuleType


class InputError(ValueError):
    """The input can't be used as given. The message names the cause and the cure."""


class MissingResultError(InputError, KeyError):
    """A column or stored result isn't there. The message names the call that makes it."""

    __str__ = ValueError.__str__  # KeyError would print the message in quotes


class StaleResultError(InputError):
    """A call would mix the results of different runs. The message names the stale one, and the call that renews it."""


class ScquorumWarning(UserWarning):
    """Base class of the package's warnings."""


class StaleResultWarning(ScquorumWarning):
    """A stored table describes other rows than the object now holds, or was made from labels that have changed."""


def warn(message: str, category: type[Warning] = ScquorumWarning) -> None:
    """Warn, pointing at the first caller outside this package."""
    package = str(Path(__file__).parents[1])
    level = 1
    frame = inspect.currentframe()
    while frame is not None and frame.f_code.co_filename.startswith(package):
        level += 1
        frame = frame.f_back
    warnings.warn(message, category, stacklevel=level)


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote the first few names for a message."""
    quoted = [repr(str(name)) for name in names]
    shown = ", ".join(quoted[:most])
    if len(quoted) > most:
        return f"{shown} and {len(quoted) - most} more"
    return shown


def suggest(name: object, options: Iterable[object]) -> str:
    """Return a sentence that offers the nearest option, or lists the options if none is near."""
    by_lower = {str(option).lower(): str(option) for option in options}
    if not by_lower:
        return "There are none."
    near = difflib.get_close_matches(str(name).lower(), by_lower, n=1)
    if near:
        return f"Did you mean {by_lower[near[0]]!r}?"
    return f"Choose from {listing(by_lower.values(), most=12)}."


def check_choice(name: str, value: object, options: Collection[str]) -> None:
    """Refuse a value that isn't one of the named options."""
    if not isinstance(value, str) or value not in options:
        raise InputError(f"`{name}` must be one of {listing(options, most=20)}, not {value!r}.")


def check_count(name: str, value: object, least: int = 1) -> int:
    """Return a whole number of at least `least`, and refuse anything else."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"`{name}` must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f"This needs the {module!r} package. Install it with `pip install {package}`, "
            f'or with the extra: `pip install "scquorum[{extra}]"`.'
        ) from error
