"""Turning runs into tables that h5ad, Zarr and h5mu all store."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from scquorum._utils import count

from ._resample import Draws
from ._run import DROPPED, NOISE, NOT_DRAWN, REFIT, Notes, Run
from ._statistics import agreement, compare_pairs, evidence, nogueira, recovery

_RUN_COLUMNS = {
    **{"run": int, "n_obs": int, "n_distinct": int, "n_dropped": int, "n_noise": int, "n_clusters": int},
    **{"ari_reference": float, "seconds": float, "failed": bool, "failed_step": object, "error": object},
}


def _table(rows: Iterable[Sequence[Any]], **types: Any) -> pd.DataFrame:
    return pd.DataFrame(list(rows), columns=list(types)).astype(types)


def _storable(table: pd.DataFrame) -> pd.DataFrame:
    """Make text categorical, the one form of it that every version of anndata writes."""
    for name in table.select_dtypes(exclude=["number", "bool"]):
        codes, values = pd.factorize(table[name].astype(object).fillna("").astype(str))
        table[name] = pd.Categorical.from_codes(codes, list(values) or [""])
    return table


def value_columns(run: Run) -> dict[str, Any]:
    """Return a run's tuned and recorded values, under names that can be stored beside the other columns."""
    taken = {"arm", *_RUN_COLUMNS}
    values = {**run.notes.tuned, **run.notes.recorded}
    return {("recorded_" if name in taken else "") + name.replace("/", "_"): value for name, value in values.items()}


def _stack(runs: Sequence[Run]) -> np.ndarray:
    """Return the observations x runs matrix, and let the runs share its memory."""
    labels = np.empty((len(runs[0].labels), len(runs)), dtype=np.int16, order="F")
    for column, run in zip(labels.T, runs, strict=True):
        column[:], run.labels = run.labels, column
    return labels


def _pairs(labels: np.ndarray, runs: Sequence[Run], metrics: Sequence[str], min_shared: int) -> pd.DataFrame:
    return compare_pairs(labels, [i for i, run in enumerate(runs) if not run.error], metrics, min_shared)


def null_row(runs: Sequence[Run], min_shared: int) -> dict[str, Any]:
    """Summarise the assessment of one null data set."""
    pairs = _pairs(_stack(runs), runs, ["ari"], min_shared)
    return {
        "mean": evidence(pairs),
        "n_comparisons": int(pairs["ari"].count()),
        "n_one_cluster": sum(run.n_clusters < 2 and not run.error for run in runs),
        "n_failed": sum(bool(run.error) for run in runs),
        "error": next((run.error for run in runs if run.error), ""),
    }


def _runs(runs: Sequence[Run], reference: Run, min_shared: int) -> pd.DataFrame:
    def row(i: int, run: Run) -> tuple[Any, ...]:
        codes = run.labels
        counts = (codes != NOT_DRAWN).sum(), (codes == DROPPED).sum(), (codes == NOISE).sum(), run.n_clusters
        ari = agreement(reference.labels, codes, ["ari"], min_shared)[-1]
        return i, run.n_obs, *counts, ari, run.seconds, bool(run.error), run.failed_step, run.error

    return _table((row(i, run) for i, run in enumerate(runs)), **_RUN_COLUMNS)


def _selected(notes: Mapping[int, Notes], candidates: Mapping[str, pd.Index]) -> list[tuple[int, str, str]]:
    """List each run's features. Where a filter found nothing to drop in some runs, those used them all."""
    rows = []
    for modality in dict.fromkeys(modality for note in notes.values() for modality in note.selected):
        chosen = {i: note.selected.get(modality) for i, note in notes.items()}
        everything = list(map(str, candidates.get(modality, [])))
        are_given = set(everything).issuperset(name for names in chosen.values() for name in names or ())
        for i, names in chosen.items():
            rows += [(i, modality, name) for name in (everything if names is None and are_given else names or ())]
    return sorted(rows, key=itemgetter(0))


def _notes(good: Mapping[int, Run], candidates: Mapping[str, pd.Index]) -> dict[str, pd.DataFrame]:
    notes = {i: run.notes for i, run in good.items()}
    selected = _selected(notes, candidates)
    estimates = (
        (i, name, *item)
        for i, note in notes.items()
        for name, values in note.estimates.items()
        for item in values.items()
    )
    times = Counter(row[1:] for row in selected)
    features = _table(
        ((*key, n / len(good)) for key, n in times.most_common()), modality=object, feature=object, frequency=float
    )
    selection = []
    for modality, rows in features.groupby("modality", sort=False):
        shares, d = rows["frequency"].to_numpy(), max(note.n_candidates.get(modality, 0) for note in notes.values())
        selection.append((modality, d, shares.sum(), nogueira(shares, len(good), d)))
    return {
        "selected": _table(selected, run=np.int16, modality=object, feature=object),
        "features": features,
        "selection": _table(selection, modality=object, n_candidates=int, mean_selected=float, nogueira=float),
        "estimates": _table(estimates, run=np.int16, estimate=object, feature=object, value=float),
    }


def summarise(
    reference: Run,
    arms: Mapping[str, list[Run]],
    draws: Draws | None,
    candidates: Mapping[str, pd.Index],
    metrics: Sequence[str],
    min_shared: int,
) -> tuple[dict[str, Any], np.ndarray, np.ndarray]:
    """Return the tables, the labels of all runs and each observation's score.

    `draws` adds counts of shared units, and `candidates` names the features of each modality.
    """
    every_run = [run for runs in arms.values() for run in runs]
    labels, n_runs, sizes = _stack(every_run), len(arms[REFIT]), count(np.maximum(reference.labels, NOISE))
    units = None if draws is None else np.array([draws.of_units(i) > 0 for i in range(n_runs)], dtype=float)
    by_arm, matrices, score = {}, [], np.empty(0)
    for (arm, runs), own in zip(arms.items(), np.split(labels, len(arms), axis=1), strict=True):
        good = {i: run for i, run in enumerate(runs) if not run.error}
        pairs = _pairs(own, runs, metrics, min_shared)
        if units is not None:
            pairs["n_shared_units"] = (units @ units.T).astype(int)[pairs["run_a"], pairs["run_b"]]
        # Where there is only one cluster, everything keeps its company, and that says nothing.
        has_clusters = reference.n_clusters > 1 and any(run.n_clusters > 1 for run in runs)
        found = recovery(reference.labels, own if has_clusters else own[:, :0])
        matrices.append(found.coclustering)
        score = found.score if arm == REFIT else score
        jaccard = ((i, str(k), value) for (i, k), value in np.ndenumerate(found.jaccard) if not np.isnan(value))
        counts = ((i, str(k), n) for i, run in good.items() for k, n in enumerate(count(np.maximum(run.labels, NOISE))))
        by_arm[arm] = {
            "pairs": pairs,
            "runs": _runs(runs, reference, min_shared),
            "jaccard": _table(jaccard, run=int, cluster=object, jaccard=float),
            "sizes": _table(counts, run=int, cluster=object, size=int),
            **_notes(good, candidates),
        }
    tables = {
        name: pd.concat({arm: own[name] for arm, own in by_arm.items()}, names=["arm"])
        .reset_index("arm")
        .reset_index(drop=True)
        for name in by_arm[REFIT]
    }
    values = pd.DataFrame([value_columns(run) for run in every_run], index=tables["runs"].index)
    tables["runs"] = tables["runs"].join(values.infer_objects())
    extra = {"coclustering": np.array(matrices), "reference_sizes": sizes}
    return {name: _storable(table) for name, table in tables.items()} | extra, labels, score


def null_table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """Return a row for each null data set."""
    types = {"mean": float, "n_comparisons": int, "n_one_cluster": int, "n_failed": int, "error": object}
    return _storable(_table(([row[name] for name in types] for row in rows), **types))
