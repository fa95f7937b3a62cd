"""Write the files in this folder. It was run with commit fc3c258 installed, and its output isn't to be made again."""

import json
import shutil
import tempfile
from functools import partial
from pathlib import Path

import flowio
import numpy as np
from sklearn.cluster import KMeans

import scquorum as scq

HERE = Path(__file__).parent
MARKERS = ["CD3", "CD19", "CD4, dim", "CD8", "pS6"]
DEFINITIONS = {"T": {"CD3": "+"}, "T/CD8 T": {"CD8": "+"}, "B": {"CD19": "+", "CD3": "-"}}


def read(folder):
    rng = np.random.default_rng(0)
    levels = np.array([[1, 0, 1, 0, 0], [1, 0, 0, 1, 0], [0, 1, 0, 0, 0], [0, 0, 0, 0, 0]])
    for number in range(6):
        values = 5 * np.sinh(4 * levels[rng.integers(4, size=60)] + rng.normal(0.5, 0.3, (60, 5)))
        keywords = {"SPILLOVER": "2,FL1-A,FL2-A,1,0.02,0,1"}
        with (folder / f"{number}.fcs").open("wb") as file:
            flowio.create_fcs(file, values.ravel().tolist(), [f"FL{i}-A" for i in range(1, 6)], MARKERS, keywords)
    adata = scq.io.read_fcs(folder)
    for name, record in adata.uns["fcs"].items():
        record["path"] = name
    return adata


def cells(adata):
    scq.pp.compensate(adata)
    scq.pp.arcsinh(adata, cofactor=dict(zip(MARKERS, [5, 5, 5, 6, 4.5], strict=True)))
    adata.obs["condition"] = np.where(adata.obs["sample"].cat.codes < 3, "control", "treated")
    scq.tl.ensemble(adata, {"few": KMeans(4), "many": KMeans(7)}, mask_var=MARKERS[:4], sample_key="sample")
    scq.tl.geowave(adata)
    scq.tl.geowave(adata, n_clusters="consensus", k_range=(2, 4), key_added="by_k")
    scq.tl.cut(adata, 2, key_added="two")
    scq.tl.subcluster(adata, "0", key="two", key_added="deeper")
    scq.tl.graph_consensus(adata, method="mcla", n_clusters=3)
    scq.tl.scan_k(adata, values=[2, 3], n_resamples=2)
    scq.tl.identify(adata, DEFINITIONS)
    scq.tl.annotate(adata, {"n0": "all", "0": "first"}, key_added="by_hand")
    scq.tl.ingest(adata, adata[::2].copy(), key="cell_type", key_added="predicted")
    scq.tl.evaluate(adata, "cell_type", ["geowave", "mcla"], n_resamples=10)
    scq.tl.stability(adata, "cell_type", n_resamples=2, n_null=1)
    scq.tl.stability(adata, "deeper", n_resamples=2, key_added="of_deeper")
    scq.tl.differential_abundance(adata, "condition", key="cell_type", of="parent", stability_key="stability")
    scq.tl.differential_state(adata, "condition", key="cell_type", min_cells=3)
    return adata


def subjects():
    mdata = scq.datasets.simulate_omics(30, n_features={"rna": 6, "protein": 4}, informative=1, missing={"rna": 0.1})
    scq.pp.join_modalities(mdata, missing="mean")
    steps = [("select", partial(scq.pp.select_features, n_top=3)), ("join", scq.pp.join_modalities)]
    scq.tl.sweep(mdata, {k: KMeans(k) for k in (2, 3)}, steps=steps, n_resamples=3, n_null=0)
    scq.tl.consensus_partition(mdata, key="sweep_3")
    return mdata


def tables_of_cells(adata):
    """Return what `get` gives, as text."""
    get = scq.get
    names = ["channels", "medians", "agreement", "gates", "definitions", "populations", "evaluation", "confusion"]
    found = {name: getattr(get, name)(adata) for name in [*names, "scan_k"]}
    found["gates"] = found["gates"][["population", "marker", "side", "cut", "low", "high", "basis"]]  # it has more now
    for key in ("geowave", "two", "deeper"):
        for name in ("support", "tree", "base_clusters", "dendrogram"):
            found[f"{name} of {key}"] = getattr(get, name)(adata, key=key)
    found["fine"] = get.support(adata, level="fine")
    found["mixed"] = get.densities(adata, key="two", n_bins=1)
    found["consensus_k"] = get.consensus_k(adata, key="by_k")
    found["spillover"] = get.files(adata)["0.fcs"]["spillover"]
    found["range"] = get.frequency_range(adata, key="cell_type", sample_key=None)
    found |= {key: get.frequencies(adata, key=key, of="parent") for key in ("by_hand", "predicted")}
    found |= {key: get.differential(adata, key=key) for key in ("abundance", "state")}
    found |= {key: get.stability(adata, key=key).clusters for key in ("stability", "of_deeper")}
    texts = {f"{key} in words": found[key].attrs["methods"] for key in ("abundance", "state")}
    texts |= {f"{key} in words": str(get.stability(adata, key=key)) for key in ("stability", "of_deeper")}
    return as_text(adata, found) | texts


def tables_of_subjects(mdata):
    found = {"sweep": scq.get.sweep(mdata), "features": scq.get.subtype_features(mdata, "consensus")}
    return as_text(mdata, found) | {"text": str(scq.get.stability(mdata, key="sweep_2"))}


def as_text(data, tables):
    tables["history"] = scq.get.history(data)
    return {name: table.to_csv(float_format="%.5g") for name, table in tables.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as fcs, tempfile.TemporaryDirectory() as folder:
        adata, mdata = cells(read(Path(fcs))), subjects()
        expected = {"cells": tables_of_cells(adata), "subjects": tables_of_subjects(mdata)}
        (HERE / "tables.json").write_text(json.dumps(expected, indent=1))
        adata.write_h5ad(Path(folder, "cells.h5ad"))
        adata.write_zarr(Path(folder, "cells.zarr"))
        mdata.write_h5mu(Path(folder, "subjects.h5mu"))
        shutil.make_archive(HERE / "files", "xztar", folder)
