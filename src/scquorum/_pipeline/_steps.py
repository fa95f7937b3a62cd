"""Functions, estimators and lists of them as one kind of step."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from scquorum._adata import Data, MaskVar, is_mudata, matrix_of, read_features, selected_positions
from scquorum._channels import MAX_CHANNELS
from scquorum._utils import InputError, listing, seed_estimator
from scquorum.cluster import SelectK, fit_labels
from scquorum.stability import Notes

from ._notes import note_estimator, watching
from ._outputs import as_data

_SEED_NAMES = ("rng", "random_state")


def embeddings(data: Data) -> list[str]:
    """Return the keys of `obsm`, less the masks that a MuData keeps there."""
    return [key for key in data.obsm if key not in getattr(data, "mod", ())]


@dataclass(frozen=True)
class FunctionStep:
    """A function of the data."""

    name: str
    function: Callable[..., Any]

    @property
    def seed_name(self) -> str | None:
        """The argument through which the step takes a seed, unless the user has bound one."""
        if isinstance(self.function, partial) and set(self.function.keywords) & set(_SEED_NAMES):
            return None
        return next((name for name in _SEED_NAMES if name in inspect.signature(self.function).parameters), None)

    def run(self, data: Data, seed: int, notes: Notes, *, last: bool) -> tuple[Any, None]:
        """Return what the function returns, and no fitted model."""
        with watching(data, self.name, notes) as outputs:
            outputs.append(self.function(data, **({self.seed_name: seed} if self.seed_name else {})))
        return outputs[0], None


@dataclass(frozen=True)
class EstimatorStep:
    """A scikit-learn transformer or clusterer, and the matrix that it reads."""

    name: str
    estimator: Any
    layer: str | None = None
    use_rep: str | None = None
    mask_var: MaskVar = None
    sample_key: str | None = None
    #: `obsm` entries that were there before the first step.
    given: frozenset[str] = frozenset()
    #: The seed of the run on all data, where it repeats a stored result.
    stored_seed: int | None = None

    @property
    def seed_name(self) -> str | None:
        """The first seed parameter that the user has left unset."""
        before = self.estimator.get_params()
        after = seed_estimator(clone(self.estimator), 0).get_params()
        return next((name for name, value in before.items() if value is None and after[name] is not None), None)

    def representation(self, data: Data) -> str | None:
        """Return the `obsm` key to read, if any. Unless the user has chosen, it is the last that a step made."""
        if self.use_rep is not None or self.layer is not None or self.mask_var is not None:
            return self.use_rep
        return next((key for key in reversed(embeddings(data)) if key not in self.given), None)

    def read(self, data: Data) -> tuple[Any, np.ndarray, str]:
        """Return the matrix, its column names and its description."""
        rep = self.representation(data)
        if rep not in (None, "X") or is_mudata(data):
            names = np.array(read_features(data, use_rep=rep).names, dtype=object)
            X, source = data.obsm[rep], f"obsm[{rep!r}]"
        else:
            positions, X = selected_positions(data.var, self.mask_var), matrix_of(data, self.layer)
            X = X if np.array_equal(positions, range(data.n_vars)) else X[:, positions]
            names = data.var_names[positions].to_numpy(object)
            source = "X" if self.layer is None else f"layers[{self.layer!r}]"
        # A narrow sparse matrix is made dense, so that it gives the very labels of a dense one.
        if not sparse.issparse(X):
            X = np.ascontiguousarray(X)
        elif len(names) <= MAX_CHANNELS or not get_tags(self.estimator).input_tags.sparse:
            X = X.toarray(order="C")
        return X, names, f"{len(names):,} columns of {source}"

    def run(self, data: Data, seed: int, notes: Notes, *, last: bool) -> tuple[Any, Any]:
        """Return the labels or the transformed data, and the fitted estimator."""
        X, names, notes.inputs[self.name] = self.read(data)
        fitted = seed_estimator(clone(self.estimator), seed)
        if last:
            output: Any = np.asarray(fit_labels(fitted, X, data.obs[self.sample_key] if self.sample_key else None))
        else:
            output = _transformed(fitted, fitted.fit_transform(X), data, names)
        note_estimator(fitted, names, self.name, notes, last=last)
        return output, fitted

    def apply(self, fitted: Any, data: Data, *, last: bool) -> Any:
        """Pass other observations through the fitted estimator."""
        X, names, _ = self.read(data)
        return fitted.predict(X) if last else _transformed(fitted, fitted.transform(X), data, names)

    def pinned(self, value: Any) -> "EstimatorStep":
        """Return this `SelectK` step with nothing left to tune."""
        return replace(self, estimator=clone(self.estimator).set_params(values=[value]))


def _transformed(fitted: Any, matrix: Any, data: Data, names: np.ndarray) -> AnnData:
    try:
        return as_data(matrix, data.obs, fitted.get_feature_names_out(names))
    except AttributeError:  # naming its output is optional for a transformer
        return as_data(matrix, data.obs, names if matrix.shape[1] == len(names) else None)


Step = FunctionStep | EstimatorStep


def is_tuned(step: Step) -> bool:
    """Tell whether a step is a `SelectK`."""
    return isinstance(step, EstimatorStep) and isinstance(step.estimator, SelectK)


def _flatten(name: str, action: Any) -> list[Step]:
    if action is None or (isinstance(action, str) and action == "passthrough"):
        return []
    if isinstance(action, Pipeline):
        *first, (_, final) = action.steps
        return [step for inner, item in first for step in _flatten(f"{name}.{inner}", item)] + _flatten(name, final)
    if isinstance(action, type):
        raise InputError(f"A step must be a function or an estimator, not a class. Write `{action.__name__}(...)`.")
    if hasattr(action, "fit") and hasattr(action, "get_params"):
        return [EstimatorStep(name, action)]
    if callable(action):
        return [FunctionStep(name, action)]
    raise InputError(f"Step {name!r} must be a function of the data or a scikit-learn estimator, not {action!r}.")


def as_steps(pipeline: Any) -> list[Step]:
    """Turn any kind of pipeline into a list of steps."""
    if isinstance(pipeline, Pipeline):
        pipeline = pipeline.steps
    elif isinstance(pipeline, Mapping):
        pipeline = list(pipeline.items())
    elif not isinstance(pipeline, list | tuple):
        name = type(pipeline).__name__.lower() if hasattr(pipeline, "fit") else getattr(pipeline, "__name__", "")
        pipeline = [(name if name.isidentifier() else "pipeline", pipeline)]
    if not all(isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], str) for pair in pipeline):
        raise InputError('A list of steps must hold pairs such as `("scale", sc.pp.scale)`.')
    steps = [step for name, action in pipeline for step in _flatten(name, action)]
    names = pd.Index(step_names(steps) if steps else [])
    if names.empty or names.has_duplicates:
        raise InputError(f"A pipeline needs one or more steps, each with its own name, not [{listing(names)}].")
    return steps


def step_names(steps: list[Step]) -> list[str]:
    """Name the steps, counting a final `SelectK` as two."""
    names = [step.name for step in steps]
    return [*names[:-1], f"{names[-1]}.tune", names[-1]] if is_tuned(steps[-1]) else names


def check_assigns(steps: list[Step]) -> None:
    """Refuse a pipeline that can't label observations that it wasn't fitted on."""
    for step in steps:
        method = "predict" if step is steps[-1] else "transform"
        if not (isinstance(step, EstimatorStep) and hasattr(step.estimator, method)):
            raise InputError(
                f'`compare="assign"` needs an assignment rule, but step {step.name!r} has no `{method}` method to '
                'apply what it learned to other observations. Use `compare="overlap"`, or estimators for all steps.'
            )
