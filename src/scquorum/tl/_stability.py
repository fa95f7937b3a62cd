"""End-to-end stability of a clustering pipeline."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from scquorum._adata import Data, MaskVar, keys, store, target
from scquorum._pipeline import Checkpoint, Nulls, check_steps, describe_design, make_arms, prepare, run_all, step_names
from scquorum._utils import InputError, Seed, as_categorical, as_seed, check_choice, check_count, warn
from scquorum.stability import (
    COMPARED,
    METRICS,
    NOISE,
    REFIT,
    Bootstrap,
    Run,
    Subsample,
    frozen_arm,
    null_row,
    null_table,
    summarise,
    value_columns,
)

#: Every pair of runs is compared and stored.
MAX_RESAMPLES = 1000


def stability(
    data: Data,
    pipeline: Any,
    *,
    resampler: Subsample | Bootstrap = Subsample(0.8),  # noqa: B008
    n_resamples: int = 50,
    unit_key: str | None = None,
    strata_key: str | None = None,
    freeze_through: str | Sequence[str] = (),
    compare: str = "overlap",
    evaluation_key: str | None = None,
    vary_seed: bool = True,
    n_null: int = 0,
    null: str = "auto",
    null_after: str | None = None,
    metrics: str | Sequence[str] = (),
    min_shared: int = 8,
    keep: str | Sequence[str] = (),
    layer: str | None = None,
    use_rep: str | None = None,
    mask_var: MaskVar = None,
    sample_key: str | None = None,
    checkpoint: str | Path | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
    key_added: str = "stability",
    copy: bool = False,
) -> Data | None:
    """Run a whole analysis again on resamples of the data, and measure how well the runs agree.

    Each run starts from a private copy without embeddings, graphs, selected features or earlier results, so whatever
    the pipeline learns is learned again. What was done to the values before this call is not. Read the result with
    :func:`scquorum.get.stability`.

    Parameters
    ----------
    data
        An AnnData or a MuData, with observations in rows.
    pipeline
        A function that takes the data and returns labels; a scikit-learn estimator or `Pipeline`; a list of
        `(name, step)` pairs of functions and estimators; or the key of a :func:`geowave` result, to assess that very
        ensemble and consensus.
    resampler
        :class:`~scquorum.stability.Subsample` or :class:`~scquorum.stability.Bootstrap`.
    n_resamples
        The number of runs in each arm, from 2 to 1,000.
    unit_key
        An `obs` column, such as the donor, whose groups are drawn whole.
    strata_key
        An `obs` column, such as the condition, within whose groups units are drawn.
    freeze_through
        Names of steps. Each adds an arm, on the same resamples, that starts from the all-data state after that step.
    compare
        "overlap" compares two runs on the observations in both. "assign" has every fitted pipeline label one evaluation
        set, and needs steps with `transform` and `predict`.
    evaluation_key
        For "assign", a boolean `obs` column that marks an evaluation set to hold out of every resample. By default all
        observations are labelled.
    vary_seed
        Give each run its own seeds. Seeds go to steps with an unbound `rng` or `random_state`, and to the global
        generators of NumPy and Python.
    n_null
        The number of data sets with the same covariance and no clusters on which to repeat the assessment. It takes
        19 to reach p = 0.05.
    null
        "gaussian", or "marginal" to give each feature its own values back, and with them any clusters that one feature
        shows alone. "auto" is "marginal" for counts and "gaussian" otherwise.
    null_after
        Draw null data from the state after this step, and compare it with the arm frozen there, which is added.
    metrics
        "ami", "fmi" or both, to compute beside ARI.
    min_shared
        A pair of runs that shares fewer observations is left out, and counted.
    keep
        Derived state that runs may see: names such as "X_pca" or "highly_variable", or slots such as "obsm" or "raw".
    layer, use_rep, mask_var
        What the first estimator reads. By default that is the last `obsm` entry made by an earlier step or, if there
        is none, the selected markers. Functions always get the whole object.
    sample_key
        An `obs` column to pass as `groups` to a final estimator that takes it.
    checkpoint
        A folder in which to save each run. The same call then resumes from it, and any other is refused.
    n_jobs
        The number of processes. Each run has one thread. Under `joblib.parallel_config(backend="dask")`, runs go to
        the cluster.
    rng
        The root seed.
    key_added
        The key of the result.
    copy
        Return a changed copy.

    Returns
    -------
    `None`, or the copy. Sets these fields:

    `obs[key_added]`
        The labels of the run on all data.
    `obs[f"{key_added}_score"]`
        From 0 to 1: how often an observation shared a cluster with the others of its all-data cluster.
    `obsm[f"{key_added}_labels"]`
        Observations x runs, the refit arm first. Negative codes are named in :mod:`scquorum.stability`.
    `uns[key_added]`
        The parameters, the design and the tables.

    Examples
    --------
    >>> import scquorum as scq
    >>> from sklearn.cluster import KMeans
    >>> from sklearn.preprocessing import StandardScaler
    >>> adata = scq.datasets.simulate(300, n_populations=2)
    >>> steps = [("scale", StandardScaler()), ("cluster", KMeans(2))]
    >>> scq.tl.stability(adata, steps, n_resamples=5, freeze_through="scale")
    >>> scq.get.stability(adata).summary()["median"].to_dict()
    {'refit': 1.0, 'frozen:scale': 1.0}
    """
    data, seed = target(data, key_added, "stability", copy=copy), as_seed(rng)
    if check_count("n_resamples", n_resamples, 2) > MAX_RESAMPLES:
        raise InputError(f"`n_resamples` may be up to {MAX_RESAMPLES:,}, since all pairs of runs are compared.")
    check_count("n_null", n_null, 0)
    check_count("min_shared", min_shared, 2)
    check_choice("compare", compare, ["overlap", "assign"])
    check_choice("null", null, ["auto", "gaussian", "marginal"])
    for metric in (metrics := list(dict.fromkeys(["ari", *_names(metrics)]))):
        check_choice("metrics", metric, METRICS)
    design: dict[str, Any] = {
        **{"resampler": resampler, "unit_key": unit_key, "strata_key": strata_key, "vary_seed": bool(vary_seed)},
        **{"compare": compare, "evaluation_key": evaluation_key, "keep": _names(keep), "rng": seed},
    }
    inputs = {"layer": layer, "use_rep": use_rep, "mask_var": mask_var, "sample_key": sample_key}
    job = prepare(data, pipeline, inputs, **design)
    check_steps("freeze_through", _names(freeze_through), step_names(job.steps)[:-1])
    check_steps("null_after", _names(null_after), [step.name for step in job.steps[:-1]])
    frozen = [name for name in step_names(job.steps) if name in _names(freeze_through) or name == null_after]
    params = {**design, "n_resamples": n_resamples, "freeze_through": frozen, "n_null": n_null, "null": null}
    params["null_after"] = null_after

    saved = None if checkpoint is None else Checkpoint(checkpoint, {"data": job.state, "pipeline": job.steps, **params})
    reference, jobs = make_arms(job, frozen)
    nulls = Nulls(jobs[frozen_arm(null_after)], null) if n_null else None
    arms = {}
    for arm, work in jobs.items():
        arms[arm] = runs = run_all(work, n_resamples, arm, n_jobs, saved)
        if all(run.error for run in runs):
            raise InputError(f"All {n_resamples} runs of the {arm!r} arm failed, the first {_failure(runs)}")
    null_rows = [
        null_row(run_all(nulls[i], n_resamples, f"null{i}", n_jobs, saved), min_shared) for i in range(n_null) if nulls
    ]

    by_unit = job.draws if unit_key and compare == "overlap" else None
    candidates = {name: part.var.index for name, part in job.state.parts.items()}
    tables, labels, score = summarise(reference, arms, by_unit, candidates, metrics, min_shared)
    tables["null"] = null_table(null_rows)
    tables["design"] = {
        **describe_design(data, pipeline, job, reference),
        "reference": value_columns(reference),
        "null": nulls.kind if nulls else None,
    }
    _warn_about(reference, arms, tables)
    obs = {key_added: as_categorical(np.maximum(reference.labels, NOISE)), f"{key_added}_score": score}
    store(
        data,
        key_added,
        "stability",
        params={**params, **inputs, "metrics": metrics, "min_shared": min_shared, "n_jobs": n_jobs}
        | {"pipeline": pipeline if isinstance(pipeline, str) else None, "checkpoint": checkpoint and str(checkpoint)},
        obs=obs,
        obsm={keys.run_labels_key(key_added): labels},
        tables=tables,
    )
    return data if copy else None


def _names(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else [] if names is None else list(names)


def _failure(runs: Sequence[Run]) -> str:
    first = next(run for run in runs if run.error)
    return f"in step {first.failed_step!r}, on {first.n_obs:,} observations: {first.error}"


def _warn_about(reference: Run, arms: Mapping[str, list[Run]], tables: Mapping[str, Any]) -> None:
    runs = [reference, *(run for own in arms.values() for run in own)]
    kinds: dict[str, list[str]] = {}
    for message in (message for run in runs for message in run.warnings):
        kinds.setdefault(re.sub(r"[\d,.]+", "", message), []).append(message)  # numbers differ from run to run
    for messages in list(kinds.values())[:5]:
        warn(f"The pipeline warned {len(messages)} times in {len(runs)} runs, first: {messages[0]}")
    if n_failed := sum(bool(run.error) for run in runs):
        warn(f"{n_failed} of {len(runs) - 1} runs failed, the first {_failure(runs)}")
    status = tables["pairs"].loc[tables["pairs"]["arm"] == REFIT, "status"].astype(str)
    if all(run.n_clusters < 2 for run in arms[REFIT]):
        warn("Every run returned one cluster or none, so there is no agreement to measure.")
    elif len(left_out := status[status != COMPARED]):
        warn(f"{len(left_out)} of {len(status)} pairs of runs were left out: {left_out.value_counts().to_dict()}.")
    is_repeat = tables["design"]["fraction"] == 1 and not tables["design"]["seeded"]
    if is_repeat and all(np.array_equal(run.labels, arms[REFIT][0].labels) for run in arms[REFIT]):
        warn(
            "Every run saw all the data, no step took a seed, and all gave the same labels. To vary random "
            "starts, leave `random_state` unset in an estimator, or take it as an argument of a function."
        )
    if n_failed := tables["null"]["n_failed"].sum():
        warn(
            f"{n_failed} runs on null data failed: {max(tables['null']['error'])} If the pipeline needs values like "
            'the observed ones, pass `null="marginal"`, or name a step with `null_after`.'
        )
