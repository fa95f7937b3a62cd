"""Processes, Dask and checkpoints give what a serial run gives."""

import os
import re
from functools import partial
from pathlib import Path
from types import ModuleType, SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.cluster import KMeans

import scquorum as scq
from scquorum._utils import kernel_threads, n_threads


@pytest.fixture
def adata():
    return scq.datasets.simulate(150, spread=1.5)


def pipeline(log, k=4):
    def jitter(adata):
        with (log / str(os.getpid())).open("a") as file:
            file.write("x")
        if len(list(log.glob("stop"))) and n_calls(log) > 4:
            raise KeyboardInterrupt
        adata.X += np.random.normal(0, 0.1, adata.shape)  # noqa: NPY002
        scq.record(total=adata.X.sum())

    def n_calls(log):
        return sum(len(path.read_text()) for path in log.iterdir())

    log.mkdir(exist_ok=True)
    return [("jitter", jitter), ("select", partial(scq.pp.select_features, n_top=5)), ("k", KMeans(k))]


def assess(adata, steps, **options):
    options = {"n_resamples": 6, "freeze_through": "select", "resampler": scq.stability.Bootstrap(), **options}
    return scq.tl.stability(adata, steps, copy=True, **options)


def assert_same(a, b):
    np.testing.assert_array_equal(a.obsm["stability_labels"], b.obsm["stability_labels"])
    pd.testing.assert_frame_equal(a.obs, b.obs, check_exact=True)
    for name in ("pairs", "runs", "clusters", "features", "estimates", "null"):
        tables = (getattr(scq.get.stability(x), name).drop(columns="seconds", errors="ignore") for x in (a, b))
        pd.testing.assert_frame_equal(*tables, check_exact=True)


def test_processes(adata, tmp_path):
    assert_same(*(assess(adata, pipeline(tmp_path), n_null=1, n_jobs=n_jobs) for n_jobs in (None, 2)))
    assert len(list(tmp_path.iterdir())) > 1


def test_dask_gets_the_data_once_for_each_worker(adata, tmp_path, optional):
    distributed = optional("distributed")

    class Parcel:
        """Leaves a mark wherever it is unpickled."""

        def __deepcopy__(self, memo):
            return self

        def __reduce__(self):
            return arrive, (tmp_path / "arrivals",)

    def arrive(path):
        with Path(path).open("a") as file:
            print(os.getpid(), file=file)

    serial = assess(adata, pipeline(tmp_path / "serial"), freeze_through=(), n_resamples=12)
    adata.uns["parcel"] = Parcel()
    options = {"n_workers": 2, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        with joblib.parallel_config(backend="dask"):
            assert_same(serial, assess(adata, pipeline(tmp_path / "dask"), freeze_through=(), n_resamples=12))
        workers = set(map(str, client.run(os.getpid).values()))
        left = client.run(lambda dask_worker: [name for name in dask_worker.plugins if "scquorum" in name])
    assert sorted((tmp_path / "arrivals").read_text().split()) == sorted(workers)
    assert sum(len(path.read_text()) for path in (tmp_path / "dask").iterdir() if path.name in workers) == 12
    assert not any(left.values())


def test_an_interrupted_run_resumes(adata, tmp_path):
    steps, folder = pipeline(log := tmp_path / "log"), tmp_path / "checkpoint"
    (log / "stop").touch()
    with pytest.raises(KeyboardInterrupt):
        scq.tl.stability(adata, steps, n_resamples=6, checkpoint=folder)
    assert "stability" not in adata.uns
    for path in log.iterdir():
        path.unlink()
    scq.tl.stability(adata, pipeline(log), n_resamples=6, checkpoint=folder)
    assert (log / str(os.getpid())).read_text() == "x" * 4  # all data, and the three runs that were lacking
    assert_same(adata, scq.tl.stability(adata, steps, n_resamples=6, copy=True))
    # The result is stripped like any other, so the object that holds it still counts as the same data.
    assert_same(adata, scq.tl.stability(adata, steps, n_resamples=6, checkpoint=folder, copy=True))


def test_a_checkpoint_refuses_anything_else(adata, tmp_path):
    def cut_at(value):
        settings = SimpleNamespace(cut=value)
        return lambda a: a.X[:, 0] > settings.cut

    run = partial(scq.tl.stability, n_resamples=2, checkpoint=tmp_path / "checkpoint", copy=True)
    run(adata, cut_at(1))
    changed, renamed = adata.copy(), adata.copy()
    changed.X[77, 3] += 1e-3
    renamed.obs["sample"] = "other"
    for data, steps, options, name in [
        (changed, cut_at(1), {}, "data"),
        (renamed, cut_at(1), {}, "data"),
        (adata, cut_at(2), {}, "pipeline"),
        (adata, lambda a: a.X[:, 1] > 1, {}, "pipeline"),
        (adata, cut_at(1), {"rng": 1}, "rng"),
        (adata, cut_at(1), {"resampler": scq.stability.Subsample(0.5)}, "resampler"),
    ]:
        with pytest.raises(scq.InputError, match=f": '{name}' changed"):
            run(data, steps, **options)
    run(adata, KMeans(2), checkpoint=tmp_path / "kmeans")
    with pytest.raises(scq.InputError, match="'pipeline' changed"):
        run(adata, KMeans(3), checkpoint=tmp_path / "kmeans")
    with pytest.raises(scq.InputError, match="new or empty folder"):
        run(adata, cut_at(1), checkpoint=tmp_path)


def test_a_checkpoint_sees_into_the_users_modules_and_classes(adata, tmp_path):
    def in_module(column):
        module = ModuleType("analysis")
        module.label = lambda a: a.X[:, column] > 1
        return lambda a: module.label(a)

    def in_class(column):
        class Pick(TransformerMixin, BaseEstimator):
            def fit(self, X):
                return self

            def transform(self, X):
                return X[:, [column]]

        return [("pick", Pick()), ("k", KMeans(2))]

    for make in (in_module, in_class):
        run = partial(scq.tl.stability, adata, n_resamples=2, checkpoint=tmp_path / make.__name__, copy=True)
        assert_same(run(make(0)), run(make(0)))
        with pytest.raises(scq.InputError, match="'pipeline' changed"):
            run(make(1))


def test_a_checkpoint_notices_a_changed_pattern_or_file(adata, tmp_path):
    def pipeline(a):
        chosen = re.compile((tmp_path / "pattern").read_text())
        return KMeans(3, random_state=0).fit_predict(a[:, [bool(chosen.match(name)) for name in a.var_names]].X)

    run = partial(scq.tl.stability, adata, pipeline, n_resamples=2, checkpoint=tmp_path / "checkpoint", copy=True)
    (tmp_path / "pattern").write_text("marker")
    first = run()
    (tmp_path / "pattern").write_text("marker0")
    with pytest.raises(scq.InputError, match="now gives other labels"):
        run()
    (tmp_path / "pattern").write_text("mark.r")
    assert_same(first, run())


def test_a_checkpoint_refuses_other_parameters_that_give_the_same_labels_on_all_data(tmp_path):
    run = partial(scq.tl.stability, scq.datasets.simulate(90, n_populations=2), n_resamples=2, checkpoint=tmp_path)
    run(KMeans(2, n_init=5))
    with pytest.raises(scq.InputError, match="'pipeline' changed"):
        run(KMeans(2, n_init=6))


@pytest.mark.parametrize("n_written", [0, 1, 2])
def test_a_checkpoint_holds_only_whole_files_after_a_full_disk(adata, tmp_path, monkeypatch, n_written):
    def fail_later(descriptor):
        if len(list(tmp_path.glob("[!.]*"))) == n_written:
            raise OSError("No space left on device")

    run = partial(scq.tl.stability, adata, KMeans(3), n_resamples=3, copy=True)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", fail_later)
        run(checkpoint=tmp_path)
    assert len(list(tmp_path.iterdir())) == n_written
    assert_same(run(checkpoint=tmp_path), run())


def test_damaged_files_of_a_checkpoint_are_not_trusted(adata, tmp_path):
    run = partial(scq.tl.stability, adata, KMeans(3), n_resamples=3, checkpoint=tmp_path, copy=True)
    first = run()
    for path, size in zip(sorted(tmp_path.glob("*.npz")), (0, 300), strict=False):
        path.write_bytes(path.read_bytes()[:size])
    assert_same(first, run())
    (tmp_path / "checkpoint.json").write_text('{"data": ')
    with pytest.raises(scq.InputError, match="new or empty folder"):
        run()


def test_one_job_holds_every_run_to_one_thread(adata):
    seen = []

    def pipeline(data):
        seen.append(n_threads())
        return data.X[:, 0] > np.median(data.X[:, 0])

    with kernel_threads(4):
        scq.tl.stability(adata, pipeline, n_resamples=2, n_jobs=1)
        scq.tl.stability(adata, pipeline, n_resamples=2)
    assert seen == [1, 1, 1, 4, 4, 4]
