"""Write the files in this folder. It was run with commit 5c032a8 installed, and its output isn't to be made again."""

import json
import shutil
import tempfile
from functools import partial
from pathlib import Path

from sklearn.cluster import KMeans

import scquorum as scq

HERE = Path(__file__).parent


def cells():
    adata = scq.datasets.simulate(120, n_markers=4, n_populations=3, n_donors=2)
    scq.pp.harmony(adata, "sample")
    methods = {"few": KMeans(4), "many": KMeans(7)}
    scq.tl.ensemble(adata, methods, sample_key="sample")
    scq.tl.geowave(adata)
    scq.tl.geowave(adata, n_clusters="consensus", k_range=(2, 4), key_added="by_k")
    scq.tl.graph_consensus(adata, method="mcla", n_clusters=3)
    scq.tl.scan_k(adata, values=[2, 3], n_resamples=2)
    scq.tl.annotate(adata, {"T cells": [0, 2], "B cells": [1]})
    scq.tl.ingest(adata, adata[::2].copy(), key="cell_type", key_added="predicted")
    scq.tl.evaluate(adata, "population", n_resamples=10)
    scq.tl.stability(adata, "geowave", n_resamples=2, n_null=1)
    return adata


def subjects():
    mdata = scq.datasets.simulate_omics(30, n_features={"rna": 6, "protein": 4}, informative=1, missing={"rna": 0.1})
    scq.pp.join_modalities(mdata, missing="mean")
    scq.tl.ensemble(mdata, {"few": KMeans(3), "many": KMeans(5)}, use_rep="X_joint")
    scq.tl.geowave(mdata, n_clusters=3)
    steps = [("select", partial(scq.pp.select_features, n_top=3)), ("join", scq.pp.join_modalities), ("k", KMeans(3))]
    scq.tl.stability(mdata, steps, n_resamples=2, freeze_through="select")
    return mdata


def tables(data):
    """Return what `get` gives, as text."""
    stability = scq.get.stability(data)
    found = {name: getattr(scq.get, name)(data) for name in ("support", "medians", "base_clusters", "dendrogram")}
    found |= {"agreement": scq.get.agreement(data), "coclustering": scq.get.coclustering(data, data.obs_names[:5])}
    found |= {name: getattr(stability, name) for name in ("pairs", "runs", "clusters", "features", "null", "tuning")}
    found["summary"] = stability.summary()
    if "evaluation" in data.uns:
        names = ("evaluation", "population_scores", "confusion", "scan_k", "frequencies", "frequency_range")
        found |= {name: getattr(scq.get, name)(data) for name in names}
        found["fine"] = scq.get.support(data, level="fine")
        found["consensus_k"] = scq.get.consensus_k(data, key="by_k")
        found["by cell type"] = scq.get.marker_medians(data, key="cell_type")
    return {name: table.to_csv(float_format="%.5g") for name, table in found.items()} | {"text": str(stability)}


if __name__ == "__main__":
    adata, mdata = cells(), subjects()
    (HERE / "tables.json").write_text(json.dumps({"cells": tables(adata), "subjects": tables(mdata)}, indent=1))
    with tempfile.TemporaryDirectory() as folder:
        adata.write_h5ad(Path(folder, "cells.h5ad"))
        adata.write_zarr(Path(folder, "cells.zarr"))
        mdata.write_h5mu(Path(folder, "subjects.h5mu"))
        shutil.make_archive(HERE / "files", "xztar", folder)
