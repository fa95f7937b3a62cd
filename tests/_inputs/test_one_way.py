"""Every function finds markers and samples, and judges values, in one way."""

from functools import partial

import anndata
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import scquorum as scq
from scquorum._inputs import SampleTable
from scquorum.cluster import FlowSOM


@pytest.fixture
def study():
    adata = scq.datasets.simulate_study(3, n_cells=100)
    adata.var_names = ["CD3", "146Nd_CD8", "CCR7", "HLA-DR", *adata.var_names[4:]]
    adata.var["chosen"] = adata.var_names.isin(["146Nd_CD8", "CCR7"])
    return adata


def stored_markers(function, key):
    def markers(adata, mask_var):
        function(adata, mask_var=mask_var)
        return list(adata.uns[key]["params"]["markers"])

    return markers


def transformed(adata, mask_var):
    scq.pp.arcsinh(adata, cofactor=5, mask_var=mask_var, force=True)
    return list(scq.get.channels(adata).dropna(subset="cofactor").index)


def plotted(adata, mask_var):
    names = list(scq.pl.channels(adata, mask_var=mask_var))
    plt.close()
    return names


READERS = {
    "ensemble": stored_markers(partial(scq.tl.ensemble, methods=[KMeans(2)]), "ensemble"),
    "stability": stored_markers(partial(scq.tl.stability, pipeline=KMeans(2), n_resamples=2), "stability"),
    "state": stored_markers(partial(scq.tl.differential_state, groupby="condition", key="population"), "state"),
    "marker_medians": lambda adata, mask: list(scq.get.marker_medians(adata, key="population", mask_var=mask)),
    "marker_values": lambda adata, mask: list(scq.get.marker_values(adata, mask, key=None)),
    "arcsinh": transformed,
    "channels": plotted,
}
MASKS = {
    "column": lambda var: "chosen",
    "synonyms": lambda var: ["cd8a", "CD197", "CCR7"],
    "shuffled series": lambda var: var["chosen"].sort_values(),
    "numbered series": lambda var: var["chosen"].reset_index(drop=True),
    "series with gaps": lambda var: var["chosen"].astype("boolean").replace({False: pd.NA}),
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("mask", MASKS)
def test_every_function_reads_every_form_of_mask(study, reader, mask):
    assert READERS[reader](study, MASKS[mask](study.var)) == ["146Nd_CD8", "CCR7"]


def test_a_mask_of_other_variables_is_refused(study):
    with pytest.raises(scq.InputError, match=r"`mask_var` is a Series.*'CD3'"):
        scq.get.marker_values(study, study.var["chosen"].rename({"CD3": "CD4"}), key=None)


def test_single_markers_are_found_by_synonyms_too(study):
    assert scq.pl.biaxial(study, "CD8a", "CD197", key=None).get_xlabel() == "146Nd_CD8"
    plt.close()
    study.obsm["X_pca"] = study.X[:, :2]
    np.testing.assert_array_equal(scq.get.embedding(study, "CD197", coordinates="X_pca")["color"], study.X[:, 2])


def test_new_cells_may_call_a_marker_otherwise(study):
    new = study[:, ::-1].copy()
    new.var_names = new.var_names.str.replace("CCR7", "CD197")
    scq.tl.ingest(new, study, key="population", key_added="predicted")
    assert (new.obs["predicted"] == new.obs["population"]).all()


@pytest.fixture
def raw():
    adata = scq.datasets.simulate(400, n_populations=3)
    adata.X = 500 * np.sinh(adata.X)
    adata.var["channel"] = [f"FL{number}-A" for number in range(adata.n_vars)]
    return adata


@pytest.mark.parametrize(
    "steps", [[], [("pca", PCA(3))], [("scale", StandardScaler())], [("filter", lambda adata: adata[5:])]]
)
def test_reruns_refuse_raw_values_that_reach_the_clusterer(raw, steps):
    with pytest.raises(scq.InputError, match=r"arcsinh.*allow_raw"):
        scq.tl.stability(raw, [*steps, ("k", KMeans(3))], n_resamples=2)
    with pytest.raises(scq.InputError, match=r"arcsinh.*allow_raw"):
        scq.tl.sweep(raw, {3: KMeans(3)}, steps=steps, n_resamples=2, n_null=0)
    scq.tl.stability(raw, [*steps, ("k", KMeans(3))], n_resamples=2, allow_raw=True)


@pytest.mark.parametrize(
    "pipeline",
    [
        [("arcsinh", partial(scq.pp.arcsinh, cofactor=500)), ("k", KMeans(3))],
        make_pipeline(FunctionTransformer(lambda X: np.arcsinh(X / 500)), KMeans(3)),
    ],
)
def test_reruns_take_raw_values_that_a_step_transforms(raw, pipeline):
    scq.tl.stability(raw, pipeline, n_resamples=2)
    assert scq.get.agreement(raw, ["population", "stability"]).iloc[0, 1] == 1


def test_scaling_cures_a_table_in_mixed_units():
    adata = scq.datasets.simulate(200, n_populations=2)
    adata.X[:, 0] *= 1000
    with pytest.raises(scq.InputError, match="raw"):
        scq.tl.stability(adata, KMeans(2), n_resamples=2)
    scq.tl.stability(adata, make_pipeline(StandardScaler(), KMeans(2)), n_resamples=2)


def test_values_that_the_user_vouched_for_are_taken_by_later_steps(raw):
    with pytest.raises(scq.InputError, match="allow_raw"):
        scq.tl.subcluster(raw, "pop0", key="population", key_added="deeper")
    scq.tl.subcluster(raw, "pop0", key="population", key_added="deeper", methods=[KMeans(4)], allow_raw=True)
    scq.tl.subcluster(raw, "pop1", key="deeper", key_added="deepest")
    assert raw.obs["deepest"].str.startswith("pop1,").equals(raw.obs["population"] == "pop1")


@pytest.fixture
def uneven():
    adata = scq.datasets.simulate(1500)
    adata.obs["sample"] = pd.Categorical(np.where(np.arange(1500) < 100, "small", "large"))
    adata.obsm["X_pca"] = adata.X[:, :2]
    return adata


@pytest.mark.parametrize(
    "outcome",
    [
        lambda adata, **options: scq.tl.ensemble(adata, [FlowSOM(12)], train_size=200, copy=True, **options).obs.iloc[
            :, -1
        ],
        lambda adata, **options: scq.tl.stability(
            adata, FlowSOM(12, train_size=200), n_resamples=2, copy=True, **options
        ).obs["stability"],
        lambda adata, **options: scq.get.embedding(adata, coordinates="X_pca", max_cells=200, **options)["row"],
    ],
)
def test_samples_count_by_default(uneven, outcome):
    default = outcome(uneven).tolist()
    assert default == outcome(uneven, sample_key="sample").tolist()
    assert default != outcome(uneven, sample_key=None).tolist()


def test_the_default_column_need_not_hold_samples(uneven):
    uneven.obs.loc[uneven.obs_names[:7], "sample"] = np.nan
    assert SampleTable.find(uneven).sizes.tolist() == [1400, 93, 7]
    with pytest.raises(scq.InputError, match="empty for 7 rows"):
        scq.tl.ensemble(uneven, sample_key="sample")
    uneven.obs["sample"] = uneven.obs_names
    assert SampleTable.find(uneven) is None
    assert SampleTable.find(anndata.AnnData(uneven.X)) is None


def test_columns_that_describe_whole_samples_are_known(study):
    samples = SampleTable.of(study, "sample")
    assert samples.constant_columns() == ["donor", "condition"]
    expected = study.obs.groupby("sample", observed=True)["donor"].first()
    assert list(samples.column("donor", "by")) == list(expected)
    with pytest.raises(scq.InputError, match=r"more than one value.*\['donor', 'condition'\]"):
        samples.column("population", "by")
