import pytest

from scquorum._channels import INSTRUMENT, MARKER, STAIN, channel_kinds

NAMES = {
    INSTRUMENT: "Time|Time (10.24 sec.)|HDR-T|FSC-A|SSC-B-H|FS INT LIN|VL1-W|Event_length|Cell_length|Center|Residual"
    "|bc_separation_dist|file_number|FlowSOM_metacluster|my gates label|UMAP_1|tSNE2",
    STAIN: "DNA1|DNA-2|191Ir_DNA1|Ir193Di|Cisplatin|195Pt_Viability|LIVE DEAD Blue-A|l/d|L/D Aqua|Zombie NIR-A|7-AAD"
    "|BC1|102Pd_BC|140Ce_EQ_Beads|190BCKG|Empty|AF-A",
    MARKER: "CD3|CD45RA|HLA-DR|HLA-A|141Pr_CD3|Ki-67|TIM-3|Tim3|Bcl-6|BCMA|pS6|PD-1|IgD|CD16/32|FITC-A|FL1-H|SSEA-1"
    "|PI3K|LDLR|Cleaved PARP|H3K27me3|Cd19|AF700-A|CD45 AF",
}
GENES = "DNA2 FSCN1 TIMELESS Dna2 Bc1 SSC4D SSC5D SSC1 SS18 HLA-W BCL2 PI3 LDHA CELF1 TIMM8A FSD1 DNASE1 WDR1"


@pytest.mark.parametrize("kind", NAMES)
def test_names(kind):
    names = NAMES[kind].split("|")
    assert dict(zip(names, channel_kinds(names), strict=True)) == dict.fromkeys(names, kind)


def test_genes_are_never_technical():
    assert set(channel_kinds(GENES.split())) == {MARKER}
    assert list(channel_kinds(["DNA1", "DNA2", "CD3"])) == [STAIN, STAIN, MARKER]


def test_masses_without_an_antibody():
    channels = ["Xe131Di", "(Pd105)Di", "Ba138Di", "Cd112Di", "Nd142Di"]
    kinds = channel_kinds(["131Xe", "Pd105", "Ba138Di", "CD112", "CD19"], channels)
    assert list(kinds) == [STAIN] * 3 + [MARKER] * 2
    assert set(channel_kinds(channels, channels)) == {MARKER}
