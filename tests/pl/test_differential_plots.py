import numpy as np
import pytest
from matplotlib.collections import LineCollection, PathCollection
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA

import scquorum as scq

PAIRED = {"key": "population", "pair_key": "donor"}


@pytest.fixture(scope="module")
def tested():
    adata = scq.datasets.simulate_study(n_cells=500, n_populations=5, fold_changes={"pop3": 3}, shifts={"pop1": 1})
    adata.obs["population"] = adata.obs["population"].cat.rename_categories({"pop0": "T $cell^"})
    scq.tl.stability(adata, KMeans(5, n_init=3), n_resamples=2)
    scq.tl.differential_abundance(adata, "condition", stability_key="stability", **PAIRED)
    scq.tl.differential_state(adata, "condition", **PAIRED)
    return adata


def first(ax, kind):
    return next(item for item in ax.collections if type(item) is kind)


def texts(ax):
    return [text.get_text() for text in ax.texts]


def test_the_forest_has_each_effect_interval_q_and_robustness(tested, assert_legible):
    table, ax = scq.get.differential(tested), scq.pl.differential(tested)
    np.testing.assert_allclose(first(ax, PathCollection).get_offsets()[:, 0], table["effect"])
    np.testing.assert_allclose(np.array(first(ax, LineCollection).get_segments())[..., 0], table[["ci_low", "ci_high"]])
    assert [(text.get_text(), text.xy[1]) for text in ax.texts if text.get_weight() == "bold"] == [
        ("<0.001", 3),
        ("100%", 3),
    ]
    assert_legible(ax.figure)


def test_states_are_populations_by_markers(tested, assert_legible):
    table, ax = scq.get.differential(tested, key="state"), scq.pl.differential(tested, key="state")
    np.testing.assert_allclose(ax.images[0].get_array(), table.pivot(index="population", columns="marker")["effect"])
    assert first(ax, PathCollection).get_offsets().tolist() == [[0, 1]]
    assert first(ax, PathCollection).get_facecolor().tolist() == [[1, 1, 1, 1]]  # on the darkest tile
    assert_legible(ax.figure)


def test_several_groups_have_a_panel_each(tested, assert_legible):
    adata = tested.copy()
    adata.obs["arm"] = np.array(["none", "low", "none", "high"] * 3)[adata.obs["sample"].cat.codes]
    scq.tl.differential_abundance(adata, "arm", reference="none", **PAIRED)
    axes = scq.pl.differential(adata)
    assert list(axes) == ["high", "low"]
    assert_legible(axes["low"].figure)
    assert scq.pl.differential(adata, groups="low").get_title() == "low against none"
    assert_legible(scq.pl.frequencies(adata, "arm", key="population").figure)


def test_frequencies_show_the_q_of_their_own_test_only(tested, assert_legible):
    ax = scq.pl.frequencies(tested, "condition", **PAIRED)
    assert texts(ax)[0] == "q" and texts(ax)[4] == "<0.001"
    assert_legible(ax.figure)
    assert texts(scq.pl.frequencies(tested, "donor", key="population")) == []
    assert texts(scq.pl.frequencies(tested[100:], "condition", key="population")) == []
    with pytest.raises(scq.InputError, match="was of 'condition'"):
        scq.pl.frequencies(tested, "donor", key="population", differential_key="abundance")


def test_stacked_bars(tested, assert_legible):
    ax = scq.pl.frequencies(tested, "condition", key="population", kind="stacked")
    names = [label.get_text() for label in ax.get_xticklabels() if label.get_text()]
    assert names[5:7] == ["donor5_control", "donor0_treated"]
    heights = np.reshape([bar.get_height() for bar in ax.patches], (5, 12)).T
    np.testing.assert_allclose(heights, scq.get.frequencies(tested, key="population").loc[names], atol=1e-12)
    np.testing.assert_allclose([bar.get_y() + bar.get_height() for bar in ax.patches[-12:]], 1)
    assert_legible(ax.figure)


def test_the_map_of_samples_keeps_their_distances():
    adata = scq.datasets.simulate(800, n_markers=2, n_populations=1, n_donors=8)
    shifts = np.random.default_rng(0).normal(size=(8, 2))
    adata.X = shifts[adata.obs["sample"].cat.codes].astype(np.float32)
    table = scq.get.samples(adata)
    np.testing.assert_allclose(np.abs(table[["x", "y"]]), np.abs(PCA().fit_transform(shifts)), atol=1e-5)


def test_an_outlying_sample_is_named(tested):
    adata = tested.copy()
    adata.X[adata.obs["sample"] == "donor2_treated", 11] += 3
    axes = scq.pl.samples(adata, "condition")
    (name,) = set(texts(axes["mds"])) - set(adata.obs["sample"])
    assert len(texts(axes["mds"])) == adata.obs["sample"].nunique()
    assert name.startswith("donor2_treated") and "state1" in name
    assert sum(bar.get_width() for bar in axes["cells"].patches) == adata.n_obs


@pytest.mark.parametrize("color", ["population", "state0", None])
def test_a_split_embedding_shares_its_axes_and_scale(tested, color, assert_legible):
    adata = tested.copy()
    adata.obsm["X_pca"] = PCA(2).fit_transform(adata.X)
    axes = scq.pl.embedding(adata, color, coordinates="X_pca", split_by="condition", max_cells=400)
    control, treated = axes["control"], axes["treated"]
    assert (control.get_xlim(), control.get_ylim()) == (treated.get_xlim(), treated.get_ylim())
    assert control.collections[0].get_clim() == treated.collections[0].get_clim()
    drawn = np.asarray(treated.collections[0].get_offsets())[:, 0]
    assert len(drawn) == 200 and np.isin(drawn, adata.obsm["X_pca"][adata.obs["condition"] == "treated", 0]).all()
    assert control.get_legend() is None and len(control.figure.axes) == (2 if color == "population" else 3)
    assert_legible(control.figure)
