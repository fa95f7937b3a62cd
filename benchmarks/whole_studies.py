"""Name and gate whole studies, and score them against their authors' gates. It prints a table of docs/accuracy.md.

    python benchmarks/whole_studies.py --data DIR [--seeds 0 1 2] [--each]

Each study is analysed from the events that its authors kept, and from all events after `pp.clean`.
"""

import argparse
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scores import print_table

import scquorum as scq


class Study:
    def __init__(self, folder):
        self.folder = folder
        self.facts = json.loads((folder / "study.json").read_text())
        tables = [pd.read_csv(folder / "populations.csv")]
        if (folder / "rare.csv").exists():
            tables.append(pd.read_csv(folder / "rare.csv").assign(kind="rare"))
        self.populations = pd.concat(tables).set_index("population").fillna({"parent": ""})

        names = {channel: marker for marker, channel in self.facts["channels"].items()}
        self.events = scq.io.read_fcs(folder / "fcs", samples=folder / "samples.csv", markers=names, channels="shared")
        if self.facts["compensate"]:
            matrix = folder / "spillover.csv"
            scq.pp.compensate(self.events, matrix if matrix.exists() else None)
        gates = pd.read_csv(folder / "gates.csv.gz", index_col=["file", "event"]).astype(bool)
        obs = self.events.obs
        self.truth = gates.loc[list(zip(obs["file"], obs["event"], strict=True))].set_axis(obs.index)

    def path(self, name):
        parent = self.populations.loc[name, "parent"]
        return f"{self.path(parent)}/{name}" if parent else name

    def clustered(self, *, is_raw, seed):
        if is_raw:
            adata = scq.pp.clean(self.events, viability=self.facts["viability"], copy=True)
        else:
            adata = self.events[self.truth["kept"]].copy()
        scq.pp.arcsinh(adata, cofactor="auto")
        scq.tl.ensemble(adata, rng=seed)
        scq.tl.geowave(adata, rng=seed)
        return adata

    def name_and_gate(self, adata, seed, *, with_controls=True):
        """Return the keys of the results."""
        is_subset = self.populations["kind"] == "subset"
        subsets, positives = self.populations[is_subset], self.populations[~is_subset]
        scq.tl.identify(adata, {self.path(name): own for name, own in subsets["phenotype"].items()}, rng=seed)
        if positives.empty:
            return ["cell_type"]
        controls = None
        if with_controls and "control" in adata.obs:
            controls = list(adata.obs.loc[adata.obs["control"].astype(str) == "True", "sample"].unique())
        gates = {row.Index: (row.parent, row.phenotype) for row in positives.itertuples()}
        scq.tl.gate(adata, gates, controls=controls, rng=seed)
        return ["cell_type", "gates"]

    def scores(self, adata, keys):
        """Return each population's F1, its share of samples that are close, and whether it is grossly wrong."""
        found = pd.concat([scq.get.membership(adata, key=key) for key in keys], axis=1)
        found = found.reindex(self.truth.index, fill_value=False)
        is_resolved = pd.concat([scq.get.gates(adata, key=key) for key in keys]).groupby("population")["resolved"].all()
        ours, theirs = (table.groupby(self.events.obs["sample"], observed=True).sum() for table in (found, self.truth))

        rows = {}
        for name, (parent, kind) in self.populations[["parent", "kind"]].iterrows():
            f1 = 2 * (found[name] & self.truth[name]).sum() / max(1, ours[name].sum() + theirs[name].sum())
            our_whole, their_whole = (ours[parent], theirs[parent]) if parent else (theirs["kept"], theirs["kept"])
            our_shares, their_shares = ours[name] / our_whole, theirs[name] / their_whole
            is_close = (our_shares - their_shares).abs() <= np.maximum(0.02, their_shares / 5)
            low, high = sorted([ours[name].sum() / max(1, our_whole.sum()), theirs[name].sum() / their_whole.sum()])
            is_gross = is_resolved[name] and high > 3 * low and high - low > 0.02
            rows[name] = (kind, f1, is_close[their_shares.notna()].mean(), is_gross, not is_resolved[name])
        return pd.DataFrame(rows.values(), list(rows), ["kind", "f1", "close", "gross", "unresolved"])


def summary(scores):
    """Return the means over populations and then over studies, and the counts of the worst outcomes."""
    means = scores.groupby(["kind", "study"])[["f1", "close"]].mean().groupby("kind").mean()
    numbers = [f"{value:.3f}" for value in means.reindex(["subset", "positive"]).to_numpy().ravel()]
    counts = scores.groupby("seed")[["gross", "unresolved"]].sum().max()
    return [*(number.replace("nan", "") for number in numbers), *map(str, counts)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--each", action="store_true", help="print a row for each study too")
    args = parser.parse_args()
    scq.settings.progress = False
    warnings.simplefilter("ignore")

    studies = [Study(path.parent) for path in sorted(args.data.glob("whole/*/study.json"))]
    rows = []
    for start, is_raw in (("The authors' kept events", False), ("Raw files", True)):
        tables = []
        for study in studies:
            for seed in args.seeds:
                adata = study.clustered(is_raw=is_raw, seed=seed)
                scores = study.scores(adata, study.name_and_gate(adata, seed))
                tables.append(scores.assign(study=study.folder.name, seed=seed))
        scores = pd.concat(tables)
        rows.append([start, *summary(scores)])
        rows += [[name, *summary(own)] for name, own in scores.groupby("study") if args.each]
    print_table(["From", "Subsets: F1", "Close", "Positives: F1", "Close", "Grossly wrong", "Unresolved"], rows)


if __name__ == "__main__":
    main()
