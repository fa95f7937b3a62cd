"""Files from a dozen instruments, against the medians that two other readers found in them."""

import flowio
import numpy as np
import pandas as pd
import pytest
from flowutils import compensate, transforms

import scquorum as scq

# The number of antibody or reporter channels in each file.
N_MARKERS = {
    "attune_nxt_G11.fcs": 3,
    "bd_facscalibur_hts.fcs": 3,
    "bd_fortessa.fcs": 4,
    "beckman_cyan.fcs": 4,
    "coulter.lmd": 3,
    "covid_flowjo_export.fcs": 24,
    "cytek_xp5.fcs": 5,
    "cytof_cytofkit.fcs": 41,
    "flowsom_not_preprocessed.fcs": 9,
    "miltenyi_fcs20.fcs": 3,
    "miltenyi_fcs31.fcs": 3,
    "partec_cyflow_cube8.fcs": 6,
}


def as_stored(adata):
    """Undo the scaling that the FCS standard prescribes."""
    (record,) = adata.uns["fcs"].values()
    text, X = record["keywords"]["value"], adata.X.astype(float)
    for n, (values, channel) in enumerate(zip(X.T, adata.var["channel"], strict=True), 1):
        values *= 1 / float(text.get("timestep", 1)) if channel.lower() == "time" else float(text.get(f"p{n}g", 1))
        decades, bottom = map(float, text[f"p{n}e"].split(","))
        if decades:
            values[:] = np.log10(values / (bottom or 1)) * float(text[f"p{n}r"]) / decades
    return X


def test_every_file_is_covered(data_dir):
    assert set(pd.read_table(data_dir / "fcs/expected.tsv")["file"]) == set(N_MARKERS)


@pytest.mark.parametrize("name", N_MARKERS)
def test_read_save_and_export(data_dir, tmp_path, name):
    expected = pd.read_table(data_dir / "fcs/expected.tsv").query("file == @name")
    adata = scq.io.read_fcs(data_dir / "fcs" / name)
    assert adata.n_obs == expected["events"].iloc[0] and adata.var["is_marker"].sum() == N_MARKERS[name]
    assert list(adata.var["channel"]) == list(expected["channel"].str.strip())
    np.testing.assert_allclose(np.median(as_stored(adata), axis=0), expected["stored_median"], rtol=1e-4, atol=1e-3)

    original = adata.copy()
    scq.pp.arcsinh(adata, cofactor=5, force=True)
    adata.obs["gate"] = np.resize(["in", "out"], adata.n_obs)
    adata.write_h5ad(tmp_path / "study.h5ad")
    again = scq.io.read_fcs(scq.io.write_fcs(adata, tmp_path / "out", keys="gate"))
    np.testing.assert_allclose(again.X[:, :-1], original.X, rtol=1e-6)
    pd.testing.assert_frame_equal(again.var.iloc[:-1], original.var)
    assert not again.var.loc["gate", "is_marker"]
    old, new = (next(iter(data.uns["fcs"].values()))["keywords"]["value"].str.strip() for data in (original, again))
    old = old[~old.index.str.fullmatch(r"(begin|end)\w+|p\d+[begr]|par|tot|byteord|datatype|nextdata|originality")]
    assert new[old.index].to_dict() == old.to_dict()


@pytest.mark.parametrize("name", ["bd_fortessa.fcs", "flowsom_not_preprocessed.fcs"])
def test_compensation_and_logicle_agree_with_flowutils(data_dir, name):
    file = flowio.FlowData(data_dir / "fcs" / name)
    matrix, channels = compensate.get_spill(file.text["spill"])
    expected = compensate.compensate(file.as_array(), matrix, [file.pnn_labels.index(channel) for channel in channels])
    adata = scq.io.read_fcs(data_dir / "fcs" / name)
    scq.pp.compensate(adata)
    scq.pp.logicle(adata)
    np.testing.assert_allclose(adata.X, transforms.logicle(expected, file.fluoro_indices), rtol=1e-5, atol=1e-6)
