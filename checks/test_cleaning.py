"""Cleaning, against the authors' gates."""

import importlib
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return importlib.import_module("cleaning")


def scores(benchmark, files):
    return np.array([benchmark.score(adata, benchmark.kept_by_us(adata, viability=dye)) for _, adata, dye in files]).T


def test_real_files(benchmark, data_dir):
    kept, removed, lost = scores(benchmark, benchmark.read_gated(data_dir))
    assert len(kept) == 10
    assert kept.mean() >= 0.975 and removed.mean() >= 0.85
    assert lost.mean() <= 0.025 and lost.max() <= 0.08


def test_files_that_are_mostly_dirt_or_small(benchmark, data_dir):
    kept, removed, lost = scores(benchmark, benchmark.harder_files(data_dir))
    assert kept.min() >= 0.85 and removed.mean() >= 0.8 and lost.max() <= 0.08


def test_faults_in_time(benchmark, data_dir):
    for name, adata, is_bad, is_good in benchmark.read_timed(data_dir):
        is_removed = ~benchmark.kept_by_us(adata, steps="time")
        assert is_removed[is_bad].sum() >= 0.95 * is_bad.sum() and is_removed[is_good].mean() <= 0.005, name


def test_no_cell_of_unstained_blood_is_dead(benchmark, data_dir):
    adata = benchmark.read_compensated(data_dir / "dirty/facspy_unstained.fcs")
    assert benchmark.kept_by_us(adata, steps="dead", viability="BV510-A").mean() > 0.995
