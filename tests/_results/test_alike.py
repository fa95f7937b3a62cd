"""Every result that labels cells is assessed, transferred and cut alike."""

from dataclasses import dataclass

import anndata
import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import scquorum as scq
from scquorum._inputs import read_values
from scquorum._results import _base

LINEAGE, SUBSETS = ["CD3", "CD19", "CD14"], ["CD4", "CD8"]


def cells(n, seed):
    """Two kinds of T cell, B cells and monocytes. Beside the T cells, CD4 and CD8 are wide noise."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(4, n, p=[0.3, 0.25, 0.25, 0.2])
    levels = 4 * np.array([[1, 0, 0, 1, 0], [1, 0, 0, 0, 1], [0, 1, 0, 0, 0], [0, 0, 1, 0, 0]])
    X = levels[truth] + rng.normal(0, 0.3, (n, 5))
    X[truth > 1, 3:] = rng.uniform(0, 4, ((truth > 1).sum(), 2))
    adata = anndata.AnnData(X.astype("f4"))
    adata.var_names = LINEAGE + SUBSETS
    adata.obs["truth"] = pd.Categorical(truth.astype(str))
    return adata


@pytest.fixture(scope="module")
def analysed():
    adata = cells(800, 0)
    scq.tl.ensemble(adata, {"few": KMeans(3), "many": KMeans(9)}, mask_var=LINEAGE)
    scq.tl.geowave(adata)
    scq.tl.graph_consensus(adata, method="mcla", n_clusters=3)
    scq.tl.graph_consensus(adata, ["ensemble_few"], method="hbgf")
    scq.tl.annotate(adata, {"0": "T", "1": "B", "2": "myeloid"}, key_added="by_hand")
    scq.tl.annotate(adata, {"n0": "all", "0": "T"}, key_added="nested")
    scq.tl.identify(adata, {"T": "CD3+", "B": "CD19+", "myeloid": "CD14+"})
    scq.tl.ingest(adata, adata[::2].copy(), key="by_hand", key_added="carried")
    for key, group in {"by_hand": "T", "cell_type": "T", "carried": "T", "mcla": "0", "geowave": "0"}.items():
        scq.tl.subcluster(adata, group, key=key, mask_var=SUBSETS, methods=[KMeans(6)], key_added=f"in_{key}")
    scq.tl.cut(adata, 2, key="in_by_hand", key_added="cut")
    scq.tl.annotate(adata, {"T,0": "CD4 T", "T,1": "CD8 T", "B": "B", "myeloid": "M"}, key="cut", key_added="final")
    scq.tl.identify(adata, {"T": "CD3+", "T/CD4 T": "CD4+"}, key="mcla", key_added="from_graph")
    return adata


@pytest.fixture
def adata(analysed):
    return analysed.copy()


DIVIDED = ["in_by_hand", "in_cell_type", "in_carried", "in_mcla", "in_geowave", "cut", "final"]
OTHERS = ["ensemble_few", "mcla", "hbgf", "by_hand", "nested", "cell_type_lineage", "from_graph"]


@pytest.mark.parametrize("key", [*DIVIDED, *OTHERS])
def test_labels_are_made_again_and_found_in_reruns(adata, key):
    scq.tl.stability(adata, key, n_resamples=3)
    result = scq.get.stability(adata)
    assert adjusted_rand_score(adata.obs["stability"], adata.obs[key]) == 1
    assert set(result.clusters["cluster"]) == set(adata.obs[key])
    assert result.summary().loc["refit", "n_failed"] == 0
    assert result.clusters["jaccard"].min() > 0.95


def test_the_leaves_are_assessed_too(adata):
    scq.tl.stability(adata, "geowave_fine", n_resamples=3)
    assert adata.obs["stability"].tolist() == adata.obs["geowave_fine"].tolist()
    assert scq.get.stability(adata).summary().loc["refit", "mean"] < 0.9  # they are arbitrary pieces of clouds


def test_names_by_hand_do_not_hide_clusters_that_reruns_cut_otherwise():
    adata = anndata.AnnData(np.random.default_rng(0).normal(size=(400, 4)).astype("f4"))
    scq.tl.ensemble(adata, [KMeans(2)])
    scq.tl.annotate(adata, {"0": "left", "1": "right"}, key="ensemble_kmeans")
    scq.tl.stability(adata, "cell_type", n_resamples=10)
    assert scq.get.stability(adata).summary().loc["refit", "mean"] < 0.5
    assert "most of its cells had been given" in " ".join(str(scq.get.stability(adata)).split())


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("carried", "Assess the reference"),
        ("ensemble", "'ensemble_few'"),
        ("geowave_confidence", "no column of labels"),
    ],
)
def test_what_cannot_be_assessed_says_why(adata, key, message):
    with pytest.raises(scq.InputError, match=message):
        scq.tl.stability(adata, key)


@pytest.mark.parametrize("key", DIVIDED)
def test_labels_are_carried_over_step_by_step(adata, key):
    new = cells(400, 1)
    scq.tl.ingest(new, adata, key=key)
    assert adjusted_rand_score(new.obs["truth"], new.obs[key]) == 1
    assert new.obs[f"{key}_novel"].mean() < 0.06


def test_a_cell_is_novel_if_it_is_so_in_any_step(adata):
    new = cells(400, 1)
    t_cell, b_cell = (int(np.argmax(new.obs["truth"] == kind)) for kind in "02")
    new.X[[t_cell, b_cell], 3:] = 9
    scq.tl.ingest(new, adata, key="final")
    assert new.obs["final_novel"].iloc[[t_cell, b_cell]].tolist() == [True, False]


def test_ingest_knows_the_samples_that_the_reference_was_clustered_with():
    rng = np.random.default_rng(0)
    centres, donors = rng.normal(3, 1.2, (24, 8)), np.repeat(np.arange(24), 100)
    reference, new = (anndata.AnnData(centres[rows] + rng.normal(0, 0.4, (2400, 8))) for rows in (donors, 0 * donors))
    reference.obs["donor"] = pd.Categorical(donors)
    shares = {}
    for sample_key in ("donor", None):
        scq.tl.ensemble(reference, [KMeans(1)], sample_key=sample_key)
        shares[sample_key] = scq.tl.ingest(new, reference, key="ensemble_kmeans", copy=True).obs.iloc[:, -1].mean()
    assert shares["donor"] < 0.05 < 0.5 < shares[None]


@pytest.mark.parametrize(("key", "consensus"), [("by_hand", "geowave"), ("cell_type", "geowave"), ("final", "cut")])
def test_the_key_of_names_cuts_the_tree_behind_them(adata, key, consensus):
    cuts = [scq.tl.cut(adata, 3, key=own, key_added="new", copy=True).obs["new"] for own in (key, consensus)]
    assert cuts[0].equals(cuts[1])


@pytest.mark.parametrize("key", ["mcla", "carried", "from_graph", "truth"])
def test_labels_without_a_tree_say_so(adata, key):
    with pytest.raises(scq.InputError, match="no tree of populations behind"):
        scq.tl.cut(adata, 2, key=key, key_added="new")


def test_a_new_kind_needs_only_a_class(monkeypatch, round_trip):
    adata = cells(300, 0)
    monkeypatch.setattr(_base, "_CLASSES", dict(_base._CLASSES))

    @dataclass(kw_only=True, eq=False)
    class Halves(_base.Result):
        kind = "halves"
        refits = ("the median",)

        median: float

        @classmethod
        def fit(cls, key, values):
            column = values.rows.load()[:, 0]
            result = cls(key=key, source=values.source, median=np.median(column))
            result.columns = {"": pd.Categorical(np.where(column > result.median, "high", "low"))}
            return result

        def _parent_to_rerun(self):
            return None

        def rerun(self, resample):
            return self.fit(self.key, read_values(resample.data, like=self.source))

    values = read_values(adata, ["CD4"])
    Halves.fit("halves", values).save(adata, values=values.checksums())
    adata = round_trip(adata)
    assert Halves.load(adata, "halves").median == np.median(adata.X[:, 3])
    scq.tl.stability(adata, "halves", n_resamples=3)
    assert 0.8 < scq.get.stability(adata).summary().loc["refit", "mean"] < 1
    adata.X[:, 3] += 1
    assert not scq.get.history(adata).loc[["halves", "stability"], "current"].any()
