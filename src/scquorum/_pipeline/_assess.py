"""An assessment from start to end: the run on all data, the arms, the null data sets and the tables."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scquorum._adata import Data
from scquorum._utils import InputError, as_categorical
from scquorum.stability import NOISE, REFIT, Run, frozen_arm, null_row, null_table, summarise

from ._arms import make_arms, steps_to_freeze
from ._checkpoint import Checkpoint
from ._design import Design, EstimatorInput
from ._job import Job
from ._nulls import Nulls
from ._parallel import run_all
from ._refining import StoredStep
from ._report import describe_design, first_failure, warn_about
from ._setup import prepare

#: These decide how saved runs are compared, not what they are.
_NOT_IN_CHECKPOINT = ("metrics", "min_shared")


@dataclass(frozen=True)
class Assessment:
    """What an assessment found, ready to be stored."""

    #: The design, with the frozen steps in their order.
    design: Design
    #: The labels of the run on all data.
    labels: pd.Categorical
    #: How often each observation kept the company of its cluster.
    score: np.ndarray
    #: Observations x runs.
    run_labels: np.ndarray
    tables: dict[str, Any]


def assess(
    data: Data,
    pipeline: Any,
    inputs: EstimatorInput,
    design: Design,
    *,
    checkpoint: str | Path | None = None,
    n_jobs: int | None = None,
) -> Assessment:
    """Run a pipeline on all data and on each resample, and compare the runs. `data` isn't changed."""
    job = prepare(data, pipeline, inputs, design)
    design = replace(design, freeze_through=steps_to_freeze(job.steps, design))
    saved = _open_checkpoint(checkpoint, job, design)

    reference, jobs = make_arms(job, design.freeze_through)
    if saved is not None:
        saved.confirm(reference)
    # Before the runs, so that data which is too large for a null is refused early.
    nulls = Nulls(jobs[frozen_arm(design.null_after)], design.null) if design.n_null else None
    arms = _run_arms(jobs, design, n_jobs, saved)
    null_rows = [] if nulls is None else _run_nulls(nulls, design, n_jobs, saved)

    counts_units = design.unit_key is not None and design.compare == "overlap"
    features = {name: part.var.index for name, part in job.state.parts.items()}
    tables, run_labels, score = summarise(
        reference, arms, job.draws if counts_units else None, features, design.metrics, design.min_shared
    )
    tables["null"] = null_table(null_rows)
    tables["design"] = describe_design(data, pipeline, job, reference)
    tables["design"]["null"] = None if nulls is None else nulls.kind
    tables |= _nodes_in_reruns(job, arms[REFIT])
    warn_about(reference, arms, tables)
    labels = as_categorical(np.maximum(reference.labels, NOISE))
    if reference.names is not None:
        labels = labels.rename_categories(reference.names)
    return Assessment(design, labels, score, run_labels, tables)


def _nodes_in_reruns(job: Job, runs: list[Run]) -> dict[str, Any]:
    """Return the table of how well each run matched each node of a stored tree, if one was repeated."""
    step = job.steps[0]
    if not isinstance(step, StoredStep) or step.stored_tree is None:
        return {}
    jaccard = np.array([run.notes.node_jaccard for run in runs if not run.error], dtype=np.float32)
    return {"nodes": {"tree": step.stored_tree.result_id, "jaccard": jaccard}}


def _open_checkpoint(folder: str | Path | None, job: Job, design: Design) -> Checkpoint | None:
    if folder is None:
        return None
    params = {name: value for name, value in design.params.items() if name not in _NOT_IN_CHECKPOINT}
    return Checkpoint(folder, {"data": job.state, "pipeline": job.steps, **params})


def _run_arms(
    jobs: dict[str, Job], design: Design, n_jobs: int | None, saved: Checkpoint | None
) -> dict[str, list[Run]]:
    arms = {}
    for arm, job in jobs.items():
        runs = run_all(job, design.n_resamples, arm, n_jobs, saved)
        if all(run.error for run in runs):
            raise InputError(f"All {len(runs)} runs of the {arm!r} arm failed, the first {first_failure(runs)}")
        arms[arm] = runs
    return arms


def _run_nulls(nulls: Nulls, design: Design, n_jobs: int | None, saved: Checkpoint | None) -> list[dict[str, Any]]:
    rows = []
    for number in range(design.n_null):
        runs = run_all(nulls.job(number), design.n_resamples, f"null{number}", n_jobs, saved)
        rows.append(null_row(runs, design.min_shared))
    return rows
