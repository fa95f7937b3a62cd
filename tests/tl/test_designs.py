"""Formulas, contrasts, subjects and references, through the public calls."""

import itertools

import anndata
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import scquorum as scq

both_kinds = pytest.mark.parametrize("kind", ["abundance", "state"])


def cells(table, effects=0, *, spread=0.1, of_subjects=0, seed=0):
    """Return 10 populations in each sample. `effects` are added to log2 of the first one's share, and to its "m0"."""
    table, rng = pd.DataFrame(table).reset_index(drop=True), np.random.default_rng(seed)
    noise = np.reshape(spread, (-1, 1, 1)) * rng.normal(size=(len(table), 10, 4))
    if of_subjects:
        noise += rng.normal(0, of_subjects, noise.shape)[pd.factorize(table.iloc[:, 0])[0]]
    noise[:, 0, :2] += np.reshape(np.asarray(effects, dtype=float), (-1, 1))
    weights = 2 ** noise[..., 0]
    counts = rng.multinomial(1500, weights / weights.sum(axis=1, keepdims=True))
    samples, populations = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), 10)
    obs = table.iloc[samples].reset_index(drop=True).rename(index=str)
    obs["sample"] = pd.Categorical(samples.astype(str))
    obs["population"] = pd.Categorical.from_codes(populations, [f"p{number}" for number in range(10)])
    X = rng.normal(2 + noise[samples, populations, 1:], 0.3).astype(np.float32)
    return anndata.AnnData(X, obs=obs, var=pd.DataFrame(index=["m0", "m1", "m2"]))


def crossed(n, **factors):
    return pd.DataFrame(list(itertools.product(*factors.values())) * n, columns=list(factors))


def tested(adata, kind, *groupby, **options):
    getattr(scq.tl, f"differential_{kind}")(adata, *groupby, **{"key": "population", **options})
    return scq.get.differential(adata, key=kind)


tested.__test__ = False


def first(adata, kind, *groupby, **options):
    return tested(adata, kind, *groupby, **options).iloc[0]


@pytest.fixture(scope="module")
def square():
    table = crossed(4, genotype=["WT", "KO"], treatment=["vehicle", "drug"])
    is_drug = table["treatment"] == "drug"
    return cells(table, 0.5 * is_drug + 1.0 * (is_drug & (table["genotype"] == "KO")))


@both_kinds
@pytest.mark.parametrize(
    ("options", "effect", "words"),
    [
        ({"test": "treatment:genotype"}, 1, "(KO against WT) x (drug against vehicle)"),
        ({"test": "treatment"}, 0.5, "'drug' against 'vehicle', at 'genotype' = 'WT'"),
        ({"test": "treatment", "reference": "KO"}, 1.5, "at 'genotype' = 'KO'"),
        ({"test": ("treatment", "vehicle", "drug")}, -0.5, "'vehicle' against 'drug'"),
        ({"test": "treatment[T.drug] + genotype[T.KO]:treatment[T.drug] / 2"}, 1, "in the model '~ genotype * tr"),
        (
            {"test": {"treatment[T.drug]": 1, "genotype[T.KO]:treatment[T.drug]": 1}},
            1.5,
            "'drug, KO' against 'vehicle, KO'",
        ),
        ({"test": [0, 0, 0, -1]}, -1, "16 samples"),
    ],
)
def test_terms_and_contrasts_of_two_factors(square, kind, options, effect, words):
    table = tested(square.copy(), kind, design="~ genotype * treatment", **options)
    row = table.iloc[0]
    assert row["effect"] == pytest.approx(effect, abs=0.25) and row["ci_low"] < row["effect"] < row["ci_high"]
    assert row["q"] < 0.05 and table["q"][1:].min() > 0.001
    assert words in table.attrs["methods"]
    assert list(table) == list(tested(square.copy(), kind, "treatment"))


def test_an_interaction_is_that_of_least_squares_on_the_medians(square):
    medians = scq.get.marker_medians(square, key="population", sample_key="sample").xs("p0", level=1)
    table = medians.join(square.obs.groupby("sample", observed=True)[["genotype", "treatment"]].first())
    expected = smf.ols("m0 ~ genotype * treatment", table).fit().params.iloc[-1]
    row = first(square.copy(), "state", design="~ genotype * treatment", test="genotype:treatment")
    assert row["effect"] == pytest.approx(expected, abs=0.01)


@both_kinds
def test_the_short_forms_are_a_design(square, kind):
    short = tested(square.copy(), kind, "treatment", covariates="genotype")
    written = tested(square.copy(), kind, design="~ genotype + treatment", test="treatment")
    pd.testing.assert_frame_equal(pd.DataFrame(short), pd.DataFrame(written), rtol=1e-3)


@both_kinds
@pytest.mark.parametrize("unit", [1, 1e6])
def test_a_number_has_its_effect_per_unit(kind, unit):
    ages = np.linspace(20, 80, 12)
    adata = cells({"age": ages * unit}, 0.03 * (ages - 50))
    for options in ({"design": "~ age"}, {"groupby": "age"}):
        row = first(adata, kind, **options)
        assert row["ci_low"] < 0.03 / unit < row["ci_high"] < 0.036 / unit
    assert (row["group"], row["reference"]) == ("age", "") and np.isnan(row["mean_group"])
    assert first(adata, kind, design="~ bs(age, df=3)")["p"] < 1e-4


@both_kinds
def test_one_test_over_all_levels_needs_no_reference(kind):
    table = crossed(4, tissue=["lung", "gut", "skin"])
    adata = cells(table, table["tissue"].map({"lung": 0.5, "gut": 0, "skin": -0.7}))
    found = tested(adata, kind, design="~ tissue")
    assert len(found) in (10, 30) and found["q"].lt(0.01).tolist() == [True] + [False] * (len(found) - 1)
    assert found["effect"][0] == pytest.approx(1.2, abs=0.25) and found["ci_low"].isna().all()
    other = tested(adata, kind, design="~ tissue", reference="skin")
    np.testing.assert_allclose(np.log(other["p"]), np.log(found["p"]), rtol=0.1, atol=0.1)


def trial(seed=0, effect=0):
    table = crossed(1, patient=[f"P{number}" for number in range(10)], visit=["V1", "V2"]).drop(index=[3, 14])
    table["arm"] = np.where(table["patient"] < "P5", "placebo", "drug")
    return cells(table, effect * ((table["arm"] == "drug") & (table["visit"] == "V2")), of_subjects=0.5, seed=seed)


@both_kinds
def test_repeated_measures_with_missing_visits(kind):
    options = {"design": "~ arm * visit", "test": "arm:visit"}
    table = tested(trial(effect=1), kind, subject_key="patient", **options)
    assert table["ci_low"][0] < 1 < table["ci_high"][0] < table["ci_low"][0] + 0.9
    assert table["n_samples"][0] == 18 and "'patient' as a random effect (10 subjects" in table.attrs["methods"]
    np.testing.assert_array_equal(tested(trial(effect=1), kind, **options)["p"], table["p"])

    def level(**options):
        return (
            pd.concat([tested(trial(seed), kind, "arm", covariates="visit", **options) for seed in range(12)])["p"]
            .lt(0.05)
            .mean()
        )

    assert level() < 0.09 < 0.12 < level(subject_key="sample")


@both_kinds
def test_replicates_are_pooled_or_asked_about(kind):
    table = pd.DataFrame({"Mouse ID": np.repeat(range(6), 2), "group": np.repeat(["WT", "KO"], 6)})
    adata = cells(table, of_subjects=0.4)
    expected = tested(adata, kind, "group", sample_key="Mouse ID")["p"]
    np.testing.assert_allclose(tested(adata, kind, "group")["p"], expected)
    adata.obs = adata.obs.rename(columns={"Mouse ID": "Tier"})
    with pytest.raises(scq.InputError, match="subject_key='Tier'"):
        tested(adata, kind, "group")


@pytest.mark.parametrize("groupby", ["age", "group"])
def test_replicates_show_in_the_data_where_the_columns_cannot_tell(groupby):
    table = pd.DataFrame({"age": np.repeat(np.linspace(20, 70, 8), 3), "group": np.repeat(["WT", "KO"], 12)})
    table["code"] = np.repeat(list("abcdabcd" if groupby == "group" else "abcdefgh"), 3)
    independent, replicated = cells(table), cells(table, of_subjects=0.4)
    for adata in (independent, replicated):
        adata.obs = adata.obs[[groupby, "code", "sample", "population"]]
    options = {"design": f"~ {groupby}"}
    assert first(independent, "abundance", **options)["n_samples"] == 24
    with pytest.raises(scq.InputError, match="subject_key='code'"):
        tested(replicated, "abundance", **options)


def test_a_transformed_number_or_a_date_keeps_the_reference_of_the_other_factor():
    table = crossed(2, genotype=["WT", "KO"], dose=[1, 10, 100])
    table["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.log10(table["dose"]), "D")
    adata = cells(table, (table["genotype"] == "KO") * np.log10(table["dose"]))
    for number in ("log10(dose)", "day"):
        row = first(adata, "state", design=f"~ genotype * {number}", test=f"genotype:{number}")
        assert row["effect"] == pytest.approx(1, abs=0.2)


def test_other_columns_are_not_taken_for_subjects():
    table = {"group": ["WT"] * 4 + ["KO"] * 4, "age": [30, 30, 41, 52, 33, 44, 55, 66], "sex": list("mf") * 4}
    table |= {"code": list("aaaabbbb"), "stage": ["none"] * 4 + ["I", "I", "II", "II"]}
    assert first(cells(table), "abundance", "group")["n_samples"] == 8


@pytest.mark.parametrize(
    "levels",
    [
        ["Controls", "Cases"],
        ["healthy donor", "disease, treatment-naive"],
        ["WT", "Il10-/-"],
        ["unstim_6h", "LPS_6h"],
        ["DMSO 0.1%", "drug"],
        ["pre-treatment", "post-treatment"],
        ["unexposed", "exposed"],
        ["30min", "2h"],
        ["day -7", "day 0"],
        ["V2", "V10"],
        ["500 nM", "1 uM"],
        ["WT", "WT+LPS"],
        [2, 10],
        pd.Categorical(["z", "control"], ["z", "control"], ordered=True),
    ],
)
def test_an_evident_reference(levels):
    adata = cells({"group": pd.Series(levels).take([1, 0] * 2)})
    assert first(adata, "abundance", "group")["reference"] == str(levels[0])


@pytest.mark.parametrize(
    "levels",
    [["A", "B"], ["Il10-/-", "flox"], ["unstim", "DMSO"], ["not normal", "other"], ["site 1", "site 2"], ["M", "F"]],
)
def test_a_reference_is_not_guessed(levels):
    adata = cells({"group": levels * 2})
    with pytest.raises(scq.InputError, match="which 'group' is the reference") as refusal:
        tested(adata, "abundance", "group")
    assert all(repr(level) in str(refusal.value) for level in levels)


def test_names_and_levels_stay_text(tmp_path):
    name, level = f"`) + open('{tmp_path}/x', 'w') ~ | {{1}}", "__import__('os') [T.a]:b`"
    table = crossed(3, **{name: ["control", level], "Intercept": ["1", "2"], "dose (mg)": [0, 5]})
    adata = cells(table, table[name] == level)
    row = first(adata, "state", name, covariates=["Intercept"])
    assert row["group"] == level and row["effect"] == pytest.approx(1, abs=0.2)
    row = first(adata, "state", design="~ `dose (mg)`", test="dose (mg)", covariates=name)
    assert abs(row["effect"]) < 0.05
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either `groupby`"),
        ({"groupby": "genotype", "design": "~ genotype"}, "either `groupby`"),
        ({"design": "~ genotype + treatment"}, "which term"),
        ({"design": "~ genotpe"}, "Did you mean 'genotype'"),
        ({"design": "~ genotype + (1 | sample)"}, "subject_key"),
        ({"design": "y ~ genotype"}, "left side"),
        ({"design": "~ genotype +"}, "can't be read"),
        ({"design": "~ genotype", "test": "treatment"}, "must be a term"),
        ({"design": "~ log(dose)"}, "isn't finite"),
        ({"design": "~ genotype + cage + treatment", "test": "genotype"}, "^'cage' coincides with 'genotype'"),
        ({"design": "~ genotype + hour", "test": "genotype"}, "'hour' all but coincides"),
        ({"design": "~ genotype * site", "test": "genotype:site", "reference": {"site": "x"}}, "No sample has 'WT, y'"),
        ({"design": "~ genotype * site", "test": "genotype"}, "which 'site' is the reference"),
        ({"groupby": "genotype", "subject_key": "cage"}, "samples of a 'cage' count as one"),
        ({"design": "~ site", "test": [0, 1]}, "which 'site' is the reference"),
        ({"design": "~ site * log(hour + 1)", "test": "site:log(hour + 1)"}, "which 'site' is the reference"),
    ],
)
def test_a_design_without_an_answer_is_refused(square, options, message):
    adata = square.copy()
    is_ko, number = adata.obs["genotype"] == "KO", adata.obs["sample"].astype(int)
    adata.obs = adata.obs.assign(cage=is_ko, hour=1000 * is_ko + number, dose=number % 3)
    adata.obs["site"] = np.where(is_ko & (number > 7), "y", "x")
    with pytest.raises(scq.InputError, match=message):
        tested(adata, "abundance", **options)
    assert not adata.uns


@both_kinds
@pytest.mark.parametrize("test", ["genotype:treatment", "treatment", "block"])
def test_every_design_is_rerun_saved_and_drawn(square, kind, test, tmp_path, assert_legible):
    adata = square.copy()
    adata.obs["block"] = (adata.obs["sample"].astype(int) // 4).map(dict(enumerate("wxyz")))
    adata.obs["gate"] = adata.obs["population"]
    scq.tl.stability(adata, lambda cells: cells.obs["gate"], reference="population", n_resamples=2, n_jobs=1)
    table = tested(adata, kind, design="~ genotype * treatment + block", test=test, stability_key="stability")
    assert table["robustness"][0] == (test != "block")
    adata.write_h5ad(tmp_path / "study.h5ad")
    assert str(scq.get.differential(anndata.read_h5ad(tmp_path / "study.h5ad"), key=kind)) == str(table)
    ax = scq.pl.differential(adata, key=kind)
    assert ax.get_title().startswith(
        {"block": "any effect of block", "treatment": "drug against"}.get(test, "(KO against")
    )
    assert_legible(ax.figure)


def test_frequencies_split_by_a_second_factor(square, assert_legible):
    adata = square.copy()
    tested(adata, "abundance", design="~ genotype * treatment", test="genotype:treatment")
    ax = scq.pl.frequencies(adata, "treatment", split_by="genotype", key="population")
    assert [text.get_text() for text in ax.legend_.texts] == ["KO, drug", "KO, vehicle", "WT, drug", "WT, vehicle"]
    is_shown = adata.obs.eval("genotype == 'KO' and treatment == 'drug'")
    expected = (adata.obs["population"] == "p0")[is_shown].groupby(adata.obs["sample"], observed=True).mean()
    np.testing.assert_allclose(ax.collections[0].get_offsets()[::10, 0], expected)
    assert "q is of (KO against WT) x" in ax.get_xlabel()
    assert_legible(ax.figure)
    assert "q is" not in scq.pl.frequencies(adata, "treatment", key="population").get_xlabel()


def test_gates_are_shares_of_their_parents():
    table = crossed(4, group=["control", "treated"])
    adata = cells(table, 2 * (table["group"] == "treated"), spread=0.03)
    scq.tl.gate(
        adata, {"high": ("p0", "m1+"), "either": ("p0", "m1+ | m2+")}, key="population", levels={"m1": 2.2, "m2": 2.2}
    )
    found = tested(adata, "abundance", "group", key="gates")
    assert found["relative_to"].tolist() == ["p0", "p0"] and found["effect"].abs().max() < 0.4
    assert tested(adata, "abundance", "group", key="gates", of="all")["effect"].min() > 1.2


def test_a_table_like_diffcyts_works_as_it_is(tmp_path):
    import flowio

    info = pd.DataFrame({"group_id": ["Reference", "BCR-XL"] * 3, "patient_id": np.repeat(["p1", "p2", "p3"], 2)})
    info["sample_id"] = info["patient_id"] + "_" + info["group_id"]
    rng = np.random.default_rng(0)
    for name in info["sample_id"]:
        with (tmp_path / f"PBMC8_30min_{name}.fcs").open("wb") as file:
            flowio.create_fcs(file, rng.lognormal(3, 1, 400), ["CD3", "CD4"])
    adata = scq.io.read_fcs(tmp_path, samples=info)
    adata.obs["population"] = pd.Categorical(adata.X[:, 0] > 20)
    assert set(adata.obs["sample"]) == set(info["sample_id"])
    for _ in range(2):
        row = first(adata, "abundance", design="~ group_id + patient_id", test="group_id")
        assert (row["reference"], row["n_samples"]) == ("Reference", 6)
        adata.obs["sample_id"] = adata.obs.pop("sample") if "sample" in adata.obs else None
