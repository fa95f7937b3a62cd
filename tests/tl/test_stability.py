"""Pipelines, the identity of rows, failures and storage."""

import tracemalloc
from functools import partial

import anndata
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.decomposition import PCA
from sklearn.feature_selection import VarianceThreshold
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsTransformer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

import scquorum as scq
from scquorum.stability import DROPPED, FAILED, NOISE, NOT_DRAWN, Bootstrap, Subsample


@pytest.fixture
def adata():
    return scq.datasets.simulate(120, n_populations=3, n_donors=6)


def assess(data, pipeline, n_resamples=3, **options):
    scq.tl.stability(data, pipeline, n_resamples=n_resamples, **options)
    return scq.get.stability(data)


def truth(adata):
    return adata.obs["population"]


def nothing(adata):
    pass


def test_each_run_is_the_pipeline_on_its_own_rows(adata):
    pipeline = make_pipeline(StandardScaler(), VarianceThreshold(), PCA(2), AgglomerativeClustering(6))
    result = assess(adata, pipeline, metrics="ami")
    for run, codes in enumerate(adata.obsm["stability_labels"].T):
        X = adata.X[codes != NOT_DRAWN]
        assert len(X) == 96
        assert adjusted_rand_score(pipeline.fit_predict(X), codes[codes >= 0]) == 1
        means = result.estimates.query("run == @run and estimate == 'standardscaler.mean_'")
        np.testing.assert_allclose(means["value"], X.mean(axis=0), rtol=1e-5)
        assert means["feature"].tolist() == list(adata.var_names)
        assert (
            result.sizes.loc[result.sizes["run"] == run, "size"].tolist()
            == sorted(np.bincount(codes[codes >= 0]))[::-1]
        )
    assert adjusted_rand_score(pipeline.fit_predict(adata.X), adata.obs["stability"]) == 1
    assert result.summary("ami").loc["refit", "mean"] == result.pairs["ami"].mean() < 1


def test_runs_do_not_see_derived_state(adata):
    import scanpy as sc

    scq.pp.select_features(adata, n_top=5)
    sc.pp.pca(adata, 3)
    adata.raw, adata.obsp["distances"], adata.obs["leiden"] = adata, sparse.eye(120, format="csr"), "0"
    adata.uns.update(leiden={"params": {}}, note="mine")
    adata.layers["counts"], before, seen = adata.X.copy(), adata.X.copy(), []

    def pipeline(a):
        seen.append({*a.obs, *a.var, *a.obsm, *a.obsp, *a.varm, *a.uns, *filter(None, a.layers), a.raw and "raw"})
        a.X[:], a.layers["counts"][:], a.uns["note"] = 0, 0, "changed"
        return truth(a)

    given = {"population", "sample", "note", "counts"}
    assert "obsm['X_pca']" in assess(adata, pipeline).design["removed"]
    result = assess(adata, pipeline, keep=["X_pca", "raw"])
    assert seen == [{*given, None}] * 4 + [{*given, "X_pca", "raw"}] * 4
    assert result.design["kept"] == ["obsm['X_pca']", "raw"]
    assert "nor was obsm['X_pca']" in " ".join(str(result).split())
    np.testing.assert_array_equal([adata.X, adata.layers["counts"]], [before, before])
    assert adata.uns["note"] == "mine"
    with pytest.raises(scq.InputError, match=r"Runs don't see .*obs\['leiden'\]"):
        assess(adata, lambda a: a.obs["leiden"])


def test_estimators_read_markers_then_selections_then_embeddings(adata):
    adata.var_names = ["FSC-A", *adata.var_names[1:]]
    adata.obsm["old"] = adata.X[:, :4]
    select, embed = (
        ("select", partial(scq.pp.select_features, n_top=5)),
        ("embed", lambda a: a.obsm.update(new=a.X[:, :2])),
    )
    for steps, options, expected in [
        ([], {}, "9 columns of X"),
        ([], {"mask_var": ["marker2", "FSC-A"]}, "2 columns of X"),
        ([], {"use_rep": "old"}, "4 columns of obsm['old']"),
        ([select], {"keep": "old"}, "5 columns of X"),
        ([select, embed], {}, "2 columns of obsm['new']"),
        ([embed], {"use_rep": "X"}, "9 columns of X"),
    ]:
        assert assess(adata, [*steps, ("k", KMeans(2))], 2, **options).design["inputs"] == [f"k read {expected}"]


@pytest.mark.filterwarnings("ignore:Observation names are not unique")
@pytest.mark.parametrize("resampler", [Subsample(0.7), Bootstrap()])
@pytest.mark.parametrize("names", ["numbers", "shuffled", "repeated"])
def test_rows_are_followed_through_filters_shuffles_and_new_objects(adata, resampler, names):
    index = {"numbers": range(120), "shuffled": np.random.default_rng(0).permutation(120), "repeated": [1, 2] * 60}
    adata.obs_names = pd.Index(index[names]).astype(str)
    steps = [
        ("rebuild", lambda a: AnnData(a.X, obs={name: a.obs[name].to_numpy() for name in a.obs})),
        ("filter", lambda a: a[a.obs["sample"] != "donor0"][::-1]),
        ("label", lambda a: truth(a).sample(frac=1)),
    ]
    result = assess(adata, steps, resampler=resampler, freeze_through="filter")
    labels, kept = adata.obsm["stability_labels"], (adata.obs["sample"] != "donor0").to_numpy()
    assert set(labels[~kept].ravel()) == {NOT_DRAWN, DROPPED}
    np.testing.assert_array_equal(labels[:, :3] == NOT_DRAWN, labels[:, 3:] == NOT_DRAWN)
    for codes in [*labels.T, adata.obs["stability"].cat.codes.to_numpy()]:
        assert adjusted_rand_score(truth(adata)[codes >= 0], codes[codes >= 0]) == 1
    assert result.pairs["n_shared"][0] == (labels[:, :2] >= 0).all(axis=1).sum()
    np.testing.assert_array_equal(adata.obs["stability_score"].isna(), ~kept | (labels[:, :3] < 0).all(axis=1))


@pytest.mark.parametrize("first", [0, 10])
def test_a_returned_table_is_matched_by_its_index(adata, first):
    by_donor = ("by donor", lambda a: pd.concat(rows for _, rows in a.to_df().groupby(a.obs["sample"], observed=True)))
    assess(adata, dict([by_donor, ("drop", lambda a: a.to_df()[first:]), ("cut", lambda a: a.X[:, 0] > 1)]))
    for codes in adata.obsm["stability_labels"].T:
        assert (codes >= 0).sum() == 96 - first
        assert adjusted_rand_score(adata.X[codes >= 0, 0] > 1, codes[codes >= 0]) == 1


def test_an_estimator_may_not_pass_over_earlier_steps(adata):
    def double(a, layer=None):
        (a.X if layer is None else a.layers[layer])[:] *= 2

    def embed(a):
        a.obsm["X_pca"] = a.X[:, 2:4]

    adata.layers["counts"], adata.obsm["X_pca"], last = adata.X + 1, adata.X[:, :2], ("k", KMeans(2))
    for step, options in [(double, {"layer": "counts"}), (embed, {"mask_var": ["marker0"]}), (embed, {"keep": "obsm"})]:
        with pytest.raises(scq.InputError, match=r"Earlier steps made .*, but step 'k' would read"):
            assess(adata, [("first", step), last], **options)
    adata.obsm["notes"] = adata.obs[["sample"]]
    for step in (partial(double, layer="counts"), lambda a: a[:9:-1, ::-2]):
        result = assess(adata, [("first", step), last], 2, layer="counts", keep="obsm")
        assert result.design["inputs"][0].endswith("of layers['counts']")


def test_a_filter_that_drops_nothing_in_some_runs_selects_everything_there(adata):
    def drop_rare(a):
        scq.record(features=a.n_vars)
        return a if "0" in a.obs_names else a[:, 1:]

    result = assess(adata, [("filter", drop_rare), ("label", truth)], 8, resampler=Subsample(0.5))
    share = (adata.obsm["stability_labels"][0] >= 0).mean()
    assert 0 < share < 1
    expected = {**dict.fromkeys(adata.var_names, 1), "marker0": share}
    assert result.features.set_index("feature")["frequency"].to_dict() == expected
    assert set(result.runs["features"]) == {10}


def test_a_column_of_the_users_is_kept_and_a_second_call_reads_the_same(adata):
    adata.obs["stability"] = "mine"
    with pytest.warns(scq.ScquorumWarning, match="is kept as"):
        first = str(assess(adata, truth))
    assert str(assess(adata, truth)) == first
    assert set(adata.obs["stability_previous"]) == {"mine"}


def test_agreement_of_a_run_with_itself_is_pointed_out(adata):
    with pytest.warns(scq.ScquorumWarning, match="no step took a seed"):
        result = assess(adata, KMeans(6, random_state=0), resampler=Subsample(1.0))
    assert "Seeds were varied" not in " ".join(str(result).split())
    result = assess(adata, KMeans(6, random_state=0), 8, unit_key="sample")
    drawn = adata.obsm["stability_labels"] >= 0
    same = np.array([(drawn[:, p.run_a] == drawn[:, p.run_b]).all() for p in result.pairs.itertuples()])
    mean = result.pairs["ari"][~same].mean()
    expected = f"Both runs drew the same units in {same.sum()} of the pairs; the others' mean was {mean:.2f}."
    assert expected in " ".join(str(result).split())


def test_a_pipeline_from_raw_events_to_a_consensus(tmp_path):
    import flowio

    adata = scq.datasets.simulate(400, n_markers=3, n_populations=3)
    spill = np.array([[1, 0.1, 0], [0, 1, 0.2], [0, 0, 1]])
    events = np.column_stack([150 * np.sinh(adata.X) @ spill, np.arange(400)])
    text = {"SPILL": ",".join(map(str, [3, "B-A", "R-A", "V-A", *spill.ravel()]))}
    with (tmp_path / "a.fcs").open("wb") as file:
        flowio.create_fcs(file, events.ravel().tolist(), ["B-A", "R-A", "V-A", "Time"], ["CD3", "CD4", "CD8", ""], text)
    raw = scq.io.read_fcs(tmp_path / "a.fcs")
    steps = {
        "compensate": scq.pp.compensate,
        "arcsinh": partial(scq.pp.arcsinh, cofactor=150),
        "ensemble": partial(scq.tl.ensemble, methods={"five": KMeans(5), "six": KMeans(6)}, rng=0),
        "geowave": partial(scq.tl.geowave, rng=0),
    }
    assert not assess(raw, steps, 2, freeze_through="arcsinh").runs["failed"].any()
    for step in steps.values():
        step(raw)
    assert raw.obs["stability"].equals(raw.obs["geowave"])
    assert adjusted_rand_score(truth(adata), raw.obs["stability"]) > 0.9


def test_a_donor_drawn_twice_has_two_names_and_counts_once(adata):
    sizes = adata.obs["sample"].value_counts()

    def pipeline(a):
        own = a.obs["sample"].value_counts()
        assert a.obs_names.is_unique
        assert own.tolist() == [sizes[name[:6]] for name in own.index]
        scq.record(n_donors=len(own))
        return truth(a)

    result = assess(adata, pipeline, resampler=Bootstrap(), unit_key="sample")
    drawn = pd.DataFrame(adata.obsm["stability_labels"] >= 0).groupby(adata.obs["sample"].to_numpy()).mean()
    assert result.runs["n_donors"].tolist() == [6, 6, 6]
    assert (result.runs["n_obs"] > result.runs["n_distinct"]).all()
    assert set(drawn.to_numpy().ravel()) == {0, 1}
    shared = drawn[0] * drawn[1]
    assert result.pairs.loc[0, ["n_shared", "n_shared_units"]].tolist() == [(shared * sizes).sum(), shared.sum()]


def test_seeds_follow_the_resample_and_the_step(adata):
    def step(a, name, rng=0):
        scq.record(**{name: rng, f"global_{name}": np.random.rand()})  # noqa: NPY002
        return truth(a) if name == "c" else None

    steps = [("a", partial(step, name="a")), ("b", partial(step, name="b", rng=5)), ("c", partial(step, name="c"))]
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    result = assess(adata, steps, freeze_through="a", resampler=Subsample(1.0))
    refit, frozen = (runs.reset_index() for _, runs in result.runs.groupby("arm", sort=False))
    assert refit[["a", "b", "c", "global_b"]].nunique().tolist() == [3, 1, 3, 3]
    assert (refit["a"] != refit["c"]).all()
    assert refit["c"].equals(frozen["c"])
    assert set(frozen["a"]) == {result.design["reference"]["a"]}
    assert result.design["seeded"] == ["a", "c"]
    assert assess(adata, steps, vary_seed=False).runs[["a", "c", "global_b"]].nunique().tolist() == [1, 1, 1]
    assert not set(assess(adata, steps, rng=1).runs["a"]) & set(refit["a"])
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@pytest.mark.parametrize("first", [[], [("rowwise", Normalizer())]])
def test_freezing_the_tuning_fixes_k_and_nothing_else(first):
    adata = AnnData(np.random.default_rng(0).normal(size=(60, 3)))
    steps = [*first, ("k", scq.cluster.SelectK(KMeans(), np.arange(3, 7)))]
    result = assess(adata, steps, 8, freeze_through="k.tune")
    chosen, labels = result.runs["k.n_clusters"].to_numpy(), adata.obsm["stability_labels"]
    same = chosen[:8] == adata.obs["stability"].nunique()
    assert 0 < same.sum() < 8
    assert set(chosen[8:]) == {adata.obs["stability"].nunique()}
    np.testing.assert_array_equal(labels[:, :8][:, same], labels[:, 8:][:, same])


def test_a_frozen_graph_is_refused(adata):
    def graph(a):
        a.obsp["distances"] = sparse.eye(a.n_obs, format="csr")

    for step in (graph, KNeighborsTransformer()):
        steps = [("pca", PCA(3)), ("graph", step), ("label", truth)]
        with pytest.raises(scq.InputError, match=r"thinned graph.*Freeze through 'pca'"):
            assess(adata, steps, freeze_through="graph")
    assert assess(adata, steps, freeze_through="graph", resampler=Subsample(1.0)).arms == ["refit", "frozen:graph"]


@pytest.mark.parametrize("key", [None, "held"])
def test_assign_labels_one_set_with_each_fitted_pipeline(adata, key):
    pipeline = Pipeline([("scale", StandardScaler()), ("k", KMeans(5, random_state=0))])
    adata.obs["held"] = held = np.arange(120) < 30 if key else np.ones(120, bool)
    training = []
    spy = ("spy", Spy(lambda X: training.append(X)))
    result = assess(adata, [spy, ("fit", pipeline)], compare="assign", evaluation_key=key, freeze_through="fit.scale")
    assert set(result.pairs["n_shared"]) == {held.sum()}
    for X, codes in zip(training[1:], adata.obsm["stability_labels"].T[:3], strict=True):
        assert len(X) == (72 if key else 96)
        assert key is None or not np.isin(X[:, 0], adata.X[held, 0]).any()
        assert adjusted_rand_score(pipeline.fit(X).predict(adata.X[held]), codes[held]) == 1


class Spy(TransformerMixin, BaseEstimator):
    def __init__(self, report):
        self.report = report

    def fit(self, X, y=None):
        self.report(X)
        return self

    def transform(self, X):
        return X


def test_failures_are_recorded_and_counted(adata):
    def fragile(a):
        scq.record(n_clusters="mine", **{"CD16/32": [1, 2]})
        if "0" not in a.obs_names:
            raise KeyError("cell 0")

    with pytest.warns(scq.ScquorumWarning, match="runs failed, the first in step 'fragile'"):
        result = assess(adata, [("fragile", fragile), ("label", truth)], 8, resampler=Subsample(0.6))
    labels, failed = adata.obsm["stability_labels"], result.runs["failed"].to_numpy()
    np.testing.assert_array_equal(failed, labels[0] == NOT_DRAWN)
    assert set(labels[:, failed].ravel()) == {FAILED, NOT_DRAWN}
    columns = ["failed_step", "error", "recorded_n_clusters", "CD16_32"]
    assert result.runs.loc[failed, columns].to_numpy().tolist()[0] == [
        "fragile",
        "KeyError: 'cell 0'",
        "mine",
        "[1, 2]",
    ]
    n_good = 8 - failed.sum()
    assert result.summary().loc["refit", ["n_failed", "n_comparisons"]].tolist() == [
        8 - n_good,
        n_good * (n_good - 1) / 2,
    ]
    assert set(result.clusters["n_runs"]) == {n_good}
    assert f"{failed.sum()} of 8 runs failed" in " ".join(str(result).split())


def test_one_cluster_is_never_agreement(adata):
    with pytest.warns(scq.ScquorumWarning, match="one cluster"):
        result = assess(adata, KMeans(1), n_null=2)
    assert result.summary().loc["refit", ["n_comparisons", "n_one_cluster_pairs"]].tolist() == [0, 3]
    for values in (result.summary()["mean"], result.clusters["jaccard"], adata.obs["stability_score"]):
        assert values.isna().all()
    assert result.null_test["p_value"] == 1
    assert "3 runs returned one cluster" in " ".join(str(result).split())


def test_tiny_overlaps_are_left_out_and_counted(adata):
    with pytest.warns(scq.ScquorumWarning, match="left out"):
        result = assess(adata, truth, 6, resampler=Subsample(0.25))
    small = result.pairs["n_shared"] < 8
    assert 0 < small.sum() < 15
    assert result.pairs["ari"].isna().equals(small)
    assert result.summary().loc["refit", ["n_too_small", "n_comparisons"]].tolist() == [small.sum(), 15 - small.sum()]


def test_noise_has_its_own_code_and_is_reported(adata):
    adata.X[0] += 50
    result = assess(adata, DBSCAN(eps=3))
    assert set(adata.obsm["stability_labels"][0]) <= {NOISE, NOT_DRAWN}
    assert adata.obs["stability"].isna().tolist() == [True] + [False] * 119
    assert "called noise" in " ".join(str(result).split())


@pytest.mark.parametrize(
    ("pipeline", "options", "message"),
    [
        (lambda a: truth(a) if a.n_obs == 120 else 1 / 0, {}, "All 3 runs .* ZeroDivisionError"),
        ([("bad", lambda a: 1 / 0), ("label", truth)], {}, "on all data, in step 'bad'"),
        (nothing, {}, "must return a label"),
        (lambda a: np.zeros(a.n_vars), {}, "120 x 10, read as observations in rows"),
        (lambda a: truth(a).add_prefix("x"), {}, "must keep their names"),
        ([("a", truth), ("b", truth)], {}, "A step before the last"),
        ([nothing, truth], {}, "must hold pairs"),
        ([("a", nothing), ("a", truth)], {}, "its own name"),
        (KMeans, {}, r"Write `KMeans\(...\)`"),
        (lambda a: (truth(a), 3), {}, "must return a label"),
        (lambda a: truth(a).reset_index(drop=True).sort_values(), {}, "numbered out of order"),
        (lambda a: (a.uns.update(k={}), a.obs.insert(0, "k", 1), a.obs.insert(0, "j", 2))[0], {}, "return a label"),
        (truth, {"unit_key": "donor"}, "column of `var`.*observations in rows"),
        (truth, {"compare": "assign"}, "assignment rule"),
        (AgglomerativeClustering(), {"compare": "assign"}, "no `predict`"),
        (KMeans(), {"evaluation_key": "sample"}, "boolean column"),
        (truth, {"freeze_through": "truth"}, "list of named steps"),
        ([("scale", nothing), ("b", truth)], {"freeze_through": ["scal"]}, "Did you mean 'scale'"),
        (truth, {"keep": "X_pca"}, "nothing called 'X_pca'"),
        (truth, {"mask_var": ["marker0"]}, "for scikit-learn estimators"),
        (truth, {"resampler": Bootstrap}, "resampler"),
        (truth, {"n_resamples": 5000}, "up to 1,000"),
        (truth, {"metrics": "nmi"}, "metrics"),
        ("geowave", {}, "Run `scq.tl.geowave` first"),
    ],
)
def test_a_refused_call_leaves_the_object_as_it_was(adata, pipeline, options, message):
    adata.var["donor"] = "x"
    before = repr(adata)
    with pytest.raises(scq.InputError, match=message):
        assess(adata, pipeline, **options)
    assert repr(adata) == before


@pytest.mark.parametrize("kind", ["sparse", "backed", "backed sparse", "view"])
def test_storage_of_the_input_changes_nothing(adata, kind, tmp_path):
    other = adata.copy()
    if "sparse" in kind:
        other.X = sparse.csc_matrix(other.X)
    if "backed" in kind:
        other.write_h5ad(tmp_path / "data.h5ad")
        other = anndata.read_h5ad(tmp_path / "data.h5ad", backed="r")
    other = other[:] if kind == "view" else other
    for data in (adata, other):
        assess(data, KMeans(6), resampler=Bootstrap())
    np.testing.assert_array_equal(other.obsm["stability_labels"], adata.obsm["stability_labels"])


def test_one_call_assesses_the_consensus_that_was_just_run():
    adata = scq.datasets.simulate(600, n_donors=3, spread=1.3)
    adata.layers["other"], adata.X = adata.X, np.zeros_like(adata.X)
    methods = {"som": scq.cluster.FlowSOM(6), "kmeans": KMeans(7)}
    scq.tl.ensemble(adata, methods, layer="other", mask_var=list(adata.var_names[:6]), sample_key="sample", rng=4)
    scq.tl.geowave(adata, n_clusters=6, rng=4)
    result = assess(adata, "geowave", 2, resampler=Subsample(1.0))
    assert adata.obs["stability"].equals(adata.obs["geowave"])
    assert result.pairs["ari"].item() < 1
    assert "reproduced the stored 'geowave' labels" in " ".join(str(result).split())
    assert assess(adata, "geowave", 2, resampler=Subsample(1.0), vary_seed=False).runs["ari_reference"].min() == 1


def test_modalities_are_matched_by_name(optional, tmp_path):
    mudata = optional("mudata")
    mdata = scq.datasets.simulate_omics(60, n_features={"rna": 60, "protein": 20}, effect=4, missing={"protein": 0.2})
    mdata["rna"].obsm["X_pca"] = mdata["rna"].X[:, :2]
    select = ("select", partial(scq.pp.select_features, n_top=6))
    steps = [select, ("join", scq.pp.join_modalities), ("k", KMeans(3, n_init=3))]
    with pytest.warns(scq.ScquorumWarning, match="12 lack 'protein'"):
        assess(mdata, steps, resampler=Bootstrap(), freeze_through="select", n_null=1)
    mdata.write_h5mu(tmp_path / "data.h5mu")
    result = scq.get.stability(mdata := mudata.read_h5mu(tmp_path / "data.h5mu"))
    assert list(result.design["removed"]) == ["rna.obsm['X_pca']"]
    assert result.selection[["n_candidates", "mean_selected"]].to_numpy()[:2].round(6).tolist() == [[60, 6], [20, 6]]
    assert result.null["n_failed"].item() == 0
    assert "12 lack protein" in " ".join(str(result).split())
    np.testing.assert_array_equal(mdata.obs["stability"].notna(), mdata.obs_names.isin(mdata["protein"].obs_names))
    for codes in mdata.obsm["stability_labels"].T:
        assert adjusted_rand_score(mdata.obs["subtype"][codes >= 0], codes[codes >= 0]) == 1

    # A modality's own row order must not leak into labels that are returned as a plain array.
    assess(mdata, lambda m: m["rna"].X[:, 0] > 5, 2)
    assert adjusted_rand_score(mdata["rna"][mdata.obs_names].X[:, 0] > 5, mdata.obs["stability"]) == 1


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_freezing_a_subset_of_features_that_two_modalities_name_alike(adata, optional):
    def subset(mdata):
        mdata.mod["rna"] = mdata["rna"][:, :6].copy()

    mdata = optional("mudata").MuData({"rna": adata, "protein": adata[:, :3].copy()})
    result = assess(mdata, [("subset", subset), ("label", lambda m: truth(m["rna"]))], 2, freeze_through="subset")
    assert result.pairs["ari"].tolist() == [1, 1]
    assert result.features["modality"].tolist() == ["rna"] * 12


def test_units_named_in_a_modality(adata, optional):
    def label(m):
        scq.record(n_donors=m["rna"].obs["sample"].nunique())
        return truth(m["rna"])

    mdata = optional("mudata").MuData({"rna": adata})
    with pytest.raises(scq.InputError, match=r"mdata.obs\['sample'\] = mdata\['rna'\].obs\['sample'\]"):
        assess(mdata, label, unit_key="sample")
    mdata.obs["rna:sample"] = adata.obs["sample"]
    assert assess(mdata, label, unit_key="rna:sample", resampler=Bootstrap()).runs["n_donors"].tolist() == [6, 6, 6]


def test_memory_stays_linear_at_200_000_observations():
    adata = scq.datasets.simulate(200_000, n_markers=3, n_populations=2)
    tracemalloc.start()
    assess(adata, lambda a: a.X[:, 0] > 0.3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * adata.n_obs
    with pytest.raises(scq.InputError, match="up to 10,000"):
        scq.get.coclustering(adata)
    assert scq.get.coclustering(adata, adata.obs_names[:5]).shape == (5, 5)
    with pytest.raises(scq.InputError, match="distinct labels"):
        assess(adata, lambda a: a.X[:, 0])
