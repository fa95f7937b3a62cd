"""Checking the design of an assessment before any work, and putting it into words after."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata.utils import make_index_unique

from scquorum._adata import (
    Data,
    check_matched,
    features_of,
    group_codes,
    is_mudata,
    modalities,
    obs_column,
    orientation,
    read_features,
)
from scquorum._utils import InputError, as_seed, encode
from scquorum.metrics import ari, contingency
from scquorum.stability import Bootstrap, Draws, Run, Subsample

from ._job import Job
from ._snapshot import Snapshot
from ._steps import EstimatorStep, Step, as_steps, check_assigns, is_tuned, step_names
from ._stored import rebuild
from ._strip import strip


def _stored_step(data: Data, key: str) -> EstimatorStep:
    """Return the step that repeats a `tl.geowave` result, with its seed freed so that runs can vary it."""
    estimator, params, sample_key = rebuild(data, key)
    features, seed = features_of(data, params), as_seed(estimator.random_state)
    estimator.set_params(random_state=None)
    markers = None if features.use_rep else features.names
    return EstimatorStep(key, estimator, features.layer, features.use_rep, markers, sample_key, stored_seed=seed)


def _steps(data: Data, pipeline: Any, inputs: dict[str, Any]) -> list[Step]:
    chosen = [name for name, value in inputs.items() if value is not None]
    steps: list[Step] = [_stored_step(data, pipeline)] if isinstance(pipeline, str) else as_steps(pipeline)
    estimators = [i for i, step in enumerate(steps) if isinstance(step, EstimatorStep)]
    if chosen and (isinstance(pipeline, str) or not estimators):
        raise InputError(
            f"`{chosen[0]}` is for scikit-learn estimators. A function or a stored result chooses its own input."
        )
    if isinstance(pipeline, str) or not estimators:
        return steps
    source = {name: inputs[name] for name in ("layer", "use_rep", "mask_var")}
    if estimators[0] == 0:
        read_features(data, **source)  # refuses a wrong choice, and logs the channels that are left out
    steps[estimators[0]] = replace(steps[estimators[0]], **source)
    if inputs["sample_key"] is not None:
        _codes(data, inputs["sample_key"], "sample_key")
        steps[estimators[-1]] = replace(steps[estimators[-1]], sample_key=inputs["sample_key"])
    return steps


def _codes(data: Data, key: str, argument: str) -> np.ndarray:
    if isinstance(key, str) and key not in data.obs and key in data.var:
        raise InputError(f"`{argument}`: {key!r} is a column of `var`, not of `obs`. {orientation(data)}")
    if isinstance(key, str) and key not in data.obs:
        for name, part in modalities(data).items():
            if (own := key.removeprefix(f"{name}:")) in part.obs:
                raise InputError(
                    f"`{argument}`: {own!r} is a column of the modality {name!r}, not of the MuData. Copy it with "
                    f"`mdata.obs[{key!r}] = mdata[{name!r}].obs[{own!r}]`."
                )
    return group_codes(data, key, argument)[0]


def _evaluation(data: Data, compare: str, key: str | None) -> np.ndarray | None:
    if key is None:
        return np.ones(data.n_obs, dtype=bool) if compare == "assign" else None
    column = obs_column(data, key, "evaluation_key")
    if compare != "assign" or not pd.api.types.is_bool_dtype(column) or column.nunique(dropna=False) != 2:
        raise InputError(
            '`evaluation_key` needs `compare="assign"` and a boolean column that marks some rows, not all.'
        )
    return column.to_numpy(dtype=bool)


def prepare(
    data: Data,
    pipeline: Any,
    inputs: dict[str, Any],
    *,
    resampler: Subsample | Bootstrap,
    unit_key: str | None,
    strata_key: str | None,
    vary_seed: bool,
    compare: str,
    evaluation_key: str | None,
    keep: list[str],
    rng: int,
) -> Job:
    """Return the refit arm."""
    if (n := data.n_obs) < 3:
        raise InputError(f"Resampling needs at least 3 observations. {orientation(data)}")
    if is_mudata(data):
        check_matched(data)
    steps = _steps(data, pipeline, inputs)
    if (evaluation := _evaluation(data, compare, evaluation_key)) is not None:
        check_assigns(steps)
    units = np.arange(n, dtype=np.int32) if unit_key is None else _codes(data, unit_key, "unit_key")
    strata = np.zeros(n, dtype=np.int8) if strata_key is None else _codes(data, strata_key, "strata_key")
    pool = np.ones(n, dtype=bool) if evaluation is None or evaluation_key is None else ~evaluation
    draws = Draws(resampler, rng, units, strata, pool)

    # What the first step is told to read can't have been made by an earlier one.
    reads = [getattr(steps[0], name, None) for name in ("use_rep", "mask_var")]
    keep = [*keep, *(name for name in reads if isinstance(name, str) and name != "X")]
    sample_key = getattr(steps[-1], "sample_key", None)
    state, removed, kept = strip(Snapshot.of(data), keep, [unit_key, strata_key, sample_key])
    if state.obs.index.has_duplicates:
        state = replace(state, obs=state.obs.set_axis(make_index_unique(state.obs.index)))
    given = frozenset(state.slots["obsm"])
    steps = [replace(step, given=given) if isinstance(step, EstimatorStep) else step for step in steps]
    # A column that a MuData pulled from a modality has no prefix there.
    id_keys = [name for key in (unit_key, sample_key) if key and unit_key for name in {key, key.split(":", 1)[-1]}]
    n_features = {name: part.n_vars for name, part in modalities(data).items()}
    return Job(state, np.arange(n), steps, draws, vary_seed, id_keys, evaluation, n_features, removed, kept)


def _tuning_rule(step: EstimatorStep) -> str:
    search = step.estimator
    criterion = getattr(search.criterion, "__name__", search.criterion)
    return f"{search.param} chosen from {', '.join(map(str, search.values))} by {criterion}"


def describe_design(data: Data, pipeline: Any, job: Job, reference: Run) -> dict[str, Any]:
    """Return the facts about the design that the parameters don't give."""
    final, resampler = job.steps[-1], job.draws.resampler
    stored = encode(data.obs[pipeline])[0] if isinstance(pipeline, str) and pipeline in data.obs else None
    return {
        "ari_stored": None if stored is None else ari(contingency(stored, reference.labels)),
        "steps": step_names(job.steps),
        "definitions": [_definition(step) for step in job.steps],
        "seeded": [step.name for step in job.steps if step.seed_name],
        "tuning": _tuning_rule(final) if isinstance(final, EstimatorStep) and is_tuned(final) else None,
        "inputs": [f"{name} read {source}" for name, source in reference.notes.inputs.items()][:1],
        "fraction": getattr(resampler, "fraction", None),
        "n_units": sum(map(len, job.draws.strata)),
        "n_drawn": int(job.draws.of_units(0).sum()),
        "n_evaluated": None if job.evaluation is None else int(job.evaluation.sum()),
        "lacking": [
            f"{data.n_obs - m.n_obs:,} lack {name}" for name, m in modalities(data).items() if m.n_obs < data.n_obs
        ],
        "removed": job.removed,
        "kept": job.kept,
    }


def _definition(step: Step) -> str:
    if isinstance(step, EstimatorStep):
        return " ".join(repr(step.estimator).split())
    function = getattr(step.function, "func", step.function)
    options = ", ".join(f"{name}={value!r:.80}" for name, value in getattr(step.function, "keywords", {}).items())
    return f"{getattr(function, '__name__', type(function).__name__)}({options})"
