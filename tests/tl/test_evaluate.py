import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy.optimize import linear_sum_assignment
from sklearn import metrics as reference

import scquorum as scq


@pytest.fixture
def adata():
    rng = np.random.default_rng(0)
    truth = rng.choice(4, 600, p=[0.5, 0.3, 0.15, 0.05])
    gates = pd.Categorical.from_codes(np.where(rng.random(600) < 0.3, -1, truth), ["T", "NK1/1", "B", "pDC"])
    obs = {
        "gate": gates,
        "fine": np.where(rng.random(600) < 0.3, rng.integers(-1, 12, 600), truth),
        "coarse": np.where(truth == 0, "a", "b"),
    }
    return AnnData(obs=pd.DataFrame(obs, index=np.arange(600).astype(str)))


def scores(adata, truth="gate", **options):
    return scq.get.evaluation(scq.tl.evaluate(adata, truth, ["fine", "coarse"], copy=True, **options))


@pytest.mark.parametrize("count_ungated", [False, True])
@pytest.mark.parametrize("key", ["fine", "coarse"])
def test_agrees_with_scikit_learn_and_scipy(adata, key, count_ungated):
    found = scores(adata, count_ungated=count_ungated).loc[key]
    gated = adata.obs.dropna()
    pair = gated["gate"].to_numpy(), gated[key].to_numpy()
    assert found["ari"] == pytest.approx(reference.adjusted_rand_score(*pair))
    assert found["fmi"] == pytest.approx(reference.fowlkes_mallows_score(*pair))
    assert found["ami"] == pytest.approx(reference.adjusted_mutual_info_score(*pair))

    cells = adata.obs if count_ungated else gated
    options = {"average": "binary", "zero_division": 0}
    each = np.array(
        [
            [
                reference.precision_recall_fscore_support(cells["gate"] == p, cells[key] == c, **options)[:3]
                for c in set(cells[key]) - {-1}
            ]
            for p in set(pair[0])
        ]
    )
    expected = each[linear_sum_assignment(-each[..., 2])].sum(axis=0) / 4
    assert found[["precision", "recall", "f1"]].tolist() == pytest.approx(expected)
    assert found["f1_low"] < found["f1"] < found["f1_high"]


@pytest.mark.parametrize(("name", "ungated"), [("Unassigned", None), ("nan", None), (" ", None), ("rest", "rest")])
def test_ungated_cells_may_be_named(adata, name, ungated):
    adata.obs["text"] = adata.obs["gate"].cat.add_categories(name).fillna(name)
    pd.testing.assert_frame_equal(scores(adata, "text", ungated=ungated), scores(adata))


def test_ungated_cells_may_be_numbered(adata):
    codes = adata.obs["gate"].cat.codes
    adata.obs["minus_one"], adata.obs["zero"] = codes, codes + 1.0
    pd.testing.assert_frame_equal(scores(adata, "minus_one"), scores(adata))
    pd.testing.assert_frame_equal(scores(adata, "zero", ungated=0), scores(adata))


def test_a_single_population_is_scored_over_all_cells(adata):
    adata.obs["rare"] = adata.obs["gate"].where(adata.obs["gate"] == "pDC")
    found = scores(adata, "rare").loc["coarse"]
    assert found["f1"] == pytest.approx(reference.f1_score(adata.obs["rare"].notna(), adata.obs["coarse"] == "b"))
    assert found[["ari", "fmi", "ami", "f1_low"]].isna().all()


@pytest.mark.filterwarnings("error::scquorum.ScquorumWarning")
def test_tables_survive_saving(adata, round_trip):
    scq.tl.evaluate(adata, "gate", ["fine", "coarse"])
    saved = round_trip(adata)
    for getter in (scq.get.evaluation, scq.get.population_scores, lambda data: scq.get.confusion(data, "fine")):
        assert getter(saved).to_csv() == getter(adata).to_csv()
    coarse = scq.get.population_scores(saved).query("key == 'coarse'")
    assert coarse["cluster"].fillna("none").tolist() == ["a", "b", "none", "none"]
    assert coarse["n_cells"].tolist() == adata.obs["gate"].value_counts(sort=False).tolist()


def test_confusion_counts_every_cell(adata):
    scq.tl.evaluate(adata, "gate", "fine")
    table = scq.get.confusion(adata)
    expected = pd.crosstab(
        adata.obs["fine"].astype(str).replace("-1", "(no cluster)"),
        adata.obs["gate"].astype(object).fillna("(ungated)"),
    )
    assert table.to_dict() == expected.to_dict()
    assert table.columns.tolist() == ["T", "NK1/1", "B", "pDC", "(ungated)"]
    assert table.index[[0, -1]].tolist() == ["0", "(no cluster)"]
    np.testing.assert_allclose(scq.get.confusion(adata, normalize="cluster"), table.div(table.sum(axis=1), axis=0))
    np.testing.assert_allclose(scq.get.confusion(adata, normalize="population"), table / table.sum())
    with pytest.raises(scq.MissingResultError, match="Did you mean 'fine'"):
        scq.get.confusion(adata, "fin")


def test_default_keys_are_the_stored_clusterings(adata):
    for method in ("mcla", "hbgf"):
        scq.tl.graph_consensus(adata, ["fine", "coarse"], method=method, n_clusters=3)
    scq.tl.evaluate(adata, "gate")
    assert scq.get.evaluation(adata).index.tolist() == ["mcla", "hbgf"]


def test_old_scores_are_not_passed_off_as_current(adata):
    scq.tl.evaluate(adata, "gate", ["fine", "coarse"])
    with pytest.warns(scq.StaleResultWarning, match="subset"):
        scq.get.evaluation(adata[:100])
    adata.obs["fine"] //= 2
    with pytest.warns(scq.StaleResultWarning, match="^'fine' changed after"):
        scq.get.evaluation(adata)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"truth": "gates"}, "Did you mean 'gate'"),
        ({"keys": ["fine", "corse"]}, "Did you mean 'coarse'"),
        ({"keys": None}, "no clustering to score"),
        ({"truth": "empty"}, "0 distinct values"),
        ({"ungated": "pdc"}, "Did you mean 'pDC'"),
        ({"truth": "coarse", "ungated": ["a", "b"]}, "gates no cell"),
        ({"n_resamples": 0}, "n_resamples"),
    ],
)
def test_bad_input_is_named_and_stores_nothing(adata, options, message):
    adata.obs["empty"] = np.nan
    with pytest.raises(scq.InputError, match=message):
        scq.tl.evaluate(adata, **{"truth": "gate", "keys": ["fine"]} | options)
    assert not adata.uns
