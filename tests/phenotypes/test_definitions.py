"""Definitions in the forms in which people write them."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

import scquorum as scq
from scquorum._channels import MarkerFinder
from scquorum.tl._definitions import read_definitions

PANEL = ["CD3", "CD4", "146Nd_CD8a", "CD19", "HLA-DR", "CD197", "CD45RA", "CD56", "CD16/32"]
EXPECTED = {
    "T cells": {"CD3": "+", "CD19": "-"},
    "CD8 T": {"146Nd_CD8a": "+", "HLA-DR": "-"},
    "B cells": {"CD19": "+", "HLA-DR": "+"},
}
CSV = "population,CD3,CD19,CD8,HLADR\nT cells,1,-1,,\nT cells/CD8 T,,,1,-1\nB cells,,1,,1\n"


def read(source, panel=PANEL):
    definitions, _ = read_definitions(source, MarkerFinder(panel))
    return dict(zip(definitions.names, definitions.terms, strict=True))


def parents(source):
    return read_definitions(source, MarkerFinder(PANEL))[0].populations_table()["parent"].to_dict()


def table(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


@pytest.mark.parametrize(
    "phenotype",
    [
        "CD3+ HLA-DR- CD8+",
        "CD3+HLA-DR-CD8+",
        "cd3+, hladr\u2212, CD8a+",
        "CD3pos / HLA DR neg / CD8 positive",
        "CD3\u207a and HLA-DR\u2013 and CD8+ CD4+/-",
        ["CD3+", "HLA-DR-", "CD8+"],
        {"CD3": 1, "HLA.DR": "-", "CD8": "+", "CD4": None, "absent": np.nan},
    ],
)
def test_ways_to_write_a_phenotype(phenotype):
    assert read({"T": phenotype}) == {"T": {"CD3": "+", "HLA-DR": "-", "146Nd_CD8a": "+"}}


def test_graded_terms():
    terms = read({"T": "CD3++CD4lo CD56dim CD45RA-/lo CD16/32high CCR7(int) CD8dim/+"})["T"]
    assert list(terms.values()) == ["hi", "lo", "dim", "lo", "hi", "dim", "+"]


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        CSV.replace(",", ";").replace("-1", "-1,0"),
        CSV.replace(",", "\t").replace("\n", "\r\n"),
        "Table 1: definitions\n\n" + CSV.replace("\nB", "\n,,,,\nB"),
        CSV.replace("population", "").replace("-1", "-").replace(",1", ",+"),
        CSV.replace("population", "Subset").replace(",,,", ",NA,n/a,"),
        ",population,CD3,CD19,CD8,HLADR,notes\n0,T cells,1,-1,,,all\n1,T cells / CD8 T,,,1,-1,\n2,B cells,,1,,1,\n",
        "name,parent,CD3,CD19,CD8,HLADR,CD99\nCD8 T,T cells,,,1,-1,\nT cells,,1,-1,,,\nB cells,NA,,1,,1,\n",
        CSV.removeprefix("population,"),
        "cell type,phenotype\nT cells,CD3+ CD19-\nT cells/CD8 T,CD8+HLADR-\nB cells,CD19+ HLADR+\n",
    ],
)
def test_ways_to_save_a_table(text, tmp_path):
    path = tmp_path / "table.csv"
    path.write_text(text, encoding="utf-8-sig", newline="")
    assert read(path) == EXPECTED
    assert parents(str(path)) == {"T cells": "", "CD8 T": "T cells", "B cells": ""}


def test_frames_and_workbooks(tmp_path):
    assert read(table(CSV)) == read(table(CSV, index_col=0)) == EXPECTED
    with pd.ExcelWriter(tmp_path / "table.xlsx") as writer:
        pd.DataFrame({"about": ["my panel"]}).to_excel(writer, sheet_name="notes")
        table(CSV).to_excel(writer, sheet_name="definitions", startrow=2, index=False)
    assert read(tmp_path / "table.xlsx") == EXPECTED


def test_merged_cells_fill_their_range(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ["My populations"],
        ["group", "name", "CD3", "CD4"],
        ["T", "CD4 T", "+", "+"],
        [None, "CD8 T", None, "-"],
    ]:
        book.active.append(row)
    for cells in ("A1:D1", "A3:A4", "C3:C4"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "table.xlsx")
    assert read(tmp_path / "table.xlsx")["CD8 T"] == {"CD3": "+", "CD4": "-"}
    assert parents(tmp_path / "table.xlsx") == {"T": "", "CD4 T": "T", "CD8 T": "T"}


@pytest.mark.parametrize("index_col", [None, 0, [0, 1]])
def test_scyans_groups_and_middle_values(index_col):
    text = (
        "Populations,level,CD3,CD4,CD19,CD56\n"
        "CD4 T,T cells,1,1,NA,\nDN T,T cells,1,-0.5,NA,\nB,B,-1,,1,\nNK,NK,-1,,,0\nNK bright,NK,-1,,,1\n"
    )
    source = table(text, index_col=index_col)
    groups = {"T cells": "", "CD4 T": "T cells", "DN T": "T cells", "B": ""}
    assert parents(source) == groups | {"NK (all)": "", "NK": "NK (all)", "NK bright": "NK (all)"}
    assert (read(source)["DN T"]["CD4"], read(source)["NK"]["CD56"], read(source)["T cells"]) == ("dim", "dim", {})


def test_a_last_name_that_occurs_twice_gets_its_parents():
    definitions = {"T": "CD3+", "T/CD4 T": "CD4+", "T/CD8 T": "CD8+", "T/CD8 T/effector": "CCR7-"}
    for parent in ("T/CD4 T", "T/CD8 T"):
        definitions |= {f"{parent}/naive": "CCR7+", f"{parent}/naive/active": "HLADR+"}
    assert list(read(definitions)) == [
        *("T", "CD4 T", "CD4 T naive", "CD4 T naive active"),
        *("CD8 T", "effector", "CD8 T naive", "CD8 T naive active"),
    ]


REFUSED = [
    ({"T": "CD3+ CD20-"}, "'T'.*no marker 'CD20'"),
    ({"T": "CD3 CD4+"}, "'CD3' needs a level"),
    ({"T": "CD3+ CD3-"}, "'T' is both CD3. and CD3-"),
    ({"T": "CD3+ CD4+", "helper": "cd4+ cd3+"}, "'T' and 'helper' have the same"),
    ({"T": "CD3+", "T/all": "CD3+"}, "'T' and 'all' have the same"),
    ({"T": "CD3+", "T/CD4": "CD4+", "T/CD4/odd": "CD3- CD56+"}, "'odd' is CD3-, which contradicts 'T'"),
    ({"T cells": "CD3+", "T cell/CD4": "CD4+"}, "'T cell', which isn't defined. Did you mean 'T cells'"),
    ({"T": "CD3+", "rest": ""}, "'rest' has no marker"),
    ({"T": "CD3+", "T/": "CD4+"}, "none of them empty"),
    ({"unassigned": "CD3-"}, "kept for the cells"),
    ({}, "1 to 500"),
    ({f"p{i}": "CD3+" for i in range(501)}, "1 to 500"),
    ({"T": "CD3+ " * 500}, "2,000 characters"),
    (["CD3+"], "not a list"),
    ("blood", "no table at"),
    (table(CSV.replace("CD8,HLADR", "CD20,CD21")), "no marker 'CD20', 'CD21'"),
    (table(CSV.replace("CD3,CD19,CD8,HLADR", "A,B,C,D")), "no marker 'A', 'B', 'C', 'D'"),
    (table(CSV.replace(",1,,1", ",2,,1")), "'B cells' has '2.*' under 'CD19'"),
    (table(CSV + "B cells,1,,,\n"), "'B cells' is defined twice"),
    (table(CSV + ",1,1,,\n"), "Row 4 .* has no name"),
    (table(CSV, index_col=0).fillna(0), "A 0 in these definitions"),
    (table(CSV, index_col=0).clip(lower=0), "A 0 in these definitions"),
    (table(CSV, index_col=0).T, "Transpose"),
    (table("name,parent,CD3,CD4\nT cells,,1,\nCD4 T,T Cells,,1\n"), "'T Cells', has no row. Did you mean 'T cells'"),
    (table("name,level,CD3,CD4\nT cells,,1,\nCD4 T,T Cells,,1\n"), "Spell them alike"),
    (table("name,level,CD3,CD4\nT cells,1,1,\nCD4 T,2,,1\n"), "has numbers"),
    (table("name,CD3,CD19,CD4,CD8\nT,1,-1,0,0\nB,-1,1,0,\n"), "A 0 in these definitions"),
    ({"lymphocytes": "CD3+ or CD19+"}, "nest each alternative"),
    (table("name,parent,CD3\nA,B,1\nB,A,-1\n"), "within itself"),
]


@pytest.mark.parametrize(("source", "message"), REFUSED)
def test_refusals_name_the_cause(source, message):
    with pytest.raises(scq.InputError, match=message):
        read(source)


def test_human_blood_has_the_lineages_and_survives_a_spreadsheet(tmp_path):
    full = scq.datasets.human_blood()
    assert full.attrs["unresolved"] == []
    assert {"T cells", "B cells", "NK cells", "Monocytes", "Dendritic cells"} <= set(full.index)
    for name in ("blood.csv", "blood.xlsx"):
        scq.io.write_table(full, tmp_path / name)
        assert read(tmp_path / name, list(full)) == read("human_blood", list(full))


def test_human_blood_says_what_a_panel_lacks():
    with pytest.warns(scq.ScquorumWarning, match=r"Monocytes \(no CD14"):
        found = read("human_blood")
    assert found["CD8 T naive"] == {"CD197": "+", "CD45RA": "+"}
    assert "Monocytes" not in found
    with pytest.raises(scq.InputError, match="can't resolve any"):
        read("human_blood", ["FL1", "FL2"])


def test_human_blood_is_consistent_on_any_panel():
    further = ["CD7", "CD33", "CD64", "CD15", "CD62L", "CD45RO", "FoxP3", "Lineage", "NKp46", "CD303", "CD1c", "CD34"]
    markers = np.array([*scq.datasets.human_blood(), *further])
    rng = np.random.default_rng(0)
    for _ in range(400):
        panel = [*markers[rng.random(len(markers)) < rng.uniform(0.1, 0.9)], rng.choice(["CD3", "CD19", "CD14"])]
        assert set(scq.datasets.human_blood(panel)) <= set(panel)


def test_a_row_of_totals_is_no_population(tmp_path):
    (tmp_path / "d.csv").write_text("population,CD3,CD19\nTotal T,1,-1\nB,-1,1\nTOTAL:,1,1\n")
    assert list(parents(tmp_path / "d.csv")) == ["Total T", "B"]
