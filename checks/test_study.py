"""The study of Bodenmiller et al. (2012), from a folder of files to labelled files, as the manual runs it."""

import warnings

import anndata
import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

import scquorum as scq
from scquorum._channels import default_markers


@pytest.fixture(scope="module")
def study(run_page):
    return run_page("docs/study.md")


def test_values_match_another_reading(study, data_dir):
    adata, expected = study[1]["adata"], anndata.read_h5ad(data_dir / "studies/bodenmiller.h5ad")
    assert adata.obs["sample"].nunique() == 16
    np.testing.assert_allclose(adata[:, study[1]["lineage"]].X, expected.X, atol=1e-5)
    assert list(adata.obs["condition"]) == list(expected.obs["condition"])


def test_table_plot_and_files(study):
    folder, adata, sources = study[0], study[1]["adata"], study[1]["folder"]
    table = pd.read_excel(folder / "frequencies.xlsx", index_col=0)
    assert table.pop("condition").value_counts().tolist() == [8, 8] and table.pop("patient").nunique() == 8
    for siblings in [adata.obs["cell_type_lineage"].cat.categories, ["CD4 T", "CD8 T"]]:
        np.testing.assert_allclose(table[list(siblings)].sum(axis=1), 1, atol=0.001)
    assert 0.3 < table["T cells"].median() < 0.85 and 0.01 < table["B cells"].median() < 0.2
    assert (folder / "shares.png").stat().st_size > 10_000

    again = scq.io.read_fcs(folder / "labelled", samples=sources / "samples.csv")
    assert list(again.obs["sample"]) == list(adata.obs["sample"])
    np.testing.assert_array_equal(again.X[:, :-2], scq.io.read_fcs(sources).X)
    names = pd.read_csv(folder / "labelled/codes.csv").query("key == 'cell_type'").set_index("code")["label"]
    assert list(names[again[:, "cell_type"].X.ravel().astype(int)]) == list(adata.obs["cell_type"])
    assert again.var["is_marker"].sum() == 24


def test_nk_and_cd8_t_cells_lie_where_a_person_would_gate_them(study):
    adata = study[1]["adata"]
    cells, names = adata.to_df(), adata.obs["cell_type"]
    in_gates = {
        "NK cells": cells.eval("CD7 > 2.5 and CD3 < 0.5 and CD20 < 1"),
        "CD8 T": cells.eval("CD3 > 2 and CD7 > 2 and CD4 < 0.7"),  # monocytes have a background of CD3
    }
    for name, is_inside in in_gates.items():
        assert (names[is_inside] == name).mean() > 0.97
    assert (cells["CD3"][names == "NK cells"] > 1.5).mean() < 0.01
    assert (cells["CD3"][names == "CD8 T"] < 0.5).mean() < 0.01


def test_human_blood_takes_no_nk_cell_for_a_monocyte(study):
    adata = study[1]["adata"].copy()
    with pytest.warns(scq.ScquorumWarning, match="resolve"):
        scq.tl.identify(adata, "human_blood", key_added="blood")
    cd7 = adata.to_df()["CD7"][adata.obs["blood_lineage"] == "Monocytes"]
    assert len(cd7) > 5000 and (cd7 > 2.5).mean() < 0.03


def test_ingest_from_a_saved_reference(study):
    folder, adata = study[0], study[1]["adata"]
    is_new = (adata.obs["patient"] == "patient8").to_numpy()
    adata[~is_new].copy().write_h5ad(folder / "reference.h5ad")
    new = scq.io.read_fcs(study[1]["folder"])
    scq.pp.arcsinh(new, cofactor=5)
    scq.tl.ingest(new, anndata.read_h5ad(folder / "reference.h5ad"))
    same = (new.obs["geowave"].astype(str) == adata.obs["geowave"].astype(str)).to_numpy()
    print(f"own cells {same[~is_new].mean():.3f}, held out {same[is_new].mean():.3f}")
    assert same[~is_new].mean() >= 0.97
    # How well a new patient can be labelled depends on how finely the consensus cuts, so compare with an exact search.
    X, labels = adata[:, study[1]["lineage"]].X, adata.obs["geowave"].cat.codes.to_numpy()
    peer = KNeighborsClassifier(15, weights="distance").fit(X[~is_new], labels[~is_new])
    assert same[is_new][::5].mean() >= peer.score(X[is_new][::5], labels[is_new][::5]) - 0.01
    assert new.obs["geowave_novel"][is_new].mean() < 0.05


@pytest.mark.parametrize("seed", range(3))
def test_nk_and_cd8_t_cells_are_different_populations(data_dir, seed):
    adata = anndata.read_h5ad(data_dir / "studies" / "bodenmiller.h5ad")
    scq.tl.ensemble(adata, sample_key="sample", rng=seed)
    scq.tl.geowave(adata)
    medians = scq.get.marker_medians(adata).query("CD7 > 2 and CD4 < 1")
    shares = adata.obs["geowave"].value_counts(normalize=True)
    assert 0.08 < shares[medians.index[medians["CD3"] < 1]].sum() < 0.2
    assert 0.1 < shares[medians.index[medians["CD3"] > 2]].sum() < 0.25


def test_no_gene_protein_or_lipid_is_taken_for_a_technical_channel(data_dir):
    mudata = pytest.importorskip("mudata")
    parts = [part for path in (data_dir / "omics").glob("*.h5mu") for part in mudata.read_h5mu(path).mod.values()]
    assert parts
    for part in parts:  # in slices, as if each were a small panel
        assert all(default_markers(part[:, at : at + 100]).all() for at in range(0, part.n_vars, 100))


def test_ingest_flags_a_population_that_the_reference_lacks():
    cells = scq.datasets.levine32_h2()
    gates, rows = cells.obs.pop("population"), []
    for gate in [None, *gates.cat.categories]:
        reference, new = cells[::2].copy(), cells[1::2].copy()
        reference.obs["population"] = gates
        new = new if gate is None else new[gates.iloc[1::2] == gate].copy()
        with warnings.catch_warnings(action="ignore"):
            scq.tl.ingest(new, reference[reference.obs["population"] != gate], key="population")
        rows.append(
            (
                gate,
                (new.obs["population"].astype(str) == gates[new.obs_names]).mean(),
                new.obs["population_novel"].mean(),
            )
        )
    table = pd.DataFrame(rows, columns=["removed", "correct", "flagged"])
    print(table.round(3), f"mean flagged when removed {table['flagged'][1:].mean():.3f}", sep="\n")
    assert table["correct"][0] >= 0.97 and table["flagged"][0] < 0.02
    assert table["flagged"][1:].mean() > 0.8 and table["flagged"].max() > 0.9


def test_ingest_flags_a_missing_population_among_the_others():
    cells, flagged = scq.datasets.levine32_h2(), {}
    for gate in cells.obs["population"].cat.categories:
        reference, new = cells[::2], cells[1::2].copy()
        with warnings.catch_warnings(action="ignore"):
            scq.tl.ingest(new, reference[reference.obs["population"] != gate], key="population", key_added="called")
        flagged[gate] = new.obs["called_novel"].groupby(new.obs["population"] == gate).mean().to_numpy()
    table = pd.DataFrame(flagged, ["others", "missing"]).T
    print(table.round(3), table.mean().round(3), sep="\n")
    assert table["missing"].mean() > 0.65 and table["others"].mean() < 0.02
