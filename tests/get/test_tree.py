"""`get.tree`, and the diagnostics that fall for a merge."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import fcluster, is_valid_linkage
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import scquorum as scq

LEVELS = {"CD4 T": [4, 4, 0, 0, 3], "CD8 T": [4, 0, 4, 0, 3], "B": [0, 0, 0, 4, 3]}


@pytest.fixture
def blood():
    rng = np.random.default_rng(0)
    truth = np.repeat(list(LEVELS), [900, 600, 300])
    X = np.array([LEVELS[name] for name in truth]) + rng.normal(0, 0.4, (1800, 5))
    adata = anndata.AnnData(X.astype(np.float32))
    adata.var_names = ["CD3", "CD4", "CD8", "CD19", "CD45"]
    adata.obs["truth"] = truth
    scq.tl.ensemble(adata, {"few": KMeans(6), "many": KMeans(15)})
    scq.tl.geowave(adata)
    return adata


def cells_of(adata, tree, node):
    if pd.notna(tree.loc[node, "subset"]):
        return (adata.obs["geowave_fine"] == tree.loc[node, "subset"]).to_numpy()
    left, right = tree.index[tree["parent"] == node]
    return cells_of(adata, tree, left) | cells_of(adata, tree, right)


def test_nodes_hold_the_cells_that_the_labels_say(blood, round_trip):
    tree = scq.get.tree(round_trip(blood))
    assert tree.index[tree["parent"].isna()].tolist() == ["n0"]
    assert sorted(tree["subset"].dropna()) == sorted(blood.obs["geowave_fine"].cat.categories)
    for node, row in tree.iterrows():
        cells = cells_of(blood, tree, node)
        assert cells.sum() == row["size"]
        if pd.notna(row["population"]):
            np.testing.assert_array_equal(cells, blood.obs["geowave"] == row["population"])


def test_phenotypes_are_the_levels_that_were_simulated(blood):
    blood.obs["geowave"] = blood.obs["geowave"].cat.rename_categories(list(LEVELS))
    tree = scq.get.tree(blood)
    assert tree.dropna(subset="population").set_index("population")["phenotype"].to_dict() == {
        "CD4 T": "CD3+ CD4+ CD8- CD19-",
        "CD8 T": "CD3+ CD4- CD8+ CD19-",
        "B": "CD3- CD4- CD8- CD19+",
    }
    t_cells = tree[tree["size"] == 1500].iloc[0]
    assert t_cells["phenotype"] == "CD3+ CD19-"
    assert set(t_cells["mixed_on"].split(", ")) == {"CD4", "CD8"}
    assert t_cells["support"] == 0
    assert (tree.dropna(subset="population")["support"] == 1).all()


def test_a_representation_is_described_by_the_markers(blood):
    blood.obsm["X_turned"] = blood.X @ np.linalg.qr(np.random.default_rng(0).normal(size=(5, 5)))[0]
    scq.tl.geowave(blood, use_rep="X_turned")
    assert "CD3- CD4- CD8- CD19+" in scq.get.tree(blood)["phenotype"].tolist()


def test_support_and_confidence_fall_for_a_merge(blood):
    populations = scq.get.base_clusters(blood)["consensus"].astype(str)
    scq.tl.geowave(blood, metaclusterer=populations.replace("2", "0"), key_added="lumped")
    apart, lumped = scq.get.support(blood), scq.get.support(blood, key="lumped")
    assert (apart["mixed_on"] == "").all()
    assert set(lumped.loc["0", "mixed_on"].split(", ")) == {"CD3", "CD4", "CD19"}
    assert lumped["n_methods"].tolist() == [0, 2]
    by_truth = blood.obs.groupby("truth", observed=True)["lumped_confidence"].median()
    assert by_truth.to_dict() == pytest.approx({"CD4 T": 0.75, "B": 0.25, "CD8 T": 1}, abs=0.01)


def test_each_population_is_one_branch_of_the_dendrogram(blood):
    scq.tl.cut(blood, 2, key_added="two")
    scq.tl.cut(blood, 6, key_added="six")
    for key in ("geowave", "two", "six"):
        matrix = scq.get.dendrogram(blood, key=key).to_numpy(float)
        groups = scq.get.base_clusters(blood, key=key)["consensus"]
        assert is_valid_linkage(matrix)
        assert adjusted_rand_score(groups, fcluster(matrix, groups.nunique(), "maxclust")) == 1


def test_reruns_find_the_populations_and_not_the_slices_of_a_cloud(blood, round_trip):
    assert "found" not in scq.get.tree(blood)
    scq.tl.stability(blood, "geowave", n_resamples=4)
    tree = scq.get.tree(round_trip(blood))
    assert (tree.dropna(subset="population")[["found", "rerun_jaccard"]] == 1).all(axis=None)
    assert tree.dropna(subset="subset")["found"].mean() < 0.5

    scq.tl.ensemble(blood, {"other": KMeans(9)})
    scq.tl.geowave(blood)
    assert "found" not in scq.get.tree(blood)


def test_a_result_without_a_tree_says_what_to_run(blood):
    scq.tl.geowave(blood, n_clusters=3)
    with pytest.raises(scq.MissingResultError, match=r"Run `scq.tl.geowave\(adata\)`"):
        scq.get.tree(blood)


def test_a_dim_marker_is_not_called_negative(blood):
    blood.X[(blood.obs["truth"] != "B").to_numpy(), 4] += 2
    scq.tl.geowave(blood)
    phenotypes = scq.get.tree(blood).set_index("population")["phenotype"]
    assert phenotypes[["0", "2"]].tolist() == ["CD3+ CD4+ CD8- CD19- CD45+", "CD3- CD4- CD8- CD19+"]
