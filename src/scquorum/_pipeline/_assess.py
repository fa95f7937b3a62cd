"""An assessment from start to end: the run on all data, the arms, the null data sets and the tables."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scquorum._adata import MAX_CLUSTERS, Data, obs_column
from scquorum._utils import InputError, as_categorical, encode, relabel, size_order
from scquorum.stability import NOISE, REFIT, FeatureTables, Notes, Run, frozen_arm, null_row, null_table, summarise

from ._arms import make_arms, steps_to_freeze
from ._checkpoint import Checkpoint
from ._design import Design, EstimatorInput
from ._job import Fork, Job
from ._nulls import Nulls, covariate_columns
from ._parallel import run_all, threads_for
from ._refining import StoredStep
from ._report import (
    describe_design,
    first_failure,
    warn_about,
    warn_about_candidates,
    warn_of_dropped_selection,
    warn_of_other_labels,
)
from ._setup import prepare
from ._steps import as_steps, joined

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


@dataclass
class _Runs:
    """Everything that was run of one pipeline."""

    design: Design
    job: Job
    on_all_data: Run
    nulls: Nulls | None
    arms: dict[str, list[Run]] = field(default_factory=dict)
    null_rows: list[dict[str, Any]] = field(default_factory=list)


def assess(
    data: Data,
    pipeline: Any,
    inputs: EstimatorInput,
    design: Design,
    *,
    reference: str | None = None,
    checkpoint: str | Path | None = None,
    n_jobs: int | None = None,
) -> Assessment:
    """Run a pipeline on all data and on each resample, and compare the runs. `data` isn't changed.

    The clusters that are followed are those of the `obs` column `reference`, or else those of the run on all data.
    """
    given = None if reference is None else _given_labels(data, reference)
    fork = Fork.of(prepare(data, pipeline, inputs, design))
    (runs,) = _run(data, fork, design, checkpoint, n_jobs)
    assessed = reference or (pipeline if isinstance(pipeline, str) else None)
    found = _summarised(data, runs, _feature_tables(runs.job), assessed, given)
    warn_about(runs.on_all_data, runs.arms, found.tables)
    warn_of_dropped_selection(runs.job, [runs.on_all_data])
    if reference is not None:
        warn_of_other_labels(reference, found.tables["design"]["ari_stored"])
    return found


def assess_candidates(
    data: Data,
    shared: Any,
    candidates: Mapping[str, Any],
    inputs: EstimatorInput,
    design: Design,
    *,
    checkpoint: str | Path | None = None,
    n_jobs: int | None = None,
) -> dict[str, Assessment]:
    """Assess pipelines that start with the `shared` steps, on the same resamples and null data."""
    endings = {}
    first: Job | None = None
    for name, pipeline in candidates.items():
        job = prepare(data, joined(shared, pipeline), inputs, design)
        endings[name] = job.steps[-len(as_steps(pipeline)) :]
        first = first or job
    assert first is not None
    all_runs = dict(zip(candidates, _run(data, Fork(first, endings), design, checkpoint, n_jobs), strict=True))
    features = _feature_tables(first)
    found = {name: _summarised(data, runs, features, None, None) for name, runs in all_runs.items()}
    warn_about_candidates(
        {name: [runs.on_all_data, *runs.arms[REFIT]] for name, runs in all_runs.items()},
        pd.concat([assessment.tables["null"] for assessment in found.values()]),
    )
    warn_of_dropped_selection(first, [runs.on_all_data for runs in all_runs.values()])
    return found


def _given_labels(data: Data, key: str) -> Run:
    """Return a column of labels as a run, whose clusters keep their names."""
    codes, names = encode(obs_column(data, key, "reference"))
    if not 0 < len(names) <= MAX_CLUSTERS:
        raise InputError(f"`obs[{key!r}]` has {len(names):,} distinct values. Pass a column of labels as `reference`.")
    numbers = size_order(codes, len(names))
    return Run(relabel(codes, numbers), data.n_obs, Notes(), names=list(names[np.argsort(numbers)]))


def _run(data: Data, fork: Fork, design: Design, checkpoint: str | Path | None, n_jobs: int | None) -> list[_Runs]:
    """Make every run of every pipeline."""
    design = replace(design, freeze_through=steps_to_freeze(fork, design))
    covariates = covariate_columns(data, design.null_covariates)
    saved = _open_checkpoint(checkpoint, fork, design, covariates)
    with threads_for(n_jobs):
        references, arms = make_arms(fork, design.freeze_through)
    if saved is not None:
        saved.confirm(references)
    # Before the runs, so that data which is too large for a null is refused early.
    null_arm = arms[frozen_arm(design.null_after)]
    nulls = Nulls(null_arm.job, design.null, covariates) if design.n_null else None

    found = [_Runs(design, job, run, nulls) for job, run in zip(fork.jobs, references, strict=True)]
    for arm, own in arms.items():
        of_pipelines = run_all(own, len(found), design.n_resamples, arm, n_jobs, saved)
        for name, pipeline, runs in zip(fork.endings, found, of_pipelines, strict=True):
            if all(run.error for run in runs):
                whose = f"candidate {name!r}" if name else f"the {arm!r} arm"
                raise InputError(f"All {len(runs)} runs of {whose} failed, the first {first_failure(runs)}")
            pipeline.arms[arm] = runs
    if nulls is None:
        return found

    for number in range(design.n_null):
        on_null = replace(null_arm, job=nulls.job(number))
        of_pipelines = run_all(on_null, len(found), design.n_resamples, f"null{number}", n_jobs, saved)
        for pipeline, runs in zip(found, of_pipelines, strict=True):
            pipeline.null_rows.append(null_row(runs, design.min_shared))
    return found


def _feature_tables(job: Job) -> FeatureTables:
    return FeatureTables({name: part.var.index for name, part in job.state.parts.items()})


def _summarised(
    data: Data, runs: _Runs, features: FeatureTables, assessed: str | None, given: Run | None
) -> Assessment:
    """Compare one pipeline's runs. `assessed` names the labels that they vouch for, which may be `given` as a run."""
    design, job = runs.design, runs.job
    reference = given or runs.on_all_data
    counts_units = design.unit_key is not None and design.compare == "overlap"
    tables, run_labels, score = summarise(
        reference, runs.arms, job.draws if counts_units else None, features, design.metrics, design.min_shared
    )
    tables["null"] = null_table(runs.null_rows)
    tables["design"] = describe_design(data, assessed, job, runs.on_all_data)
    tables["design"]["null"] = None if runs.nulls is None else runs.nulls.kind
    tables["design"]["null_keeps_quality"] = runs.nulls is not None and runs.nulls.keeps_quality
    tables |= _nodes_in_reruns(job, runs.arms[REFIT])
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


def _open_checkpoint(
    folder: str | Path | None, fork: Fork, design: Design, covariates: np.ndarray
) -> Checkpoint | None:
    if folder is None:
        return None
    params = {name: value for name, value in design.params.items() if name not in _NOT_IN_CHECKPOINT}
    params["null_covariates"] = covariates
    return Checkpoint(folder, {"data": fork.job.state, "pipeline": [fork.shared, list(fork.endings.items())], **params})
