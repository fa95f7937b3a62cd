"""Level, power and robustness of the differential tests, beside t-tests on shares. For docs/differences.md.

    python benchmarks/differential.py --data DIR

Simulated studies have 25 populations and about 5,000 cells a sample. Log abundance varies by 0.5 between donors, and
between a donor's samples by about 0.25, which differs from one population to the next.
"""

import argparse
import itertools
from functools import cache
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import stats
from scores import print_table
from sklearn.cluster import KMeans

import scquorum as scq
from scquorum.differential import Question, compare_abundance, compare_states, steady_bases

LINEAGE = ["CD3", "CD45", "CD4", "CD20", "CD33", "CD123", "CD14", "IgM", "HLA-DR", "CD7"]


@cache
def design_of(n, paired):
    """The first n samples are the reference, and the next n are of the same donors if they are paired."""
    table = pd.DataFrame({"group": np.repeat(["reference", "other"], n)})
    pairs = pd.Series(np.tile(range(n), 2)) if paired else None
    return Question.of(["group"], "group").model(table).design(pairs, are_pairs=paired)[0]


def simulate_counts(rng, n, paired, k=25, first=0.01, fold=1, cells=(5000, 5000)):
    others = rng.lognormal(0, 1.3, k - 1)
    donors = rng.normal(0, 0.5, (2 * n, k))
    if paired:
        donors[n:] = donors[:n]
    noise = rng.normal(0, 0.25 * rng.lognormal(0, 0.3, k), (2 * n, k))
    weights = np.append(first, (1 - first) * others / others.sum()) * np.exp(donors + noise)
    weights[n:, 0] *= fold
    sizes = rng.lognormal(np.log(np.repeat(cells, n)), 0.5).astype(int)
    return rng.multinomial(sizes, weights / weights.sum(axis=1, keepdims=True))


def abundance(counts, paired, intervals=False):
    design = design_of(len(counts) // 2, paired)
    parts = np.eye(counts.shape[1], dtype=bool)
    bases = steady_bases(design, counts, parts, np.ones_like(parts))
    return compare_abundance(design, counts, parts, bases, intervals=intervals)


def t_tests(counts, paired):
    reference, other = np.split(counts / counts.sum(axis=1, keepdims=True), 2)
    test = stats.ttest_rel if paired else stats.ttest_ind
    return stats.false_discovery_control(np.nan_to_num(test(other, reference).pvalue, nan=1))


def level(families):
    p = np.concatenate([tests.p.ravel() for tests in families])
    return f"{np.mean(p[np.isfinite(p)] < 0.05):.1%}"


def simulated_levels(n_studies):
    cases = {
        "Simulated, pairs, one group with 200 cells a sample": {"paired": True, "cells": (5000, 200)},
        "Simulated, pairs, 4 populations": {"paired": True, "k": 4, "first": 0.2},
    }
    rows = []
    for name, case in cases.items():
        rng, levels = np.random.default_rng(0), []
        for n in (3, 6):
            levels.append(level(abundance(simulate_counts(rng, n, **case), case["paired"]) for _ in range(n_studies)))
        rows.append([f"{name}: abundance", *levels])
    return rows


def bodenmiller_levels(data):
    adata = scq.io.read_fcs(data / "studies/bodenmiller_fcs", samples=data / "studies/bodenmiller_samples.csv")
    scq.pp.arcsinh(adata, cofactor=5)
    scq.tl.ensemble(adata, mask_var=LINEAGE, sample_key="sample")
    scq.tl.geowave(adata)
    counts = scq.get.frequencies(adata, counts=True).to_numpy()
    medians = scq.get.marker_medians(adata, sample_key="sample").drop(columns=LINEAGE)
    medians = medians.to_numpy().reshape(*counts.shape, -1)
    samples = scq.get.samples(adata, obs_keys=["patient", "condition"]).assign(row=range(len(counts)))
    row_of = samples.pivot(index="patient", columns="condition", values="row")[["Reference", "BCR-XL"]].to_numpy()

    def shuffled(patients):
        """Every way to swap the labels within some patients, bar the true one."""
        for swaps in list(itertools.product([0, 1], repeat=len(patients) - 1))[1:]:
            swapped = np.array([0, *swaps])
            yield np.concatenate([row_of[patients, swapped], row_of[patients, 1 - swapped]])

    def halves(n):
        """Every way to draw two groups of n from the unstimulated samples."""
        for chosen in itertools.permutations(row_of[:, 0], 2 * n):
            if list(chosen) == sorted(chosen[:n]) + sorted(chosen[n:]) and chosen[0] < chosen[n]:
                yield np.array(chosen)

    threes = [rows for patients in itertools.combinations(range(8), 3) for rows in shuffled(list(patients))]
    cases = {
        "Bodenmiller, labels shuffled within patients": (True, threes, list(shuffled(list(range(8))))),
        "Bodenmiller, unstimulated samples in two groups": (False, list(halves(3)), list(halves(4))),
    }

    def state(rows, paired):
        return compare_states(design_of(len(rows) // 2, paired), medians[rows].transpose(1, 0, 2), counts[rows].T, 10)

    table = []
    for name, (paired, *sizes) in cases.items():
        table.append(
            [f"{name}: abundance", *(level(abundance(counts[rows], paired) for rows in ways) for ways in sizes)]
        )
        table.append([f"{name}: state", *(level(state(rows, paired) for rows in ways) for ways in sizes)])
    return table


def permuted_levels(data, n_permutations):
    """Give the samples of real studies random groups, and test their published gates and all markers."""
    rows = []
    for path in ["studies/hipc_yale", "gated/spectre_mouse_cns", "batches/adt_studies"]:
        adata = anndata.read_h5ad(data / f"{path}.h5ad")
        adata.obs = adata.obs[["sample", "population"]]
        counts = scq.get.frequencies(adata, key="population", counts=True).to_numpy()
        medians = scq.get.marker_medians(adata, key="population", sample_key="sample").to_numpy()
        medians = medians.reshape(*counts.shape, -1).transpose(1, 0, 2)
        rng, levels = np.random.default_rng(0), {"abundance": [], "state": []}
        for n in (3, len(counts) // 2):
            drawn = [rng.permutation(len(counts))[: 2 * n] for _ in range(n_permutations)]
            levels["abundance"].append(level(abundance(counts[own], False) for own in drawn))
            levels["state"].append(
                level(compare_states(design_of(n, False), medians[:, own], counts[own].T, 10) for own in drawn)
            )
        rows += [
            [f"{Path(path).name}, {len(counts)} samples in random groups: {kind}", *own] for kind, own in levels.items()
        ]
    return rows


def power(n_studies):
    rows = []
    for n, first, fold in [(6, 0.01, 3), (3, 0.01, 3), (6, 0.3, 5)]:
        rng = np.random.default_rng(0)
        studies = [simulate_counts(rng, n, True, first=first, fold=fold) for _ in range(n_studies)]
        ours = [abundance(counts, True, intervals=True) for counts in studies]
        true = np.log2(fold)
        covered = np.mean([tests.ci_low[0] < true < tests.ci_high[0] for tests in ours])
        effect = np.nanmean([tests.effect[0] for tests in ours])
        found = np.array([tests.q.ravel() for tests in ours]) < 0.05
        by_t = np.array([t_tests(counts, True) for counts in studies]) < 0.05
        rows.append(
            [
                f"{fold} x a {first:.0%} population, {n} pairs",
                f"{found[:, 0].mean():.0%} ({by_t[:, 0].mean():.0%})",
                f"{found[:, 1:].sum(axis=1).mean():.2f} ({by_t[:, 1:].sum(axis=1).mean():.2f})",
                f"{effect:.2f} ({true:.2f})",
                f"{covered:.0%}",
            ]
        )
    print_table(["Change", "Found (t-test)", "False findings (t-test)", "Effect (true)", "Interval holds it"], rows)


def robustness(n_studies):
    """k-means has one cluster too many, so it halves the round pop0. Treatment shifts pop0 by half its spread."""
    rows = []
    for name, options in {"80% of cells": {}, "Half of the donors": {"unit_key": "donor"}}.items():
        real, by_boundary = [], []
        for seed in range(n_studies):
            adata = scq.datasets.simulate_study(n_populations=5, fold_changes={"pop3": 3}, rng=seed)
            is_first = (adata.obs["population"] == "pop0").to_numpy()
            adata.X[is_first & (adata.obs["condition"] == "treated"), 0] += 0.2
            resampler = scq.stability.Subsample(0.5 if options else 0.8)
            scq.tl.stability(adata, KMeans(6), resampler=resampler, n_resamples=20, rng=seed, **options)
            scq.tl.differential_abundance(
                adata, "condition", pair_key="donor", key="stability", stability_key="stability"
            )
            source = pd.crosstab(adata.obs["stability"], adata.obs["population"]).idxmax(axis=1)
            found = scq.get.differential(adata).set_index("population").query("q < 0.05")
            real += list(found["robustness"][source[found.index] == "pop3"])
            by_boundary += list(found["robustness"][source[found.index] == "pop0"])
        rows.append([name, *(f"{np.mean(values):.2f} ({len(values)})" for values in (real, by_boundary))])
    print_table(["Reruns on", "A real change (findings)", "Due to a boundary (findings)"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--studies", type=int, default=200)
    args = parser.parse_args()
    scq.settings.progress = False

    levels = simulated_levels(args.studies)
    if args.data is not None:
        levels += bodenmiller_levels(args.data) + permuted_levels(args.data, 2 * args.studies)
    print_table(["p < 0.05 with no true change", "3 samples a group", "More"], levels)
    power(args.studies)
    robustness(args.studies // 10)


if __name__ == "__main__":
    main()
