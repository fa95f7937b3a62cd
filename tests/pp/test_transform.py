import anndata
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from flowutils import transforms
from scipy import sparse

import scquorum as scq
from scquorum._utils import InputError, ScquorumWarning

NAMES = ["Time", "FSC-A", "CD3", "CD16/32", "DNA1"]


@pytest.fixture
def raw():
    rng = np.random.default_rng(0)
    X = (rng.lognormal(4, 2, (400, 5)) - 20) * (rng.random((400, 5)) > 0.2)
    var = pd.DataFrame({"channel": ["Time", "FSC-A", "Nd142Di", "Nd143Di", "Ir191Di"]}, index=NAMES)
    return AnnData(X.astype(np.float32), var=var)


def test_arcsinh_changes_markers_and_stains_only(raw, round_trip):
    before, shared = raw.X.copy(), raw.X
    scq.pp.arcsinh(raw, cofactor=5)
    np.testing.assert_array_equal(raw.X[:, :2], before[:, :2])
    np.testing.assert_allclose(raw.X[:, 2:], np.arcsinh(before[:, 2:] / 5), rtol=1e-6)
    np.testing.assert_array_equal(shared, before)
    assert raw.X.dtype == np.float32
    assert list(round_trip(raw).var["transform"]) == ["", "", *["arcsinh(cofactor=5)"] * 3]


def test_cofactors_by_marker_or_channel(raw):
    result = scq.pp.arcsinh(raw, cofactor={"DNA1": 50, "Nd143Di": 150, "CD3": 5}, copy=True)
    np.testing.assert_allclose(result.X[:, 2:], np.arcsinh(raw.X[:, 2:] / [5, 150, 50]), rtol=1e-6)
    assert "transform" not in raw.var


def test_no_channel_is_silently_left_raw(raw):
    with pytest.raises(InputError, match=r"no value for 'CD16/32'"):
        scq.pp.arcsinh(raw, cofactor={"CD3": 5})
    with pytest.raises(InputError, match="Did you mean 'CD16/32'"):
        scq.pp.arcsinh(raw, cofactor={"CD3": 5, "CD16/23": 5})
    with pytest.raises(InputError, match="two values"):
        scq.pp.arcsinh(raw, cofactor={"CD3": 5, "CD16/32": 5, "cd16-32": 6})
    with pytest.warns(ScquorumWarning, match="DNA1"):
        scq.pp.arcsinh(raw, cofactor={"CD3": 5, "CD16/32": 5}, copy=True)
    with pytest.warns(ScquorumWarning, match="'Time', 'FSC-A'"):
        result = scq.pp.arcsinh(raw, cofactor=dict.fromkeys(NAMES, 5), copy=True)
    np.testing.assert_array_equal(result.X[:, :2], raw.X[:, :2])


def test_channels_can_be_transformed_in_turns(raw):
    raw.X[:, 4] = np.linspace(0, 3, 400)
    expected = np.arcsinh(raw.X[:, 1:] / 5)
    for names in (["DNA1"], ["CD3", "FSC-A"], ["CD16/32"]):
        scq.pp.arcsinh(raw, cofactor=5, mask_var=names)
    np.testing.assert_allclose(raw.X[:, 1:], expected, rtol=1e-6)


@pytest.mark.parametrize("cofactor", [0, -5, np.nan, "5", None, True, [5], {"CD3": "five"}])
def test_bad_cofactor(raw, cofactor):
    with pytest.raises(InputError, match="`cofactor` must be"):
        scq.pp.arcsinh(raw, cofactor=cofactor)


def test_second_transform_is_refused(raw, round_trip):
    scq.pp.arcsinh(raw, cofactor=5)
    adata = round_trip(raw)
    with pytest.raises(InputError, match=r"already had arcsinh\(cofactor=5\)"):
        scq.pp.logicle(adata)
    with pytest.raises(InputError, match="look transformed"):
        scq.pp.arcsinh(anndata.concat([adata]), cofactor=5)
    np.testing.assert_array_equal(adata.X, raw.X)
    scq.pp.arcsinh(adata, cofactor=2, force=True)
    assert adata.var.loc["CD3", "transform"] == "arcsinh(cofactor=5), arcsinh(cofactor=2)"


def test_restored_linear_values_start_a_new_history(raw):
    linear = raw.X
    scq.pp.arcsinh(raw, cofactor=5)
    raw.X = linear
    scq.pp.arcsinh(raw, cofactor=150, force=True)
    assert raw.var.loc["CD3", "transform"] == "arcsinh(cofactor=150)"


def test_low_counts_are_not_taken_for_transformed_values():
    counts = np.random.default_rng(0).poisson(2, (500, 4))
    np.testing.assert_allclose(scq.pp.arcsinh(AnnData(counts), cofactor=1, copy=True).X, np.arcsinh(counts), rtol=1e-6)


@pytest.mark.parametrize("storage", ["csr", "csc", "dask", "readonly"])
@pytest.mark.parametrize("transform", [scq.pp.logicle, lambda a, **kw: scq.pp.arcsinh(a, cofactor=5, **kw)])
def test_storage_changes_nothing(raw, storage, transform, optional):
    expected = transform(raw, copy=True).X
    raw.X.flags.writeable = False
    if storage == "dask":
        raw.X = optional("dask.array").from_array(raw.X, (150, 2))
    elif storage != "readonly":
        raw.X = sparse.csr_matrix(raw.X).asformat(storage)
    transform(raw)
    np.testing.assert_array_equal(raw.X.toarray() if sparse.issparse(raw.X) else np.asarray(raw.X), expected)


def test_view_layer_and_backed(raw, tmp_path):
    before = raw.X.copy()
    view = raw[:300]
    scq.pp.arcsinh(view, cofactor=150)
    raw.layers["asinh"] = raw.X
    scq.pp.arcsinh(raw, cofactor=150, layer="asinh")
    np.testing.assert_array_equal(raw.X, before)
    np.testing.assert_array_equal(view.X, raw.layers["asinh"][:300])
    assert list(raw.var) == ["channel", "transform_asinh", "transformed_by_asinh", "arcsinh_cofactor_asinh"]
    raw.write_h5ad(tmp_path / "a.h5ad")
    with pytest.raises(InputError, match="to_memory"):
        scq.pp.arcsinh(anndata.read_h5ad(tmp_path / "a.h5ad", backed="r"), cofactor=5)


def test_logicle_agrees_with_flowutils(raw):
    expected = transforms.logicle(transforms.logicle(raw.X, [2, 4], t=10000), [3], t=10000, w=1)
    raw.X[0, 2] = expected[0, 2] = np.nan
    scq.pp.logicle(raw, t=10000, w={"CD3": 0.5, "CD16/32": 1, "DNA1": 0.5})
    np.testing.assert_array_equal(raw.X, expected)
    assert raw.var.loc["CD16/32", "transform"] == "logicle(t=10000, w=1, m=4.5, a=0)"


@pytest.mark.parametrize("options", [{"t": 0}, {"w": 3}, {"w": -1}, {"a": -1}, {"m": 0, "w": 0}])
def test_impossible_logicle(raw, options):
    with pytest.raises(InputError, match="logicle scale needs"):
        scq.pp.logicle(raw, **options)
