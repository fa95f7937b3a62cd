"""Repeating a family of tests on the labels of every run of `tl.stability`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from scquorum._adata import Data, Result, check_together
from scquorum._utils import derive_seed, progress
from scquorum.differential import Tests, complete_labels, matching_clusters
from scquorum.get import Shares, assessment, label_codes, names_in_runs, run_labels
from scquorum.metrics import contingency
from scquorum.stability import FAILED, NOISE, REFIT

from ._study import Study


@dataclass(frozen=True)
class Labelling:
    """Each cell's label, and the masks of labels x populations that say what is set against what."""

    codes: np.ndarray
    parts: np.ndarray
    bases: np.ndarray

    def counts(self, study: Study) -> np.ndarray:
        """Count samples x labels."""
        return contingency(study.samples, self.codes, shape=(study.n_samples, len(self.parts)))


@dataclass(frozen=True)
class Populations:
    """The populations to test, and the reruns to repeat the tests on."""

    key: str
    labels: pd.Index
    shares: Shares
    labelling: Labelling
    reruns: Result | None

    @classmethod
    def read(cls, data: Data, key: str, of: str, stability_key: str | None) -> "Populations":
        """Read a column of labels, and refuse reruns of other labels."""
        codes, labels = label_codes(data, key)
        shares = Shares.of(data, key, labels, of)
        reruns = None
        if stability_key is not None:
            reruns = assessment(data, stability_key)
            run_labels(reruns, REFIT)
            check_together(data, [key, *reruns.lineage.inputs])
        return cls(key, labels, shares, Labelling(codes, shares.parts > 0, shares.wholes > 0), reruns)

    @property
    def parents(self) -> dict[str, str]:
        """The identity of the reruns, for a result's lineage."""
        return {} if self.reruns is None else {self.reruns.key: self.reruns.lineage.id}


def robustness(
    study: Study, populations: Populations, tests: Tests, repeat: Callable[[Labelling], Tests]
) -> tuple[np.ndarray, dict[str, Any]]:
    """Return the share of runs that find each effect in the same direction, and what to say of the runs."""
    reruns = populations.reruns
    if reruns is None:
        return np.full_like(tests.p, np.nan), {}
    runs = run_labels(reruns, REFIT)
    names = names_in_runs(reruns, REFIT, populations.key)
    succeeded = np.flatnonzero(runs[0] != FAILED).tolist()

    codes = populations.labelling.codes
    n_labels = len(populations.labels)
    strata = [study.samples * n_labels + codes, study.design.groups[study.samples] * n_labels + codes, codes]
    n_found = np.zeros_like(tests.p)
    for number in progress(succeeded, "Repeating the tests"):
        run = np.ascontiguousarray(runs[:, number])
        rng = np.random.default_rng(derive_seed(int(reruns.params["rng"]), "unseen cells", number))
        clusters = complete_labels(run, run >= NOISE, strata, rng)
        labelling = _matched(populations, clusters, None if names is None else names.get(number, []))
        n_found += repeat(labelling).findings == np.sign(tests.effect)

    shares = np.where(np.isnan(tests.p), np.nan, n_found / len(succeeded))
    facts = {
        "n_runs": len(succeeded),
        "n_failed": runs.shape[1] - len(succeeded),
        "by_name": names is not None,
        "unit": reruns.params["unit_key"] or "cells",
    }
    return shares, facts


def _matched(populations: Populations, clusters: np.ndarray, names: list[str] | None) -> Labelling:
    """Lay out a run's clusters as the populations, by their names or else by their cells."""
    own = populations.labelling
    if names is None:
        overlap = contingency(clusters, own.codes, shape=(max(int(clusters.max()) + 1, 1), len(own.parts)))
        label_of_cluster = overlap.argmax(axis=1)
    else:
        label_of_cluster = populations.labels.get_indexer(names)

    # A last cluster is for the cells that the run put in none, which count only among all cells.
    rows = np.append(label_of_cluster, -1)
    is_of_all = populations.shares.whole_names == ""
    parts = np.vstack([own.parts, np.zeros_like(is_of_all)])[rows]
    bases = np.vstack([own.bases, is_of_all])[rows]
    if names is None:
        parts[:-1] = matching_clusters(overlap, own.parts)
    return Labelling(clusters % len(rows), parts, bases)
