import logging
import os
import random
import subprocess
import sys

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.metrics import adjusted_rand_score, homogeneity_score

import scquorum as scq
from scquorum._rows._neighbors import NeighborIndex
from scquorum.cluster._ensemble import resolve_methods

CORE = ["flowsom", "phenograph", "parc", "spade"]


@pytest.fixture
def adata():
    return scq.datasets.simulate(400, n_populations=3, n_donors=2)


def run(adata, methods=CORE, k=3, **options):
    scq.tl.ensemble(adata, methods, **options)
    scq.tl.geowave(adata, n_clusters=k, n_jobs=options.get("n_jobs"))
    return adata.obs.filter(regex="^(ensemble|geowave)").reset_index(drop=True)


def score(adata, column="geowave"):
    return adjusted_rand_score(adata.obs["population"], adata.obs[column])


def test_the_defaults_find_the_populations_and_survive_writing(adata, round_trip):
    scq.tl.ensemble(adata)
    scq.tl.geowave(adata)
    assert score(adata) > 0.99
    assert adata.obs["geowave_confidence"].between(0, 1).all()
    assert round_trip(adata).obs.to_dict("list") == adata.obs.to_dict("list")


def test_a_new_process_with_other_threads_gives_the_same_labels_and_imports_no_extra():
    code = (
        "import sys, scquorum as scq; a = scq.datasets.simulate(2500); scq.tl.ensemble(a, n_jobs=3);"
        "scq.tl.geowave(a, n_jobs=3); print(a.obs.to_csv(lineterminator='\\n'), end='');"
        "assert not {'phate', 'flowsom', 'leidenalg', 'hdmedians', 'mudata'} & set(sys.modules)"
    )
    adata = scq.datasets.simulate(2500)
    scq.tl.ensemble(adata, n_jobs=1)
    scq.tl.geowave(adata, n_jobs=1)
    printed = subprocess.check_output(
        [sys.executable, "-c", code], text=True, env={**os.environ, "PYTHONHASHSEED": "7"}
    )
    assert printed.splitlines() == adata.obs.to_csv().splitlines()


class UsesGlobalState:
    def fit_predict(self, X):
        return np.random.randint(2, size=len(X)) + random.randrange(2) * (X[:, 0] > 1)  # noqa: NPY002


def test_global_generators_neither_matter_nor_move(adata):
    results, methods = [], {**{name: name for name in CORE}, "k": KMeans(9), "global": UsesGlobalState()}
    for seed in (1, 2):
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        results.append(run(adata, methods))
        assert random.random() == random.Random(seed).random()
        assert np.random.random() == np.random.RandomState(seed).random()  # noqa: NPY002
    pd.testing.assert_frame_equal(*results)
    assert not run(adata, methods, rng=1)["ensemble_flowsom"].equals(results[0]["ensemble_flowsom"])


@pytest.mark.filterwarnings("ignore:.*(not unique|view)")
@pytest.mark.parametrize("kind", ["csr", "csc", "integer", "read-only", "backed", "backed csr", "view", "duplicates"])
def test_storage_does_not_change_the_labels(adata, kind, tmp_path):
    adata.X = np.rint(adata.X * 3)
    expected, parent = run(adata.copy(), train_size=200), anndata.concat([adata, adata], index_unique="-")
    if kind.endswith(("csr", "csc")):
        adata.X = sparse.csr_matrix(adata.X).asformat(kind[-3:])
    if kind.startswith("backed"):
        adata.write_h5ad(tmp_path / "a.h5ad")
        adata = anndata.read_h5ad(tmp_path / "a.h5ad", backed="r")
    elif kind == "integer":
        adata.X = adata.X.astype(np.int16)
    elif kind == "read-only":
        adata.X.flags.writeable = False
    elif kind == "view":
        adata = parent[:400]
    elif kind == "duplicates":
        adata.obs_names = ["cell"] * 400
    pd.testing.assert_frame_equal(run(adata, train_size=200), expected)
    assert (list(parent.obs), dict(parent.uns)) == (["population", "sample"], {})


def test_channels_that_are_not_markers_are_left_out_and_listed(adata, caplog):
    others = ["Time", "FSC-A", "SSC-H", "Event_length", "DNA1", "Viability", "BC1", "FlowSOM_cluster"]
    table = adata.to_df().assign(**{name: np.arange(400, dtype=np.float32) for name in others})
    wide = anndata.AnnData(table, obs=adata.obs.copy())
    with caplog.at_level(logging.INFO, "scquorum"):
        pd.testing.assert_frame_equal(run(wide, ["spade"]), run(adata, ["spade"]))
    assert all(name in caplog.text for name in others)
    assert wide.uns["ensemble"]["params"]["excluded"] == wide.uns["geowave"]["params"]["excluded"] == others
    run(wide, ["spade"], mask_var=["Time", "marker0"], allow_raw=True)
    assert list(scq.get.medians(wide)) == ["Time", "marker0"]


def test_genes_are_not_taken_for_channels(adata):
    adata.var_names = ["DNA2", "FSCN1", "TIMELESS", "SSC5D", "BCL2", *adata.var_names[5:]]
    scq.tl.ensemble(adata, ["spade"])
    assert adata.uns["ensemble"]["params"]["markers"] == list(adata.var_names)


def test_raw_intensities_are_refused_unless_the_user_insists(adata):
    adata.X = 500 * np.sinh(adata.X + 3)
    for call in (lambda: scq.tl.ensemble(adata), lambda: scq.tl.geowave(adata, ["population"])):
        with pytest.raises(scq.InputError, match=r"raw intensities.*arcsinh"):
            call()
    assert run(adata, ["spade"], allow_raw=True)["geowave"].nunique() == 3


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_not_finite_names_its_marker_and_sample(adata, value):
    adata.X[np.flatnonzero(adata.obs["sample"] == "donor1")[0], 4] = value
    for call in (lambda: scq.tl.ensemble(adata), lambda: scq.tl.geowave(adata, ["population"])):
        with pytest.raises(scq.InputError, match=r"'marker4'.* 1 cells \(of sample 'donor1'\)"):
            call()


def test_a_constant_marker_and_thousands_of_identical_cells():
    adata = scq.datasets.simulate(4500, n_populations=3)
    largest = (adata.obs["population"] == "pop0").to_numpy()
    adata.X[largest] = adata.X[largest][0]
    adata.X[:, 0] = 0.1
    found = run(adata)
    assert (found[largest].nunique() == 1).all()
    assert found.filter(like="ensemble").nunique().max() <= 30
    assert score(adata) > 0.99
    scq.tl.geowave(adata, n_clusters=3, scale=True)
    assert score(adata) > 0.99


@pytest.mark.parametrize("n", [1, 2, 30])
def test_very_few_cells(adata, n):
    adata = adata[:n].copy()
    assert run(adata, k="silhouette").notna().all(axis=None)
    assert n < 30 or score(adata) > 0.99


def test_training_is_balanced_and_all_cells_are_labelled():
    sizes, seen = [100, 100_000], []

    class Spy(KMeans):
        def fit_predict(self, X):
            seen.append(int((X[:, 0] > 5).sum()))
            return super().fit_predict(X)

    adata = scq.datasets.simulate(sum(sizes), n_markers=3, n_populations=1)
    adata.obs["file"] = np.repeat(["small", "large"], sizes)
    adata.X[:100, 0] += 10
    run(adata, {"spy": Spy(2), "som": scq.cluster.FlowSOM(2)}, k=2, sample_key="file", train_size=200)
    assert seen == [100]
    for column in ("ensemble_spy", "ensemble_som", "geowave"):
        assert adata.obs[column].value_counts().tolist() == sizes[::-1]
    scq.tl.ensemble(adata, [Spy(2, max_iter=1)], train_size=None)
    assert seen == [100, 100]


def test_graph_methods_share_one_neighbour_search(adata, monkeypatch):
    searches, query = [], NeighborIndex.query

    def counted(index, X, k=1):
        searches.append((len(X), k))
        return query(index, X, k)

    monkeypatch.setattr(NeighborIndex, "query", counted)
    scq.tl.ensemble(adata, ["phenograph", "parc"], n_jobs=1)
    assert searches.count((400, 31)) == 1


@pytest.mark.parametrize("estimator", [KMeans(3, n_init=3), AgglomerativeClustering(3)], ids=["predict", "no predict"])
def test_other_packages_estimators_label_every_cell_and_stay_unfitted(adata, estimator):
    scq.tl.ensemble(adata, {"other": estimator}, train_size=100)
    assert score(adata, "ensemble_other") == 1
    assert not hasattr(estimator, "labels_")


def test_noise_abstains(adata):
    adata.X[0] += 9
    assert run(adata, {"dbscan": DBSCAN(2.5)})["ensemble_dbscan"].isna().tolist() == [True] + [False] * 399
    assert adata.obs["geowave"].notna().all()


@pytest.mark.parametrize("round_trip", ["h5ad"], indirect=True)
def test_the_flowsom_packages_estimator_is_seeded_and_keeps_its_options(adata, optional, round_trip):
    estimator = optional("flowsom.models").FlowSOMEstimator(n_clusters=7, xdim=5, ydim=5)
    first = run(adata, {"peer": estimator}, train_size=300)
    pd.testing.assert_frame_equal(run(adata, {"peer": estimator}, train_size=300), first)
    assert 3 < first["ensemble_peer"].nunique() <= 7
    assert homogeneity_score(adata.obs["population"], first["ensemble_peer"]) > 0.99
    assert score(round_trip(adata)) > 0.99


def test_the_papers_five(adata, optional):
    optional("phate")
    assert list(resolve_methods("paper", 1000)) == [*CORE, "phate"]
    assert run(adata, "paper", train_size=200).filter(like="ensemble").shape == (400, 5)
    assert score(adata) > 0.99


def test_phate_without_its_extra_fails_before_any_work(adata, monkeypatch):
    monkeypatch.setitem(sys.modules, "phate", None)
    with pytest.raises(ImportError, match=r"scquorum\[phate\]"):
        resolve_methods("paper", 1000)


def test_a_rerun_drops_the_old_methods_and_copy_spares_the_original(adata):
    scq.tl.ensemble(adata, ["spade"])
    changed = scq.tl.ensemble(adata, [KMeans(3)], copy=True)
    assert [list(data.obs.filter(like="ensemble")) for data in (adata, changed)] == [
        ["ensemble_spade"],
        ["ensemble_kmeans"],
    ]


class WrongLength:
    def fit_predict(self, X):
        return [0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["flowsum"]}, "Did you mean 'flowsom'"),
        ({"methods": [KMeans]}, "KMeans"),
        ({"methods": ["spade", "SPADE"]}, "each named once"),
        ({"methods": {"a/b": "spade"}}, "'/'"),
        ({"methods": [KMeans(2), WrongLength()]}, "one label for each"),
        ({"sample_key": "samples"}, "Did you mean 'sample'"),
        ({"train_size": 0}, "train_size"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_a_failed_call_changes_nothing(adata, options, message):
    with pytest.raises(scq.InputError, match=message):
        scq.tl.ensemble(adata, **options)
    assert (list(adata.obs), dict(adata.uns)) == (["population", "sample"], {})


def test_a_mudata_through_a_representation_or_a_modality(adata, optional, tmp_path):
    mudata = optional("mudata")
    mdata = mudata.MuData({"a": adata[:, :5].copy(), "b": adata[:, 5:].copy()})
    mdata.obsm["joint"] = adata.X
    with pytest.raises(scq.InputError, match="use_rep"):
        scq.tl.ensemble(mdata)
    assert run(mdata, ["spade"], use_rep="joint").to_dict() == run(adata, ["spade"]).to_dict()
    run(mdata["a"], ["spade"], k=2)
    mdata.write_h5mu(tmp_path / "m.h5mu")
    back = mudata.read_h5mu(tmp_path / "m.h5mu")
    assert np.array_equal(scq.get.medians(back), scq.get.medians(adata))
    assert scq.pl.medians(back["a"])["heatmap"].images[0].get_array().shape[1] == 5
    assert len(scq.get.embedding(back, "geowave", coordinates="joint")) == 400
