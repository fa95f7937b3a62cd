import anndata
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.neighbors import KNeighborsClassifier

import scquorum as scq
from scquorum._rows import Rows
from scquorum._transfer import LabelTransfer
from scquorum._utils import InputError, ScquorumWarning


@pytest.fixture(scope="module")
def cells():
    return scq.datasets.simulate(8000, rare=0.001)


@pytest.fixture
def reference(cells):
    return cells[:4000].copy()


@pytest.fixture
def new(cells):
    return AnnData(cells.X[4000:].copy(), var=cells.var.copy())


def cluster(adata, **options):
    scq.tl.ensemble(adata, {f"k{k}": KMeans(k) for k in (6, 9)}, **options)
    scq.tl.geowave(adata, n_clusters=6)


def test_vote_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    X, queries, codes = rng.normal(size=(500, 4)), rng.normal(size=(300, 4)), rng.integers(-1, 4, 500)
    oracle = KNeighborsClassifier(10, weights=lambda d: d[:, -1:] - d).fit(X, codes)
    transfer = LabelTransfer(X, codes)
    labels, confidence, _ = transfer.predict(Rows(queries))
    np.testing.assert_array_equal(labels, oracle.predict(queries))
    np.testing.assert_allclose(confidence, oracle.predict_proba(queries).max(axis=1), atol=1e-4)
    np.testing.assert_array_equal(transfer.predict(Rows(X))[0], codes)


def test_the_shortcut_for_large_references_changes_next_to_nothing():
    cells = scq.datasets.simulate(70_000, n_markers=4, rare=0.0005, spread=0.8)
    codes, rare = cells.obs["population"].cat.codes.to_numpy(), (cells.obs["population"] == "rare0").to_numpy()
    queries = np.vstack([cells.X[:5000], cells.X[rare]]) + np.float32(0.05)
    transfer = LabelTransfer(cells.X, codes)
    (labels, _, is_novel), (expected, _, expected_novel) = transfer.predict(Rows(queries)), transfer._vote(queries)
    assert (labels == expected).mean() > 0.998 and (labels == expected)[5000:].all()
    np.testing.assert_array_equal(is_novel, expected_novel)
    assert (transfer.predict(Rows(cells.X[:5000] + np.float32(1e-6)))[0] == codes[:5000]).mean() > 0.99
    assert len(transfer.predict(Rows(np.median(cells.X[codes == 0], axis=0, keepdims=True)))[0]) == 1


def test_rare_populations_are_kept_and_strangers_flagged(cells, reference, new):
    new.X[:40, :3] += 4
    scq.tl.ingest(new, reference, key="population")
    truth = cells.obs["population"].to_numpy()[4040:]
    assert 0 < (reference.obs["population"] == "rare0").sum() < 8 and "rare0" in truth
    assert list(new.obs["population"][40:]) == list(truth)
    assert new.obs["population_novel"][:40].all() and new.obs["population_novel"][40:].mean() < 0.03


def test_saved_reference_annotation_and_marker_order(reference, new, round_trip):
    cluster(reference, mask_var=list(reference.var_names[:7]))
    scq.tl.annotate(reference, {"A": [0, 2, 4], "B": [1, 3, 5]})
    reference.uns["cell_type_colors"] = ["#ff0000", "#0000ff"]
    reference = round_trip(reference)
    shuffled = new[:, [6, 2, 0, 1, 5, 4, 3]]
    for key in ("geowave", "cell_type", "ensemble_k9"):
        scq.tl.ingest(new, reference, key=key)
        scq.tl.ingest(shuffled, reference, key=key)
    pd.testing.assert_frame_equal(new.obs, shuffled.obs)
    assert scq.get.colors(round_trip(new), "cell_type").equals(scq.get.colors(reference, "cell_type"))
    with pytest.raises(InputError, match="lack the reference's marker 'marker0'"):
        scq.tl.ingest(new[:, 1:], reference, key="cell_type")
    own = scq.tl.ingest(reference.copy(), reference, copy=True)
    assert own.obs["geowave"].equals(reference.obs["geowave"]) and not own.obs["geowave_novel"].any()


@pytest.mark.parametrize("storage", ["backed", "zarr", "sparse", "dask", "cluster"])
def test_storage_changes_nothing(reference, storage, optional, tmp_path):
    X = reference.X[np.arange(20_000) % 4000] + np.random.default_rng(0).normal(0, 0.3, (20_000, 10)).astype("f4")
    new = AnnData(X, var=reference.var)
    expected = scq.tl.ingest(new, reference, key="population", n_jobs=2, copy=True).obs
    if storage == "backed":
        new.write_h5ad(tmp_path / "new.h5ad")
        new = anndata.read_h5ad(tmp_path / "new.h5ad", backed="r")
    elif storage == "zarr":
        new.write_zarr(tmp_path / "new.zarr")
        new = AnnData(optional("zarr").open(tmp_path / "new.zarr", mode="r")["X"], var=reference.var)
    else:
        new.X = sparse.csr_matrix(X) if storage == "sparse" else optional("dask.array").from_array(X, (7000, 4))
    if storage == "cluster":
        local = {"host": "127.0.0.1", "dashboard_address": None}
        with optional("distributed").Client(processes=False, n_workers=1, protocol="tcp://", **local):
            scq.tl.ingest(new, reference, key="population")
    else:
        scq.tl.ingest(new, reference, key="population", n_jobs=1)
    pd.testing.assert_frame_equal(new.obs, expected, check_index_type=False)


def test_another_transform_is_refused(reference, new):
    for adata in (reference, new):
        adata.X = 5 * np.sinh(adata.X)
    scq.pp.arcsinh(reference, cofactor=5)
    with pytest.raises(InputError, match="different transforms"):
        scq.tl.ingest(new, reference, key="population")
    other = scq.pp.arcsinh(new, cofactor=6, copy=True)
    with pytest.raises(InputError, match=r"cofactor=6\) in the new cells and arcsinh\(cofactor=5"):
        scq.tl.ingest(other, reference, key="population")
    with pytest.warns(ScquorumWarning, match="unlike the reference"):
        scq.tl.ingest(new, reference, key="population", force=True)
    other.var["transform"], other.var["compensated"], reference.var["compensated"] = "arcsinh(cofactor=5)", False, True
    with pytest.raises(InputError, match="Only the reference is compensated"):
        scq.tl.ingest(other, reference, key="population")
    assert other.obs.empty


def test_another_cofactor_is_refused_without_a_record(reference, new):
    reference.X, new.X = (np.arcsinh(150 * np.sinh(X) / cofactor) for X, cofactor in [(reference.X, 150), (new.X, 5)])
    with pytest.raises(InputError, match="different transforms"):
        scq.tl.ingest(new, AnnData(reference.X, reference.obs, new.var[[]]), key="population")
    assert new.obs.empty


def test_a_fitted_representation_is_refused(reference, new):
    for adata in (reference, new):
        adata.obsm["X_rep"] = adata.X[:, ::-1].copy()
    cluster(reference, use_rep="X_rep")
    with pytest.raises(InputError, match="new cells can't be put in it"):
        scq.tl.ingest(new, reference)
    by_markers, joint = (scq.tl.ingest(new, reference, use_rep=name, copy=True) for name in ("X", "X_rep"))
    assert (by_markers.obs["geowave"] == joint.obs["geowave"]).mean() > 0.99


def test_layers_and_existing_results(reference, new):
    expected = scq.tl.ingest(new, reference, key="population", copy=True).obs["population"]
    new.obs["population"] = "gated"
    with pytest.warns(ScquorumWarning, match="population_previous"):
        scq.tl.ingest(new, reference, key="population")
    assert new.obs["population"].equals(expected) and set(new.obs["population_previous"]) == {"gated"}

    reference.layers["asinh"], reference.X = reference.X, np.zeros_like(reference.X)
    cluster(reference, layer="asinh")
    cluster(new)
    for adata in (new, reference):
        with pytest.raises(InputError, match="another `key_added`"):
            scq.tl.ingest(adata, reference)
    scq.tl.ingest(new, reference, key_added="moved")
    assert pd.crosstab(new.obs["moved"], expected).max(axis=1).sum() > 0.95 * new.n_obs
    new.X[3, 1] = np.nan
    with pytest.raises(InputError, match="marker1"):
        scq.tl.ingest(new, reference, key_added="moved")


def test_a_record_left_as_linear_by_another_package_is_not_believed(reference, new):
    reference.var["transform"], new.var["transform"] = "arcsinh(cofactor=5)", "linear"
    scq.tl.ingest(new, reference, key="population")
    assert new.obs["population"].notna().all()
    new.X = np.sinh(new.X) * 5
    with pytest.raises(InputError, match="linear in the new cells"):
        scq.tl.ingest(new, reference, key="population")


def test_one_donor_is_no_crowd_where_donors_have_places_of_their_own():
    cells = scq.datasets.simulate(30_000, n_donors=20, donor_shift=0.4)
    is_new = (cells.obs["sample"] == "donor0").to_numpy() & (np.arange(cells.n_obs) % 2 == 0)
    new, reference = cells[is_new].copy(), cells[1::2].copy()
    scq.tl.ingest(new, reference, key="population", key_added="found")
    assert new.obs["found_novel"].mean() < 0.03


def test_a_marker_that_was_not_measured_in_the_new_cells_is_refused():
    cells = scq.datasets.simulate(1000)
    reference, new = cells[:500].copy(), cells[500:].copy()
    new.X[:, 3] = 0
    with pytest.raises(scq.InputError, match="'marker3' is 0 in all new cells"):
        scq.tl.ingest(new, reference, key="population", key_added="found")
    others = list(cells.var_names.drop("marker3"))
    scq.tl.ingest(new, reference, key="population", key_added="found", mask_var=others)
    reference.X[:, 3] = 0
    scq.tl.ingest(new, reference, key="population", key_added="found")
