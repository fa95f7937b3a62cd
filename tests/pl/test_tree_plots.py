import tarfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData, read_h5ad
from matplotlib.colors import to_hex

import scquorum as scq


def clustered(n_cells, n_populations, n_markers=6, **options):
    adata = scq.datasets.simulate(n_cells, n_populations=n_populations, n_markers=n_markers)
    adata.obsm["X_rep"] = adata.X[:, :4].copy()
    adata.obs["again"] = adata.obs["population"]
    scq.tl.geowave(adata, ["population", "again"], **options)
    return adata


@pytest.fixture(scope="module")
def run():
    adata = clustered(900, 4)
    scq.tl.cut(adata, 2, key_added="cut")
    scq.tl.subcluster(adata, ["1", "2"], methods=["flowsom"], key_added="sub")
    return adata


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def texts(ax):
    return [text.get_text() for text in ax.texts]


def frames(ax):
    """Return the column, first row and last row of each red frame."""
    (outlines,) = [item for item in ax.collections if item.get_gid() == "mixed"]
    boxes = [path.get_extents() for path in outlines.get_paths()]
    return {(box.x0 + 0.5, box.y0 + 0.5, box.y1 - 0.5) for box in boxes}


def ridges(ax):
    """Return the heights of the ridges, each as a share of the greatest of all."""
    outlines = np.array([path.vertices[:, 1] for path in ax.collections[0].get_paths()])
    heights = outlines[:, :1] - outlines[:, 1:-2]
    return heights / heights.max()


@pytest.mark.parametrize("round_trip", ["h5ad"], indirect=True)
@pytest.mark.parametrize(
    ("key", "leaf_column"), [("geowave", "geowave_fine"), ("cut", "geowave_fine"), ("sub", "sub_fine")]
)
def test_each_row_of_the_tree_describes_its_cells(run, key, leaf_column, round_trip):
    adata = run.copy()
    for column in (key, leaf_column):
        adata.obs[column] = adata.obs[column].cat.rename_categories("new:{}".format)
    adata = round_trip(adata)
    axes = scq.pl.tree(adata, key=key)
    nodes = scq.get.tree(adata, key=key)
    leaves, names = zip(*(text.rstrip(")").split(" (") for text in texts(axes["subset"])), strict=True)
    assert dict(zip(names, leaves, strict=True)) == nodes["subset"].dropna().to_dict()

    cells = adata.to_df().groupby(adata.obs[leaf_column], observed=True)
    np.testing.assert_allclose(axes["heatmap"].images[0].get_array(), cells.median().loc[list(leaves)], rtol=1e-5)
    assert list(axes["size"].lines[0].get_xdata()) == cells.size()[list(leaves)].tolist()
    assert list(axes["support"].lines[0].get_xdata()) == nodes.loc[list(names), "support"].tolist()
    for text, name in zip(texts(axes["marked_by"]), names, strict=True):
        assert text.startswith(nodes.loc[name, "marked_by"])

    population_of_row = adata.obs.groupby(leaf_column, observed=True)[key].first()[list(leaves)].to_numpy()
    panels = (texts(axes["population"]), axes["population"].patches, axes["size"].patches)
    assert len(panels[0]) == len(set(population_of_row))
    for text, block, bar in zip(*panels, strict=True):
        label, node, _ = text.split()
        first_row = round(block.get_y() + 0.5)
        assert list(np.flatnonzero(population_of_row == label)) == list(first_row + np.arange(block.get_height()))
        assert nodes.loc[node.strip("(,"), "population"] == label
        assert to_hex(block.get_facecolor()) == scq.get.colors(adata, key)[label]
        assert bar.get_width() == (adata.obs[key] == label).sum()


def test_each_branch_leads_from_its_parent(run):
    axes = scq.pl.tree(run, level="coarse")
    nodes = scq.get.tree(run)
    name_at = {tuple(text.xy): text.get_text() for text in axes["tree"].texts}
    for row, text in enumerate(texts(axes["population"])):
        name_at[0, row] = text.split()[1].strip("(,")
    branches = axes["tree"].collections[0].get_segments()[1:]
    assert len(branches) == 2 * (run.obs["geowave"].nunique() - 1)
    for start, _, end in branches:
        assert nodes.loc[name_at[tuple(end)], "parent"] == name_at[tuple(start)]
        assert start[0] > end[0]


def test_a_large_tree_stays_legible(assert_legible):
    adata = scq.datasets.simulate(6000, n_markers=40)
    centres = np.random.default_rng(0).integers(0, 2, (100, 40))
    adata.X = (4 * np.repeat(centres, 60, axis=0) + 0.1 * adata.X).astype(np.float32)
    adata.obs["population"] = pd.Categorical(np.repeat(range(100), 60))
    adata.var_names = [f"${i} marker$" for i in range(40)]
    scq.tl.geowave(adata, ["population"])
    axes = scq.pl.tree(adata)
    assert len(axes["subset"].texts) > 90
    assert len(axes["heatmap"].get_xticks()) == 40
    assert_legible(axes["tree"].figure)
    assert_legible(scq.pl.densities(adata).figure)


@pytest.mark.parametrize("n_leaves", [1, 2, 5])
def test_a_small_tree_stays_legible(n_leaves, assert_legible):
    adata = AnnData(np.repeat(4 * np.eye(5, dtype=np.float32)[:n_leaves], 60, axis=0))
    adata.obs["truth"] = pd.Categorical(np.repeat(range(n_leaves), 60))
    scq.tl.geowave(adata, ["truth"])
    axes = scq.pl.tree(adata, scale=True)
    assert axes["heatmap"].images[0].get_array().shape == (n_leaves, 5)
    assert_legible(axes["tree"].figure)
    assert_legible(scq.pl.densities(adata).figure)


def test_the_tree_takes_the_users_axes_and_shows_reruns():
    adata = scq.datasets.simulate(400, n_populations=3)
    scq.tl.ensemble(adata, methods=["flowsom"])
    scq.tl.geowave(adata)
    assert "found" not in scq.pl.tree(adata, level="coarse")
    scq.tl.stability(adata, "geowave", n_resamples=2)
    figure, (left, right) = plt.subplots(1, 2)
    axes = scq.pl.tree(adata, level="coarse", ax=right)
    names = [text.split()[1].strip("(,") for text in texts(axes["population"])]
    assert [bar.get_width() for bar in axes["found"].patches] == scq.get.tree(adata).loc[names, "found"].tolist()
    assert set(figure.axes) == {left, *axes.values()}


def test_a_representation_is_shown_only_without_markers(optional):
    adata = clustered(400, 3, use_rep="X_rep")
    assert scq.pl.tree(adata, level="coarse")["heatmap"].images[0].get_array().shape[1] == 6

    optional("mudata")
    mdata = scq.datasets.simulate_omics(90)
    mdata.obsm["X_rep"] = adata.obsm["X_rep"][: mdata.n_obs]
    mdata.obs["truth"] = adata.obs["population"].array[: mdata.n_obs]
    scq.tl.geowave(mdata, ["truth"], use_rep="X_rep")
    for ax in (scq.pl.tree(mdata)["heatmap"], scq.pl.densities(mdata)):
        assert [label.get_text() for label in ax.get_xticklabels()] == [f"X_rep_{i}" for i in (1, 2, 3, 4)]


def test_the_tree_refuses_a_run_without_one_and_edited_leaves(run):
    with pytest.raises(scq.MissingResultError, match="holds no tree"):
        scq.pl.tree(clustered(300, 3, n_clusters=2))
    adata = run.copy()
    adata.obs["geowave_fine"] = adata.obs["geowave_fine"].where(np.arange(900) > 9)
    with pytest.raises(scq.StaleResultError, match="geowave_fine"), pytest.warns(scq.StaleResultWarning):
        scq.pl.tree(adata, key="cut")
    assert "dendrogram" in scq.pl.medians(adata)


def test_a_merge_is_framed_until_its_labels_are_edited():
    centres = np.repeat([[0, 0, 0], [0, 5, 0], [9, 0, 9]], [400, 400, 300], axis=0)
    adata = AnnData(np.random.default_rng(0).normal(centres, 0.3).astype(np.float32))
    adata.var_names = ["CD4", "CD45, bright", "CD3"]
    adata.obs["truth"] = pd.Categorical(np.repeat(list("abc"), [400, 400, 300]))
    scq.tl.geowave(adata, ["truth"])
    assert frames(scq.pl.densities(adata)) == set()

    nodes = scq.get.tree(adata)
    scq.tl.cut(adata, nodes.index[nodes["size"] == 800][0], key_added="merged")
    adata.obs["merged"] = adata.obs["merged"].cat.rename_categories(["both", "other"])
    assert frames(scq.pl.densities(adata, key="merged", groups=["other", "both"])) == {(1, 1, 1)}
    n_leaves = adata.obs.loc[adata.obs["merged"] == "both", "geowave_fine"].nunique()
    assert frames(scq.pl.tree(adata, key="merged")["heatmap"]) == {(1, 0, n_leaves - 1)}

    adata.obs["merged"] = adata.obs["merged"].where(np.arange(1100) > 0)
    ax = scq.pl.densities(adata, key="merged")
    assert [label.get_text() for label in ax.get_yticklabels()] == ["both", "other", "unlabelled"]
    assert frames(ax) == set()


def test_densities_of_an_earlier_releases_result_have_no_frames(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "_adata" / "schema_1" / "files.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    adata = read_h5ad(tmp_path / "cells.h5ad")
    ax = scq.pl.densities(adata)
    assert len(ax.get_yticks()) == adata.obs["geowave"].nunique()
    assert frames(ax) == set()


def test_a_spike_at_zero_leaves_the_positive_mode_tall():
    rng = np.random.default_rng(0)
    mixed = np.append(np.zeros(8000), rng.normal(4, 0.3, 2000))
    negative = np.append(np.zeros(9950), rng.normal(4, 0.3, 50))
    adata = AnnData(np.append(mixed, negative).astype(np.float32)[:, None])
    adata.obs["label"] = np.repeat(["mixed", "negative"], 10000)
    of_mixed, of_negative = ridges(scq.pl.densities(adata, key="label"))
    edges = scq.get.densities(adata, key="label").loc["mixed"]["left"].to_numpy()
    assert of_mixed[:2] == pytest.approx(1)
    assert of_mixed[8:].max() > 0.8
    assert edges[8:][of_mixed[8:].argmax()] == pytest.approx(4, abs=0.2)
    assert of_negative[8:].max() < 0.05


@pytest.mark.parametrize(("groups", "message"), [("pop9", "no cluster"), ([], "is empty")])
def test_densities_refuses_unknown_groups(run, groups, message):
    with pytest.raises(scq.InputError, match=message):
        scq.pl.densities(run, key="population", groups=groups)


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize(("stray", "extend"), [([40, 40], "max"), ([-40, 40], "both"), ([1, 1], "neither")])
def test_a_tiny_cluster_doesnt_wash_out_the_colours(scale, stray, extend):
    medians = np.array([[0, 3], [4, 0], stray], np.float32)
    adata = AnnData(np.repeat(medians, [500, 500, 3], axis=0))
    adata.obs["label"] = np.repeat(list("abc"), [500, 500, 3])
    image = scq.pl.markers(adata, key="label", scale=scale).images[0]
    shades = image.norm(image.get_array())
    assert np.ptp(shades[:2, 0]) > 0.7
    assert image.colorbar.extend == extend
    assert scale or np.array_equal(image.get_array(), medians)


def test_scaling_doesnt_blow_up_the_noise_on_a_rare_populations_marker():
    adata = AnnData(np.repeat(np.array([[0, 0], [4, 0.05], [2, 4]], np.float32), [500, 500, 3], axis=0))
    adata.obs["label"] = np.repeat(list("abc"), [500, 500, 3])
    scaled = scq.pl.markers(adata, key="label", scale=True).images[0].get_array()
    assert scaled[1, 1] < 0.1 < 1 <= scaled[2, 1]


@pytest.mark.parametrize("key", ["geowave", "cut", "sub"])
def test_each_population_is_one_block_of_medians_with_visible_branches(run, key, assert_legible):
    axes = scq.pl.medians(run, key=key)
    labels = [text.split()[0] for text in texts(axes["consensus"])]
    assert sorted(labels) == sorted(set(scq.get.base_clusters(run, key=key)["consensus"]))
    width = axes["dendrogram"].get_xlim()[0]
    for link in axes["dendrogram"].collections[0].get_segments():
        assert link[1, 0] - max(link[0, 0], link[3, 0]) > width / 50
    assert_legible(axes["heatmap"].figure)
