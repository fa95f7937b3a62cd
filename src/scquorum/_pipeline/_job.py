"""The one runner: a pipeline on one resample, with every row's identity kept."""

import time
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from scquorum._adata import MAX_CLUSTERS, Data
from scquorum._utils import InputError, by_size, derive_seed, encode, global_seed
from scquorum.stability import DROPPED, FAILED, NOT_DRAWN, Draws, Notes, Run, expand, recording

from ._outputs import labels_of, match, next_data, row_names
from ._parallel import isolated
from ._snapshot import Snapshot
from ._steps import EstimatorStep, Step

#: Called with each step but the last, the data after it, the original places of its rows, and the notes so far.
AfterStep = Callable[[Step, Data, np.ndarray, Notes], None]


@dataclass(frozen=True)
class Job:
    """One arm: the state that its runs start from and the steps that remain."""

    state: Snapshot
    #: The place of each row of `state` in the original data.
    rows: np.ndarray
    steps: list[Step]
    draws: Draws
    vary_seed: bool
    #: Columns in which a bootstrap's copies get new ids.
    id_keys: list[str]
    #: The mask of observations that each fitted pipeline labels, for `compare="assign"`.
    evaluation: np.ndarray | None
    n_features: dict[str, int]
    #: What was stripped from `state`, and the derived state that it kept on request.
    removed: list[str]
    kept: list[str]
    notes: Notes = field(default_factory=Notes)

    def __call__(self, number: int) -> Run:
        """Run on one resample. An error becomes part of the record."""
        run = self._blank(times := self.draws.of_rows(number), self.evaluation)
        try:
            self._execute(run, times, number if self.vary_seed else None, self.evaluation)
        except Exception as error:
            run.labels[run.labels != NOT_DRAWN] = FAILED
            run.error = _message(error)
        return run

    def on_all_data(self, after_step: AfterStep) -> Run:
        """Run on all data. An error ends the assessment."""
        run = self._blank(times := np.ones(len(self.rows), dtype=np.int8), None)
        try:
            self._execute(run, times, None, None, after_step)
        except Exception as error:
            if not run.failed_step:
                raise
            hint = f"\nRuns don't see {', '.join(self.removed)}, unless named in `keep`." * bool(self.removed)
            raise InputError(
                f"The pipeline failed on all data, in step {run.failed_step!r}: {_message(error)}{hint}"
            ) from error
        return run

    def _blank(self, times: np.ndarray, evaluation: np.ndarray | None) -> Run:
        labels = np.where(times > 0 if evaluation is None else evaluation, np.int16(DROPPED), np.int16(NOT_DRAWN))
        return Run(labels, int(times.sum()), deepcopy(self.notes))

    def _start(self, times: np.ndarray) -> tuple[Data, np.ndarray]:
        positions, copies = expand(times[self.rows])
        state = self.state.take(positions, copies, self.id_keys)
        data = state.build()
        return data, self.rows[positions][match(state.obs.index, data.obs_names)]

    def _seed(self, step: Step, number: int | None) -> int:
        if number is not None:
            return derive_seed(self.draws.seed, "step", step.name, number)
        stored = getattr(step, "stored_seed", None)
        return derive_seed(self.draws.seed, "step", step.name) if stored is None else stored

    def _execute(
        self,
        run: Run,
        times: np.ndarray,
        number: int | None,
        evaluation: np.ndarray | None,
        after_step: AfterStep | None = None,
    ) -> None:
        """Fill in `run`. While a step is at work, `run.failed_step` names it."""
        with isolated() as caught, recording(run.notes, self.n_features):
            data, rows = self._start(times)
            others, other_rows = (None, rows) if evaluation is None else self._start(evaluation.astype(np.int8))
            for step in self.steps:
                run.failed_step, last = step.name, step is self.steps[-1]
                before, columns = data.obs_names, data.obs.columns
                seed, started = self._seed(step, number), time.perf_counter()
                try:
                    with global_seed(seed):
                        output, fitted = step.run(data, seed, run.notes, last=last)
                        if others is not None and isinstance(step, EstimatorStep):
                            others = step.apply(fitted, others, last=last)
                finally:
                    run.seconds += time.perf_counter() - started
                if last:
                    labels = labels_of(output, data, columns)
                    rows = rows[match(before, row_names(labels, data))]
                    _write(run, *((labels, rows) if others is None else (others, other_rows)))
                else:
                    data = next_data(output, data)
                    rows = rows[match(before, data.obs_names)]
                run.failed_step = ""
                if after_step and not last:
                    after_step(step, data, rows, run.notes)
        run.warnings = list(dict.fromkeys(str(warning.message) for warning in caught))


def _message(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


def _write(run: Run, labels: Any, rows: np.ndarray) -> None:
    """Give each observation the label of its first copy."""
    codes = encode(labels)[0]
    if (n_clusters := int(codes.max(initial=-1)) + 1) > MAX_CLUSTERS:
        raise InputError(f"The last step returned {n_clusters:,} distinct labels, and the limit is {MAX_CLUSTERS:,}.")
    rows, first = np.unique(rows, return_index=True)
    run.labels[rows] = by_size(codes[first])
