"""What reruns of stored labels can't show, and must not seem to."""

import numpy as np
import pytest
import scanpy as sc
from sklearn.cluster import KMeans

import scquorum as scq


@pytest.fixture(scope="module")
def clustered():
    adata = scq.datasets.simulate(600, n_populations=3)
    scq.tl.ensemble(adata, ["flowsom"])
    scq.tl.geowave(adata)
    scq.tl.annotate(adata, {"T": ["0", "1"], "B": ["2"]})
    return adata


@pytest.fixture
def adata(clustered):
    return clustered.copy()


def test_chosen_cells_have_no_null(adata):
    tree = scq.get.tree(adata)
    scq.tl.cut(adata, tree.index[tree["parent"] == tree.index[0]], key_added="nodes")
    scq.tl.subcluster(adata, "0", key_added="sub")
    for key in ("cell_type", "nodes", "sub"):
        with pytest.raises(scq.InputError, match="null data has no such cells"):
            scq.tl.stability(adata, key, n_resamples=2, n_null=1)


def test_an_edited_column_is_followed_as_it_stands(adata):
    adata.obs["geowave"] = adata.obs["geowave"].astype(str).replace("1", "0")
    with pytest.warns(scq.ScquorumWarning, match="follow the column"):
        scq.tl.stability(adata, "geowave", n_resamples=2)
    sizes = scq.get.stability(adata).clusters.set_index("cluster")["size"]
    assert sizes.to_dict() == adata.obs["geowave"].value_counts().to_dict()


def test_names_of_transferred_labels_cannot_vary(adata):
    new = scq.datasets.simulate(600, n_populations=3)
    scq.tl.ingest(new, adata, key="geowave")
    scq.tl.annotate(new, {"T": ["0", "1"], "B": ["2"]})
    with pytest.raises(scq.InputError, match="would all agree"):
        scq.tl.stability(new, "cell_type", n_resamples=2)


@pytest.mark.filterwarnings("ignore::scquorum.StaleResultWarning")
def test_names_that_replaced_their_own_source(adata):
    scq.tl.subcluster(adata, "T", key="cell_type", key_added="sub")
    scq.tl.annotate(adata, {name: f"called {name}" for name in adata.obs["sub"].cat.categories}, key="sub")
    assert scq.get.tree(adata, key="cell_type")["size"].max() == adata.obs["sub"].str.startswith("T").sum()
    with pytest.raises(scq.InputError, match="`key_added` of its own"):
        scq.tl.stability(adata, "cell_type", n_resamples=2)


@pytest.mark.parametrize("step", [sc.pp.scale, lambda adata: sc.pp.pca(adata, 3)], ids=["scale", "pca"])
def test_scaling_or_projecting_leaves_values_raw(step):
    adata = scq.datasets.simulate(600, n_populations=3)
    adata.var = adata.var[[]].assign(channel=[f"FL{number}-A" for number in range(adata.n_vars)])
    steps = [("linear", step), ("cluster", KMeans(3))]
    scq.tl.stability(adata, steps, n_resamples=2)
    adata.X = 1000 * np.sinh(adata.X)
    with pytest.raises(scq.InputError, match="raw intensities"):
        scq.tl.stability(adata, steps, n_resamples=2)
