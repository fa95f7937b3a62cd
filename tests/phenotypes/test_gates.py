"""Gates that overlap, on a simulated cytokine assay."""

import itertools

import anndata
import flowio
import numpy as np
import pandas as pd
import pytest

import scquorum as scq
from scquorum.phenotypes import Expression

GATES = {
    "IFNg+": ("CD4 T", "IFNg+"),
    "TNFa+": ("CD4 T", "TNFa+"),
    "either": ("CD4 T", "IFNg+ | TNFa+"),
    "IFNg only": ("IFNg+", "~TNFa+"),
    "lymphocytes": (None, "CD3+ or CD19+"),
}
SHARES = {"IFNg+": 0.22, "TNFa+": 0.28, "either": 0.32, "IFNg only": 4 / 22}
CONTROLS = ["s0", "s2", "s4"]


@pytest.fixture(scope="module")
def _assay(simulate):
    samples = {}
    for number in range(6):
        cd4, is_stimulated = {"CD3": 4, "CD4": 4}, number % 2
        kinds = {
            "both": (180 * is_stimulated, cd4 | {"IFNg": 3, "TNFa": 3}),
            "IFNg": (40 * is_stimulated, cd4 | {"IFNg": 3}),
            "TNFa": (100 * is_stimulated, cd4 | {"TNFa": 3}),
            "none": (1000 - 320 * is_stimulated, cd4),
            "CD8": (400, {"CD3": 4}),
            "B": (300, {"CD19": 4}),
            "other": (100, {}),
        }
        samples[f"s{number}"] = simulate(kinds, noise=0.3, seed=number)
        samples[f"s{number}"].obs["arm"] = "stimulated" if is_stimulated else "control"
    adata = anndata.concat(samples, label="sample", index_unique="-")
    scq.tl.ensemble(adata, ["flowsom", "spade"])
    scq.tl.geowave(adata)
    scq.tl.identify(adata, {"T": "CD3+", "T/CD4 T": "CD4+", "B": "CD19+"})
    return adata


@pytest.fixture
def assay(_assay):
    return _assay.copy()


@pytest.mark.parametrize("controls", [None, CONTROLS, {"IFNg": "s0"}])
def test_gates_keep_the_cells_that_they_share(assay, controls, round_trip):
    scq.tl.gate(assay, GATES, controls=controls)
    assay = round_trip(assay)
    inside = scq.get.membership(assay)
    assert list(inside) == list(GATES) and inside.index.equals(assay.obs_names)
    assert (inside["IFNg+"] == assay.obs["kind"].isin(["both", "IFNg"])).mean() > 0.999
    assert inside["either"].equals(inside["IFNg+"] | inside["TNFa+"])
    assert inside["IFNg only"].equals(inside["IFNg+"] & ~inside["TNFa+"])
    shares = scq.get.frequencies(assay, key="gates", of="parent")
    assert shares.loc["s1"].to_dict() == pytest.approx(SHARES | {"lymphocytes": 17 / 18}, abs=0.01)
    assert shares.loc[CONTROLS, "either"].max() < 0.003
    assert list(scq.get.frequencies(assay, key="gates", of="T")) == list(SHARES)


def test_controls_cut_what_has_no_valley(simulate):
    base = {"CD3": 4, "CD19": 0}
    control = simulate({"T": (3000, base | {"pS6": 1.3}), "B": (900, {"CD19": 4, "pS6": 1.3})}, noise=0.3)
    treated = simulate({"T": (3000, base | {"pS6": 2.1}), "B": (900, {"CD19": 4, "pS6": 2.1})}, noise=0.3, seed=1)
    adata = anndata.concat({"control": control, "treated": treated}, label="sample", index_unique="-")
    with pytest.warns(scq.ScquorumWarning, match="controls"):
        scq.tl.gate(adata, {"pS6+": ("T", "pS6+")}, key="kind")
    assert scq.get.frequencies(adata, key="gates")["pS6+"].isna().all()
    scq.tl.gate(adata, {"pS6+": ("T", "pS6+")}, key="kind", controls="control")
    row = scq.get.gates(adata, key="gates").iloc[0]
    assert row["basis"] == "controls" and row["cut"] == pytest.approx(
        np.quantile(control[:, "pS6"].X, 0.999) + 0.3, abs=0.15
    )
    assert scq.get.membership(adata)["pS6+"].equals((adata.to_df()["pS6"] >= row["cut"]) & (adata.obs["kind"] == "T"))


def test_gates_need_no_names_and_unstimulated_cells_keep_their_lineage(assay):
    adata = anndata.AnnData(assay.X, obs=assay.obs[["sample"]], var=assay.var)
    scq.tl.gate(adata, {"CD4": "CD3+ CD4+", "IFNg+": ("CD4", "IFNg+")}, controls=CONTROLS)
    shares = scq.get.frequencies(adata, key="gates", of="parent").loc["s1"]
    assert shares.tolist() == pytest.approx([10 / 18, 0.22], abs=0.005)
    scq.tl.stability(adata, "gates", n_resamples=2)


def test_reruns_tests_and_plots_take_the_key(assay, assert_legible):
    scq.tl.gate(assay, GATES, controls=CONTROLS)
    scq.tl.stability(assay, "gates", n_resamples=3)
    ranges = scq.get.frequency_range(assay, key="gates", of="parent").loc["s1"]
    for column in ("min", "max"):
        assert ranges.loc[list(SHARES), column].tolist() == pytest.approx(list(SHARES.values()), abs=0.05)
    scq.tl.differential_abundance(assay, "arm", key="gates", of="parent", stability_key="stability")
    tests = scq.get.differential(assay).set_index("population")
    assert tests.loc["either", "q"] < 0.01 and tests.loc["either", "robustness"] == 1
    assert tests.loc["lymphocytes", "p"] > 0.5
    axes = scq.pl.gates(assay, key="gates")
    assert axes["TNFa+"].get_title() == "TNFa+\n14% of CD4 T"
    assert_legible(axes["TNFa+"].figure)
    assert_legible(scq.pl.frequencies(assay, "arm", key="gates", of="parent", stability_key="stability").figure)


def test_written_files_have_a_channel_for_each_gate(assay, tmp_path):
    with (tmp_path / "tube.fcs").open("wb") as file:
        flowio.create_fcs(file, (150 * np.sinh(assay.X)).ravel().tolist(), list(assay.var_names))
    adata = scq.io.read_fcs(tmp_path / "tube.fcs")
    scq.pp.arcsinh(adata, cofactor=150)
    scq.tl.gate(adata, {"CD4": "CD4+", "IFNg+": ("CD4", "IFNg+"), "TNFa+": ("CD4", "TNFa+")})
    written = flowio.FlowData(str(scq.io.write_fcs(adata, tmp_path / "out", keys="gates")[0]))
    table = pd.DataFrame(written.as_array(), columns=written.pnn_labels)
    assert np.array_equal(table[["gates CD4", "IFNg+", "TNFa+"]], scq.get.membership(adata))


@pytest.mark.parametrize(
    "text", ["a | b & c", "(a | b) & c", "~a & b | c", "~(a & b) | ~c", "~(a | ~(b & c))", "~~a", "a & (b | (c & ~a))"]
)
def test_expressions_mean_what_they_do_in_python(text):
    values = dict(zip("abc", np.array(list(itertools.product([False, True], repeat=3))).T, strict=True))
    names = {"a": "HLA-DR", "b": "CD4 (v)", "c": "CD16/32"}
    written = text.translate(str.maketrans({letter: f"{name}+" for letter, name in names.items()}))
    find = {name: name for name in names.values()}.get
    by_name = dict(zip(names.values(), values.values(), strict=True))
    for form in (written, written.replace(" & ", " ").replace("|", "or"), str(Expression.parse(written, find))):
        found = Expression.parse(form, find).evaluate(lambda term: by_name[term[0]])
        assert np.array_equal(found, eval(text, {}, values))


@pytest.mark.parametrize(
    ("gates", "options", "message"),
    [
        ({"x": ("CD4", "IFNg+")}, {}, "neither a population.*'CD4 T'"),
        ({"x": ("y", "IFNg+"), "y": (None, "CD3+")}, {}, "nor an earlier gate"),
        ({"x": ("T", "IFNg+ |")}, {}, "missing at the end"),
        ({"x": ("T", "(IFNg+")}, {}, "never closed"),
        ({"x": ("T", "IFNg+ ^ TNFa+")}, {}, "neither a term nor an operator"),
        ({"x": ("T", "IFNg & TNFa+")}, {}, "needs a level"),
        ({"x": ("T", "IL2+")}, {}, "no marker 'IL2'"),
        ({"T": ("CD4 T", "IFNg+")}, {}, "name of a population"),
        ({"x": ["T"]}, {}, "a parent and an expression"),
        (GATES, {"controls": ["s9"]}, "no sample 's9'"),
        (GATES, {"controls": {"CD4": "s0"}}, "no gate uses"),
        (GATES, {"levels": {"IFNg": 900}, "units": "raw"}, "no record of how"),
    ],
)
def test_refusals_name_the_cause(assay, gates, options, message):
    with pytest.raises(scq.InputError, match=message):
        scq.tl.gate(assay, gates, **options)
    assert "gates" not in assay.obs and "gates" not in assay.uns
