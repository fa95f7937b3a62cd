"""A whole study from FCS files, step by step, and a study that is larger than memory. For docs/speed.md.

    python benchmarks/study.py steps [--files 100] [--events 100000]
    python benchmarks/study.py growth
    python benchmarks/study.py large [--files 100] [--events 1000000] [--cap 2]

Events are those of `speed.resampled` on the linear scale, with spillover. Each donor's second sample has twice the
mature B cells. The files go to the temporary folder, which needs three times their size for `steps`. Linux only.
"""

import argparse
import resource
import tempfile
import time
import warnings
from array import array
from pathlib import Path

import anndata
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from flowio import create_fcs
from scores import print_table
from speed import resampled, status

import scquorum as scq

COFACTOR = 150


def with_populations(n_populations, n_cells=100_000):
    """Return simulated cells whose populations each have their own pattern of seven markers, and the definitions."""
    rng = np.random.default_rng(0)
    patterns = rng.permutation(2**7)[:n_populations, None] >> np.arange(7) & 1
    populations = rng.integers(n_populations, size=n_cells)
    X = rng.normal(0, 0.4, (n_cells, 32)).astype(np.float32)
    X[:, :7] += 3.5 * patterns[populations]
    cells = anndata.AnnData(pd.DataFrame(X, columns=[f"CD{number + 1}" for number in range(32)]).rename(index=str))
    cells.obs["population"] = populations.astype(str)
    terms = [[f"CD{number + 1}{'-+'[bit]}" for number, bit in enumerate(pattern)] for pattern in patterns]
    return cells, {f"type {number}": " ".join(own) for number, own in enumerate(terms)}


def write_files(folder, n_files, n_events, cells=None):
    """Write the files, and return their sample table."""
    if cells is None:
        cells = resampled(max(2 * n_events, 100_000))
    rng = np.random.default_rng(0)
    channels = [f"FL{number + 1}-A" for number in range(cells.n_vars)]
    spillover = np.eye(cells.n_vars) + 0.1 * np.eye(cells.n_vars, k=1)
    keywords = {"SPILLOVER": ",".join(map(str, [cells.n_vars, *channels, *spillover.ravel()]))}
    measured = (COFACTOR * np.sinh(cells.X) @ spillover).astype(np.float32)
    is_b_cell = cells.obs["population"].str.contains("Mature.B").to_numpy()
    rows = []
    for number in range(n_files):
        chances = 1.0 + is_b_cell * (number % 2)
        events = measured[rng.choice(len(measured), n_events, p=chances / chances.sum())]
        with (folder / f"sample{number}.fcs").open("wb") as file:
            create_fcs(file, array("f", events.tobytes()), channels, list(cells.var_names), keywords)
        rows.append([f"sample{number}.fcs", f"donor{number // 2}", ["control", "treated"][number % 2]])
    return pd.DataFrame(rows, columns=["file", "donor", "condition"])


def figures(adata, folder):
    for plot, options in [
        (scq.pl.tree, {}),
        (scq.pl.gates, {}),
        (scq.pl.frequencies, {"key": "cell_type", "by": "condition"}),
        (scq.pl.samples, {}),
        (scq.pl.differential, {}),
    ]:
        plot(adata, **options)
        plt.gcf().savefig(folder / f"{plot.__name__}.png")
        plt.close()


def study(folder, samples, definitions="human_blood"):
    """Yield the name of each step when it is done."""
    adata = scq.io.read_fcs([folder / name for name in samples["file"]], samples=samples)
    yield "Read"
    scq.pp.compensate(adata)
    yield "Compensate"
    scq.pp.arcsinh(adata, cofactor=COFACTOR)
    yield "Transform"
    scq.tl.ensemble(adata, sample_key="sample")
    yield "Base methods"
    scq.tl.geowave(adata)
    yield "Consensus"
    scq.tl.identify(adata, definitions)
    yield "Names"
    design = {"groupby": "condition", "pair_key": "donor", "key": "cell_type"}
    scq.tl.differential_abundance(adata, **design)
    scq.tl.differential_state(adata, **design, mask_var=list(adata.var_names[:10]))
    yield "Tests"
    with tempfile.TemporaryDirectory(dir=folder) as results:
        figures(adata, Path(results))
        yield "Five plots"
        adata.write_h5ad(Path(results, "study.h5ad"))
        yield "Save"
        scq.io.write_fcs(adata, results, keys=["geowave", "cell_type"])
        yield "Labelled files"


def measured(steps):
    """Return each step's time and peak memory."""
    rows, held = {}, status("VmRSS")
    Path("/proc/self/clear_refs").write_text("5")  # start the peak afresh
    start = time.perf_counter()
    for name in steps:
        rows[name] = (time.perf_counter() - start, status("VmHWM") - held)
        Path("/proc/self/clear_refs").write_text("5")
        start = time.perf_counter()
    return pd.DataFrame(rows, ["seconds", "peak"]).T


def steps(args, folder):
    samples = write_files(folder, args.files, args.events)
    measured(study(folder, samples[:6]))  # which compiles and imports
    whole = measured(study(folder, samples))
    whole.loc["All"] = [whole["seconds"].sum(), whole["peak"].max()]
    size = 4 * 32 * args.files * args.events
    rows = []
    for name, (seconds, peak) in whole.iterrows():
        rows.append([name, f"{seconds:.1f} s", f"{seconds / whole.loc['All', 'seconds']:.0%}", f"{peak / size:.1f} x"])
    print_table(["Step", "Time", "Share", "Peak memory, in matrices"], rows)


def growth(args, folder):
    def seconds(n_files, n_events, cells=None, definitions="human_blood"):
        with tempfile.TemporaryDirectory(dir=folder) as own:
            samples = write_files(Path(own), n_files, n_events, cells)
            return measured(study(Path(own), samples, definitions))["seconds"]

    seconds(6, 30_000)  # which compiles and imports
    ratios = {
        "2M to 20M cells": seconds(20, 1_000_000) / seconds(20, 100_000),
        "250 to 2,500 files": seconds(2500, 500) / seconds(250, 500),
        "8 to 80 populations": seconds(20, 50_000, *with_populations(80)) / seconds(20, 50_000, *with_populations(8)),
    }
    rows = [[name, *(f"{ratio:.1f} x" for ratio in own)] for name, own in pd.DataFrame(ratios).iterrows()]
    print_table(["Step", *ratios], rows)


def large(args, folder):
    samples = write_files(folder, args.files, args.events)
    cap = status("VmData") + int(args.cap * 1e9)
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))

    def prepared(paths, **options):
        adata = scq.io.read_fcs(paths, **options)
        scq.pp.compensate(adata)
        scq.pp.arcsinh(adata, cofactor=COFACTOR)
        return adata

    start = time.perf_counter()
    reference = prepared(folder, max_events=200_000 // args.files)
    scq.tl.ensemble(reference, sample_key="sample")
    scq.tl.geowave(reference)
    scq.tl.identify(reference, "human_blood")
    parts = []
    for name in samples["file"]:
        cells = prepared(folder / name)
        scq.tl.ingest(cells, reference, key="cell_type")
        parts.append(scq.get.frequencies(cells, key="cell_type"))
    shares = pd.concat(parts)["B cells"].groupby(samples["condition"].to_numpy()).mean()
    print(f"{args.files * args.events:,} events took {time.perf_counter() - start:.0f} s, in {args.cap} GB. B cells:")
    print(shares)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["steps", "growth", "large"])
    parser.add_argument("--files", type=int, default=100)
    parser.add_argument("--events", type=int)
    parser.add_argument("--cap", type=float, default=2, help="new memory for `large`, in GB")
    args = parser.parse_args()
    args.events = args.events or (1_000_000 if args.part == "large" else 100_000)
    scq.settings.progress = False
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        {"steps": steps, "growth": growth, "large": large}[args.part](args, Path(folder))


if __name__ == "__main__":
    main()
