import pandas as pd
import pytest

import scquorum as scq
from scquorum._utils import InputError, ScquorumWarning

CLEAN = "file,donor,dose,group\na.fcs,007,1.5,Tête\nb.fcs,012,2,None\n"
EXPECTED = {"sample": ["a", "b"], "donor": ["007", "012"], "dose": [1.5, 2.0], "group": ["Tête", "None"]}


@pytest.fixture
def read(make_fcs, tmp_path):
    folder = make_fcs("a.fcs", n=1)[0].parent
    make_fcs("b.fcs", n=1, seed=1)

    def run(table):
        if isinstance(table, str | bytes):
            (tmp_path / "samples.csv").write_bytes(table.encode() if isinstance(table, str) else table)
            table = tmp_path / "samples.csv"
        return scq.io.read_fcs(folder, samples=table)

    return run


def columns(adata):
    return adata.obs.drop(columns=["file", "file_id", "event"]).to_dict("list")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("1.5", "1,5"),
        CLEAN.replace(",", " , ").replace("\n", "\u00a0\n"),
        "Study 12,,,\nExported:,today,,\n,,,\n" + CLEAN.replace("\n", "\n,,,\n\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("file", "File name").replace("a.fcs", r"D:\data\A.FCS").replace("b.fcs", "b"),
        "My study\n" + CLEAN.replace("file", "tube"),
        ",donor,dose,group,file\n0,012,2,None,b.fcs\n1,007,1.5,Tête,a.fcs\n",
        CLEAN + CLEAN,
        CLEAN.replace("file", ""),
        CLEAN.replace("1.5", "15E-01"),
    ],
)
def test_tables_as_people_save_them(read, text):
    assert columns(read(text)) == EXPECTED


def test_workbook_and_dataframe(read, tmp_path):
    table = pd.DataFrame(EXPECTED).rename(columns={"sample": "file"})
    with pd.ExcelWriter(tmp_path / "s.xlsx") as writer:
        pd.DataFrame({"notes": ["none"]}).to_excel(writer, sheet_name="About")
        table.to_excel(writer, sheet_name="Samples", startrow=3, startcol=1, index=False)
    for source in (tmp_path / "s.xlsx", table, table.set_index("file").rename_axis(None), table.convert_dtypes()):
        assert columns(read(source)) == EXPECTED


def test_any_column_can_be_stored(read, round_trip):
    table = {"file": ["a", "b"], "Sample": ["x", "x"], "mg/kg": [1, None], "note": [None, "late"], "ok": [True, False]}
    table |= {"day": pd.to_datetime(["2024-01-02", None]), "arm": pd.Categorical(["pre", "post"], ["pre", "post"])}
    adata = read(pd.DataFrame(table))
    pd.testing.assert_frame_equal(round_trip(adata).obs, adata.obs, check_index_type=False, check_categorical=False)
    assert list(adata.obs["sample"]) == ["x", "x"] and adata.obs["mg_kg"].iloc[0] == 1
    assert list(adata.obs["arm"].cat.categories) == ["pre", "post"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("b.fcs", "bb.fcs"), "no row for 'b.fcs'.*'bb.fcs'"),
        (CLEAN + "a.fcs,008,1,x\n", "rows that differ for 'a.fcs'"),
        (CLEAN.partition("\n")[2], "header row"),
        ("", "header row"),
        ("file,donor\nx.fcs,1\n", "names the files.*'file' has 'x.fcs'"),
        ("control,tube\nb,a\na,b\n", "both 'control' and 'tube' could name"),
        (CLEAN.replace("dose", "donor"), "more than one column called 'donor'"),
        (CLEAN.replace("dose", "event"), "'event' has a name that is taken"),
        (CLEAN.replace("1.5", "1,5"), "no heading"),
        (CLEAN.replace("1.5", '"1,500"'), "decimals or thousands"),
        (CLEAN.replace("None", "tête."), "'Tête', 'tête.'. Spell them alike"),
        (CLEAN.encode("cp1252"), "CSV UTF-8"),
        ("file,sample\na.fcs,x\nb.fcs,\n", "no sample name for 'b.fcs'"),
    ],
)
def test_unclear_tables_are_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_likely_mistakes_are_pointed_out(read):
    with pytest.warns(ScquorumWarning, match="'c.fcs' match no file"):
        read(CLEAN + "c.fcs,1,1,x\n")
    with pytest.warns(ScquorumWarning, match="'dose' is kept as text, since '1,200'"):
        read(CLEAN.replace(",2,", ',"1,200",'))
    genotypes = pd.DataFrame({"file": ["a", "b"], "genotype": pd.Categorical(["Aa", "aa"])})
    assert list(read(genotypes).obs["genotype"]) == ["Aa", "aa"]


def test_identifiers_that_would_be_one_number_stay_text(read):
    with pytest.warns(ScquorumWarning, match="'1.1', '1.10' would be one number"):
        assert list(read("file,mouse\na,1.1\nb,1.10\n").obs["mouse"]) == ["1.1", "1.10"]
    assert list(read("file,dose\na,2\nb,2.0\n").obs["dose"]) == [2, 2]


@pytest.mark.parametrize("word", ["NA", "null", "None"])
def test_words_for_nothing_may_be_a_group(read, word):
    obs = read(f"file,genotype,age\na,WT,NA\nb,{word},40\n").obs
    assert obs["genotype"].tolist() == ["WT", word]
    assert obs["age"].fillna(0).tolist() == [0, 40]


def test_a_point_may_separate_thousands(read):
    for first, second in [("1.250", "950"), ("1.250", "12.000")]:
        with pytest.raises(InputError, match=r"'1\.250', whose point"):
            read(f"file;cells\na;{first}\nb;{second}\n")
    for first, second in [("1.25", "950"), ("1.125", "2"), ("0.250", "950")]:
        assert read(f"file;dose\na;{first}\nb;{second}\n").obs["dose"].tolist() == [float(first), float(second)]
