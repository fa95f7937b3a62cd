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
from scquorum.stability import Notes, Run, frozen_arm, plain

from ._job import Job
from ._snapshot import Snapshot
from ._steps import EstimatorStep, Step, embeddings, step_names

_N_PROBED = 50


def check_steps(argument: str, names: Sequence[str], options: Sequence[str]) -> None:
    """Refuse the name of a step that can't be frozen."""
    for name in names:
        if name not in options:
            hint = suggest(name, options) if options else "Give the pipeline as a list of named steps."
            raise InputError(f"`{argument}`: {name!r} isn't one of the steps before the last. {hint}")


def _has_new_graph(data: Data, start: Snapshot) -> bool:
    for name, part in {"": data, **modalities(data)}.items():
        old = start.parts.get(name, start)
        is_square = sparse.issparse(part.X) and part.n_obs == part.n_vars != len(old.var)
        if is_square or set(part.obsp) - set(old.slots["obsp"]):
            return True
    return False


def _take(matrix: Any, rows: np.ndarray) -> np.ndarray:
    """Return rows of a layer or an `obsm` entry, which may hold text or have more axes, as a dense matrix."""
    return Rows(matrix).take(rows) if sparse.issparse(matrix) else np.asarray(matrix)[rows].reshape(len(rows), -1)


def _check_reads(step: EstimatorStep, data: Data, rows: np.ndarray, start: Snapshot) -> None:
    """Refuse a first estimator that would pass over what the functions before it made."""

    def is_new(now: Any, old: Any, columns: Any = slice(None)) -> bool:
        if now is None or old is None:
            return now is not old
        probe = np.linspace(0, len(rows) - 1, _N_PROBED).astype(int)
        return not pd.DataFrame(_take(now, probe)).equals(pd.DataFrame(_take(old, rows[probe])[:, columns]))

    if step.use_rep is not None or is_mudata(data) or step.representation(data) is not None:
        return
    ignored = [f"obsm[{key!r}]" for key in embeddings(data) if is_new(data.obsm[key], start.slots["obsm"].get(key))]
    if step.layer in start.slots["layers"] and step.layer in data.layers and start.var.index.is_unique:
        columns = start.var.index.get_indexer(data.var_names)
        is_untouched = not is_new(data.layers[step.layer], start.slots["layers"][step.layer], columns)
        ignored += ["X"] * (is_untouched and is_new(data.X, start.X, columns))
    if ignored:
        raise InputError(
            f"Earlier steps made {' and '.join(ignored)}, but step {step.name!r} would read {step.read(data)[2]}. "
            "`layer` and `mask_var` are for the estimator alone, so to start from a layer or from some markers, choose "
            'them in the first step. Or name what to read with `use_rep`, which is "X" for the markers.'
        )


def make_arms(job: Job, freeze_through: Sequence[str]) -> tuple[Run, dict[str, Job]]:
    """Run the pipeline on all data. Return that run, and the arms, which start from the states that it passed."""
    names, final = step_names(job.steps), job.steps[-1]
    tune = names[-2] if len(names) > len(job.steps) else None
    frozen: dict[str | None, Job] = {None: job, tune: job}
    without_graph: list[str] = []
    first_estimator = next((step for step in job.steps if isinstance(step, EstimatorStep)), None)

    def after_step(step: Step, data: Data, rows: np.ndarray, notes: Notes) -> None:
        rest = job.steps[names.index(step.name) + 1 :]
        if first_estimator and rest[0] is first_estimator:
            _check_reads(first_estimator, data, rows, job.state)
        wanted = [name for name in (step.name, tune if len(rest) == 1 else None) if name in freeze_through]
        if not _has_new_graph(data, job.state):
            without_graph.append(step.name)
        elif wanted and job.draws.perturbs:
            cure = f"Freeze through {without_graph[-1]!r} instead" if without_graph else "Make it in a later step"
            raise InputError(
                f"`freeze_through`: after {wanted[0]!r} the data holds a neighbour graph. Rows cut from it would be a "
                f"thinned graph, not the graph of a resample. {cure}, or delete the graph once it has been used."
            )
        if wanted:
            state, notes = Snapshot.of(data).take(np.arange(len(rows))), replace(deepcopy(notes), estimates={})
            frozen.update(dict.fromkeys(wanted, replace(job, state=state, rows=rows, steps=rest, notes=notes)))

    reference = job.on_all_data(after_step)
    if tune in freeze_through and isinstance(final, EstimatorStep):
        chosen = reference.notes.tuned[f"{final.name}.{final.estimator.param}"]
        value = next(value for value in final.estimator.values if plain(value) == chosen)
        frozen[tune] = replace(frozen[tune], steps=[final.pinned(value)])
    return reference, {frozen_arm(name): frozen[name] for name in [None, *freeze_through]}
