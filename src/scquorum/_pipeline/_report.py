"""What there is to say about an assessment besides its tables: the facts of its design, and warnings."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from scquorum._adata import SELECTED, Data, modalities
from scquorum._results import Stability
from scquorum._utils import encode, warn
from scquorum.metrics import ari, contingency
from scquorum.stability import COMPARED, REFIT, Run, value_columns

from ._job import Job
from ._steps import EstimatorStep, Step, is_tuned, step_names
from ._stored import RewritingStep, StoredStep

_MAX_KINDS_OF_WARNING = 5
#: Two seeds of one pipeline seldom agree less than this.
_SAME_PIPELINE = 0.5


def describe_design(data: Data, assessed: str | None, job: Job, reference: Run) -> dict[str, Any]:
    """Return the facts about the design that the parameters don't give."""
    ari_stored = None
    if assessed in data.obs:
        stored_codes, _ = encode(data.obs[assessed])
        ari_stored = ari(contingency(stored_codes, reference.labels))

    lacking = []
    for name, part in modalities(data).items():
        if part.n_obs < data.n_obs:
            lacking.append(f"{data.n_obs - part.n_obs:,} lack {name}")

    inputs = [f"{name} read {source}" for name, source in reference.notes.inputs.items()]
    return {
        "ari_stored": ari_stored,
        "is_named": reference.names is not None,
        "steps": step_names(job.steps),
        "refit": [part for step in job.steps if isinstance(step, StoredStep | RewritingStep) for part in step.refits],
        "definitions": [step.definition for step in job.steps],
        "seeded": [step.name for step in job.steps if step.seed_name],
        "tuning": _tuning_rule(job.steps[-1]),
        "inputs": inputs[:1],  # later estimators read what the first made
        "fraction": getattr(job.draws.resampler, "fraction", None),
        "n_units": sum(len(units) for units in job.draws.strata),
        "n_drawn": int(job.draws.of_units(0).sum()),
        "n_evaluated": None if job.evaluation is None else int(job.evaluation.sum()),
        "lacking": lacking,
        "removed": job.stripped.removed,
        "kept": job.stripped.kept,
        "reference": value_columns(reference),
    }


def _tuning_rule(step: Step) -> str | None:
    if not (isinstance(step, EstimatorStep) and is_tuned(step)):
        return None
    search = step.estimator
    values = ", ".join(str(value) for value in search.values)
    criterion = getattr(search.criterion, "__name__", search.criterion)
    return f"{search.param} chosen from {values} by {criterion}"


def first_failure(runs: Sequence[Run]) -> str:
    """Say where and why the first failed run failed."""
    first = next(run for run in runs if run.error)
    return f"in step {first.failed_step!r}, on {first.n_obs:,} observations: {first.error}"


def warn_about(reference: Run, arms: Mapping[str, list[Run]], result: Stability) -> None:
    """Pass on the pipeline's own warnings, and warn of whatever makes the result say less than it seems to."""
    runs = [reference]
    for own_runs in arms.values():
        runs += own_runs
    _pass_on_warnings(runs)

    n_failed = sum(bool(run.error) for run in runs)
    if n_failed:
        warn(f"{n_failed} of {len(runs) - 1} runs failed, the first {first_failure(runs)}")
    _warn_of_pairs_left_out(arms[REFIT], result.pairs)
    _warn_of_plain_repeats(arms[REFIT], result.design)
    _warn_of_failed_nulls(result.null)


def warn_about_candidates(runs: Mapping[str, Sequence[Run]], nulls: pd.DataFrame) -> None:
    """Do the same for a sweep, in which a candidate that finds one cluster is nothing unusual."""
    _pass_on_warnings([run for own in runs.values() for run in own])
    for name, own in runs.items():
        n_failed = sum(bool(run.error) for run in own)
        if n_failed:
            warn(f"{n_failed} of {len(own) - 1} runs of candidate {name!r} failed, the first {first_failure(own)}")
    _warn_of_failed_nulls(nulls)


def _warn_of_failed_nulls(nulls: pd.DataFrame) -> None:
    n_null_failed = nulls["n_failed"].sum()
    if n_null_failed:
        warn(
            f"{n_null_failed} runs on null data failed: {max(nulls['error'])} If the pipeline needs values "
            'like the observed ones, pass `null="marginal"`, or name a step with `null_after`.'
        )


def _pass_on_warnings(runs: Sequence[Run]) -> None:
    by_kind: dict[str, list[str]] = {}
    for run in runs:
        for message in run.warnings:
            without_numbers = re.sub(r"[\d,.]+", "", message)  # which differ from run to run
            by_kind.setdefault(without_numbers, []).append(message)
    for messages in list(by_kind.values())[:_MAX_KINDS_OF_WARNING]:
        warn(f"The pipeline warned {len(messages)} times in {len(runs)} runs, first: {messages[0]}")


def _warn_of_pairs_left_out(refit_runs: Sequence[Run], pairs: pd.DataFrame) -> None:
    status = pairs.loc[pairs["arm"] == REFIT, "status"].astype(str)
    left_out = status[status != COMPARED]
    if all(run.n_clusters < 2 for run in refit_runs):
        warn("Every run returned one cluster or none, so there is no agreement to measure.")
    elif len(left_out):
        warn(f"{len(left_out)} of {len(status)} pairs of runs were left out: {left_out.value_counts().to_dict()}.")


def _warn_of_plain_repeats(refit_runs: Sequence[Run], design: Mapping[str, Any]) -> None:
    if design["fraction"] != 1 or design["seeded"]:
        return
    if all(np.array_equal(run.labels, refit_runs[0].labels) for run in refit_runs):
        warn(
            "Every run saw all the data, no step took a seed, and all gave the same labels. To vary random "
            "starts, leave `random_state` unset in an estimator, or take it as an argument of a function."
        )


def warn_of_dropped_selection(job: Job, on_all_data: Sequence[Run]) -> None:
    """Warn if the object's selection of features was removed, and no step made a new one."""
    was_removed = any(entry.endswith(f"var[{SELECTED!r}]") for entry in job.stripped.removed)
    if not was_removed or isinstance(job.steps[-1], StoredStep) or getattr(job.steps[0], "use_rep", None):
        return
    if getattr(job.steps[0], "mask_var", None) is None and not any(run.notes.selected for run in on_all_data):
        warn(
            f"`var[{SELECTED!r}]` was learned from all the data, so reruns don't see it, and no step selects again: "
            "all features were used. Make the selection a step, as in `('select', partial(scq.pp.select_features, "
            f"n_top=100))`, or pass `keep={SELECTED!r}` to hold it fixed."
        )


def warn_of_other_labels(reference: str, agreement: float) -> None:
    """Warn if the pipeline, on all the data, doesn't give the labels that it is to vouch for."""
    if agreement < _SAME_PIPELINE:
        warn(
            f"On all the data, the pipeline agrees with `obs[{reference!r}]` at an ARI of only {agreement:.2f}. Check "
            "that it has the steps and parameters that made those labels, or low stability will say nothing of them."
        )
