"""From the data, a pipeline and a design to the job of the refit arm."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata.utils import make_index_unique

from scquorum._adata import (
    Data,
    check_matched,
    group_codes,
    is_mudata,
    modalities,
    obs_column,
    orientation,
    read_features,
)
from scquorum._utils import InputError
from scquorum.stability import Draws

from ._design import Design, EstimatorInput
from ._job import Job
from ._refining import StoredStep
from ._steps import EstimatorStep, Step, as_steps, check_assigns
from ._stored import stored_step
from ._strip import strip

_LEAST_OBSERVATIONS = 3


def prepare(data: Data, pipeline: Any, inputs: EstimatorInput, design: Design) -> Job:
    """Check everything that can be checked before a run, and return the refit arm."""
    if data.n_obs < _LEAST_OBSERVATIONS:
        raise InputError(f"Resampling needs at least {_LEAST_OBSERVATIONS} observations. {orientation(data)}")
    if is_mudata(data):
        check_matched(data)
    steps = _steps(data, pipeline, inputs)
    evaluation = _evaluation_set(data, design)
    if evaluation is not None:
        check_assigns(steps)
        if isinstance(steps[0], StoredStep) and (steps[0].refinements or steps[0].naming):
            raise InputError('Cuts, subclusterings and names have no rule for other cells. Use `compare="overlap"`.')
    draws = _draws(data, design, evaluation)

    sample_key = getattr(steps[-1], "sample_key", None)
    keep = [*design.keep, *_named_input(steps[0])]
    state, stripped = strip(data, keep, needed=[design.unit_key, design.strata_key, sample_key])
    if isinstance(steps[0], StoredStep):
        state = replace(state, obs=state.obs.assign(**steps[0].guides))
    if state.obs.index.has_duplicates:
        state = replace(state, obs=state.obs.set_axis(make_index_unique(state.obs.index)))

    for position, step in enumerate(steps):
        if isinstance(step, EstimatorStep):
            steps[position] = replace(step, given=frozenset(state.slots["obsm"]))
    return Job(
        state=state,
        rows=np.arange(data.n_obs),
        steps=steps,
        draws=draws,
        vary_seed=design.vary_seed,
        id_keys=_id_keys(design.unit_key, sample_key),
        evaluation=evaluation,
        n_features={name: part.n_vars for name, part in modalities(data).items()},
        stripped=stripped,
    )


def _steps(data: Data, pipeline: Any, inputs: EstimatorInput) -> list[Step]:
    """Return the steps, with the first estimator told what to read and the last told of the samples."""
    steps: list[Step]
    estimators: dict[int, EstimatorStep] = {}
    if isinstance(pipeline, str):
        steps = [stored_step(data, pipeline)]
    else:
        steps = as_steps(pipeline)
        estimators = {position: step for position, step in enumerate(steps) if isinstance(step, EstimatorStep)}
    if not estimators:
        for name, value in inputs.params.items():
            if value is not None:
                raise InputError(
                    f"`{name}` is for scikit-learn estimators. A function or a stored result chooses its own input."
                )
        return steps

    first, last = min(estimators), max(estimators)
    source: dict[str, Any] = {"layer": inputs.layer, "use_rep": inputs.use_rep, "mask_var": inputs.mask_var}
    if first == 0:
        read_features(data, **source)  # refuses a wrong choice, and logs the channels that are left out
    estimators[first] = replace(estimators[first], **source)
    if inputs.sample_key is not None:
        _codes(data, inputs.sample_key, "sample_key")
        estimators[last] = replace(estimators[last], sample_key=inputs.sample_key)
    return [estimators.get(position, step) for position, step in enumerate(steps)]


def _named_input(first: Step) -> list[str]:
    """Return the derived state that the first step is told to read, which no earlier step can have made."""
    if not isinstance(first, EstimatorStep):
        return []
    return [name for name in (first.use_rep, first.mask_var) if isinstance(name, str) and name != "X"]


def _evaluation_set(data: Data, design: Design) -> np.ndarray | None:
    """Return the mask of the rows that every fitted pipeline labels, if runs are compared that way."""
    is_assigning = design.compare == "assign"
    if design.evaluation_key is None:
        return np.ones(data.n_obs, dtype=bool) if is_assigning else None
    column = obs_column(data, design.evaluation_key, "evaluation_key")
    marks_some_rows = pd.api.types.is_bool_dtype(column) and column.nunique(dropna=False) == 2
    if not (is_assigning and marks_some_rows):
        raise InputError(
            '`evaluation_key` needs `compare="assign"` and a boolean column that marks some rows, not all.'
        )
    return column.to_numpy(dtype=bool)


def _draws(data: Data, design: Design, evaluation: np.ndarray | None) -> Draws:
    units = np.arange(data.n_obs, dtype=np.int32)
    if design.unit_key is not None:
        units = _codes(data, design.unit_key, "unit_key")
    strata = np.zeros(data.n_obs, dtype=np.int8)
    if design.strata_key is not None:
        strata = _codes(data, design.strata_key, "strata_key")
    may_be_drawn = np.ones(data.n_obs, dtype=bool)
    if evaluation is not None and design.evaluation_key is not None:
        may_be_drawn = ~evaluation
    return Draws(design.resampler, design.rng, units, strata, may_be_drawn)


def _codes(data: Data, key: str, argument: str) -> np.ndarray:
    if isinstance(key, str) and key not in data.obs:
        _refuse_misplaced(data, key, argument)
    codes, _ = group_codes(data, key, argument)
    return codes


def _refuse_misplaced(data: Data, key: str, argument: str) -> None:
    """Say where a column is that `obs` lacks, if it is nearby."""
    if key in data.var:
        raise InputError(f"`{argument}`: {key!r} is a column of `var`, not of `obs`. {orientation(data)}")
    for name, part in modalities(data).items():
        own = key.removeprefix(f"{name}:")
        if own in part.obs:
            raise InputError(
                f"`{argument}`: {own!r} is a column of the modality {name!r}, not of the MuData. Copy it with "
                f"`mdata.obs[{key!r}] = mdata[{name!r}].obs[{own!r}]`."
            )


def _id_keys(unit_key: str | None, sample_key: str | None) -> list[str]:
    """Return the columns in which the copies of a unit that is drawn twice need names of their own."""
    if unit_key is None:
        return []
    names = [key for key in (unit_key, sample_key) if key]
    # A column that a MuData pulled from a modality has no prefix there.
    return names + [key.split(":", 1)[1] for key in names if ":" in key]
