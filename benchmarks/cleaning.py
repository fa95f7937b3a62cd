"""Score `pp.clean` against the authors' gates, and print the tables of docs/cleaning.md.

    python benchmarks/cleaning.py --data DIR [--only gates harder time speed] [--peacoqc PYTHON]

`--peacoqc` names an interpreter that has peacoqc-rs. It removes margins, then doublets, then faults in time, by its
defaults. `speed` needs `pip install flowsom`.
"""

import argparse
import subprocess
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scores import print_table
from speed import MILLION, resampled, run_flowsom, timed

import scquorum as scq

PEACOQC = """
import sys, time, peacoqc, polars as pl
table = pl.read_csv(sys.argv[1], infer_schema_length=None).cast(pl.Float32)
markers, only_time = sys.argv[2].split("|"), sys.argv[3] == "True"
rows = pl.Series(range(table.height))
start = time.perf_counter()
ranges = {name: (table[name].min(), table[name].max()) for name in table.columns}
steps = [lambda: peacoqc.run_qc(table, markers, ranges).good_cells]
if not only_time and {"FSC-A", "FSC-H"} <= set(table.columns):
    steps.insert(0, lambda: peacoqc.remove_doublets(table, ranges).mask)
if not only_time and "FSC-A" in table.columns:
    steps.insert(0, lambda: peacoqc.remove_margins(table, ["FSC-A", "SSC-A"], ranges).mask)
for step in steps:
    is_kept = pl.Series(step())
    table, rows = table.filter(is_kept), rows.filter(is_kept)
print(time.perf_counter() - start, *rows)
"""


def read_gated(data):
    """Yield each file's name, its compensated events with the authors' verdicts, and its viability channel."""
    for name, dye in pd.read_csv(data / "dirty/files.csv", index_col="name")["viability"].items():
        adata = read_compensated(data / f"dirty/{name}.fcs")
        for column, values in pd.read_csv(data / f"dirty/{name}.csv.gz").items():
            adata.obs["truth" if column == "removed_as" else column] = values.to_numpy()
        yield name, adata, dye if isinstance(dye, str) else None


def read_compensated(path):
    adata = scq.io.read_fcs(path)
    with suppress(scq.InputError):  # it has no matrix, or is compensated already
        scq.pp.compensate(adata)
    return adata


def kept_by_us(adata, **options):
    return scq.pp.clean(adata, subset=False, copy=True, **options).obs["removed_as"].isna().to_numpy()


def run_peacoqc(python, adata, only_time=False):
    """Return the seconds that it took, and the mask of what it keeps."""
    table = adata.to_df().set_axis(adata.var["channel"], axis=1)
    markers = list(table.columns[adata.var["is_marker"]])
    table[markers] = np.arcsinh(table[markers] / (150 if "FSC-A" in table else 5))
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(f"{folder}/events.csv", index=False, float_format="%.7g")
        command = [python, "-c", PEACOQC, f"{folder}/events.csv", "|".join(markers), str(only_time)]
        seconds, *rows = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    return float(seconds), np.isin(np.arange(adata.n_obs), np.array(rows, dtype=int))


def score(adata, is_kept):
    """Return the F1 of the kept events and of the removed ones, and the share of good events lost."""
    is_scored = adata.obs["unsure"].to_numpy() == 0
    is_good, is_kept = adata.obs["kept"].to_numpy()[is_scored] == 1, is_kept[is_scored]

    def f1(truth, found):
        return 2 * np.sum(truth & found) / max(1, truth.sum() + found.sum())

    return [f1(is_good, is_kept), f1(~is_good, ~is_kept), np.mean(~is_kept[is_good])]


def print_scores(header, scores):
    rows = {**scores, "Mean": np.nanmean(list(scores.values()), axis=0)}
    print_table(header, [[name, *(f"{value:.3f}" for value in values)] for name, values in rows.items()])


def gates(args):
    scores = {}
    for name, adata, dye in read_gated(args.data):
        is_kept = kept_by_us(adata, viability=dye)
        again = kept_by_us(adata[is_kept].copy(), viability=dye)
        of_gated = kept_by_us(adata[adata.obs["kept"] == 1].copy(), viability=dye)
        scores[name] = [*score(adata, is_kept), np.mean(~again), np.mean(~of_gated)]
        if args.peacoqc:
            scores[name] += score(adata, run_peacoqc(args.peacoqc, adata)[1])
    header = ["File", "F1 kept", "F1 removed", "Good lost", "Lost to a second call", "Lost once gated"]
    print_scores(header + ["PeacoQC: F1 kept", "F1 removed", "Good lost"] * bool(args.peacoqc), scores)


def reweighted(adata, is_raised, share, rng):
    """Drop other events at random until these make up a share of all."""
    n_others = int(is_raised.sum() * (1 - share) / share)
    others = rng.permutation(np.flatnonzero(~is_raised))[:n_others]
    return adata[np.union1d(np.flatnonzero(is_raised), others)].copy()


def harder_files(data):
    """Yield files that are two-thirds dead, four-fifths debris, or of 600 events."""
    rng = np.random.default_rng(0)
    for name, adata, dye in read_gated(data):
        for dirt, share in (("dead", 2 / 3), ("debris", 0.8)):
            is_raised = ((adata.obs["truth"] == dirt) & (adata.obs["unsure"] == 0)).to_numpy()
            if is_raised.sum() >= 300:
                yield f"{name}, {share:.0%} {dirt}", reweighted(adata, is_raised, share, rng), dye
        yield f"{name}, 600 events", adata[np.sort(rng.permutation(adata.n_obs)[:600])].copy(), dye


def harder(args):
    scores = {name: score(adata, kept_by_us(adata, viability=dye)) for name, adata, dye in harder_files(args.data)}
    print_scores(["File", "F1 kept", "F1 removed", "Good lost"], scores)


def read_timed(data):
    """Yield each file's name, its events, and the masks of those in bad stretches and of those in none."""
    for name, stretches in pd.read_csv(data / "dirty/time/ranges.csv").groupby("name"):
        adata = read_compensated(data / f"dirty/time/{name}.fcs")
        is_bad, is_good = np.zeros(adata.n_obs, dtype=bool), np.ones(adata.n_obs, dtype=bool)
        for first, last, unsure in stretches.dropna()[["first", "last", "unsure"]].astype(int).to_numpy():
            is_good[first : last + 1] = False
            is_bad[first : last + 1] |= unsure == 0
        yield name, adata, is_bad, is_good


def time(args):
    scores = {}
    for name, adata, is_bad, is_good in read_timed(args.data):
        verdicts = [kept_by_us(adata, steps="time")]
        if args.peacoqc:
            verdicts.append(run_peacoqc(args.peacoqc, adata, only_time=True)[1])
        scores[name] = [np.mean(~is_kept[part]) for is_kept in verdicts for part in (is_bad, is_good)]
    print_scores(["File", "Caught", "Good lost"] + ["PeacoQC: caught", "Good lost"] * bool(args.peacoqc), scores)


def million_events(data, n_markers=32):
    """Draw events of a real file with replacement and 2% noise, and add markers up to `n_markers`."""
    source, rng = read_compensated(data / "dirty/saeys_spleen.fcs"), np.random.default_rng(0)
    table = source.to_df().set_axis(source.var["channel"], axis=1).iloc[rng.integers(source.n_obs, size=MILLION)]
    markers = table.columns[source.var["is_marker"]]
    for number in range(n_markers - len(markers)):
        table[f"CD{number + 200}"] = rng.permutation(table[markers[number % len(markers)]].to_numpy())
    table = (table * rng.normal(1, 0.02, (MILLION, 1))).astype(np.float32).set_axis(np.arange(MILLION).astype(str))
    table["Time"] = np.arange(MILLION, dtype=np.float32)
    var = pd.DataFrame({"channel": table.columns}, table.columns)
    var["is_marker"] = var.index.isin(markers) | var.index.str.startswith("CD")
    return anndata.AnnData(np.ascontiguousarray(table), obs=table[[]], var=var)


def speed(args):
    adata = million_events(args.data)
    copies = [adata.copy() for _ in range(5)]
    seconds = {"pp.clean": timed(lambda: scq.pp.clean(copies.pop(), viability="APC-Cy7-A"), len(copies))[0]}
    if args.peacoqc:
        seconds["peacoqc-rs"] = run_peacoqc(args.peacoqc, adata)[0]
    seconds["flowsom"] = run_flowsom(resampled(MILLION).X)[0]
    rows = [[name, f"{own:.2f}", f"{own / seconds['flowsom']:.3f}"] for name, own in seconds.items()]
    print_table(["1M events, 32 markers", "Seconds", "In flowsom runs"], rows)


def main():
    parts = {part.__name__: part for part in (gates, harder, time, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--peacoqc", metavar="PYTHON")
    args = parser.parse_args()
    scq.settings.progress = False
    warnings.simplefilter("ignore")
    for name in args.only:
        parts[name](args)


if __name__ == "__main__":
    main()
