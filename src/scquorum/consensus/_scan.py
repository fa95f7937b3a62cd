"""Choosing the number of consensus clusters by internal indices on resamples."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from scquorum._rows import Rows
from scquorum._utils import InputError, check_choice, check_count, progress
from scquorum.metrics import INDICES, MAX_ROWS, internal_indices

_MAX_DEFAULT_VALUES = 60
_READ_VALUES = 2**24


def values_to_try(values: Iterable[int] | None, counts: Sequence[int], most: int) -> list[int]:
    """Check the user's numbers of clusters, or span the base partitions' `counts`. A wide span is thinned."""
    if most < 2:
        raise InputError("The partitions put every cell in one cluster, so there is nothing to split. Use finer ones.")
    if values is None:
        low, high = np.clip([min(counts), max(counts)], 2, most).tolist()
        is_wide = high - low >= _MAX_DEFAULT_VALUES
        values = np.geomspace(low, high, _MAX_DEFAULT_VALUES).round().astype(int) if is_wide else range(low, high + 1)
    checked = sorted({check_count("values", k, 2) for k in values}) if isinstance(values, Iterable) else []
    if not checked or checked[-1] > most:
        raise InputError(f"`values` must list numbers of clusters from 2 to {most} for these partitions, not {values}.")
    return checked


@dataclass(frozen=True)
class IndexScan:
    """How to score each number of clusters, and how to pick one."""

    criterion: str = "all"
    n_resamples: int = 100
    sample_size: int = 1000

    def __post_init__(self) -> None:
        check_choice("criterion", self.criterion, ("all", *INDICES))
        check_count("n_resamples", self.n_resamples)
        if check_count("sample_size", self.sample_size, 3) > MAX_ROWS:
            raise InputError(f"`sample_size` may be at most {MAX_ROWS:,}. Raise `n_resamples` instead.")

    def run(
        self, rows: Rows, labels: Callable[[int, np.ndarray], np.ndarray], values: Sequence[int], seed: int
    ) -> tuple[int, pd.DataFrame]:
        """Score `labels(k, cells)` for each k on the same resamples. Return the best k and all the scores."""
        rng, size = np.random.default_rng(seed), min(self.sample_size, math.ceil(0.8 * len(rows)))
        draws = np.array([rng.choice(len(rows), size, replace=False) for _ in range(self.n_resamples)])
        cells, places = np.unique(draws.ravel(), return_inverse=True)
        codes = np.array([labels(k, cells) for k in progress(values, "Numbers of clusters")])
        places = places.reshape(draws.shape)

        parts, step = [], max(1, _READ_VALUES // (size * rows.shape[1]))
        for batch in np.split(places, range(step, len(places), step)):  # a matrix on disk is read once per batch
            samples = rows.take(cells[batch.ravel()]).reshape(*batch.shape, -1)
            parts += [internal_indices(X, codes[:, place]) for X, place in zip(samples, batch, strict=True)]
        found = codes.max(axis=1) + 1
        table = pd.concat(part.assign(k=values, resample=i, n_found=found) for i, part in enumerate(parts))
        table = table.sort_values(["k", "resample"], ignore_index=True)[["k", "resample", "n_found", *INDICES]]
        return self.choose(table), table

    def choose(self, table: pd.DataFrame) -> int:
        """Rank each k by each index's median over resamples, and return the k with the best median rank."""
        medians = table.groupby("k")[list(INDICES)].median().dropna(how="all")
        if medians.empty:
            raise InputError("No resample held two clusters to compare. Give the number of clusters yourself.")
        # Distortion falls with every added cluster, so its best k is the elbow: the farthest below the chord.
        chord = np.interp(medians.index, medians.index[[0, -1]], medians["distortion"].iloc[[0, -1]])
        losses = (medians * [-1, 1, 1, -1]).assign(distortion=medians["distortion"] - chord)
        ranks = (losses if self.criterion == "all" else losses[[self.criterion]]).rank(na_option="bottom")
        return int(medians.index[np.lexsort((ranks.mean(axis=1), ranks.median(axis=1)))[0]])
