import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import scquorum as scq


def labelled(values, labels):
    adata = AnnData(np.asarray(values, np.float32).reshape(len(labels), -1))
    adata.obs["label"] = pd.Categorical(labels)
    return adata


def test_counts_are_numpys_histograms():
    adata = scq.datasets.simulate(900, n_markers=3, n_populations=3)
    adata.X[0, 0], adata.X[1, 0], adata.X[2, 1] = np.nan, np.inf, 1e6
    adata.obs["label"] = adata.obs["population"].cat.add_categories("unused").where(np.arange(900) < 880)
    table = scq.get.densities(adata, key="label", mask_var=["marker1", "marker0"], n_bins=20)
    labels = adata.obs["label"].astype(object).fillna("unlabelled")
    assert list(table.index.unique(0)) == ["pop0", "pop1", "pop2", "unlabelled"]
    assert list(table.index.unique(1)) == ["marker1", "marker0"]
    for (label, marker), bins in table.groupby(level=[0, 1]):
        values = adata.to_df().loc[labels == label, marker].astype(float)
        edges = [*bins["left"], bins["right"].iloc[-1]]
        expected = np.histogram(values[np.isfinite(values)].clip(edges[0], edges[-1]), edges)[0]
        assert bins["count"].tolist() == expected.tolist()
    assert not table["mixed"].any()


def test_the_range_holds_a_rare_population_and_no_strays():
    rng = np.random.default_rng(0)
    values = np.concatenate([rng.normal(0, 0.1, 20000), [1e4] * 200, rng.normal(5, 0.1, 60), [-1e3] * 3])
    adata = labelled(values, ["common"] * 20200 + ["rare"] * 60 + ["debris"] * 3)
    table = scq.get.densities(adata, key="label")
    assert -0.5 < table["left"].min() < -0.2
    assert 5.1 < table["right"].max() < 5.5


@pytest.mark.parametrize(("value", "n_counted"), [(0, 4), (3, 4), (np.nan, 0)])
def test_a_constant_marker_has_bins_of_some_width(value, n_counted):
    table = scq.get.densities(labelled([value] * 4, list("aaab")), key="label")
    assert (table["right"] > table["left"]).all()
    assert table["count"].sum() == n_counted
