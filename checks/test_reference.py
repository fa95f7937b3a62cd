"""The consensus against CytoCluster's and hdmedians' on real cells, and the raw-intensity check on real files."""

import anndata
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import scquorum as scq
from scquorum._inputs import read_values


@pytest.fixture(scope="module")
def adata(data_dir):
    adata = anndata.read_h5ad(data_dir / "gated" / "levine32_h2.h5ad")
    reference = pd.read_csv(data_dir / "reference" / "levine32_h2_consensus.csv.gz")
    adata.obs = adata.obs.assign(**{name: column.to_numpy() for name, column in reference.items()})
    partitions = list(reference.filter(like="base"))
    scq.tl.geowave(adata, partitions, n_clusters=20, linkage="average", metric="manhattan", scale=True)
    return adata


def test_the_consensus_matches_cytocluster(adata):
    ari = adjusted_rand_score(adata.obs["cytocluster"], adata.obs["geowave"])
    print(f"ARI with CytoCluster: {ari:.4f}")
    assert ari >= 0.99


def test_the_medians_match_hdmedians(adata):
    import hdmedians

    clusters, X = scq.get.base_clusters(adata), adata.X.astype(np.float64)
    masks = ((adata.obs[row.method] == int(row.cluster)).to_numpy() for row in clusters.itertuples())
    expected = np.array([hdmedians.geomedian(X[mask], axis=0) for mask in masks])
    error = np.abs(scq.get.medians(adata).to_numpy() - expected).max()
    print(f"Largest difference from hdmedians over {len(expected)} medians: {error:.1e}")
    assert error <= 1e-5


def test_the_bundled_cells_are_the_full_precision_ones_rounded(adata):
    bundled = scq.datasets.levine32_h2()
    assert np.array_equal(bundled.X, adata.X.astype(np.float16))
    assert bundled.obs["population"].tolist() == adata.obs["population"].tolist()


def test_every_transformed_file_passes_the_raw_intensity_check(data_dir):
    paths = sorted(data_dir.rglob("*.h5ad"))
    assert len(paths) >= 11
    for adata in map(anndata.read_h5ad, paths):
        read_values(adata)


@pytest.mark.parametrize("path", ["gated/levine32_h2.h5ad", "gated/samusik_10k.h5ad", "studies/bodenmiller.h5ad"])
def test_the_same_cells_are_refused_with_the_transform_undone(data_dir, path):
    adata = anndata.read_h5ad(data_dir / path)
    adata.X = 5 * np.sinh(adata.X)
    with pytest.raises(scq.InputError, match="raw"):
        read_values(adata)
