"""Tables of the features that runs selected, and of what they estimated for each feature.

`notes` maps the number of each run that succeeded to its notes.
"""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd

from ._run import Notes
from ._statistics import nogueira
from ._tables import typed_table


class FeatureTables:
    """Makes the tables, once for all candidates of a sweep that share the steps which made the notes."""

    def __init__(self, candidates: Mapping[str, pd.Index]) -> None:
        self._candidates = candidates  # the features of each modality
        self._made_from: object = None
        self._tables: dict[str, pd.DataFrame] = {}

    def __call__(self, notes: Mapping[int, Notes]) -> dict[str, pd.DataFrame]:
        """Return the tables by name."""
        made_from = {run: (note.selected, note.n_candidates, note.estimates) for run, note in notes.items()}
        if made_from != self._made_from:
            self._made_from, self._tables = made_from, _feature_tables(notes, self._candidates)
        return {name: table.copy() for name, table in self._tables.items()}


def _feature_tables(notes: Mapping[int, Notes], candidates: Mapping[str, pd.Index]) -> dict[str, pd.DataFrame]:
    selected = _selected_features(notes, candidates)
    frequencies = _frequency_table(selected, n_runs=len(notes))
    return {
        "selected": typed_table(selected, run=np.int16, modality=object, feature=object),
        "features": frequencies,
        "selection": _selection_table(frequencies, notes),
        "estimates": _estimate_table(notes),
    }


def _selected_features(notes: Mapping[int, Notes], candidates: Mapping[str, pd.Index]) -> list[tuple[int, str, str]]:
    """List the run, the modality and the name of every selected feature, run by run."""
    # A run notes no selection if its filter found nothing to drop. It then used all the data's features, unless the
    # other runs' names show that the selection is among derived ones.
    names_seen: dict[str, set[str]] = {}
    for note in notes.values():
        for modality, names in note.selected.items():
            names_seen.setdefault(modality, set()).update(names)

    used_by_default = {}
    for modality, seen in names_seen.items():
        all_features = [str(name) for name in candidates.get(modality, [])]
        used_by_default[modality] = all_features if seen.issubset(all_features) else []

    rows = []
    for run, note in notes.items():
        for modality, default in used_by_default.items():
            for name in note.selected.get(modality, default):
                rows.append((run, modality, name))
    return rows


def _frequency_table(selected: list[tuple[int, str, str]], n_runs: int) -> pd.DataFrame:
    """Return the share of runs that selected each feature, highest first."""
    times_selected = Counter((modality, name) for _, modality, name in selected)
    rows = []
    for (modality, name), times in times_selected.most_common():
        rows.append((modality, name, times / n_runs))
    return typed_table(rows, modality=object, feature=object, frequency=float)


def _selection_table(frequencies: pd.DataFrame, notes: Mapping[int, Notes]) -> pd.DataFrame:
    """Return how many features of each modality a run selects on average, and how stable that selection is."""
    rows = []
    for modality, features in frequencies.groupby("modality", sort=False):
        shares = features["frequency"].to_numpy()
        n_candidates = max(note.n_candidates.get(modality, 0) for note in notes.values())
        stability = nogueira(shares, len(notes), n_candidates)
        rows.append((modality, n_candidates, shares.sum(), stability))
    return typed_table(rows, modality=object, n_candidates=int, mean_selected=float, nogueira=float)


def _estimate_table(notes: Mapping[int, Notes]) -> pd.DataFrame:
    """Return each value that a run estimated for a feature, such as its mean or its scale."""
    rows = []
    for run, note in notes.items():
        for estimate, values in note.estimates.items():
            for feature, value in values.items():
                rows.append((run, estimate, feature, value))
    return typed_table(rows, run=np.int16, estimate=object, feature=object, value=float)
