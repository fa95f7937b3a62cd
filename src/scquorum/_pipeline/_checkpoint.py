"""A folder of finished runs, tied to the data and parameters that made them."""

import inspect
import json
import sys
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import asdict, fields, is_dataclass, replace
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import sparse

from scquorum._utils import InputError, listing
from scquorum.stability import Notes, Run


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _is_installed(item: Any) -> bool:
    """Tell a library's module, function or class, which is known by its name, from the user's own."""
    package = (item.__name__ if isinstance(item, ModuleType) else item.__module__ or "").partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package in {"scquorum", *sys.stdlib_module_names} or "-packages" in file


def _reads(scope: Mapping[str, Any], names: set[str], outer: tuple[ModuleType, ...] = ()) -> dict[str, Any]:
    """Return what code that uses these names finds in a scope, and in the user's own modules there."""
    found = {name: scope[name] for name in names if name in scope}
    for name, value in found.items():
        if isinstance(value, ModuleType) and value not in outer and not _is_installed(value):
            found[name] = _reads(vars(value), names, (*outer, value))
    return found


def _content(value: Any, inside: tuple[Any, ...] = ()) -> Any:
    """Reduce data, estimators and functions to what they hold, which is the same in another process."""
    if value is None or isinstance(value, bool | int | float | str | bytes | range | Path | np.generic):
        return repr(value)
    if any(value is outer for outer in inside):
        return "..."
    of = partial(_content, inside=(*inside, value))
    if isinstance(value, np.ndarray):
        return of(value.tolist()) if value.dtype == object else joblib.hash(np.ascontiguousarray(value))
    if sparse.issparse(value):
        rows = value.tocsr()
        return of([rows.shape, rows.data, rows.indices, rows.indptr])
    if isinstance(value, pd.DataFrame | pd.Series | pd.Index):
        return of([list(getattr(value, "columns", [])), pd.util.hash_pandas_object(value).to_numpy()])
    if isinstance(value, Mapping):
        return sorted((str(key), repr(of(item))) for key, item in value.items())
    if isinstance(value, list | tuple):
        return [of(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(repr(of(item)) for item in value)
    if isinstance(value, partial):
        return of([value.func, value.args, value.keywords])
    if isinstance(value, MethodType):
        return of([value.__func__, value.__self__])
    if isinstance(value, CodeType):
        return of([value.co_code, value.co_consts, value.co_names])
    if isinstance(value, FunctionType):
        if _is_installed(value):
            return f"{value.__module__}.{value.__qualname__}"
        code = value.__code__
        cells = {name: cell.cell_contents for name, cell in zip(code.co_freevars, value.__closure__ or (), strict=True)}
        reads = _reads({**value.__globals__, **cells}, _names(code) | set(cells))
        return of([code, value.__defaults__, value.__kwdefaults__, reads])
    if isinstance(value, type):
        members = [member for base in value.__mro__ if not _is_installed(base) for member in vars(base).values()]
        # scikit-learn wraps a transformer's methods, and Python its static ones.
        functions = map(inspect.unwrap, filter(callable, members))
        return value.__name__, of([function for function in functions if isinstance(function, FunctionType)])
    kind = getattr(value, "__name__", None), of(type(value))
    if hasattr(value, "get_params"):
        return kind, of(value.get_params(deep=False))
    if is_dataclass(value):
        return kind, of([getattr(value, field.name) for field in fields(value)])
    if _is_installed(type(value)) and not isinstance(value, SimpleNamespace | Namespace):
        return kind
    return kind, of(getattr(value, "__dict__", None))


class Checkpoint:
    """Finished runs on disk. `identity` is everything that they depend on."""

    def __init__(self, folder: str | Path, identity: Mapping[str, Any]) -> None:
        self.folder = Path(folder).expanduser()
        manifest = self.folder / "checkpoint.json"
        hashes = {name: joblib.hash(repr(_content(value))) for name, value in identity.items()}
        if manifest.exists():
            old = json.loads(manifest.read_text())
            if changed := [name for name in hashes if hashes[name] != old.get(name)]:
                raise InputError(
                    f"The checkpoint in {str(folder)!r} was made with other data or parameters: {listing(changed)} "
                    "changed. Repeat the original call, or pass another folder."
                )
        elif self.folder.is_file() or any(self.folder.glob("[!.]*")):
            raise InputError(f"{str(folder)!r} holds something else than a checkpoint. Pass a new or empty folder.")
        else:
            self.folder.mkdir(parents=True, exist_ok=True)
            manifest.write_text(json.dumps(hashes, indent=1))

    def load(self, name: str) -> Run | None:
        """Return the run saved under `name`, if there is one."""
        if not (path := self.folder / f"{name}.npz").exists():
            return None
        with np.load(path) as file:
            rest = json.loads(file["rest"].item())
            return Run(**{**rest, "labels": file["labels"], "notes": Notes(**rest["notes"])})

    def save(self, name: str, run: Run) -> None:
        """Save a run whole or not at all."""
        rest = json.dumps({**asdict(replace(run, labels=np.empty(0))), "labels": None}).encode()
        np.savez(unfinished := self.folder / f"{name}.part.npz", labels=run.labels, rest=rest)
        unfinished.replace(self.folder / f"{name}.npz")
