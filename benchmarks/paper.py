"""Repeat the GeoWaVe paper's comparison, and print the tables on its claims in docs/accuracy.md.

    python benchmarks/paper.py --data DIR [--files NAME ...] [--cache DIR]

DIR, or its folder gated/, holds h5ad files of transformed markers with `obs["population"]`.
Needs `pip install ".[graph,phate]"`.
"""

import argparse
import contextlib
import sys
import tempfile
import time
import warnings
import zlib
from functools import partial
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scores import gated_files, print_table

import scquorum as scq

BASE = {"flowsom": "FlowSOM", "phenograph": "PhenoGraph", "parc": "PARC", "spade": "SPADE", "phate": "PHATE + k-means"}
META_CLUSTERERS = {
    "average linkage, consensus k": {"metaclusterer": "agglomerative", "n_clusters": "consensus"},
    "Ward linkage, consensus k": {"metaclusterer": "agglomerative", "linkage": "ward", "n_clusters": "consensus"},
    "k-means, consensus k": {"metaclusterer": "kmeans", "n_clusters": "consensus"},
    "affinity propagation": {"metaclusterer": "affinity_propagation"},
    "mean shift": {"metaclusterer": "mean_shift"},
}
OTHER_RULES = {
    "average linkage, silhouette k": {"metaclusterer": "agglomerative", "n_clusters": "silhouette"},
    "k-means, silhouette k": {"metaclusterer": "kmeans", "n_clusters": "silhouette"},
}


def run_base(methods, adata, seed):
    scq.tl.ensemble(adata, methods, rng=seed)
    return {BASE[method]: adata.obs[f"ensemble_{method}"] for method in methods}


def run_graph(methods, adata, seed, *, balanced):
    for method in methods:
        scq.tl.graph_consensus(adata, list(BASE.values()), method=method, balanced=balanced, rng=seed)
    return {method.upper() + ", equal parts" * balanced: adata.obs[method] for method in methods}


def run_geowave(settings, adata, seed):
    for name, options in settings.items():
        scq.tl.geowave(adata, list(BASE.values()), key_added=name, rng=seed, **options)
    return {f"GeoWaVe, {name}": adata.obs[name] for name in settings}


ON_BASE = {
    "graph": partial(run_graph, ["mcla", "hgpa", "hbgf", "cspa"], balanced=False),
    "balanced": partial(run_graph, ["mcla", "hgpa", "hbgf"], balanced=True),
    "geowave": partial(run_geowave, META_CLUSTERERS),
    "rules": partial(run_geowave, OTHER_RULES),
}
GROUPS = {
    "base": partial(run_base, ["flowsom", "phenograph", "parc", "spade"]),
    "phate": partial(run_base, ["phate"]),
    **ON_BASE,
}


def labels_of(group, source, stem, cache, seed, redo):
    """Return a group's labels by row name, from the cache if they are there. `redo` is emptied as it is done."""
    adata, name = anndata.AnnData(source.X.copy(), var=source.var), f"{stem}-{seed}-{group}"
    if group in ON_BASE:
        for inputs in ("base", "phate"):
            adata.obs = adata.obs.assign(**labels_of(inputs, source, stem, cache, seed, redo))
        name += f"-{zlib.crc32(adata.obs.to_numpy().tobytes()):08x}"  # new base partitions make old results unusable
    path = cache / f"{name}.npz"
    if group in redo or not path.exists():
        redo.discard(group)
        start = time.perf_counter()
        with contextlib.redirect_stdout(sys.stderr):
            labels = GROUPS[group](adata, seed)
        unfinished = path.with_suffix(".part.npz")
        np.savez_compressed(unfinished, **{row: np.asarray(codes).astype(np.int32) for row, codes in labels.items()})
        unfinished.replace(path)
        print(f"{name}: {time.perf_counter() - start:.0f} s", file=sys.stderr)
    with np.load(path) as saved:
        return dict(saved)


def score(path, seed, groups, cache, redo):
    source = anndata.read_h5ad(path)
    for group in groups:
        labels = labels_of(group, source, path.stem, cache, seed, redo)
        scored = anndata.AnnData(obs=source.obs[["population"]].assign(**labels))
        scq.tl.evaluate(scored, "population", list(labels))
        yield scq.get.evaluation(scored).reset_index(names="row").assign(file=path.stem, group=group)


def print_scores(scores):
    def cell(values, digits):
        return " / ".join(f"{value:.{digits}f}" for value in values.dropna())

    files, rows = scores["file"].unique(), []
    for name, table in scores.groupby("row", sort=False):
        table = table.set_index("file").reindex(files)
        means = [cell(table[names].mean(), 3) for names in (["ari", "f1"], ["fmi", "ami"])]
        cells = [cell(pair, 2) for _, pair in table[["ari", "f1"]].iterrows()]
        rows.append([name, *cells, *means, f"{table['n_clusters'].mean():.0f}"])
    print_table(["Method", *files, "Mean ARI / F1", "Mean FMI / AMI", "Clusters"], rows)


def print_claims(scores):
    """Count the files on which the best row of one side beats the best row of the other."""
    group, is_mcla = scores["group"], scores["row"].str.startswith("MCLA")
    base, geowave = group.isin(["base", "phate"]), group == "geowave"
    claims = {"GeoWaVe beats every base method": (geowave, base)}
    for kind, graph in {"equal parts": group == "balanced", "free sizes": group == "graph"}.items():
        claims[f"A base method beats every graph ensemble ({kind})"] = base, graph
        claims[f"MCLA is the best graph ensemble ({kind})"] = graph & is_mcla, graph & ~is_mcla
        claims[f"GeoWaVe beats every graph ensemble ({kind})"] = geowave, graph
    rows = []
    for claim, sides in claims.items():
        if all(side.any() for side in sides):
            first, second = (scores[side].groupby("file")[["ari", "fmi", "ami", "f1"]].max() for side in sides)
            rows.append([claim, *(f"{(lead > 0).sum()} of {lead.count()}" for _, lead in (first - second).items())])
    if rows:
        print_table(["Files on which", "ARI", "FMI", "AMI", "F1"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--files", nargs="+", help="file names without .h5ad (default: all)")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=list(GROUPS), help="the rows to show")
    parser.add_argument("--cache", type=Path, help="keep the labels of each file, seed and group here, and reuse them")
    parser.add_argument("--redo", nargs="+", choices=GROUPS, default=[], help="groups to run even if they are cached")
    args = parser.parse_args()
    paths = gated_files(parser, args.data, args.files)

    scq.settings.progress = False
    warnings.simplefilter("ignore", scq.ScquorumWarning)
    with tempfile.TemporaryDirectory() as scratch:
        (cache := args.cache or Path(scratch)).mkdir(parents=True, exist_ok=True)
        runs = (score(path, seed, args.groups, cache, set(args.redo)) for path in paths for seed in args.seeds)
        scores = pd.concat(table for run in runs for table in run)
    scores = scores.groupby(["group", "row", "file"], sort=False, as_index=False).mean()
    print_scores(scores)
    print_claims(scores)


if __name__ == "__main__":
    main()
