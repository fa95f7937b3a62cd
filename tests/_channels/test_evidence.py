"""Channels that no list of names would tell."""

import anndata
import numpy as np
import pandas as pd
import pytest

import scquorum as scq
from scquorum._channels import MARKER, RAW_DETECTOR, STAIN, Channel, judge

RNG = np.random.default_rng(0)
N = 1500
MASSES = ["Nd142Di", "Nd143Di", "Nd144Di", "Nd145Di"]
LABELS = ["CD3", "CD4", "Tbet", "pERK"]
IONS = RNG.poisson(np.where(RNG.random((N, 5)) < 0.3, 200, 0.5)).astype(float)
IDLE = RNG.poisson(0.05, N).astype(float)


def markers(names, values):
    adata = anndata.AnnData(np.asarray(values, dtype=float))
    adata.var_names = names
    return list(scq.get.channels(adata).query("is_marker").index)


@pytest.mark.parametrize(
    "label",
    [
        "LiveDeadAqua",
        "LIVE/DEAD NIR",
        "ZombieUV",
        "Ghost Dye V510",
        "GhostViolet510",
        "Phantom Red 780",
        "eFluor 506 FVD",
        "FVS700",
        "L_D",
        "LD NIR",
        "Live Blue",
        "ViaKrome808",
        "Viobility 405/520",
        "SytoxBlue",
        "7-AAD PerCP-Cy5.5",
        "PI PE",
        "DRAQ7",
        "Dump/Dead",
        "Dead cells",
    ],
)
def test_viability_dyes(label):
    channels = [*map(Channel, ["FL1-A", "FL2-A", "FL3-A", "FL4-A"], LABELS), Channel("FL5-A", label)]
    assert judge(channels)[-1].kind == STAIN


@pytest.mark.parametrize(
    "label", ["LDLR", "PI3K", "Liver FABP", "CD1d", "Vimentin", "CellTrace Violet", "PD-L1", "Viperin"]
)
def test_markers_that_sound_like_them(label):
    channels = [*map(Channel, ["FL1-A", "FL2-A", "FL3-A", "FL4-A"], LABELS), Channel("FL5-A", label)]
    assert judge(channels)[-1].kind == MARKER


@pytest.mark.parametrize(
    ("channel", "values", "is_marker"),
    [
        (Channel("Os189Di", "189Os_Anything"), IONS[:, 4], False),
        (Channel("Ir193Di", "193Ir_Nuclei"), IONS[:, 4], False),
        (Channel("Ce140Di", "140Ce_Cerium"), IONS[:, 4], False),
        (Channel("Sm152Di", "152Sm_Reserve"), IDLE, False),
        (Channel("Gauss3", "Peak shape"), IONS[:, 4], False),
        (Channel("Cd110Di", "110Cd_CD45 barcode"), IONS[:, 4], False),
        (Channel("Fit", "Goodness"), IONS[:, 4], False),
        (Channel("Sm152Di", "152Sm_Tetramer"), np.where(np.arange(N) == 7, 300, IDLE), True),
        (Channel("Sm152Di", "152Sm_IL4"), IDLE, True),
        (Channel("I127Di", "127I_IdU"), IONS[:, 4], True),
    ],
)
def test_a_mass_cytometers_channels(channel, values, is_marker):
    for scale in (lambda x: x, lambda x: np.arcsinh(x / 5)):
        *others, verdict = judge([*map(Channel, MASSES, LABELS), channel], scale(np.c_[IONS[:, :4], values]))
        assert {other.kind for other in others} == {MARKER}
        assert (verdict.kind == MARKER) == is_marker


def test_isotopes_with_no_target_in_a_table():
    names = ["142Nd_Foo", "Nd143_Bar", "144NdBaz", "145Nd_CD4", "150Nd"]
    assert markers(names, IONS) == names[:4]


def test_forms_of_a_detector_are_known_by_their_values():
    signals = RNG.lognormal(5, 1.5, (N, 2))
    values = np.c_[signals[:, 0], 0.8 * signals[:, 0] + RNG.normal(0, 5, N), signals[:, 1], RNG.lognormal(5, 1.5, N)]
    verdicts = judge([Channel(name) for name in ["FL1 Sum", "FL1 Max", "FL2 one", "FL2 other"]], values)
    assert [verdict.kind for verdict in verdicts] == [MARKER, STAIN, MARKER, MARKER]


def spectra(n_detectors, n_dyes, width):
    dyes = RNG.lognormal(5, 1.5, (N, n_dyes))
    peaks = np.linspace(0, n_detectors - 1, n_dyes)[:, None]
    return dyes @ np.exp(-0.5 * ((np.arange(n_detectors) - peaks) / width) ** 2) + RNG.normal(0, 20, (N, n_detectors))


@pytest.mark.parametrize(
    ("names", "values", "is_raw"),
    [
        ([f"B{number}-A" for number in range(1, 15)], None, True),
        ([f"488CH{number}-A" for number in range(1, 33)], None, True),
        ([f"V{430 + 15 * number}-A" for number in range(24)], spectra(24, 8, 3), True),
        ([f"V{430 + 15 * number}-A" for number in range(24)], spectra(24, 24, 0.6), False),
        ([f"FL{number}-A" for number in range(1, 22)], None, False),
    ],
)
def test_raw_spectra(names, values, is_raw):
    labels = ["", "CD3", *[""] * (len(names) - 2)]
    verdicts = judge(list(map(Channel, names, labels)), values)
    assert (verdicts[1].reason == RAW_DETECTOR) == is_raw


def test_raw_spectra_are_transformed_but_neither_clustered_nor_named():
    adata = anndata.AnnData(spectra(16, 5, 3))
    adata.var_names = [f"V{number}-A" for number in range(1, 17)]
    adata.obs["k"] = pd.Categorical(np.arange(N) % 2)
    scq.pp.arcsinh(adata, cofactor="auto")
    for call in (lambda: scq.tl.ensemble(adata), lambda: scq.tl.identify(adata, "human_blood", key="k")):
        with pytest.raises(scq.InputError, match="unmixing"):
            call()
    scq.tl.ensemble(adata, ["flowsom"], allow_raw=True)


@pytest.mark.parametrize("n_rows", [40, 569, 5000])
@pytest.mark.parametrize(
    "names",
    [
        ["radius", "perimeter", "area", "time", "bone density", "dead", "Na", "width", "SSc"],
        ["age", "CD4 count", "CD8 count", "CD4 CD8 ratio", "tumour size", "IL6"],
        ["age", "CD4", "CD8", "IL6", "time", "viability", "cisplatin"],
        ["Pb208", "Cd111", "Hg202", "Ba138", "I127", "BMI"],
    ],
)
def test_a_cohort_keeps_every_column(names, n_rows):
    assert markers(names, RNG.normal(size=(n_rows, len(names)))) == names


@pytest.mark.parametrize(("n_rows", "others"), [(600, ["area", "perimeter"]), (30, ["area", "centroid_x"])])
def test_an_image_loses_its_shapes(n_rows, others):
    names = ["CD3", "CD68", "PanCK", "SMA"]
    assert markers(names + others, RNG.normal(size=(n_rows, 6))) == names


def test_time_is_known_by_its_values_where_nothing_else_tells():
    assert markers(["Time", "a", "b"], np.c_[np.arange(N), RNG.normal(size=(N, 2))]) == ["a", "b"]


def test_catalysts_classes_count_unless_none_was_given():
    adata = anndata.AnnData(IONS[:, :4], var=pd.DataFrame(index=LABELS))
    for classes, expected in [("type state none Type", ["CD3", "pERK"]), ("none none none none", LABELS)]:
        adata.var["marker_class"] = pd.Categorical(classes.split())
        assert list(scq.get.channels(adata).query("is_marker").index) == expected
