"""The arms of an assessment: all steps refit, or some frozen."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from scquorum._adata import Data, is_mudata, modalities
from scquorum._rows import Rows
from scquorum._utils import InputError, suggest
from scquorum.stability import REFIT, Notes, Run, frozen_arm, plain

from ._design import Design, as_names
from ._job import Fork, Job
from ._raw import check_not_linear_in_raw
from ._snapshot import Snapshot
from ._steps import EstimatorStep, Step, embeddings, step_names, tuning_name

_N_PROBED = 50


def steps_to_freeze(fork: Fork, design: Design) -> list[str]:
    """Return the names of the steps after which an arm starts, in their order."""
    steps = fork.job.steps
    names = step_names(steps)
    may_freeze, may_precede_null = names[:-1], [step.name for step in steps[:-1]]
    if len(fork.shared) < len(steps):
        may_freeze = may_precede_null = [step.name for step in fork.shared]
    _check_names("freeze_through", design.freeze_through, may_freeze)
    _check_names("null_after", as_names(design.null_after), may_precede_null)
    return [name for name in names if name in design.freeze_through or name == design.null_after]


def _check_names(argument: str, names: Sequence[str], options: Sequence[str]) -> None:
    for name in names:
        if name not in options:
            hint = suggest(name, options) if options else "Give the pipeline as a list of named steps."
            raise InputError(f"`{argument}`: {name!r} isn't one of the steps before the last. {hint}")


def make_arms(fork: Fork, freeze_through: Sequence[str]) -> tuple[list[Run], dict[str, Fork]]:
    """Run each pipeline on all data. Return those runs, and the arms, which start from the states that they passed."""
    job = fork.job
    freezer = _Freezer(job, freeze_through)
    references = fork.on_all_data(freezer.after_step)

    arms = {REFIT: fork}
    for name in freeze_through:
        # The tuning of a pipeline's only step has no state before it.
        arm = freezer.frozen.get(name, job)
        if name == tuning_name(job.steps):
            arm = replace(arm, steps=[_pinned(job.steps[-1], references[0])])
        arms[frozen_arm(name)] = replace(fork, job=arm)
    return references, arms


def _pinned(step: Step, reference: Run) -> Step:
    """Return a `SelectK` step that has only the value which it chose on all data."""
    assert isinstance(step, EstimatorStep)
    chosen = reference.notes.tuned[f"{step.name}.{step.estimator.param}"]
    return step.pinned(next(value for value in step.estimator.values if plain(value) == chosen))


class _Freezer:
    """Watches the run on all data, and keeps the state after each step that is to be frozen."""

    def __init__(self, job: Job, freeze_through: Sequence[str]) -> None:
        self.frozen: dict[str, Job] = {}
        self._job = job
        self._freeze_through = freeze_through
        self._last_without_graph: str | None = None

    def after_step(self, step: Step, data: Data, rows: np.ndarray, notes: Notes) -> None:
        job = self._job
        n_done = [other.name for other in job.steps].index(step.name) + 1
        remaining = job.steps[n_done:]
        has_run_estimator = any(isinstance(other, EstimatorStep) for other in job.steps[:n_done])
        if isinstance(remaining[0], EstimatorStep) and not has_run_estimator:
            _check_reads(remaining[0], data, rows, job.state)
            if remaining[0].must_be_ready:
                check_not_linear_in_raw(remaining[0], data, rows, job.state)

        # Freezing the tuning starts from the same state as freezing the step before it.
        names = [step.name, tuning_name(job.steps)] if len(remaining) == 1 else [step.name]
        wanted = [name for name in self._freeze_through if name in names]
        if not _has_new_graph(data, job.state):
            self._last_without_graph = step.name
        elif wanted and job.draws.perturbs:
            self._refuse_graph(wanted[0])
        if not wanted:
            return

        state = Snapshot.of(data).take(np.arange(len(rows)))  # a copy, since later steps change the data
        frozen_notes = replace(deepcopy(notes), estimates={})
        for name in wanted:
            self.frozen[name] = replace(job, state=state, rows=rows, steps=remaining, notes=frozen_notes)

    def _refuse_graph(self, name: str) -> None:
        cure = "Make it in a later step"
        if self._last_without_graph is not None:
            cure = f"Freeze through {self._last_without_graph!r} instead"
        raise InputError(
            f"`freeze_through`: after {name!r} the data holds a neighbour graph. Rows cut from it would be a "
            f"thinned graph, not the graph of a resample. {cure}, or delete the graph once it has been used."
        )


def _has_new_graph(data: Data, start: Snapshot) -> bool:
    for name, part in {"": data, **modalities(data)}.items():
        old = start.parts.get(name, start)
        if set(part.obsp) - set(old.slots["obsp"]):
            return True
        # A transformer such as `KNeighborsTransformer` returns its graph as the matrix.
        is_square = sparse.issparse(part.X) and part.n_obs == part.n_vars
        if is_square and part.n_vars != len(old.var):
            return True
    return False


def _check_reads(step: EstimatorStep, data: Data, rows: np.ndarray, start: Snapshot) -> None:
    """Refuse a first estimator that would pass over what the functions before it made."""
    if step.use_rep is not None or is_mudata(data) or step.representation(data) is not None:
        return
    ignored = []
    for key in embeddings(data):
        if _differs(data.obsm[key], start.slots["obsm"].get(key), rows):
            ignored.append(f"obsm[{key!r}]")
    if _only_x_has_changed(step.layer, data, rows, start):
        ignored.append("X")
    if ignored:
        raise InputError(
            f"Earlier steps made {' and '.join(ignored)}, but step {step.name!r} would read "
            f"{step.read(data).description}. `layer` and `mask_var` are for the estimator alone, so to start from a "
            "layer or from some markers, choose them in the first step. Or name what to read with `use_rep`, which is "
            '"X" for the markers.'
        )


def _only_x_has_changed(layer: str | None, data: Data, rows: np.ndarray, start: Snapshot) -> bool:
    """Tell whether the steps so far have changed `X` and left alone the layer that is to be read."""
    if layer is None or layer not in start.slots["layers"] or layer not in data.layers:
        return False
    if not start.var.index.is_unique:
        return False
    columns = start.var.index.get_indexer(data.var_names)
    if _differs(data.layers[layer], start.slots["layers"][layer], rows, columns):
        return False
    return _differs(data.X, start.X, rows, columns)


def _differs(now: Any, old: Any, rows: np.ndarray, columns: np.ndarray | slice = slice(None)) -> bool:
    """Compare a few rows of a matrix with the same rows and columns of the original."""
    if now is None or old is None:
        return now is not old
    probed = np.linspace(0, len(rows) - 1, _N_PROBED).astype(int)
    new_values = pd.DataFrame(_dense_rows(now, probed))
    old_values = pd.DataFrame(_dense_rows(old, rows[probed])[:, columns])
    return not new_values.equals(old_values)


def _dense_rows(matrix: Any, rows: np.ndarray) -> np.ndarray:
    """Return rows of a layer or an `obsm` entry, which may hold text or have more axes, as a dense matrix."""
    if sparse.issparse(matrix):
        return Rows(matrix).take(rows)
    return np.asarray(matrix)[rows].reshape(len(rows), -1)
