"""Summarising the runs of an assessment as the tables that are stored."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from scquorum._utils import count

from ._features import FeatureTables
from ._resample import Draws
from ._run import DROPPED, NOISE, NOT_DRAWN, REFIT, Run
from ._statistics import Recovery, agreement, ari_for_null_test, compare_pairs, recovery
from ._tables import storable, typed_table

_RUN_COLUMNS = {
    "run": int,
    "n_obs": int,
    "n_distinct": int,
    "n_dropped": int,
    "n_noise": int,
    "n_clusters": int,
    "ari_reference": float,
    "seconds": float,
    "failed": bool,
    "failed_step": object,
    "error": object,
}
_NULL_COLUMNS = {
    "mean": float,
    "n_comparisons": int,
    "n_one_cluster": int,
    "n_failed": int,
    "error": object,
}


def summarise(
    reference: Run,
    arms: Mapping[str, list[Run]],
    draws: Draws | None,
    feature_tables: FeatureTables,
    metrics: Sequence[str],
    min_shared: int,
) -> tuple[dict[str, Any], np.ndarray, np.ndarray]:
    """Return the tables, the labels of all runs and each observation's score.

    `draws` adds counts of shared units.
    """
    all_runs = [run for runs in arms.values() for run in runs]
    labels = _stack_labels(all_runs)
    labels_of_arm = dict(zip(arms, np.split(labels, len(arms), axis=1), strict=True))

    n_shared_units = None
    if draws is not None:
        n_shared_units = _count_shared_units(draws, n_runs=len(arms[REFIT]))

    tables_of_arm = {}
    recovery_of_arm = {}
    for arm, runs in arms.items():
        succeeded = _succeeded(runs)
        pairs = compare_pairs(labels_of_arm[arm], list(succeeded), metrics, min_shared)
        if n_shared_units is not None:
            pairs["n_shared_units"] = n_shared_units[pairs["run_a"], pairs["run_b"]]
        recovery_of_arm[arm] = _recovery_of_clusters(reference, runs, labels_of_arm[arm])
        notes = {number: run.notes for number, run in succeeded.items()}
        tables_of_arm[arm] = {
            "pairs": pairs,
            "runs": _run_table(runs, reference, min_shared),
            "jaccard": _jaccard_table(recovery_of_arm[arm].jaccard),
            "sizes": _size_table(succeeded),
            **feature_tables(notes),
        }

    stored: dict[str, Any] = {}
    for name in tables_of_arm[REFIT]:
        table = _join_arms(tables_of_arm, name)
        if name == "runs":
            values = pd.DataFrame([value_columns(run) for run in all_runs], index=table.index)
            table = table.join(values.infer_objects())
        stored[name] = storable(table)
    stored["coclustering"] = np.array([found.coclustering for found in recovery_of_arm.values()])
    stored["reference_sizes"] = _cluster_sizes(reference)
    return stored, labels, recovery_of_arm[REFIT].score


def value_columns(run: Run) -> dict[str, Any]:
    """Return a run's tuned and recorded values, under names that can be stored beside the other columns."""
    values = run.notes.tuned | run.notes.recorded
    columns = {}
    for name, value in values.items():
        column = name.replace("/", "_")  # in h5ad and Zarr, a slash would start a new group
        if name == "arm" or name in _RUN_COLUMNS:
            column = "recorded_" + column
        columns[column] = value
    return columns


def null_row(runs: Sequence[Run], min_shared: int) -> dict[str, Any]:
    """Summarise the assessment of one null data set."""
    succeeded = _succeeded(runs)
    errors = [run.error for run in runs if run.error]
    pairs = compare_pairs(_stack_labels(runs), list(succeeded), ["ari"], min_shared)
    return {
        "mean": ari_for_null_test(pairs),
        "n_comparisons": int(pairs["ari"].count()),
        "n_one_cluster": sum(run.n_clusters < 2 for run in succeeded.values()),
        "n_failed": len(errors),
        "error": errors[0] if errors else "",
    }


def null_table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """Return a row for each null data set."""
    return storable(typed_table(rows, **_NULL_COLUMNS))


def _succeeded(runs: Sequence[Run]) -> dict[int, Run]:
    """Return the runs that raised no error, by their numbers."""
    return {number: run for number, run in enumerate(runs) if not run.error}


def _stack_labels(runs: Sequence[Run]) -> np.ndarray:
    """Return the observations x runs matrix. Each run's labels become a view of its column, to save memory."""
    n_obs = len(runs[0].labels)
    labels = np.empty((n_obs, len(runs)), dtype=np.int16, order="F")
    for number, run in enumerate(runs):
        labels[:, number] = run.labels
        run.labels = labels[:, number]
    return labels


def _count_shared_units(draws: Draws, n_runs: int) -> np.ndarray:
    """Return runs x runs: the number of units that both drew."""
    is_drawn = np.array([draws.of_units(run) > 0 for run in range(n_runs)], dtype=float)
    return (is_drawn @ is_drawn.T).astype(int)


def _recovery_of_clusters(reference: Run, runs: Sequence[Run], labels: np.ndarray) -> Recovery:
    """Measure recovery, or leave it undefined if the reference or all the runs have a single cluster.

    The members of a single cluster always stay together, which would read as perfect stability.
    """
    has_clusters = reference.n_clusters > 1 and any(run.n_clusters > 1 for run in runs)
    if not has_clusters:
        no_runs = labels[:, :0]
        return recovery(reference.labels, no_runs)
    if reference.names is None or all(run.names is None for run in runs):
        return recovery(reference.labels, labels)
    reference_names = np.array(reference.names, dtype=object)[:, None]
    return recovery(reference.labels, labels, [reference_names == np.array(run.names or [], object) for run in runs])


def _cluster_sizes(run: Run) -> np.ndarray:
    # `count` leaves out -1 and takes no lower code.
    return count(np.maximum(run.labels, NOISE))


def _run_table(runs: Sequence[Run], reference: Run, min_shared: int) -> pd.DataFrame:
    rows = []
    for number, run in enumerate(runs):
        with_reference = agreement(reference.labels, run.labels, ["ari"], min_shared)
        row = {
            "run": number,
            "n_obs": run.n_obs,
            "n_distinct": np.count_nonzero(run.labels != NOT_DRAWN),
            "n_dropped": np.count_nonzero(run.labels == DROPPED),
            "n_noise": np.count_nonzero(run.labels == NOISE),
            "n_clusters": run.n_clusters,
            "ari_reference": with_reference.scores[0],
            "seconds": run.seconds,
            "failed": bool(run.error),
            "failed_step": run.failed_step,
            "error": run.error,
        }
        rows.append(row)
    return typed_table(rows, **_RUN_COLUMNS)


def _jaccard_table(jaccard: np.ndarray) -> pd.DataFrame:
    rows = [(run, str(cluster), value) for (run, cluster), value in np.ndenumerate(jaccard) if not np.isnan(value)]
    return typed_table(rows, run=int, cluster=object, jaccard=float)


def _size_table(runs: Mapping[int, Run]) -> pd.DataFrame:
    rows = []
    for number, run in runs.items():
        for cluster, size in enumerate(_cluster_sizes(run)):
            rows.append((number, str(cluster) if run.names is None else run.names[cluster], size))
    return typed_table(rows, run=int, cluster=object, size=int)


def _join_arms(tables_of_arm: Mapping[str, Mapping[str, pd.DataFrame]], name: str) -> pd.DataFrame:
    """Put the arms' tables of one name below each other, with the arm as the first column."""
    parts = {arm: tables[name] for arm, tables in tables_of_arm.items()}
    joined = pd.concat(parts, names=["arm"])
    return joined.reset_index("arm").reset_index(drop=True)
