"""Show what each part of the default consensus is worth, and print the tables of docs/default.md.

    python benchmarks/ablation.py --data DIR

DIR holds gated/ and studies/, with h5ad files of transformed markers and `obs["population"]`.
"""

import argparse
import itertools
from dataclasses import replace
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from accuracy import print_table
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import roc_auc_score

import scquorum as scq
from scquorum._rows import Rows
from scquorum._utils import encode
from scquorum.cluster._ensemble import default_methods, fit_ensemble
from scquorum.consensus._consensus import fit_consensus, fit_default
from scquorum.consensus._grouping import Grouping
from scquorum.consensus._merge import Rules
from scquorum.consensus._pool import Pool

SEEDS = (0, 1, 2)
METHODS = ["flowsom", "phenograph", "parc", "spade"]
WITHOUT = {
    "Default": Rules(),
    "Without the valley test": Rules(depth=-1, join_clouds=False),
    "Without the distance limit": Rules(reach=np.inf),
    "Without the least size": Rules(min_cells=0, min_share=0),
    "Without joining clouds": Rules(join_clouds=False),
}
GRID = {f"{r} {d}": Rules(reach=r, depth=d) for r in (1.8, 1.95, 2.1, 2.25, 2.4) for d in (0.3, 0.5)}


def f1_table(truth, labels):
    table = scq.metrics.contingency(truth, labels)
    return 2 * table / np.maximum(table.sum(axis=1, keepdims=True) + table.sum(axis=0), 1)


def score(truth, labels):
    """ARI and matched F1 on the gated cells. A single gate has no ARI, and its F1 counts all cells."""
    if truth.max() == 0:
        return {"ari": np.nan, "f1": f1_table(truth + 1, labels)[1].max(), "n": labels.max() + 1}
    f1 = f1_table(truth, labels)
    ari = scq.metrics.ari(scq.metrics.contingency(truth, labels))
    return {"ari": ari, "f1": f1[linear_sum_assignment(-f1)].sum() / len(f1), "n": labels.max() + 1}


def aurocs(truth, found):
    """How well confidence ranks right above wrong, where a cluster stands for its matched gate or its commonest."""
    labels, gated = found.populations.labels, truth >= 0
    gates, clusters = linear_sum_assignment(-f1_table(truth, labels))
    matched = np.full(labels.max() + 1, -1)
    matched[clusters] = gates
    commonest = scq.metrics.contingency(truth, labels).argmax(axis=0)
    meanings = {"matched": matched, "commonest": commonest}
    return {k: roc_auc_score((v[labels] == truth)[gated], found.confidence[gated]) for k, v in meanings.items()}


def variants(X, seed, *, grid):
    """Return the labels of each variant, and the default consensus."""
    rows = Rows(X)
    coarser = {"flowsom20": scq.cluster.FlowSOM(train_size=20_000), "spade20": scq.cluster.SPADE()}
    base = {
        name: fit.labels_
        for name, fit in fit_ensemble(rows, default_methods(len(X)) | coarser, seed, None, "auto").items()
    }
    pool = Pool.of(rows, [base[name] for name in METHODS])
    found = {name: fit_default(rows, pool, seed, rules) for name, rules in (WITHOUT | (GRID if grid else {})).items()}
    found["One cut, by the silhouette"] = fit_consensus(rows, pool, Grouping("silhouette"), seed)
    ensembles = {f"Without {name}": [other for other in METHODS if other != name] for name in METHODS}
    ensembles["Without both graph methods"] = ["flowsom", "spade"]
    ensembles["FlowSOM and SPADE at k = 20"] = ["phenograph", "parc", *coarser]
    for name, methods in ensembles.items():
        found[name] = fit_default(rows, Pool.of(rows, [base[method] for method in methods]), seed, Rules())
    labels = {name: consensus.populations.labels for name, consensus in found.items()}
    return labels | {f"{name} alone": base[name] for name in base}, found["Default"]


def measure(X, truth, name, seeds, *, grid=False):
    runs = [variants(X, seed, grid=grid) for seed in seeds]
    for variant in runs[0][0]:
        labels = [run[variant] for run, _ in runs]
        scores = pd.DataFrame([score(truth, each) for each in labels]).mean()
        between = [scq.metrics.ari(scq.metrics.contingency(a, b)) for a, b in itertools.combinations(labels, 2)]
        if variant == "Default" and truth.max() > 0:
            scores = pd.concat([scores, pd.DataFrame([aurocs(truth, found) for _, found in runs]).mean()])
        yield {"file": name, "variant": variant, "seeds": pd.Series(between, dtype=float).mean(), **scores}


def load(path):
    adata = anndata.read_h5ad(path)
    return adata, encode(adata.obs["population"])[0] if "population" in adata.obs else None


def studies(folder):
    """Yield each gated study whole, and its first three samples one by one."""
    for path in sorted(folder.glob("*.h5ad")):
        adata, truth = load(path)
        if truth is not None:
            yield adata.X, truth, f"{path.stem}, pooled"
            for sample in adata.obs["sample"].cat.categories[:3]:
                cells = (adata.obs["sample"] == sample).to_numpy()
                yield adata.X[cells], encode(truth[cells])[0], f"{path.stem}, single samples"


def simulations():
    """Yield one long cloud; two populations 7 SD apart, far from a third; and two with three stray events."""
    X, third = np.random.default_rng(0).normal(size=(6000, 4)), np.arange(6000)[:, None] % 3
    yield X * [6, 1, 1, 1]
    yield X + np.where(third == 0, 40, [7, 0, 0, 0] * (third == 1))
    yield np.vstack([X + 12 * (third == 0), 60 * np.eye(4)[:3]])


def rare_population():
    """Yield the F1 of 500 cells among a million that differ from the largest population in one marker."""
    adata = scq.datasets.simulate(1_000_000, n_markers=32, n_populations=8)
    truth = np.full(adata.n_obs, -1)
    truth[np.flatnonzero(adata.obs["population"] == "pop0")[:500]] = 0
    adata.X[truth == 0, adata.X[truth == 0].mean(axis=0).argmin()] += 3.2
    for seed in SEEDS:
        found = scq.consensus.GeoWaVe(random_state=seed).fit(adata.X)
        # On their own, the methods draw a uniform sample.
        alone = [m.set_params(random_state=seed).fit_predict(adata.X) for m in default_methods(adata.n_obs).values()]
        uniform = fit_default(Rows(adata.X), Pool.of(Rows(adata.X), alone), seed, Rules())
        yield [score(truth, labels)["f1"] for labels in (found.fine_labels_, uniform.subsets.labels)]


def pair(table):
    return "{ari:.3f} / {f1:.3f}".format(**table[["ari", "f1"]].mean())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    args = parser.parse_args()
    scq.settings.progress = False
    files = ((*load(path), path.stem) for path in sorted((args.data / "gated").glob("*.h5ad")))
    suite = pd.DataFrame(r for adata, truth, name in files for r in measure(adata.X, truth, name, SEEDS, grid=True))
    others = pd.DataFrame(r for case in studies(args.data / "studies") for r in measure(*case, SEEDS[:1]))
    simulated = [variants(X, 0, grid=False)[0] for X in simulations()]

    rows = []
    for name, table in others.groupby("variant", sort=False):
        mine = suite[suite["variant"] == name]
        figures = f"{mine['n'].mean():.0f}", f"{mine['seeds'].mean():.2f}", pair(table)
        rows.append([name, pair(mine), *figures, ", ".join(str(found[name].max() + 1) for found in simulated)])
    print_table(["Variant", "Suite", "Clusters", "ARI between seeds", "Studies", "Simulations (1, 3, 2)"], rows)

    shown = ["Default", *(name for name in others["variant"].unique() if name.endswith("alone"))]
    by_file = others.groupby("file", sort=False)
    print_table(["Study", *shown], [[f, *(pair(t[t["variant"] == name]) for name in shown)] for f, t in by_file])

    grid, left_out = suite[suite["variant"].isin(GRID)], []
    for name in grid["file"].unique():
        best = grid[grid["file"] != name].groupby("variant")[["ari", "f1"]].mean().sum(axis=1).idxmax()
        left_out.append(grid[(grid["file"] == name) & (grid["variant"] == best)])
    left_out = pd.concat(left_out)
    print("Leave one file out:", pair(left_out), "with reach and depth", left_out["variant"].tolist(), end="\n\n")
    depths = sorted({rules.depth for rules in GRID.values()})
    cells = {rules: pair(grid[grid["variant"] == name]) for name, rules in GRID.items()}
    reaches = [rules for rules in GRID.values() if rules.depth == depths[0]]
    rows = [[str(rules.reach), *(cells[replace(rules, depth=d)] for d in depths)] for rules in reaches]
    print_table(["Reach", *(f"Depth {depth}" for depth in depths)], rows)

    default = suite[suite["variant"] == "Default"].set_index("file")[["matched", "commonest"]].dropna()
    default.loc["Mean"] = default.mean()
    print_table(["AUROC", *default.index], [[name, *values.map("{:.2f}".format)] for name, values in default.items()])
    rare = np.mean(list(rare_population()), axis=0)
    print(f"F1 of 0.05% of 1M cells at the fine level: {rare[0]:.2f}, and {rare[1]:.2f} from a uniform sample")


if __name__ == "__main__":
    main()
