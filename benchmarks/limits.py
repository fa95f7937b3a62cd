"""Time calls at their stated limits, and their refusal just past them. For docs/limits.md.

python benchmarks/limits.py
"""

import itertools
import time
import warnings
from functools import partial

import anndata
import mudata
import numpy as np
import pandas as pd
from scores import print_table
from sklearn.cluster import KMeans
from speed import resampled

import scquorum as scq
from scquorum._rows import nearest_centre


def with_partitions(n_clusters, n_partitions=4):
    """Return 50,000 cells, and the columns of partitions that have so many clusters in all."""
    adata = resampled(50_000)
    for number, centres in enumerate(np.array_split(adata.X[:n_clusters], n_partitions)):
        adata.obs[f"base{number}"] = pd.Categorical(nearest_centre(adata.X, centres))
    return adata, list(adata.obs.filter(like="base"))


def geowave(n, **options):
    return partial(scq.tl.geowave, *with_partitions(n), **options)


def leaves(n):
    return geowave(2000, metaclusterer=scq.consensus.PopulationTree(max_leaves=n))


def graph_consensus(n):
    return partial(scq.tl.graph_consensus, *with_partitions(n), method="hbgf", n_clusters=20)


def evaluate(n):
    adata, columns = with_partitions(n, 1)
    return partial(scq.tl.evaluate, adata, "population", columns)


def internal_indices(n):
    adata = resampled(n)
    return partial(scq.metrics.internal_indices, adata.X, adata.obs["population"].cat.codes.to_numpy())


def resamples(n):
    return partial(scq.tl.stability, resampled(1000), KMeans(5), n_resamples=n)


def null_data(n_rows):
    adata = anndata.AnnData(np.random.default_rng(0).standard_normal((n_rows, 1000), np.float32))
    return partial(scq.tl.stability, adata, lambda data: data.X[:, 0] > 0, n_resamples=2, n_null=1)


def candidates(n):
    return partial(scq.tl.sweep, resampled(1000), {k: KMeans(k + 2) for k in range(n)}, n_resamples=5, n_null=0)


def consensus_partition(n):
    adata = resampled(n)
    scq.tl.stability(adata, KMeans(5), n_resamples=20)
    return partial(scq.tl.consensus_partition, adata)


def study(n_samples):
    adata, samples = resampled(100 * n_samples), np.arange(100 * n_samples) // 100
    adata.obs["sample"] = pd.Categorical(samples)
    adata.obs["condition"] = pd.Categorical.from_codes(samples % 2, ["control", "treated"])
    return adata


def abundance(n):
    return partial(scq.tl.differential_abundance, study(n), "condition", key="population")


def samples(n):
    return partial(scq.get.samples, study(n))


def available(n):
    cells = anndata.AnnData(resampled(n).X)
    mdata = mudata.MuData({"rna": cells[:, :20].copy(), "protein": cells[: n // 2, 20:].copy()})
    return partial(scq.pp.join_modalities, mdata, missing="available")


def definitions(n):
    adata = resampled(50_000)
    markers = ["CD3", "CD4", "CD8", "CD19", "CD7", "CD34", "CD38", "CD64", "CD123"]
    signs = itertools.islice(itertools.product([1, -1], repeat=len(markers)), n)
    table = pd.DataFrame(signs, [f"type {number}" for number in range(n)], markers)
    return partial(scq.tl.identify, adata, table, key="population")


LIMITS = [
    ("Base clusters in `tl.geowave`", 5000, geowave),
    ('The same with `n_clusters="consensus"`', 1000, partial(geowave, n_clusters="consensus")),
    ("Leaves of the tree", 1000, leaves),
    ("Base clusters in `tl.graph_consensus`", 4000, graph_consensus),
    ("Clusters in `tl.evaluate`", 2000, evaluate),
    ("Populations in `tl.identify`", 500, definitions),
    ("Rows of `metrics.internal_indices`", 10_000, internal_indices),
    ("Resamples, of k-means on 1,000 cells", 1000, resamples),
    ("Rows of one set of null data, with 1,000 features", 400_000, null_data),
    ("Candidates of a sweep, of the same", 100, candidates),
    ("Observations in `tl.consensus_partition`", 10_000, consensus_partition),
    ('Subjects with `missing="available"`', 5000, available),
    ("Samples in `tl.differential_abundance`", 10_000, abundance),
    ("Samples in `get.samples`", 5000, samples),
]


def outcome(call):
    start = time.perf_counter()
    try:
        call()
    except scq.InputError:
        return f"refused in {time.perf_counter() - start:.2f} s"
    return f"{time.perf_counter() - start:.0f} s"


def main():
    scq.settings.progress = False
    warnings.simplefilter("ignore")
    rows = ([name, f"{limit:,}", outcome(make(limit)), outcome(make(limit + 1))] for name, limit, make in LIMITS)
    print_table(["What", "Limit", "At it", "Past it"], rows)


if __name__ == "__main__":
    main()
