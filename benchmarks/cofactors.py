"""Cluster flow data after `pp.arcsinh(cofactor="auto")`, beside the authors' own transform. For docs/study.md.

    python benchmarks/cofactors.py --data DIR

Each file is put on a linear scale as 150 sinh(X), in several units.
"""

import argparse
from pathlib import Path

import anndata
import numpy as np
from scores import Gates, gated_files, print_table

import scquorum as scq

FILES = ["a2004_apc", "spectre_mouse_cns", "facspy_mouse_lineages", "flowsom_example", "hipc_dc_mono_nk"]


def mean_f1(adata, seeds):
    scores = []
    for seed in seeds:
        scq.tl.ensemble(adata, rng=seed)
        scq.tl.geowave(adata, rng=seed)
        scores.append(Gates(adata.obs["population"]).flat(adata.obs["geowave"].cat.codes)["f1"])
    return np.mean(scores)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--files", nargs="+", default=FILES)
    parser.add_argument("--units", nargs="+", type=float, default=[0.001, 1, 30])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    args = parser.parse_args()
    scq.settings.progress = False

    rows = []
    for path in gated_files(parser, args.data, args.files):
        original = anndata.read_h5ad(path)
        scores = [f"{mean_f1(original.copy(), args.seeds):.2f}"]
        for unit in args.units:
            adata = anndata.AnnData(unit * 150 * np.sinh(original.X), obs=original.obs, var=original.var[[]])
            try:
                scq.pp.arcsinh(adata, cofactor="auto")
            except scq.InputError:
                scores.append("refused")
                continue
            scores.append(f"{mean_f1(adata, args.seeds):.2f}")
        rows.append([path.stem, *scores])
    print_table(["F1", "The authors' transform", *(f"Auto, x {unit:g}" for unit in args.units)], rows)


if __name__ == "__main__":
    main()
