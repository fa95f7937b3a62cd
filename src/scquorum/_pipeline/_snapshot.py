"""An AnnData or MuData taken apart, so that it can be cut by rows, sent to a worker and put together again."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData, settings
from scipy import sparse

from scquorum._adata import Data, is_mudata
from scquorum._utils import count, require

_SLOTS = ("layers", "obsm", "obsp", "varm", "varp", "uns")


def _in_memory(matrix: Any) -> Any:
    for method in ("to_memory", "compute"):
        if hasattr(matrix, method):
            return getattr(matrix, method)()
    return matrix[...] if hasattr(matrix, "chunks") else matrix


def _with_copy_number(names: Any, copies: np.ndarray) -> np.ndarray:
    names, later = np.array(names, dtype=object), np.flatnonzero(copies)
    names[later] += np.array([f"~copy{i}" for i in range(copies.max() + 1)], dtype=object)[copies[later]]
    return names


@dataclass(frozen=True)
class Snapshot:
    """The parts of an object. They are shared with it until `take` copies them."""

    obs: pd.DataFrame
    var: pd.DataFrame
    X: Any
    #: `layers`, `obsm`, `obsp`, `varm`, `varp` and `uns`, each as a dict.
    slots: dict[str, Any]
    raw: tuple[Any, pd.DataFrame] | None
    mods: dict[str, "Snapshot"]

    @classmethod
    def of(cls, data: Data) -> "Snapshot":
        """Take an object apart."""
        data = data.copy() if data.is_view else data
        mods = {name: cls.of(part) for name, part in data.mod.items()} if is_mudata(data) else {}
        # A MuData keeps a mask for each modality in `obsm` and `varm`, and makes them again when it is built.
        slots = {
            slot: {
                key: value if slot == "uns" else _in_memory(value)
                for key, value in (getattr(data, slot) or {}).items()
                if key is not None and (slot == "uns" or key not in mods)
            }
            for slot in _SLOTS
        }
        raw = None if data.raw is None else (data.raw.X, data.raw.var)
        return cls(data.obs, data.var, _in_memory(data.X), slots, raw, mods)

    @property
    def parts(self) -> dict[str, "Snapshot"]:
        """The object itself, named "", and its modalities."""
        return {"": self, **self.mods}

    def take(self, rows: np.ndarray, copies: np.ndarray | None = None, id_keys: Sequence[str] = ()) -> "Snapshot":
        """Copy the given rows, with every modality in the same order.

        Rows whose number in `copies` is above 0 get names of their own, in the index and in the columns `id_keys`.
        """
        copies = np.zeros(len(rows), dtype=np.int8) if copies is None else copies
        obs = self.obs.take(rows)
        if copies.any():
            obs.index = pd.Index(_with_copy_number(obs.index, copies), name=obs.index.name)
            for key in obs.columns.intersection(id_keys):
                obs[key] = pd.Categorical(_with_copy_number(obs[key].astype(str), copies))
        for key in obs.select_dtypes("category"):
            if not count(obs[key].array.codes, len(obs[key].cat.categories)).all():  # pandas sorts to find that out
                obs[key] = obs[key].cat.remove_unused_categories()

        def cut(value: Any) -> Any:
            if isinstance(value, pd.DataFrame):
                return value.take(rows).set_axis(obs.index)
            if isinstance(value := _in_memory(value), np.ndarray):
                return np.asarray(value).take(rows, axis=0)  # a worker's may be a memory map
            return None if value is None else value[rows]

        how: dict[str, Callable[[Any], Any]] = {"layers": cut, "obsm": cut, "obsp": lambda graph: graph[rows][:, rows]}
        slots = {slot: {k: how.get(slot, deepcopy)(v) for k, v in self.slots[slot].items()} for slot in _SLOTS}
        mods = {}
        for name, mod in self.mods.items():
            where = mod.obs.index.get_indexer(self.obs.index)[rows]
            mods[name] = mod.take(where[where >= 0], copies[where >= 0], id_keys)
        raw = self.raw and (cut(self.raw[0]), self.raw[1].copy())
        return Snapshot(obs, self.var.copy(), cut(self.X), slots, raw, mods)

    def build(self) -> Data:
        """Put the object together, without copying."""
        if self.mods:
            mods = {name: mod.build() for name, mod in self.mods.items()}
            parts = {slot: self.slots[slot] for slot in ("obsm", "obsp", "uns")}
            # Once a step has subset a modality's features, the joint `var` is out of date, and is made anew.
            if len(self.var) == sum(mod.n_vars for mod in mods.values()):
                parts.update(var=self.var, varm=self.slots["varm"], varp=self.slots["varp"])
            return require("mudata", "mudata").MuData(mods, obs=self.obs, **parts)
        # The check only warns, and on a million names it takes longer than everything else here.
        with settings.override(check_uniqueness=False):
            adata = AnnData(self.X, obs=self.obs, var=self.var, **self.slots)
        if self.raw is not None:
            adata.raw = AnnData(self.raw[0], obs=self.obs[[]], var=self.raw[1])
        return adata

    def map_matrices(self, function: Callable[[Any, pd.Index], Any]) -> "Snapshot":
        """Replace each numeric matrix of observations by `function(matrix, its row names)`, in a fixed order."""

        def apply(value: Any) -> Any:
            if isinstance(value, pd.DataFrame):
                return pd.DataFrame(apply(value.to_numpy()), value.index, value.columns)
            is_matrix = (isinstance(value, np.ndarray) or sparse.issparse(value)) and value.ndim == 2
            return function(value, self.obs.index) if is_matrix and value.dtype.kind in "biuf" else value

        new = {slot: {key: apply(value) for key, value in self.slots[slot].items()} for slot in ("layers", "obsm")}
        raw = self.raw and (apply(_in_memory(self.raw[0])), self.raw[1])
        mods = {name: mod.map_matrices(function) for name, mod in self.mods.items()}
        return replace(self, X=apply(self.X), slots={**self.slots, **new}, raw=raw, mods=mods)
