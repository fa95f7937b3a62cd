"""The differential tests against limma and edgeR, and the study of Bodenmiller et al. (2012) as the manual tests it."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import scquorum as scq

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def bodenmiller(run_page):
    _, variables = run_page("docs/differences.md")
    adata = variables["adata"]
    adata.obs["donor"], adata.obs["population"] = adata.obs["patient"], adata.obs["geowave"]
    return adata


@pytest.fixture(params=["simulated", "simulated, three donors", "bodenmiller"])
def study(request):
    if request.param == "bodenmiller":
        return request.getfixturevalue("bodenmiller")
    changes = {"fold_changes": {"pop5": 3, "pop8": 0.5}, "shifts": {"pop1": 0.4}}
    return scq.datasets.simulate_study(
        3 if "three" in request.param else 6, n_cells=20_000, n_populations=15, **changes
    )


def in_r(folder, adata, pair_key, reference, **tables):
    if shutil.which("Rscript") is None:
        pytest.skip("R isn't installed")
    samples = scq.get.samples(adata, obs_keys=["condition", "donor"])
    design = [np.ones(len(samples)), samples["condition"] != reference]
    if pair_key:
        design.append(pd.get_dummies(samples["donor"], drop_first=True))
    for name, values in {"design": np.column_stack(design), **tables}.items():
        pd.DataFrame(values, dtype=float).to_csv(folder / f"{name}.csv", header=False, index=False)
    subprocess.run(["Rscript", HERE / "oracles.R", folder], check=True)
    return pd.read_csv(folder / "tests.csv")


@pytest.mark.parametrize("pair_key", ["donor", None])
def test_abundance_agrees_with_edger(study, pair_key, tmp_path):
    scq.tl.differential_abundance(study, "condition", key="population", pair_key=pair_key, compositional=False)
    ours = scq.get.differential(study)
    counts = scq.get.frequencies(study, key="population", counts=True)
    theirs = in_r(tmp_path, study, pair_key, ours["reference"][0], counts=counts.T.to_numpy())
    difference = np.abs(ours["effect"] - theirs["effect"]) / (ours["ci_high"] - ours["ci_low"])
    correlation = np.corrcoef(np.log(ours["p"]), np.log(theirs["p"]))[0, 1]
    print(f"effects within {np.abs(ours['effect'] - theirs['effect']).max():.3f}, log p correlates {correlation:.3f}")
    assert difference.max() < 0.1 and correlation > 0.95
    assert not ((ours["p"] < 0.01) & (theirs["p"] > 0.05) | (ours["p"] > 0.05) & (theirs["p"] < 0.01)).any()


@pytest.mark.parametrize("pair_key", ["donor", None])
def test_state_equals_limma_under_the_same_weights(study, pair_key, tmp_path):
    markers = [name for name in study.var_names if name.startswith(("p", "state"))]
    options = {"key": "population", "pair_key": pair_key, "mask_var": markers, "key_added": "checked"}
    scq.tl.differential_state(study, "condition", **options)
    ours = scq.get.differential(study, key="checked").dropna(subset="p")

    groups = [study.obs["population"], study.obs["sample"]]
    medians = study[:, markers].to_df().groupby(groups, observed=False).median()
    n_cells = pd.crosstab(*groups).loc[ours["population"]].to_numpy()
    values = np.array([medians.loc[name, marker] for name, marker in ours[["population", "marker"]].to_numpy()])
    values[n_cells < 10] = np.nan
    weights = np.maximum(n_cells, 1) / (np.maximum(n_cells, 1) + study.uns["checked"]["design"]["half_weight"])
    theirs = in_r(tmp_path, study, pair_key, ours["reference"].iloc[0], medians=values, weights=weights)
    np.testing.assert_allclose(ours[list(theirs)], theirs, rtol=1e-4, atol=1e-6)


def test_ps6_rises_in_the_stimulated_b_cells_of_bodenmiller(bodenmiller):
    top = scq.get.differential(bodenmiller, key="state").sort_values("effect").iloc[-1]
    assert (top["population"], top["marker"], top["group"]) == ("B cells", "pS6", "BCR-XL")
    assert top["ci_low"] > 2 and top["q"] < 1e-5 and top["robustness"] == 1


def test_bodenmiller_holds_its_level_when_labels_are_shuffled_within_patients(bodenmiller):
    adata, rng = bodenmiller.copy(), np.random.default_rng(0)
    is_stimulated, donors = (adata.obs["condition"] == "BCR-XL").to_numpy(), adata.obs["donor"].cat.codes
    p = {"abundance": [], "state": []}
    for _ in range(60):
        adata.obs["shuffled"] = is_stimulated ^ (rng.random(8) < 0.5)[donors]
        scq.tl.differential_abundance(adata, "shuffled", pair_key="donor")
        scq.tl.differential_state(adata, "shuffled", pair_key="donor")
        for key, found in p.items():
            found.extend(scq.get.differential(adata, key=key)["p"].dropna())
    for found in p.values():
        assert 0.02 <= np.mean(np.array(found) < 0.05) <= 0.075


def test_a_failed_stain_stands_out_in_bodenmiller(bodenmiller):
    assert not scq.get.samples(bodenmiller)["outlier"].any()
    adata = bodenmiller.copy()
    name = adata.obs["sample"].cat.categories[4]
    adata.X[(adata.obs["sample"] == name).to_numpy(), adata.var_names.get_loc("CD3")] *= 0.1
    assert scq.get.samples(adata).query("outlier")["outlying_on"].to_dict() == {name: "CD3"}
