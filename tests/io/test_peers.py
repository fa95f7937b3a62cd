"""Objects that pytometry and readfcs made."""

import numpy as np
import pytest

import scquorum as scq
from scquorum._utils import InputError

MARKERS = ["CD3", "CD8", "CD16/32"]


@pytest.fixture(params=["pytometry", "readfcs"])
def read(request, optional):
    module = optional(request.param)
    return module.io.read_fcs if request.param == "pytometry" else module.read


def test_their_objects_are_compensated_and_transformed_like_ours(make_fcs, read):
    path, _ = make_fcs()
    ours, theirs = scq.io.read_fcs(path), read(str(path))
    for adata in (ours, theirs):
        scq.pp.compensate(adata)
        scq.pp.arcsinh(adata, cofactor=150)
    np.testing.assert_allclose(theirs.X, ours.X, rtol=1e-5, atol=1e-6)


def test_time_scatter_and_our_labels_stay_out_of_the_clustering(make_fcs, read, optional, tmp_path):
    from sklearn.cluster import KMeans

    ours = scq.io.read_fcs(make_fcs(spillover="")[0])
    ours.obs["my gates"] = np.resize(["a", "b"], 300)
    adata = read(str(scq.io.write_fcs(ours, tmp_path / "out", keys="my gates")[0]))
    optional("pytometry").tl.normalize_arcsinh(adata, cofactor=150)
    with pytest.raises(InputError, match="look transformed"):
        scq.pp.arcsinh(adata, cofactor=150)
    scq.tl.ensemble(adata, {"kmeans": KMeans(3)})
    assert list(adata.uns["ensemble"]["params"]["markers"]) == MARKERS


@pytest.mark.parametrize("package", ["pytometry", "readfcs", "flowsom"])
def test_their_objects_get_the_same_judgement(make_fcs, optional, package):
    module = optional(package)
    read = {
        "pytometry": lambda: module.io.read_fcs,
        "readfcs": lambda: module.read,
        "flowsom": lambda: module.io.read_FCS,
    }
    panel = {
        "Time": "",
        "P2": "P2 side",
        "FITC-A": "CD3",
        "PE-A": "CD8",
        "APC-A": "CD19",
        "APC-H": "",
        "V1-A": "",
        "Quux": "",
    }
    path, _ = make_fcs(panel=panel, p2type="Side Scatter")
    ours, theirs = (scq.get.channels(adata) for adata in (scq.io.read_fcs(path), read[package]()(str(path))))
    assert list(ours.index[ours["is_marker"]]) == ["CD3", "CD8", "CD19"]
    assert theirs[["channel", "kind", "reason"]].values.tolist() == ours[["channel", "kind", "reason"]].values.tolist()
