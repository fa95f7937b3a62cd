"""Which channels are markers."""

import anndata
import numpy as np
import pandas as pd
import pytest

import scquorum as scq
from scquorum._channels import INSTRUMENT, MARKER, STAIN, Channel, judge, judge_names

NAMES = {
    INSTRUMENT: "Time|Time (10.24 sec.)|HDR-T|FSC-A|SSC-B-H|FS INT LIN|VL1-W|Event_length|Cell_length|Center|Residual"
    "|bc_separation_dist|file_number|FlowSOM_metacluster|my gates label|UMAP_1|tSNE2|VSSC1-A|SSC (Imaging)-A|Area"
    "|Eccentricity (LightLoss)|centroid-0|Object Id|X_position",
    STAIN: "DNA1|DNA-2|191Ir_DNA1|Ir193Di|Cisplatin|195Pt_Viability|LIVE DEAD Blue-A|l/d|L/D Aqua|Zombie NIR-A|7-AAD"
    "|BC1|102Pd_BC|140Ce_EQ_Beads|190BCKG|Empty|AF-A",
    MARKER: "CD3|CD45RA|HLA-DR|HLA-A|141Pr_CD3|Ki-67|TIM-3|Tim3|Bcl-6|BCMA|pS6|PD-1|IgD|CD16/32|FITC-A|FL1-H|SSEA-1"
    "|PI3K|LDLR|Cleaved PARP|H3K27me3|Cd19|AF700-A|CD45 AF|Cell_CD19|Nucleus_Ki67|CD3: Cell: Mean|Sortilin|Cyclin A",
}
GENES = (
    "DNA2 FSCN1 FSCB TIMELESS Dna2 Bc1 SSC4D SSC5D SSC1 SS18 HLA-W HLA-A HLA-H BC200 BCL2 PI3 LDHA CELF1 TIMM8A FSD1"
    " DNASE1 WDR1 SORT1"
)
DYES = ["FITC-A", "PE-A", "APC-A", "BV421-A"]
MARKERS = ["CD3", "CD4", "Tbet", "pERK"]
RNG = np.random.default_rng(0)
STAINED = RNG.lognormal(5, 1.5, 500)


def kinds(verdicts):
    return [verdict.kind for verdict in verdicts]


def last(extra, *, labels=MARKERS, values=STAINED, names=DYES):
    """Judge one more channel beside four markers, which must stay markers."""
    channels = [*map(Channel, names, labels or [""] * 4), extra]
    *others, verdict = judge(channels, np.column_stack([*[STAINED] * 4, values]))
    assert kinds(others) == [MARKER] * 4
    return verdict


@pytest.mark.parametrize("kind", NAMES)
def test_names(kind):
    names = NAMES[kind].split("|")
    assert dict(zip(names, kinds(judge_names(names)), strict=True)) == dict.fromkeys(names, kind)


def test_genes_are_never_technical():
    assert set(kinds(judge_names(GENES.split()))) == {MARKER}
    assert set(kinds(judge_names([str(number) for number in range(300)]))) == {MARKER}
    assert kinds(judge_names(["DNA1", "DNA2", "CD3"])) == [STAIN, STAIN, MARKER]
    in_a_file = [Channel(gene) for gene in [*GENES.split(), *(f"GENE{number}" for number in range(600))]]
    assert set(kinds(judge(in_a_file))) == {MARKER}


@pytest.mark.parametrize("labels", [MARKERS, None])
@pytest.mark.parametrize("name", ["Quux", "Nozzle 2", "tsne_q"])
def test_a_name_that_nobody_listed_is_no_marker_beside_detectors(name, labels):
    assert last(Channel(name), labels=labels).kind == INSTRUMENT
    assert last(Channel(name, name), labels=labels).kind == INSTRUMENT


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (np.full(500, 3.0), "constant"),
        (RNG.integers(0, 5, 500) * 1000.0, "codes"),
        (np.r_[np.arange(300), np.arange(200)], "a counter"),
        (RNG.uniform(0, 900, 500), "spread evenly"),
        (STAINED, "nothing says otherwise"),
    ],
)
def test_values_decide_where_the_markers_are_channel_names(values, reason):
    assert reason in last(Channel("Quux"), names=MARKERS, labels=None, values=values).reason


@pytest.mark.parametrize(
    ("channel", "kind"),
    [
        (Channel("P9", declared="side scatter"), INSTRUMENT),
        (Channel("BV605-A"), STAIN),
        (Channel("BV605-A", "BV605-Area", is_in_spillover=True), STAIN),
        (Channel("BV605-A", "-"), STAIN),
        (Channel("Xe131Di", "131Xe"), STAIN),
        (Channel("FITC-H", "CD3"), STAIN),
        (Channel("PE-H"), STAIN),
        (Channel("Ir191Di", "191Ir_DNA1"), STAIN),
        (Channel("DAPI-A", "Ly6C"), MARKER),
        (Channel("Cd112Di", "CD112"), MARKER),
        (Channel("Ba138Di", "138Ba_Environ"), STAIN),
        (Channel("BV605-A", "EdU label"), MARKER),
        (Channel("ZsGreen-A"), MARKER),
        (Channel("FITC-T", "CD3"), INSTRUMENT),
        (Channel("BSC-A"), INSTRUMENT),
        (Channel("mCherry-A"), MARKER),
        (Channel("CD56 BV605-A"), MARKER),
        (Channel("P9", "Quux"), MARKER),
        (Channel("VL1-A", "Pacific Blue-A"), STAIN),
    ],
)
def test_in_a_labelled_panel(channel, kind):
    assert last(channel).kind == kind


@pytest.mark.parametrize(
    "names",
    [
        ["CD3 FITC-A", "CD4 PE-A", "CD8 APC-A", "IFNg BV421-A", "F4/80 BUV737-A"],
        ["CD3-A", "CD4-A", "CD8-A", "IFNg-A"],
        ["CD3(Er170)Di", "CD4(Nd145)Di", "CD8(Nd146)Di", "Perforin(Lu175)Di"],
        ["CD3", "CD4", "Vimentin", "PanCK", "Histone H3", "B7-H3", "B7-H4", "HLA-A"],
        ["GFP-A", "mCherry-A", "APC-A"],
    ],
)
def test_no_marker_is_lost_for_being_unknown(names):
    assert set(kinds(judge([Channel(name) for name in names]))) == {MARKER}


def test_in_a_panel_without_labels():
    masses = ["Nd142Di", "Nd143Di", "Cd112Di", "(Sm147)Di"]
    assert last(Channel("Xe131Di"), names=masses, labels=None).kind == STAIN
    assert last(Channel("P9", is_in_spillover=True), labels=None).kind == MARKER
    assert last(Channel("BV605-A"), labels=None, values=np.zeros(500)).kind == STAIN


def test_one_channel_of_each_detector():
    names = ["FL1-H", "FL1-A", "FL2-A", "FL2-H", "PE-A", "Comp-PE-A"]
    channels = [Channel(name, is_log_amplified=name == "FL2-H") for name in names]
    assert kinds(judge(channels)) == [STAIN, MARKER] * 3
    assert kinds(judge_names(["CD3-H", "CD3-A", "CD4-A"])) == [STAIN, MARKER, MARKER]


def test_raw_detectors_give_way_to_unmixed_channels():
    raw = [Channel(f"V{number}-A", declared="raw fluorescence") for number in range(1, 5)]
    assert set(kinds(judge(raw))) == {MARKER}
    assert kinds(judge([*raw, Channel("BV421-A", declared="unmixed fluorescence")])) == [STAIN] * 4 + [MARKER]


def test_get_channels_says_when_the_user_has_overruled_it():
    adata = anndata.AnnData(pd.DataFrame({"Time": [7.0], "CD3": [50.0]}, index=["cell"]))
    adata.var["is_marker"] = True
    assert scq.get.channels(adata).loc["Time", "reason"] == "named as time; overruled by var['is_marker']"
