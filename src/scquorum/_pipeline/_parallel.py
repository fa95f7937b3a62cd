"""Running resamples here, in processes or on a Dask cluster."""

import threading
import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from urllib.parse import quote

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend

from scquorum._utils import limit_threads, progress
from scquorum.stability import Run

from ._checkpoint import Checkpoint

_one_at_a_time = threading.RLock()


@contextmanager
def isolated() -> Iterator[list[warnings.WarningMessage]]:
    """Give a run the same conditions wherever it is, and collect its warnings.

    It has one thread, since the order of a sum depends on their number. It has the process to itself, since NumPy's
    and igraph's global generators are shared by all threads.
    """
    with _one_at_a_time, limit_threads(1), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        for category in (UserWarning, RuntimeWarning):
            warnings.simplefilter("always", category)
        yield caught


def _run_delivered(name: str, number: int) -> Run:
    from distributed import get_worker

    return get_worker().plugins[name].job(number)  # type: ignore[attr-defined]


@contextmanager
def _delivered(job: Callable[[int], Run], n_jobs: int | None) -> Iterator[Callable[[int], Run]]:
    """Under the Dask backend, give each worker the job once, and return a handle to it."""
    client = getattr(get_active_backend()[0], "client", None)
    if client is None or effective_n_jobs(n_jobs) == 1:  # joblib keeps a single job in this process
        yield job
        return
    from distributed import WorkerPlugin

    # Unlike scattered data, a plugin reaches workers that join later, and is never evicted and fetched again.
    plugin, name = WorkerPlugin(), f"scquorum-{uuid.uuid4().hex}"
    plugin.job = job  # type: ignore[attr-defined]
    client.register_plugin(plugin, name=name)
    try:
        yield partial(_run_delivered, name)
    finally:
        client.unregister_worker_plugin(name)


def _numbered(job: Callable[[int], Run], number: int) -> tuple[int, Run]:
    return number, job(number)


def run_all(
    job: Callable[[int], Run], n_runs: int, name: str, n_jobs: int | None, checkpoint: Checkpoint | None
) -> list[Run]:
    """Return `job(0)`, `job(1)` and so on, running those that the checkpoint lacks."""
    stem = quote(name, safe="")
    runs = {i: run for i in range(n_runs) if checkpoint and (run := checkpoint.load(f"{stem}-{i}"))}
    if todo := [i for i in range(n_runs) if i not in runs]:
        parallel = Parallel(n_jobs=n_jobs, return_as="generator_unordered")
        with _delivered(job, n_jobs) as handle:
            for i, run in progress(parallel(delayed(_numbered)(handle, i) for i in todo), name, len(todo)):
                runs[i] = run
                if checkpoint and not run.error:  # a failure, such as a lack of memory, gets another try
                    checkpoint.save(f"{stem}-{i}", run)
    return [runs[i] for i in range(n_runs)]
