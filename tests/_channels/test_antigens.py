import flowio
import pytest

import scquorum as scq
from scquorum._channels import MarkerFinder

SAME = [
    ("HLA-DR", "HLADR"),
    ("HLA.DR", "hla dr"),
    ("CD8a", "CD8"),
    ("CD8\u03b1", "cd8"),
    ("146Nd_CD8", "CD8a"),
    ("Nd146Di_CD8a", "CD8"),
    ("CD3(110:114)Dd", "CD3"),
    ("CD4(Nd145)Dd", "CD4"),
    ("112Cd_CD3", "CD3"),
    ("Cd112Di_CD3", "CD3"),
    ("CD197", "CCR7"),
    ("167Er_CD197_CCR7", "CCR7"),
    ("CD279 (PD-1)", "PD1"),
    ("CD45RA PE-Cy7", "CD45RA"),
    ("CD4 PerCP-Cy5.5", "CD4"),
    ("BV421 CD25", "CD25"),
    ("CD14 Alexa Fluor 700", "CD14"),
    ("CD19-APC-H7", "CD19"),
    ("CD3_TotalSeqB", "CD3"),
    ("TCR\u03b3\u03b4", "gdTCR"),
    ("NK1.1", "NK11"),
    ("B7-H3 PE-A", "B7H3"),
    ("CD45RA-A", "CD45RA"),
    ("F4/80", "F480"),
    ("142NdCD19", "CD19"),
    ("X142Nd_CD19", "CD19"),
    ("CD19Nd142Di", "CD19"),
    ("89YCD45", "CD45"),
    ("CD3FITC", "CD3"),
    ("HLADRAPC", "HLA-DR"),
    ("CD8aBV510", "CD8"),
    ("CD4 (v)", "CD4"),
    ("pSTAT5 (Y694)", "pSTAT5"),
    ("CD4 PE-TxRed", "CD4"),
    ("CD3 [OKT3]", "CD3"),
    ("CD4 cFluor R720", "CD4"),
    ("Lin (CD3/CD19)", "Lineage"),
]
DIFFERENT = [
    ("CD45RA", "CD45"),
    ("CD45 RA", "CD45"),
    ("CD45RA", "CD45RO"),
    ("CD45.1", "CD45"),
    ("CD11b", "CD11c"),
    ("CD8b", "CD8"),
    ("CD1a", "CD1"),
    ("CD16_32", "CD16"),
    ("CD3_CD19", "CD3"),
    ("CD112_CD3", "CD3"),
    ("pSTAT3", "STAT3"),
    ("CD3 isotype", "CD3"),
    ("HLA-A", "HLA"),
    ("CD107a", "CD107b"),
    ("FITC-A", "PE-A"),
    ("B7-H3", "B7-H4"),
    ("TNF-R1", "TNF"),
    ("Granzyme A", "Granzyme H"),
    ("B7-H7", "B7"),
    ("pLAT Y171", "pLAT Y191"),
    ("IDH1 R132", "IDH1"),
    ("pSTAT3 (Y705)", "pSTAT3 (S727)"),
    ("CD45 (RA)", "CD45"),
    ("CD3 (CD19)", "CD3"),
    ("Lin (CD3)", "CD3"),
    ("CD40 ligand 488", "CD40"),
    ("CD45 RA NovaFluor 610", "CD45"),
    ("TRAV1-1", "TRAV11"),
    ("CD19 (CAR)", "CD19"),
    ("STAT5 (pY694)", "STAT5"),
    ("STAT5 Y694", "STAT5"),
    ("Caspase-3 (cleaved)", "Caspase-3"),
]


@pytest.mark.parametrize(("first", "second"), SAME)
def test_a_marker_is_found_under_another_spelling(first, second):
    assert MarkerFinder([first, "CD99"])(second) == first
    assert MarkerFinder([second, "CD99"])(first) == second


@pytest.mark.parametrize(("first", "second"), DIFFERENT)
def test_another_marker_is_not(first, second):
    assert MarkerFinder([first])(second) is None
    assert MarkerFinder([second])(first) is None


@pytest.mark.parametrize(
    ("label", "channel"),
    [
        ("CD3 NovaFluor Blue 610", ""),
        ("CD3_170", ""),
        ("CD3 : BV510 - Area", ""),
        ("Comp-BV510-A :: CD3", ""),
        ("BV510-A___CD3", ""),
        ("CD3 V500-C", ""),
        ("CD3 AA750", ""),
        ("CD3 B525-A", ""),
        ("DyLight 650 CD3", ""),
        ("CD3 Cascade Yellow", ""),
        ("CD3 Tricolor", "Tricolor-A"),
    ],
)
def test_a_dye_that_nobody_listed_is_no_part_of_a_name(label, channel):
    assert MarkerFinder([label, "CD3 zeta"], channels=[channel, ""])("CD3") == label


def test_a_channel_that_is_named_after_its_antigen_names_no_dye():
    assert MarkerFinder(["HLA-DR"], channels=["HLA-DR(Yb174)Dd"])("HLA") is None


def test_the_closest_match_counts_and_a_tie_is_refused():
    find = MarkerFinder(["CD8", "CD8a", "CD4 FITC", "CD4 PE"])
    assert (find("cd8"), find("CD8A"), find("CD4-PE")) == ("CD8", "CD8a", "CD4 PE")
    with pytest.raises(scq.InputError, match="'CD4 FITC', 'CD4 PE'"):
        find("CD4")


@pytest.mark.parametrize("label", ["B220", "B220 PE", "APC-B220"])
def test_b220_is_a_marker_and_b530_a_detector(label, tmp_path):
    with (tmp_path / "mouse.fcs").open("wb") as file:
        channels = ["FL1-A", "FL2-A", "FL3-A", "FL4-A", "FL5-A"]
        flowio.create_fcs(file, list(range(10)), channels, ["CD3", "CD4", "Ly6G", label, "B530"])
    assert scq.io.read_fcs(tmp_path).var["is_marker"].tolist() == [True, True, True, True, False]
