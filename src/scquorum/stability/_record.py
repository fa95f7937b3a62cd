"""Letting a pipeline report values from inside a run."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from scquorum._utils import InputError

from ._run import Notes

_current: ContextVar[tuple[Notes, Mapping[str, int]] | None] = ContextVar("run", default=None)


@contextmanager
def recording(notes: Notes, n_features: Mapping[str, int]) -> Iterator[None]:
    """Send calls of `record` to `notes`. `n_features` is the width of each modality."""
    token = _current.set((notes, n_features))
    try:
        yield
    finally:
        _current.reset(token)


def _as_json_value(item: Any) -> Any:
    """Stand in for what JSON can't hold: an array becomes a list, and any other object its `repr`."""
    if hasattr(item, "tolist"):
        return item.tolist()
    return repr(item)


def plain(value: Any) -> bool | int | float | str | None:
    """Return a number or text as it is, and anything else as JSON text."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    return json.dumps(value, default=_as_json_value)


def record(**values: Any) -> None:
    """Keep values with the current run of :func:`scquorum.tl.stability`. Outside such a run, do nothing.

    Parameters
    ----------
    **values
        Each becomes a column of `get.stability(data).runs`. Lists and arrays are kept as JSON text. `features` is
        special: it gives the names of the selected features, as `{modality: names}` for a MuData.

    Examples
    --------
    >>> import scquorum as scq
    >>> def pipeline(adata):
    ...     cut = adata.X[:, 0].mean()
    ...     scq.record(cut=cut, features=["marker0"])
    ...     return adata.X[:, 0] > cut
    >>> adata = scq.datasets.simulate(200)
    >>> scq.tl.stability(adata, pipeline, n_resamples=3)
    >>> scq.get.stability(adata).runs["cut"].nunique()
    3
    """
    current = _current.get()
    if current is None:
        return
    notes, n_features = current

    # `features=200` is a count and not a list of names, so it is kept like any other value.
    if isinstance(values.get("features"), Iterable):
        _record_features(values.pop("features"), notes, n_features)
    for name, value in values.items():
        notes.recorded[name] = plain(value)


def _record_features(features: Any, notes: Notes, n_features: Mapping[str, int]) -> None:
    """Note the names that a pipeline says it selected, in place of any selection noted before."""
    if not isinstance(features, Mapping):
        features = {"": features}
    n_in_all_modalities = sum(n_features.values())

    for modality, chosen in features.items():
        if isinstance(chosen, str):
            chosen = [chosen]
        names = np.array(list(chosen))
        if names.dtype == bool:
            raise InputError("`record(features=...)` takes names, such as `adata.var_names[mask]`, not a mask.")
        without_repeats = dict.fromkeys(str(name) for name in names)
        notes.selected[modality] = list(without_repeats)
        notes.n_candidates[modality] = n_features.get(modality, n_in_all_modalities)
