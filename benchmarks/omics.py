"""Subjects: the null test's level and power, the choice of k, and the default consensus. For docs/cohorts.md.

python benchmarks/omics.py null
python benchmarks/omics.py sweep
python benchmarks/omics.py cost
python benchmarks/omics.py cohorts --data DIR  # needs snfpy, and so scikit-learn before 1.8
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special
from scores import print_table
from sklearn.cluster import AgglomerativeClustering, KMeans, spectral_clustering
from sklearn.metrics import adjusted_rand_score, silhouette_score

import scquorum as scq

N, P = 80, 150
KS = range(2, 10)


def quietly(function, *arguments):
    scq.settings.progress = False
    warnings.simplefilter("ignore")
    return function(*arguments)


def in_parallel(function, cases):
    return Parallel(-1)(delayed(quietly)(function, *case) for case in cases)


def counts(rng, latent):
    means = np.exp(rng.normal(1, 1.5, P) + rng.normal(0, 0.6, (N, 1)) + 0.3 * latent)
    return rng.negative_binomial(5, 5 / (5 + means)).astype(float)


def log_cpm(values):
    return np.log1p(1e4 * values / values.sum(axis=1, keepdims=True))


#: What becomes of latent Gaussian values, and the size of the subtypes' effects that it takes to find them.
KINDS = {
    "Gaussian": (lambda rng, latent: latent, 1.3),
    "Log-CPM": (lambda rng, latent: log_cpm(counts(rng, latent)), 4),
    "Counts": (counts, 4),
    "Methylation betas": (lambda rng, latent: special.expit(rng.choice([-2.5, 0, 2.5], P) + 1.2 * latent), 2),
    "Heavy tails": (lambda rng, latent: latent / np.sqrt(rng.chisquare(4, (N, 1)) / 4), 2),
    "Library size, not normalised": (lambda rng, latent: latent + np.log(rng.gamma(2, 1, (N, 1))), 2),
    "Three outliers": (lambda rng, latent: latent + rng.normal(0, 3, (N, P)) * (np.arange(N) < 3)[:, None], 2),
}


def three_means(adata, random_state, is_counts):
    X = log_cpm(np.maximum(adata.X, 0)) if is_counts else adata.X
    X = X[:, np.argsort(-X.var(axis=0))[:50]]
    return KMeans(3, n_init=3, random_state=random_state).fit_predict((X - X.mean(axis=0)) / X.std(axis=0))


def is_called_clustered(kind, has_subtypes, null, seed):
    rng = np.random.default_rng(1000 + seed)
    observe, effect = KINDS[kind]
    latent = rng.normal(size=(N, 3)) @ rng.normal(0, 0.35, (3, P)) + rng.normal(size=(N, P))
    if has_subtypes:
        latent += (rng.normal(0, effect, (3, P)) * (rng.random(P) < 0.3))[np.arange(N) % 3]
    adata = anndata.AnnData(observe(rng, latent))
    pipeline = partial(three_means, is_counts=kind == "Counts")
    scq.tl.stability(adata, pipeline, n_resamples=5, n_null=19, null=null, rng=seed)
    return scq.get.stability(adata).null_test["p_value"] <= 0.05


def null_table(args):
    rows = []
    for kind in KINDS:
        row = [kind]
        for has_subtypes, n_sets in ((False, args.sets), (True, args.sets // 4)):
            called = in_parallel(is_called_clustered, [(kind, has_subtypes, "auto", seed) for seed in range(n_sets)])
            row.append(f"{sum(called)} of {n_sets}")
        rows.append(row)
    print_table(["Called clustered, at p = 0.05", "Without subtypes", "With three"], rows)


def groups(rng, k, shape, n=120, p=12, effect=1.7):
    sizes = 0.7 ** np.arange(k) if shape == "unequal" else np.ones(k)
    truth = rng.choice(k, n, p=sizes / sizes.sum())
    means = rng.normal(0, effect, (k, p))
    if shape == "nested":
        means = 0.8 * means + rng.normal(0, 1.5 * effect, (k, p))[np.arange(k) // 2]
    return means[truth] + rng.normal(size=(n, p)) * rng.lognormal(0, 0.5 if k == 1 else 0, p), truth


def chosen_ks(k, shape, seed):
    X, _ = groups(np.random.default_rng([k, seed, len(shape)]), k, shape)
    adata = anndata.AnnData(X)
    scq.tl.sweep(adata, {k: AgglomerativeClustering(k) for k in KS}, n_resamples=8, rng=seed)
    table = scq.get.sweep(adata)
    areas = pd.Series({k: scq.get.coclustering(adata, key=f"sweep_{k}").attrs["cdf_area"] for k in KS})
    gains = areas.pct_change().fillna(areas)
    return {
        "`tl.sweep`": table["n_clusters"][table["chosen"]].max() if table["chosen"].any() else 1,
        "Silhouette": max(KS, key=lambda k: silhouette_score(X, adata.obs[f"sweep_{k}"])),
        "PAC": table["pac"][::-1].idxmin(),  # the finest of equals
        "CDF area": gains.index[gains > 0.025].max(),
        "Highest ARI": table["mean"].idxmax(),
    }


def sweep_table(args):
    cases = [(1, "one", seed) for seed in range(20)]
    cases += [(k, shape, seed) for shape in ("equal", "unequal", "nested") for k in range(2, 9) for seed in range(3)]
    found = pd.DataFrame(in_parallel(chosen_ks, cases))
    truth, shapes, _ = zip(*cases, strict=True)
    shares = found.eq(truth, axis=0).groupby(np.array(shapes), sort=False).mean().T
    header = ["True k found", "1 group", "2 to 8, equal", "Unequal", "Nested"]
    print_table(header, [[name, *(f"{share:.0%}" for share in row)] for name, row in shares.iterrows()])


def cost(args):
    import mudata
    import scanpy as sc

    def prepare(adata, random_state):
        sc.pp.normalize_total(adata)
        sc.pp.log1p(adata)
        sc.pp.highly_variable_genes(adata, n_top_genes=1000)
        sc.pp.pca(adata, n_comps=20, random_state=random_state)
        sc.pp.neighbors(adata, random_state=random_state)

    def leiden(adata, random_state, resolution):
        sc.tl.leiden(adata, resolution, flavor="igraph", n_iterations=2, random_state=random_state)

    adata = mudata.read_h5mu(args.data / "omics/citeseq_pbmc.h5mu")["rna"].copy()
    candidates = {step / 5: partial(leiden, resolution=step / 5) for step in range(1, 11)}
    scq.tl.stability(adata, [("prepare", prepare), ("leiden", candidates[1])], n_resamples=2)  # compiles
    start = time.perf_counter()
    scq.tl.sweep(adata, candidates, steps=[("prepare", prepare)], n_resamples=5, n_null=0)
    middle = time.perf_counter()
    for candidate in candidates.values():
        scq.tl.stability(adata, [("prepare", prepare), ("leiden", candidate)], n_resamples=5)
    print(f"Ten resolutions take {(middle - start) / (time.perf_counter() - middle):.2f} of the time of ten calls.")


def real_cohorts(data):
    import mudata

    golub = anndata.read_h5ad(data / "omics/golub.h5ad")
    yield "golub, all genes", golub.copy(), None
    scq.pp.select_features(golub, n_top=100)
    yield "golub, 100 genes", golub[:, golub.var["highly_variable"]].copy(), None
    for name, n_top in (("breast_tcga", None), ("breast_tcga", 50), ("nutrimouse", None)):
        mdata = mudata.read_h5mu(data / f"omics/{name}.h5mu")
        if n_top:
            scq.pp.select_features(mdata, n_top=n_top)
        joint = scq.pp.join_modalities(mdata)
        yield f"{name}, {n_top or 'all'} features", joint, joint.var["modality"].to_numpy()


def cohort_scores(adata, views):
    import snf

    X = np.asarray(adata.X, dtype=float)
    scq.tl.ensemble(adata)
    scq.tl.geowave(adata)
    kmeans = [KMeans(k, n_init=10, random_state=0).fit_predict(X) for k in KS]
    scq.tl.sweep(adata, {k: KMeans(k) for k in KS}, n_resamples=25, n_null=0)
    k = int(scq.get.sweep(adata)["pac"].idxmin())
    scq.tl.consensus_partition(adata, key=f"sweep_{k}")

    blocks = [X] if views is None else [X[:, views == view] for view in pd.unique(views)]
    n_neighbors = min(20, len(X) // 3)
    affinities = snf.make_affinity(blocks, K=n_neighbors, normalize=False)
    fused = affinities[0] if len(blocks) == 1 else snf.snf(affinities, K=n_neighbors)
    labels = [
        adata.obs["geowave"],
        max(kmeans, key=partial(silhouette_score, X)),
        adata.obs["consensus"],
        spectral_clustering(fused, n_clusters=snf.get_n_clusters(fused, KS)[0], random_state=0),
    ]
    return [(adjusted_rand_score(adata.obs["population"], found), len(set(found))) for found in labels]


def simulated_cohort(n, k, shape, seed):
    X, truth = groups(np.random.default_rng([n, k, seed, len(shape)]), k, shape, n, 200, 0.4)
    return cohort_scores(anndata.AnnData(X, obs=pd.DataFrame({"population": truth}).rename(index=str)), None)


def cohorts_table(args):
    rows = []
    for name, adata, views in real_cohorts(args.data):
        rows.append([name, *(f"{score:.2f} ({k})" for score, k in cohort_scores(adata, views))])
    for n in (40, 150, 1000):
        cases = [(n, k, shape, 0) for k in (2, 3, 5) for shape in ("equal", "unequal", "nested")]
        scores = np.array(in_parallel(simulated_cohort, cases))[..., 0]
        rows.append([f"Simulated, {n} subjects, 2 to 5 subtypes", *(f"{score:.2f}" for score in scores.mean(axis=0))])
    scores = np.array(in_parallel(simulated_cohort, [(n, 1, "one", seed) for n in (40, 150) for seed in range(4)]))[
        ..., 0
    ]
    rows.append(["Simulated, no subtypes", *(f"{score:.2f}" for score in scores.mean(axis=0))])
    print_table(["ARI (clusters)", "scquorum", "k-means", "Monti", "SNF"], rows)


def main():
    tables = {"null": null_table, "sweep": sweep_table, "cost": cost, "cohorts": cohorts_table}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--sets", type=int, default=60)
    args = parser.parse_args()
    quietly(tables[args.table], args)


if __name__ == "__main__":
    main()
