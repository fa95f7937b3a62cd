"""What other programs find in the files that we write."""

import csv
import re
from datetime import UTC, datetime
from pathlib import Path

import anndata
import flowio
import numpy as np
import openpyxl
import pandas as pd
import pytest

import scquorum as scq
from scquorum._utils import InputError


def keywords_letter_for_letter(path):
    """Split the TEXT as flowCore's `read.FCS` does by default: at every delimiter, and with no change of case."""
    content = path.read_bytes()
    text = content[int(content[10:18]) : int(content[18:26]) + 1].decode()
    fields = text[1:-1].split(text[0])
    assert all(fields) and len({key.upper() for key in fields[::2]}) == len(fields) / 2
    return dict(zip(fields[::2], fields[1::2], strict=True))


def as_flowcore_reads(path):
    """It ignores gains, and cuts values off at their range unless a keyword says that they were transformed."""
    found = keywords_letter_for_letter(path)
    data = path.read_bytes()[int(found["$BEGINDATA"]) : int(found["$ENDDATA"]) + 1]
    values = np.frombuffer(data, {"F": "<f4", "D": "<f8"}[found["$DATATYPE"]]).reshape(int(found["$TOT"]), -1)
    ranges = [float(found[f"$P{number}R"]) for number in range(1, int(found["$PAR"]) + 1)]
    return values if "transformation" in found else np.minimum(values, ranges)


def labelled(path, **columns):
    adata = scq.io.read_fcs(path)
    for key, values in (columns or {"gate": "in"}).items():
        adata.obs[key] = values
    return adata, scq.io.write_fcs(adata, path.parent.parent / "out", keys=list(columns or ["gate"]))[0]


@pytest.mark.parametrize(
    "storage",
    [
        {"p3g": 4, "p4r": 100},
        {"dtype": ">u2", "p3e": "4,0", "p3r": 1024, "p3g": 5, "p4g": 0.5},
        {"dtype": ">f8", "p6g": 8, "p6n": "dropped on export", "p6e": "4,1"},
    ],
)
def test_three_readers_find_the_same_values(make_fcs, storage):
    adata, path = labelled(make_fcs(**storage)[0])
    expected = np.c_[adata.X, np.zeros(adata.n_obs)]
    for values in (scq.io.read_fcs(path).X, flowio.FlowData(path).as_array(), as_flowcore_reads(path)):
        np.testing.assert_allclose(values, expected, rtol=1e-6)
    assert re.fullmatch(rb"\d{8}", path.read_bytes()[int(keywords_letter_for_letter(path)["$ENDDATA"]) + 1 :])


def test_doubles_are_written_only_where_floats_would_round(make_fcs):
    small = np.arange(1500, dtype="<u4").reshape(300, 5)
    assert flowio.FlowData(labelled(make_fcs("small/a.fcs", values=small)[0])[1]).data_type == "F"
    large = small + np.uint32(2**30)
    _, path = labelled(make_fcs("large/a/a.fcs", values=large)[0])
    np.testing.assert_array_equal(flowio.FlowData(path).as_array()[:, :5], large)
    _, path = labelled(make_fcs("ids/a/a.fcs")[0], cell=2**40 + np.arange(300))
    np.testing.assert_array_equal(as_flowcore_reads(path)[:, 5], 2**40 + np.arange(300))
    with pytest.raises(InputError, match="too large"):
        labelled(make_fcs("hashes/a/a.fcs")[0], cell=2**60 + np.arange(300))


@pytest.mark.parametrize("note", ["a/b", "a/b!~\f", "$"])
def test_any_text_survives(make_fcs, note):
    adata = scq.io.read_fcs(make_fcs(com=note)[0])
    adata.obs["CD4|CD8/"] = 1
    (path,) = scq.io.write_fcs(adata, Path(adata.uns["fcs"]["a.fcs"]["path"]).parent / "out", keys="CD4|CD8/")
    assert keywords_letter_for_letter(path)["$COM"].rstrip(" ") == note
    assert flowio.FlowData(path).pnn_labels[-1] == scq.io.read_fcs(path).var_names[-1] == "CD4|CD8/"


def test_channels_never_share_a_name(make_fcs):
    path, _ = make_fcs(panel=[("FL1", "CD3"), ("fl1", "CD4"), ("", "CD8")], spillover="")
    for columns in ({"cd4": 1}, {"gate": 1, "Gate ": 2}, {"FL1_2": 1}):
        with pytest.raises(InputError, match="another name"):
            labelled(path, **columns)
    assert flowio.FlowData(labelled(path)[1]).pnn_labels == ["FL1", "fl1_2", "P3", "gate"]


def test_a_true_checksum_is_not_taken_for_shifted_events(make_fcs):
    values = np.frombuffer(b"1234567|" + bytes(range(40, 240)) * 3, "<u2").reshape(-1, 4)
    path, _ = make_fcs(panel=dict.fromkeys(["FSC", "SSC", "FL1", "FL2"], ""), values=values, spillover="")
    path.write_bytes(path.read_bytes()[:-8] + b"00049805")
    np.testing.assert_array_equal(scq.io.read_fcs(path).X, values)


@pytest.mark.parametrize("shift", [0, 50])
def test_cells_without_coordinates_lie_apart(make_fcs, tmp_path, shift):
    adata = scq.io.read_fcs(make_fcs()[0])[:200].copy()
    points = np.random.default_rng(0).uniform(-8, 8, (200, 2)).astype("f4") + shift
    points[150:] = np.nan
    adata.obsm["X_umap"] = points
    (path,) = scq.io.write_fcs(adata, tmp_path / "out", embedding="umap", all_events=True)
    again = scq.io.read_fcs(path)
    found = again[:, ["UMAP1", "UMAP2"]].X
    np.testing.assert_array_equal(found[:150], points[:150])
    assert (found[150:] < found[:150].min(axis=0) - 3).all()
    assert list(again.var_names[again.var["is_marker"]]) == ["CD3", "CD8", "CD16/32"]
    codes = pd.read_csv(tmp_path / "out/codes.csv")
    assert list(codes["code"]) == ([] if shift else list(found[-1]))
    with pytest.raises(scq.MissingResultError, match="X_umap"):
        scq.io.write_fcs(adata, tmp_path / "other", embedding="X_umpa")


@pytest.fixture
def unlike_files(make_fcs):
    """The second has another order, gain, time step and matrix, and two markers on each other's channels."""
    make_fcs("a.fcs", timestep=0.01, cyt="Aria", p3v=400)
    panel = {"APC-A": "CD8", "PE-A": "CD16/32", "FITC-A": "CD3", "FSC-A": "", "Time": ""}
    matrix = "3,FITC-A,PE-A,APC-A,1,0.1,0,0.3,1,0.2,0,0.1,1"
    path, _ = make_fcs("b.fcs", panel, seed=1, timestep=0.1, p3g=2, spillover=matrix, cyt="Aria", p3v=500)
    with pytest.warns(scq.ScquorumWarning, match="matched by marker"):
        return scq.io.read_fcs(path.parent)


@pytest.mark.parametrize("concatenate", [False, True])
@pytest.mark.parametrize("matrix", [None, pd.DataFrame([[1, 0.4], [0.1, 1]], columns=["CD8", "CD3"])])
@pytest.mark.filterwarnings("ignore:.*matched by marker")
def test_compensated_values_are_those_that_were_analysed(unlike_files, tmp_path, round_trip, matrix, concatenate):
    with pytest.raises(InputError, match=r"pp\.compensate"):
        scq.io.write_fcs(unlike_files, tmp_path / "out", compensated=True)
    scq.pp.compensate(unlike_files, matrix, force=True)
    adata = round_trip(scq.pp.arcsinh(unlike_files, cofactor=150, copy=True)[:, ["CD3"]])
    paths = scq.io.write_fcs(adata, tmp_path / "out", compensated=True, concatenate=concatenate)
    again = anndata.concat([scq.io.read_fcs(path)[:, unlike_files.var_names] for path in paths], index_unique="-")
    np.testing.assert_allclose(again.X, unlike_files.X, rtol=1e-4, atol=1e-3)
    assert not any("SPILL" in key for path in paths for key in keywords_letter_for_letter(path))
    with pytest.raises(InputError, match="compensated already"):
        scq.pp.compensate(scq.io.read_fcs(paths[0]))


def test_one_file_cannot_hold_two_matrices(unlike_files, tmp_path):
    with pytest.raises(InputError, match="compensated=True"):
        scq.io.write_fcs(unlike_files, tmp_path / "out", concatenate=True)


def test_all_samples_in_one_file(make_fcs, tmp_path):
    for seed, name in enumerate(["day 1", "day 2"]):
        path, _ = make_fcs(f"{name}.fcs", seed=seed, cyt="Aria", btim=f"1{seed}:00:00")
    whole = scq.io.read_fcs(path.parent, markers={"PE-A": "CD8b"})
    adata = whole[::2].copy()
    adata.obs["gate"] = "in"
    (path,) = scq.io.write_fcs(adata, tmp_path / "out", keys="gate", concatenate=True, all_events=True)
    again = scq.io.read_fcs(path)
    assert list(again.var_names) == [*whole.var_names, "gate", "sample"]
    np.testing.assert_array_equal(again.X[:, :-1], np.c_[whole.X, [0, -1] * 300])
    names = pd.read_csv(tmp_path / "out/codes.csv").query("key == 'sample'").set_index("code")["label"]
    assert list(names[again.X[:, -1].astype(int)]) == list(whole.obs["sample"])
    found = keywords_letter_for_letter(path)
    assert found["$CYT"] == "Aria" and "$BTIM" not in found
    for data in (whole, again):
        scq.pp.compensate(data, force=True)
    np.testing.assert_array_equal(again.X[:, :5], whole.X)


AWKWARD = ["=1+1", " @x", "\tfirst", "a\r=1", "a;-2+3", "#N/A", "bell\x07", "\ud800", "007", Path("=p")]


@pytest.mark.parametrize("text", AWKWARD, ids=ascii)
def test_text_stays_text_wherever_it_stands(tmp_path, text):
    levels = pd.MultiIndex(
        [pd.Index([text], dtype=object), ["b"]], [[0], [0]], names=[text, None], verify_integrity=False
    )
    table = pd.DataFrame(np.array([[text]], dtype=object), levels, levels, dtype=object)
    for suffix in ("csv", "tsv", "xlsx"):
        scq.io.write_table(table, tmp_path / f"t.{suffix}")
    for suffix, separator in [("csv", ","), ("csv", ";"), ("tsv", "\t")]:
        with (tmp_path / f"t.{suffix}").open(newline="", encoding="utf-8-sig") as file:
            cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
        assert not any(cell.strip().startswith(tuple("=+-@")) for cell in cells)
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "t.xlsx").active for cell in row if cell.value]
    assert len(cells) >= 2 and {cell.data_type for cell in cells} == {"s"}


def test_values_of_any_type_go_into_a_workbook(tmp_path):
    row = [2**60 + 1, np.inf, np.nan, datetime(2020, 1, 2, tzinfo=UTC), ["T"], np.float32(-0.5), np.True_]
    scq.io.write_table(pd.DataFrame([row]), tmp_path / "t.xlsx")
    found = list(openpyxl.load_workbook(tmp_path / "t.xlsx").active.values)[1]
    assert found == (str(2**60 + 1), "inf", None, "2020-01-02 00:00:00+00:00", "['T']", -0.5, True)


def test_a_panels_names_are_written_and_the_panel_reads_compensated_files(make_fcs, tmp_path):
    path, _ = make_fcs(panel=dict.fromkeys(["FITC-A", "PE-A", "APC-A"], ""))
    panel = pd.DataFrame({"channel": ["FITC-A", "PE-A"], "marker": ["CD3", "CD4"]})
    adata = scq.pp.compensate(scq.io.read_fcs(path, panel=panel), force=True, copy=True)
    (written,) = scq.io.write_fcs(adata, tmp_path / "out", compensated=True)
    assert flowio.FlowData(written).pns_labels == ["CD3", "CD4", ""]
    assert list(scq.io.read_fcs(written, panel=panel).var["is_marker"]) == [True, True, False]
