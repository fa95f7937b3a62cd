"""Time the default ensemble with our own Leiden and with igraph's, and print the figures of docs/speed.md.

    python benchmarks/leiden.py [--threads 2] [--repeats 5] [--data DIR]

The two take turns, so that a change in the machine's load falls on both. With DIR, as for accuracy.py, both are also
scored against manual gates.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scores import Gates, gated_files, print_table
from speed import MILLION, resampled

import scquorum as scq
from scquorum.cluster import resolve_methods

FLAVORS = ("numba", "igraph")


def cluster(source, flavor, n_jobs, seed=0):
    adata = anndata.AnnData(source.X, obs=source.obs[[]], var=source.var)
    methods = resolve_methods(None, adata.n_obs)
    for name in ("phenograph", "parc"):
        methods[name].set_params(flavor=flavor)
    scq.tl.ensemble(adata, methods, n_jobs=n_jobs, rng=seed)
    scq.tl.geowave(adata, n_jobs=n_jobs, rng=seed)
    return adata


def timed_row(work, calls, repeats):
    """Return the median wall and CPU time of each flavor's call."""
    times = np.empty((repeats, len(calls), 2))
    for repeat, flavor in np.ndindex(repeats, len(calls)):
        start = np.array([time.perf_counter(), time.process_time()])
        calls[flavor]()
        times[repeat, flavor] = [time.perf_counter(), time.process_time()] - start
    ours, theirs = np.median(times, axis=0)
    cells = [f"{wall:.2f} s ({cpu:.2f} s)" for wall, cpu in (ours, theirs)]
    return [work, *cells, "{:.2f} ({:.2f})".format(*theirs / ours)]


def first_call(flavor, n_jobs):
    """Return the time of a first call in a new process, with nothing compiled."""
    code = f"""
import time, leiden, scquorum as scq
scq.settings.progress = False
adata, _ = scq.datasets.levine32_h2(), scq.tl.ensemble
start = time.perf_counter()
leiden.cluster(adata, {flavor!r}, {n_jobs})
print(time.perf_counter() - start)
"""
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"NUMBA_CACHE_DIR": cache}
        return float(subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parent, env=env))


def print_times(n_jobs, repeats):
    rows = []
    for source in (resampled(2000), scq.datasets.levine32_h2(), resampled(MILLION)):
        results = [cluster(source, flavor, n_jobs) for flavor in FLAVORS]
        calls = [partial(cluster, source, flavor, n_jobs) for flavor in FLAVORS]
        rows.append(timed_row(f"Ensemble and consensus, {source.n_obs:,} cells", calls, repeats))
        calls = [partial(scq.tl.stability, adata, "geowave", n_resamples=4) for adata in results]
        rows.append(timed_row("`tl.stability` of it, 4 reruns", calls, (repeats + 1) // 2))
    ours, theirs = (first_call(flavor, n_jobs) for flavor in FLAVORS)
    rows.append(["First call, with compiling", f"{ours:.1f} s", f"{theirs:.1f} s", f"{theirs / ours:.2f}"])
    print_table(["Wall time (CPU)", "Ours", "igraph", "Ratio"], rows)


def print_scores(paths, n_jobs):
    scores = []
    for path in paths:
        source = anndata.read_h5ad(path)
        gates = Gates(source.obs["population"])
        for flavor in FLAVORS:
            for seed in range(3):
                labels = cluster(source, flavor, n_jobs, seed).obs["geowave"].cat.codes.to_numpy()
                scores.append({"flavor": flavor, **gates.flat(labels)})
    means = pd.DataFrame(scores).groupby("flavor", sort=False)[["ari", "f1", "merged_f1"]].mean()
    rows = [[flavor, *(f"{value:.3f}" for value in row)] for flavor, row in means.iterrows()]
    print_table(["Leiden", "ARI", "F1", "Merged F1"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--data", type=Path)
    args = parser.parse_args()
    scq.settings.progress = False
    warnings.simplefilter("ignore", scq.ScquorumWarning)
    print_times(args.threads, args.repeats)
    if args.data:
        print_scores(gated_files(parser, args.data, None), args.threads)


if __name__ == "__main__":
    main()
