import re
from functools import partial

import anndata
import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import StandardScaler

import scquorum as scq
from scquorum.stability import adjusted_p_values, choose

pytestmark = pytest.mark.filterwarnings("ignore:No candidate", "ignore:With . null")


def wards(*ks):
    return {k: AgglomerativeClustering(k) for k in ks}


@pytest.fixture
def nested():
    """Two pairs of groups, so that 2 and 4 are both wholly stable."""
    rng = np.random.default_rng(0)
    truth = np.arange(80) % 4
    X = np.column_stack([30 * (truth // 2), 9 * (truth == 1), 9 * (truth == 3), 0 * truth]) + rng.normal(size=(80, 4))
    return anndata.AnnData(X.astype(np.float32), obs=pd.DataFrame({"truth": truth}, np.arange(80).astype(str)))


def test_the_finest_stable_candidate_is_chosen_and_saved(nested, tmp_path):
    scq.tl.sweep(nested, wards(1, 2, 4, 5), n_resamples=5)
    nested.write_h5ad(tmp_path / "swept.h5ad")
    again = anndata.read_h5ad(tmp_path / "swept.h5ad")
    table = scq.get.sweep(again)
    assert list(table)[:8] == ["n_clusters", "mean", "q25", "q75", "pac", "null", "p", "chosen"]
    assert table["chosen"].to_dict() == {1: False, 2: False, 4: True, 5: False}
    assert table.loc[[2, 4], "mean"].tolist() == [1, 1] and table.loc[4, "p"] == 0.05
    assert adjusted_rand_score(again.obs["truth"], again.obs["sweep"]) == 1
    assert str(scq.get.stability(again, key="sweep")) == str(scq.get.stability(nested, key="sweep_4"))
    assert scq.get.history(again)["current"].all()


def test_one_cloud_has_no_choice():
    adata = anndata.AnnData(np.random.default_rng(0).normal(size=(80, 4)) * [6, 1, 1, 1])
    with pytest.warns(scq.ScquorumWarning, match="None is chosen"):
        scq.tl.sweep(adata, wards(2, 3), n_resamples=5)
    assert not scq.get.sweep(adata)["chosen"].any() and adata.obs["sweep"].nunique() == 1
    with pytest.raises(scq.InputError, match="sweep_2"):
        scq.get.stability(adata, key="sweep")


@pytest.mark.parametrize(
    "options",
    [
        {"n_null": 2, "null_after": "scale"},
        {"n_null": 0, "compare": "assign"},
        {"n_null": 1, "resampler": scq.stability.Bootstrap()},
    ],
)
def test_each_candidate_is_what_its_own_call_gives(nested, options):
    steps = [("select", partial(scq.pp.select_features, n_top=3)), ("scale", StandardScaler())]
    scq.tl.sweep(nested, {k: KMeans(k) for k in (3, 6)}, steps=steps, n_resamples=3, **options)
    for k in (3, 6):
        scq.tl.stability(nested, [*steps, ("kmeans", KMeans(k))], n_resamples=3, **options)
        np.testing.assert_array_equal(nested.obsm[f"sweep_{k}_labels"], nested.obsm["stability_labels"])
        in_sweep, alone = (
            " ".join(str(scq.get.stability(nested, key=key)).split()) for key in (f"sweep_{k}", "stability")
        )
        # Only the verdict on the null differs, which in a sweep allows for the other candidates.
        verdict = r"(?<=\): )(allowing for the 2 candidates|it takes 19|there is no evidence).*?(?= This describes)"
        assert re.sub(verdict, "", in_sweep) == re.sub(verdict, "", alone)
        assert ("allowing for the 2 candidates" in in_sweep) == ("null data sets" in alone)


def test_shared_steps_run_once_and_a_candidate_cannot_change_another(nested):
    sizes = []

    def spoil(adata):
        adata.X[:] = np.random.default_rng(adata.n_obs + len(sizes)).normal(size=adata.shape)
        return adata.X[:, 0] > 0

    candidates = {"spoils": spoil, "a/b": lambda adata: adata.X[:, 0] > 15}
    scq.tl.sweep(nested, candidates, steps=lambda adata: sizes.append(adata.n_obs), n_resamples=4, n_null=1)
    assert sizes == [80] + [64] * 8
    assert scq.get.sweep(nested).loc["a/b", ["mean", "key"]].tolist() == [1, "sweep_a_b"]


def test_a_checkpoint_resumes_and_processes_change_nothing(nested, tmp_path):
    calls = []
    options = {"n_resamples": 3, "n_null": 1, "steps": [("count", lambda adata: calls.append(1))]}
    tables = []
    for extra in ({"checkpoint": tmp_path}, {"checkpoint": tmp_path}, {"n_jobs": 2}):
        scq.tl.sweep(nested, {k: KMeans(k) for k in (3, 6)}, **options, **extra)
        tables.append(scq.get.sweep(nested))
    assert len(calls) == 7 + 1 + 1  # later calls repeat only the run on all data in this process
    assert tables[0].equals(tables[1]) and tables[0].equals(tables[2])
    with pytest.raises(scq.InputError, match="'pipeline' changed"):
        scq.tl.sweep(nested, {k: KMeans(k) for k in (3, 7)}, checkpoint=tmp_path, **options)


def test_a_second_sweep_leaves_nothing_of_the_first(nested):
    scq.tl.sweep(nested, wards(2, 3), n_resamples=2, n_null=0)
    scq.tl.sweep(nested, wards(3, 4), n_resamples=2, n_null=0)
    assert not [name for name in [*nested.obs, *nested.obsm, *nested.uns] if name.startswith("sweep_2")]


@pytest.mark.parametrize(
    ("candidates", "options", "message"),
    [
        ([KMeans(2)], {}, "name: pipeline"),
        ({2: KMeans(2), "2": KMeans(3)}, {}, "a name of its own"),
        ({2: KMeans(2), 500: KMeans(500)}, {}, "Candidate '500'"),
        ({2: KMeans(2), 70: KMeans(70)}, {}, "All 2 runs of candidate '70'"),
        ({2: [("scale", StandardScaler()), ("cluster", KMeans(2))]}, {"null_after": "scale"}, "null_after"),
    ],
)
def test_a_refused_sweep_stores_nothing(nested, candidates, options, message):
    with pytest.raises(scq.InputError, match=message):
        scq.tl.sweep(nested, candidates, n_resamples=2, **options)
    assert not nested.uns and list(nested.obs) == ["truth"]


def test_19_null_sets_hold_the_level_for_many_candidates():
    rng = np.random.default_rng(0)
    draws = rng.beta(np.geomspace(2, 40, 30), 4, (2000, 20, 30))
    assert np.mean([adjusted_p_values(means[0], means[1:]).min() <= 0.05 for means in draws]) == pytest.approx(
        0.05, abs=0.012
    )


def test_one_cluster_too_many_is_not_chosen_although_the_mean_hardly_falls():
    n_clusters, is_real = np.array([2, 8, 9]), np.ones(3, dtype=bool)
    assert choose(n_clusters, np.array([1, 0.97, 0.95]), np.array([1, 0.9, 0.5]), is_real) == 1
    assert choose(n_clusters, np.array([0.5, 0.4, 0.4]), np.ones(3), is_real) is None


def test_the_plot_has_each_mean_null_and_cluster(nested, assert_legible):
    scq.tl.sweep(nested, wards(2, 4, 5), n_resamples=3, n_null=2)
    axes = scq.pl.sweep(nested)
    points = np.vstack(
        [item.get_offsets() for item in axes["stability"].collections if item.get_label() in ("Data", "Chosen")]
    )
    np.testing.assert_allclose(points[np.argsort(points[:, 1]), 0], scq.get.sweep(nested)["mean"])
    assert [len(circles.get_offsets()) for circles in axes["tree"].collections] == [2, 4, 5]
    assert len(axes["tree"].lines) == 4 + 5  # the cuts of one tree are nested
    assert_legible(axes["tree"].figure)


def quick_sweep(adata, candidates, **options):
    scq.tl.sweep(adata, candidates, n_resamples=3, n_null=0, **options)


def test_a_selection_that_no_step_repeats_is_named(recwarn):
    adata = scq.datasets.simulate(100, n_populations=2)
    scq.pp.select_features(adata, n_top=4)
    quick_sweep(adata, {2: KMeans(2)}, steps=[("select", partial(scq.pp.select_features, n_top=4))])
    quick_sweep(adata, {2: KMeans(2)}, keep="highly_variable")
    assert not any("no step selects" in str(warning.message) for warning in recwarn)
    with pytest.warns(scq.ScquorumWarning, match="no step selects"):
        quick_sweep(adata, {2: KMeans(2)})


def test_lambdas_that_share_their_value_are_named():
    adata = scq.datasets.simulate(100, n_populations=2)
    with pytest.warns(scq.ScquorumWarning, match="same labels in every run"):
        quick_sweep(adata, {k: lambda a: KMeans(k, random_state=0).fit_predict(a.X) for k in (3, 2)})  # noqa: B023


def test_selections_of_later_runs_are_not_shown_beside_an_earlier_consensus():
    adata = scq.datasets.simulate(100, n_populations=2)
    quick_sweep(adata, {2: KMeans(2)})
    scq.tl.consensus_partition(adata, key="sweep_2")
    quick_sweep(adata, {2: KMeans(2)}, rng=1)
    with pytest.raises(scq.StaleResultError, match="consensus_partition"):
        scq.get.subtype_features(adata, "consensus")


def test_other_tools_labels_need_their_own_pipeline():
    adata = scq.datasets.simulate(100, n_populations=2)
    with pytest.raises(scq.InputError, match="reference='population'"):
        scq.tl.stability(adata, "population")
    with pytest.warns(scq.ScquorumWarning, match="ARI of only"):
        scq.tl.stability(adata, KMeans(12), reference="population", n_resamples=2)
