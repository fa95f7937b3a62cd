"""Subjects instead of cells: the default ensemble, the null, new cohorts, and the figures of subtypes."""

from functools import partial

import anndata
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.preprocessing import scale

import scquorum as scq
from scquorum.stability import NullModel, detection_rate

pytestmark = pytest.mark.filterwarnings("ignore:Of 1?.?. subjects")


def cohort(n=60, k=3, effect=1.0, seed=0):
    rng = np.random.default_rng(seed)
    truth = np.arange(n) % k
    means = effect * rng.normal(size=(k, 120)) * (np.arange(120) < 40)
    obs = pd.DataFrame({"truth": pd.Categorical(np.array(list("abcdefgh"))[truth])}, [f"p{i}" for i in range(n)])
    var = pd.DataFrame(index=[f"g{i}" for i in range(120)])
    return anndata.AnnData((means[truth] + rng.normal(size=(n, 120))).astype(np.float32), obs=obs, var=var)


@pytest.fixture
def mdata(optional):
    optional("mudata")
    return scq.datasets.simulate_omics(
        90, n_features={"rna": 80, "protein": 30}, informative=0.3, missing={"protein": 0.3}
    )


@pytest.mark.parametrize(("n", "k"), [(30, 2), (60, 1), (60, 3), (400, 1), (400, 6)])
def test_the_default_finds_the_subtypes_despite_outliers(n, k):
    adata = cohort(n, k)
    adata.X[:2] += np.random.default_rng(1).normal(0, 4, (2, 120))
    scq.tl.ensemble(adata)
    scq.tl.geowave(adata)
    assert adata.obs["geowave"].nunique() == k and ari(adata.obs["truth"][2:], adata.obs["geowave"][2:]) > 0.95
    assert adata.obs["geowave_fine"].nunique() > k
    np.testing.assert_array_equal(
        scq.consensus.GeoWaVe(random_state=0).fit_predict(adata.X), adata.obs["geowave"].cat.codes
    )


def test_a_cohort_is_rerun_as_one_even_in_a_bootstrap():
    adata = cohort()
    scq.tl.ensemble(adata)
    scq.tl.geowave(adata)
    scq.tl.stability(adata, "geowave", resampler=scq.stability.Bootstrap(), n_resamples=3)
    assert scq.get.stability(adata).runs["n_clusters"].tolist() == [3, 3, 3]


def test_selected_features_are_clustered_unless_others_are_named():
    adata = cohort()
    scq.pp.select_features(adata, n_top=15)
    scq.tl.ensemble(adata)
    assert adata.uns["ensemble"]["params"]["markers"] == list(adata.var_names[adata.var["highly_variable"]])
    scq.tl.ensemble(adata, mask_var=list(adata.var_names))
    assert len(adata.uns["ensemble"]["params"]["markers"]) == 120


def test_the_score_falls_for_a_merge_and_labels_keep_their_names():
    adata = cohort()
    scq.tl.stability(adata, lambda data: data.obs["truth"] == "a", reference="truth", n_resamples=5)
    assert list(adata.obs["stability"]) == list(adata.obs["truth"])
    scores = adata.obs.groupby("truth", observed=True)["stability_score"].mean()
    np.testing.assert_allclose(scores, [1, 0.49, 0.49], atol=0.05)
    adata.obs["truth"] = adata.obs["truth"].cat.rename_categories({"a": "basal"})
    result = scq.get.stability(adata)
    assert result.clusters.set_index("cluster")["recovered"].to_dict() == {"basal": 1, "b": 0, "c": 0}
    assert "3 clusters in 'truth'" in " ".join(str(result).split())


def test_a_covariate_is_kept_by_the_null_and_is_then_no_evidence():
    adata = cohort()
    p = []
    for covariates in ((), "truth"):
        scq.tl.stability(adata, KMeans(3, n_init=3), n_resamples=3, n_null=9, null_covariates=covariates)
        p.append(scq.get.stability(adata).null_test["p_value"])
    assert p[0] == 0.1 and p[1] > 0.5


def test_null_data_has_the_effects_and_the_covariance_of_the_data():
    adata = cohort()
    X, classes = adata.X.astype(float), pd.get_dummies(adata.obs["truth"]).to_numpy(float)
    null = NullModel(X, np.zeros(120, dtype=bool), covariates=classes).draw(0)
    np.testing.assert_allclose(classes.T @ null, classes.T @ X, atol=1e-8)
    np.testing.assert_allclose(np.cov(null.T), np.cov(X.T), atol=1e-8)
    assert abs(np.corrcoef(null[:, -1], X[:, -1])[0, 1]) < 0.5


def test_each_subject_keeps_its_noise_where_subjects_differ_in_it():
    rng = np.random.default_rng(0)
    noise, levels = rng.normal(size=(80, 200)), rng.lognormal(0, 0.5, (80, 1))
    for X, expected in [(noise * levels, levels.ravel()), (noise, np.ones(80))]:
        null = NullModel(X, np.zeros(200, dtype=bool), noisy=[slice(0, 200)]).draw(0)
        np.testing.assert_allclose(null.std(axis=1), expected, rtol=0.35)
    assert detection_rate(noise) is None
    assert np.corrcoef(detection_rate(np.maximum(noise + levels - 1, 0)), levels.ravel())[0, 1] > 0.9


def test_a_pipeline_gets_null_data_in_which_noisy_subjects_stay_noisy():
    rng, seen = np.random.default_rng(0), []
    levels = rng.lognormal(0, 0.5, 80)

    def noted(adata):
        seen.append(pd.Series(adata.X.std(axis=1), adata.obs_names.astype(int)))
        return np.arange(adata.n_obs) % 2

    scq.tl.stability(anndata.AnnData(rng.normal(size=(80, 200)) * levels[:, None]), noted, n_resamples=2, n_null=1)
    np.testing.assert_allclose(seen[-1], levels[seen[-1].index], rtol=0.35)


def test_a_new_cohort_takes_the_scaling_of_the_reference(mdata, tmp_path):
    is_new = (mdata.obs["subtype"] == "subtype0").to_numpy() & (np.arange(90) < 45)
    old, new = mdata[~is_new].copy(), mdata[is_new].copy()
    scq.pp.select_features(old, n_top=20)
    scq.pp.join_modalities(old).write_h5ad(tmp_path / "joint.h5ad")
    joint = anndata.read_h5ad(tmp_path / "joint.h5ad")
    np.testing.assert_array_equal(scq.pp.join_modalities(old.copy(), reference=joint).X, joint.X)

    applied = scq.pp.join_modalities(new, reference=joint)
    scq.tl.ingest(applied, joint, key="subtype", key_added="called")
    assert set(applied.obs["called"]) == {"subtype0"}
    with pytest.raises(scq.InputError, match="reference=joint"):
        scq.tl.ingest(scq.pp.join_modalities(new)[:5].copy(), joint, key="subtype", key_added="called")
    with pytest.raises(scq.InputError, match="lost features"):
        scq.pp.join_modalities(new, reference=joint[:, 1:])


@pytest.mark.parametrize("by_scanpy", [True, False])
def test_data_that_other_tools_scaled_apart_is_refused(by_scanpy):
    parts = [cohort()[rows].copy() for rows in (slice(20), slice(20, 60))]
    for part in parts:
        if by_scanpy:
            sc.pp.scale(part, max_value=1.5)
        else:
            part.X = scale(part.X)
    with pytest.raises(scq.InputError, match="scaled on itself"):
        scq.tl.ingest(*parts, key="truth", key_added="called")
    scq.tl.ingest(parts[1][::-1].copy(), parts[1], key="truth", key_added="called")


def test_selection_and_joining_are_fitted_steps(mdata):
    mdata.obs["held_out"] = (mdata.obs["subtype"] == "subtype0") & (np.arange(90) < 45)
    steps = [
        ("select", partial(scq.pp.select_features, n_top=20)),
        ("join", scq.pp.join_modalities),
        ("k", KMeans(3, n_init=5)),
    ]
    scq.tl.stability(mdata, steps, compare="assign", evaluation_key="held_out", n_resamples=3)
    has_protein = mdata.obs_names.isin(mdata["protein"].obs_names)
    labels = mdata.obsm["stability_labels"]
    assert (labels[mdata.obs["held_out"] & ~has_protein] == scq.stability.DROPPED).all()
    called = labels[mdata.obs["held_out"] & has_protein]
    assert (called == called[0]).all() and (called >= 0).all()  # scaled on itself, one subtype would be spread over all


def test_lacking_the_clearest_modality_is_no_cluster(mdata):
    protein = mdata["protein"]
    protein.X += np.random.default_rng(0).normal(0, 9, (3, 30))[mdata.obs["subtype"][protein.obs_names].cat.codes]
    lacks = ~mdata.obs_names.isin(protein.obs_names)
    most_lacking = {}
    for missing in ("mean", "available"):
        joint = scq.pp.join_modalities(mdata, missing=missing)
        most_lacking[missing] = (
            pd.Series(lacks).groupby(KMeans(4, n_init=5, random_state=0).fit_predict(joint.X)).mean().max()
        )
    assert most_lacking["available"] < 0.7 < most_lacking["mean"]
    assert ari(joint.obs["subtype"], KMeans(3, n_init=5, random_state=0).fit_predict(joint.X)) > 0.95


def test_the_consensus_partition_and_its_heatmap(assert_legible):
    adata = cohort(effect=0.45)
    adata.obs["age"] = np.linspace(30, 80, 60)
    scq.tl.stability(adata, KMeans(3), n_resamples=20)
    scq.tl.consensus_partition(adata)
    matrix = scq.get.coclustering(adata).to_numpy()
    assert ari(fcluster(linkage(squareform(1 - matrix), "average"), 3, "maxclust"), adata.obs["consensus"]) == 1
    mates = np.flatnonzero(adata.obs["consensus"] == adata.obs["consensus"].iloc[0])[1:]
    assert adata.obs["consensus_confidence"].iloc[0] == pytest.approx(matrix[0, mates].mean())

    ax = scq.pl.coclustering(adata, labels="consensus", annotations=["truth", "age"])
    bars = np.asarray(ax.figure.axes[0].images[0].get_array())
    assert bars.shape == (3, 60, 4) and np.any(np.diff(bars[0], axis=0), axis=1).sum() == 2
    assert_legible(ax.figure)


def test_the_features_that_mark_each_subtype(mdata, assert_legible):
    select = partial(scq.pp.select_features, n_top={"rna": 20})
    join = partial(scq.pp.join_modalities, missing="available")
    scq.tl.stability(mdata, [("select", select), ("join", join), ("k", KMeans(3, n_init=5))], n_resamples=3)
    table = scq.get.subtype_features(mdata, n_top=2)
    assert table["modality"].value_counts().to_dict() == {"rna": 6, "protein": 6}
    assert table["selected"].isna().tolist() == (table["modality"] == "protein").tolist()
    for row in table.itertuples():
        values = mdata[row.modality].to_df()[row.feature]
        is_member = mdata.obs["stability"][values.index] == row.subtype
        expected = (values[is_member].mean() - values[~is_member].mean()) / values.std(ddof=0)
        assert (
            row.difference == pytest.approx(expected, rel=1e-4) and mdata[row.modality].var["informative"][row.feature]
        )

    axes = scq.pl.subtype_features(mdata, n_top=2, annotations="subtype")
    assert np.ma.count_masked(axes["features"].images[0].get_array()) == 6 * 27
    assert_legible(axes["features"].figure)
