import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

import scquorum as scq
from scquorum._inputs import read_values
from scquorum._results import Partitions, Scan


@pytest.fixture
def adata():
    adata = scq.datasets.simulate(300, n_markers=4)
    adata.var["some"] = [False, True, False, True]
    return adata


@pytest.mark.parametrize("mask", ["some", [False, True, False, True], ["marker1", "marker3"], {"marker3", "marker1"}])
def test_every_form_of_mask_picks_the_same_columns(adata, mask):
    features = read_values(adata, mask_var=mask)
    assert features.names == ["marker1", "marker3"]
    assert np.array_equal(features.rows.load(), adata.X[:, [1, 3]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mask_var": ["marker1", "makrer2"]}, "Did you mean 'marker2'"),
        ({"mask_var": "sme"}, "no boolean column 'sme'.*Did you mean 'some'"),
        ({"mask_var": [True]}, "1 values, but there are 4"),
        ({"mask_var": []}, "No markers"),
        ({"layer": "counts"}, "no layer 'counts'"),
        ({"use_rep": "X_pca"}, "no 'X_pca' in `obsm`"),
        ({"use_rep": "X_pca", "mask_var": "some"}, "can't be combined"),
    ],
)
def test_bad_choices_name_the_cause(adata, options, message):
    with pytest.raises(scq.InputError, match=message):
        read_values(adata, **options)


def test_repeated_marker_names_are_refused(adata):
    adata.var_names = ["CD3", "CD3", "CD4", "CD8"]
    with pytest.raises(scq.InputError, match="var_names_make_unique"):
        read_values(adata)


@pytest.mark.parametrize("partitions", [[], ["sample", "sample"], ["empty"], ["ids"], ["populaton"], "ensemble"])
def test_columns_that_are_no_partitions_are_refused(partitions):
    adata = scq.datasets.simulate(2500)
    adata.obs = adata.obs.assign(empty=np.nan, ids=np.arange(2500))
    with pytest.raises(scq.InputError, match=r"each once|labels no cell|distinct values|Did you mean|Run `scq"):
        Partitions.read(adata, partitions)


def check(adata, **options):
    read_values(adata, **options)


@pytest.mark.parametrize("kind", ["mass", "flow", "one marker", "most markers"])
def test_raw_intensities_are_refused_even_when_sparse_but_not_as_a_representation(kind):
    adata, rng = scq.datasets.simulate(2000), np.random.default_rng(0)
    if kind == "mass":
        adata.X = rng.lognormal(1, 1.5, adata.shape)
    elif kind == "flow":
        adata.X = rng.uniform(-200, 200_000, adata.shape)
    else:
        adata.X[:, : 1 if kind == "one marker" else 7] *= 500
    with pytest.raises(scq.InputError, match=r"raw.*scq\.pp\.arcsinh.*allow_raw"):
        check(adata)
    adata.obsm["rep"], adata.layers["sparse"] = adata.X, sparse.csr_matrix(adata.X)
    check(adata, use_rep="rep")
    with pytest.raises(scq.InputError, match="raw"):
        check(adata, layer="sparse")


@pytest.mark.parametrize("top", [1, 1023, 4096])
def test_a_display_scale_passes_until_it_is_crowded_at_zero(top):
    X = scq.datasets.levine32_h2()[:, ["CD45", "CD47", "CD44", "CD38", "CD3"]].X.copy()
    check(AnnData(X / X.max() * top))
    with pytest.raises(scq.InputError, match="raw"):
        check(AnnData((X / X.max()) ** 12 * 1000))


def test_dim_values_are_refused_only_if_known_to_be_linear():
    adata = AnnData(np.random.default_rng(0).exponential(5, (5000, 6)))
    check(adata)
    adata.var["transform"] = "linear"
    with pytest.raises(scq.InputError, match="raw"):
        check(adata)


def demo(key, columns=None, **options):
    result = Scan(key=key, n_clusters=1, scan=pd.DataFrame({"k": [1]}, ["a"]), **options)
    result.columns = columns or {}
    return result


def test_awkward_parameters_survive_writing(adata, round_trip):
    params = {"none": None, "pair": (1, 2), "empty": (), "names": pd.Index(["a/b"]), "odd": {"a/b": 1}, "mix": [1, "a"]}
    demo("run", arguments=params).save(adata)
    back = Scan.load(round_trip(adata), "run").arguments
    assert (back["none"], back["odd"], back["mix"]) == (None, "{'a/b': 1}", "[1, 'a']")
    assert [list(back[name]) for name in ("pair", "empty", "names")] == [[1, 2], [], ["a/b"]]


def test_a_result_never_takes_what_is_not_its_own(adata):
    adata.uns["mine"] = {"note": 1}
    with pytest.raises(scq.InputError, match="would erase"):
        Scan.target(adata, "mine")
    demo("col", {"umn": np.zeros(300)}).save(adata)
    with pytest.raises(scq.InputError, match="belongs to the result 'col'"):
        demo("colu", {"mn": np.ones(300)}).save(adata)
    assert "colu" not in adata.uns
    assert not adata.obs["column"].any()


def test_subsets_and_newer_formats_are_noticed(adata):
    demo("run").save(adata)
    Scan.load(adata, "run").check_rows(strict=True)
    with pytest.raises(scq.StaleResultError, match="300 observations"):
        Scan.load(adata[:10], "run").check_rows(strict=True)
    adata.uns["run"]["schema_version"] += 1
    with pytest.raises(scq.InputError, match="Upgrade"):
        Scan.load(adata, "run")
