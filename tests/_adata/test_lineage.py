"""No call mixes two runs, and tables follow what users do to rows and names."""

import warnings

import anndata
import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans

import scquorum as scq

pytestmark = pytest.mark.filterwarnings("error::scquorum.ScquorumWarning")

METHODS = {"few": KMeans(5), "many": KMeans(9)}
NAMES = {"0": "T", "1": "B", "2": "NK", "3": "mono"}


def clustered(seed=0, n_cells=400):
    adata = scq.datasets.simulate(n_cells, n_populations=4, n_donors=2, donor_shift=0, rng=seed)
    scq.tl.ensemble(adata, METHODS)
    scq.tl.geowave(adata)
    return adata


@pytest.fixture(scope="module")
def analysed():
    adata = clustered()
    scq.tl.annotate(adata, NAMES)
    scq.tl.evaluate(adata, "population", ["geowave"], n_resamples=5)
    scq.tl.stability(adata, "geowave", n_resamples=2)
    return adata


@pytest.fixture
def adata(analysed):
    return analysed.copy()


def not_current(adata):
    history = scq.get.history(adata)
    return set(history.index[~history["current"]])


def subset_quietly(adata, rows):
    warnings.filterwarnings("ignore", ".*has been subset")  # until the end of the test
    return adata[rows].copy()


def swap_two_cells(adata, column):
    """Edit a column so that no cluster changes its size."""
    labels = adata.obs[column].array.copy()
    other = int(np.flatnonzero(labels != labels[0])[0])
    labels[0], labels[other] = labels[other], labels[0]
    adata.obs[column] = labels


def test_history_lists_parents_first(adata, round_trip):
    history = scq.get.history(round_trip(adata))
    assert history[["key", "kind", "made_from"]].to_numpy().tolist() == [
        ["ensemble", "ensemble", ""],
        ["geowave", "geowave", "ensemble"],
        ["cell_type", "annotate", "geowave"],
        ["evaluation", "evaluate", "geowave, population"],
        ["stability", "stability", "geowave"],
    ]
    assert history["current"].all() and history["id"].is_unique
    assert scq.get.history(scq.datasets.simulate(10)).empty


def test_running_every_cell_again_changes_nothing(adata):
    before = scq.get.history(adata)
    scq.tl.ensemble(adata, METHODS)
    scq.tl.geowave(adata)
    scq.tl.annotate(adata, NAMES)
    pd.testing.assert_frame_equal(scq.get.history(adata), before)
    assert "reproduced" in str(scq.get.stability(adata))


def test_the_order_and_the_names_of_rows_are_harmless(adata):
    shuffled = adata[np.random.default_rng(0).permutation(adata.n_obs)].copy()
    shuffled.obs.index = [f"cell {i}" for i in range(adata.n_obs)]
    assert not not_current(shuffled)
    pd.testing.assert_frame_equal(scq.get.support(shuffled), scq.get.support(adata))
    scq.tl.annotate(shuffled, NAMES)
    assert list(shuffled.obs) == list(adata.obs)


@pytest.mark.parametrize("rows", [slice(None), slice(200)])
def test_new_partitions_are_not_set_against_an_old_consensus(adata, rows):
    adata = subset_quietly(adata, rows)
    scq.tl.ensemble(adata, METHODS, mask_var=["marker0", "marker1"])
    for call in (
        scq.get.agreement,
        lambda a: scq.get.agreement(a, ["ensemble_few", "geowave"]),
        lambda a: scq.tl.evaluate(a, "population"),
    ):
        with pytest.raises(scq.StaleResultError, match=r"uns\['geowave'\].*Run `scq.tl.geowave` again"):
            call(adata)
    with pytest.warns(scq.StaleResultWarning, match="'ensemble_many' changed"):
        scq.get.support(adata)
    assert not_current(adata) == {"geowave", "cell_type", "evaluation", "stability"}
    assert list(scq.get.agreement(adata, key="ensemble")) == ["ensemble_few", "ensemble_many"]


def test_a_methods_text_does_not_vouch_for_later_labels(adata):
    scq.tl.geowave(adata, n_clusters=2)
    for call in (scq.get.stability, scq.get.frequency_range, scq.get.coclustering):
        with pytest.raises(scq.StaleResultError, match=r"'geowave' changed.*Run `scq.tl.stability` again"):
            call(adata)
    scq.tl.stability(adata, "geowave", n_resamples=2)
    assert "reproduced" in str(scq.get.stability(adata))
    with pytest.raises(scq.StaleResultError, match=r"scq\.tl\.annotate"):
        scq.get.frequency_range(adata, key="cell_type")


@pytest.mark.parametrize("rows", [slice(None), slice(200)])
@pytest.mark.parametrize("edit", ["swap", "merge", "blank", "split"])
def test_tables_do_not_describe_edited_labels(adata, edit, rows):
    adata = subset_quietly(adata, rows)
    labels = adata.obs["geowave"].astype(object)
    if edit == "swap":
        swap_two_cells(adata, "geowave")
    elif edit == "merge":
        adata.obs["geowave"] = labels.replace("3", "0")
    elif edit == "blank":
        adata.obs["geowave"] = labels.mask(labels == "3")
    else:
        adata.obs["geowave"] = ["mine", *labels[1:]]
    for table in (scq.get.support, scq.get.base_clusters):
        with pytest.raises(scq.StaleResultError, match=r"`obs\['geowave'\]` has been edited"):
            table(adata)
    assert "'geowave' edited" in scq.get.history(adata).loc["geowave", "reason"]


def test_a_consensus_of_edited_partitions_is_not_passed_off_as_the_ensembles(adata):
    swap_two_cells(adata, "ensemble_few")
    scq.tl.geowave(adata)
    with pytest.raises(scq.InputError, match="edited"):
        scq.tl.stability(adata, "geowave", n_resamples=2)


def test_a_draw_with_replacement_is_not_the_original(adata):
    drawn = adata[np.random.default_rng(0).integers(adata.n_obs, size=adata.n_obs)]
    with pytest.warns(scq.StaleResultWarning):
        scq.get.support(drawn)


@pytest.mark.parametrize("names", [["a", "b", "c", "d"], ["3", "2", "1", "0"]])
def test_tables_and_colours_follow_renamed_clusters(adata, analysed, names, round_trip):
    adata.uns["geowave_colors"] = ["#000001", "#000002", "#000003", "#000004"]
    for column in ("geowave", "stability", "population"):
        adata.rename_categories(column, names)
    adata.rename_categories("ensemble_few", list("vwxyz"))
    adata = round_trip(adata)
    new = dict(zip("0123", names, strict=True))

    assert scq.get.support(adata)["size"].to_dict() == adata.obs["geowave"].value_counts().to_dict()
    assert scq.get.colors(adata)[names[0]] == "#000001"
    fine = scq.get.support(adata, level="fine")["population"]
    assert fine[adata.obs["geowave_fine"]].tolist() == adata.obs["geowave"].tolist()
    base = scq.get.base_clusters(adata)
    assert base["consensus"].tolist() == scq.get.base_clusters(analysed)["consensus"].map(new).tolist()
    assert base.loc["few:w", "size"] == (adata.obs["ensemble_few"] == "w").sum()
    assert list(scq.get.medians(adata).index) == list(base.index)
    crossed = pd.crosstab(adata.obs["geowave"], adata.obs["population"])
    assert scq.get.confusion(adata).stack().to_dict() == crossed.stack().to_dict()
    stability = scq.get.stability(adata)
    assert stability.clusters.set_index("cluster")["size"].to_dict() == adata.obs["stability"].value_counts().to_dict()
    assert stability.clusters["jaccard"].notna().all() and list(stability.coclustering()) == names
    assert not not_current(adata)
    texts = [text.get_text() for text in scq.pl.medians(adata)["consensus"].texts]
    assert {text.split()[0] for text in texts} == set(names)


def test_a_renamed_subset_keeps_each_name_with_its_cluster(adata, analysed):
    subset = adata[adata.obs["geowave"].isin(["1", "3"])].copy()
    subset.rename_categories("geowave", ["0", "last"])
    with pytest.warns(scq.StaleResultWarning, match="subset"):
        sizes = scq.get.support(subset)["size"]
    assert list(sizes.index) == ["0 (dropped)", "0", "2", "last"]
    assert sizes.tolist() == scq.get.support(analysed)["size"].tolist()


def test_an_old_mapping_is_refused_only_where_its_names_would_move(adata):
    # Other parameters, the same clusters.
    scq.tl.geowave(adata, n_clusters=4)
    scq.tl.annotate(adata, NAMES)
    # A correction by hand.
    adata.obs.loc[adata.obs["geowave"] == "3", "geowave"] = "2"
    scq.tl.annotate(adata, NAMES, key_added="corrected")
    del adata.uns["corrected"], adata.obs["geowave"]

    # The same clusters, of which two have swapped their numbers.
    subset = adata[(adata.obs["population"] != "pop1") | (np.arange(adata.n_obs) % 2 == 0)].copy()
    scq.tl.geowave(subset, n_clusters=4)
    for mapping, options in [(NAMES, {}), (NAMES, {"key_added": "other"}), ({**NAMES, "0": "T cells"}, {})]:
        with pytest.raises(scq.StaleResultError, match="'B', 'NK' would now name other cells"):
            scq.tl.annotate(subset, mapping, **options)
    assert scq.tl.annotate(subset, NAMES, force=True, copy=True).obs["cell_type"].tolist() == [
        NAMES[label] for label in subset.obs["geowave"]
    ]
    before = subset.obs["cell_type"].tolist()
    scq.tl.annotate(subset, {**NAMES, "1": "NK", "2": "B"})
    assert subset.obs["cell_type"].tolist() == before


def test_an_old_mapping_is_refused_for_clusters_of_another_tool_too():
    adata = scq.datasets.simulate(200, n_populations=2)
    adata.obs["leiden"] = adata.obs["population"].cat.codes
    scq.tl.annotate(adata, {0: "T", 1: "B"}, key="leiden")
    adata.obs["leiden"] = 1 - adata.obs["leiden"]
    with pytest.raises(scq.StaleResultError, match="other cells"):
        scq.tl.annotate(adata, {0: "T", 1: "B"}, key="leiden")


@pytest.mark.parametrize("join", ["inner", "outer"])
@pytest.mark.parametrize("uns_merge", [None, "same", "unique", "first", "only"])
def test_cluster_numbers_of_two_runs_are_not_counted_together(adata, uns_merge, join):
    other = clustered(seed=1)
    scq.tl.annotate(other, NAMES)
    joined = anndata.concat([adata, other], join=join, uns_merge=uns_merge, index_unique="-")
    for call in (
        scq.get.frequencies,
        scq.get.marker_medians,
        lambda a: scq.get.frequencies(a[::3], key="geowave_fine"),
        lambda a: scq.get.agreement(a, ["ensemble_few", "population"]),
        lambda a: scq.tl.annotate(a, NAMES),
        lambda a: scq.tl.evaluate(a, "population", "geowave"),
        lambda a: scq.tl.ingest(other, a, key_added="new"),
    ):
        with pytest.raises(scq.StaleResultError, match="different runs"):
            call(joined)
    with pytest.raises((scq.StaleResultError, scq.MissingResultError)):
        scq.get.support(joined)
    assert not scq.get.history(joined)["current"].any()
    # Names hold across runs, and so do the numbers within either part.
    assert scq.get.frequencies(joined, key="cell_type", counts=True).to_numpy().sum() == 800
    assert scq.get.frequencies(joined[400:]).equals(scq.get.frequencies(other))

    with pytest.warns(scq.ScquorumWarning, match="is kept as"):
        scq.tl.ensemble(joined, METHODS)
        scq.tl.geowave(joined)
    assert scq.get.frequencies(joined, counts=True).to_numpy().sum() == 800


def test_numbers_that_annotation_left_are_not_counted_together():
    parts = [clustered(seed) for seed in (0, 1)]
    for part in parts:
        with pytest.warns(scq.ScquorumWarning, match="keep their own"):
            scq.tl.annotate(part, {0: "T"})
    with pytest.raises(scq.StaleResultError, match="different runs"):
        scq.get.frequencies(anndata.concat(parts, index_unique="-"), key="cell_type")


@pytest.mark.parametrize("uns_merge", [None, "same", "unique"])
def test_parts_of_one_run_and_cells_labelled_from_it_may_be_joined(adata, uns_merge):
    rejoined = anndata.concat([adata[150:], adata[:150]], uns_merge=uns_merge)
    assert scq.get.frequencies(rejoined).sort_index(axis=1).equals(scq.get.frequencies(adata))
    if uns_merge is not None:
        assert not not_current(rejoined)

    cells = scq.datasets.simulate(400, n_populations=4, n_donors=2, donor_shift=0)
    parts = [scq.tl.ingest(cells[rows].copy(), adata, copy=True) for rows in (slice(100), slice(100, 300))]
    joined = anndata.concat([adata, *parts], uns_merge=uns_merge, index_unique="-")
    assert scq.get.frequencies(joined, counts=True).to_numpy().sum() == 700


def test_rows_without_labels_may_be_added(adata):
    joined = anndata.concat([adata, scq.datasets.simulate(50)], join="outer", uns_merge="first", index_unique="-")
    assert scq.get.frequencies(joined, counts=True)["unlabelled"].sum() == 50
    with pytest.warns(scq.StaleResultWarning, match="extended"):
        assert scq.get.support(joined)["size"].sum() == 400
    with pytest.raises(scq.StaleResultError, match=r"scq\.tl\.ensemble"):
        scq.tl.geowave(joined)


def test_a_result_whose_stamp_was_deleted_is_known_by_its_digest(adata):
    adata.obsm.clear()
    assert not_current(adata) == {"stability"}  # which has lost the labels of its runs
    adata.obs.loc[adata.obs["geowave"] == "3", "geowave"] = "0"
    with pytest.raises(scq.StaleResultError, match="edited"):
        scq.get.support(adata)


def test_partitions_are_not_combined_in_a_representation_made_since(optional):
    optional("harmonypy")
    adata = scq.datasets.simulate(200, n_donors=2)
    scq.pp.harmony(adata, "sample")
    scq.tl.ensemble(adata, METHODS, use_rep="X_harmony")
    scq.pp.harmony(adata, "sample")
    scq.tl.geowave(adata)
    scq.pp.harmony(adata, "sample", theta=0.1)
    with pytest.raises(scq.StaleResultError, match=r"'X_harmony' changed.*scq\.tl\.ensemble"):
        scq.tl.geowave(adata)


def test_a_consensus_is_outdated_by_an_ensemble_of_other_methods(adata):
    scq.tl.ensemble(adata, {"other": KMeans(3)})
    assert "geowave" in not_current(adata)
    for partitions in (None, ["geowave", "ensemble_other"]):
        with pytest.raises(scq.StaleResultError, match=r"scq\.tl\.geowave"):
            scq.get.agreement(adata, partitions)


def test_deleting_columns_makes_nothing_stale_and_nothing_current(adata):
    del adata.obs["ensemble_few"]
    assert not_current(adata) == {"ensemble"}
    scq.tl.geowave(adata, ["ensemble_many"], n_clusters=2)
    del adata.obs["geowave"]
    with pytest.raises(scq.StaleResultError):
        scq.get.stability(adata)


def test_stability_tables_follow_a_renaming_of_the_assessed_labels(adata):
    adata.rename_categories("geowave", list("3210"))
    sizes = scq.get.stability(adata).clusters.set_index("cluster")["size"]
    assert sizes.to_dict() == adata.obs["geowave"].value_counts().to_dict()


def test_names_are_not_moved_to_another_consensus(adata):
    adata.obs["halves"] = (np.arange(adata.n_obs) % 4).astype(str)
    with pytest.raises(scq.StaleResultError, match="other cells"):
        scq.tl.annotate(adata, NAMES, key="halves")


def test_an_identity_depends_on_the_cells_but_not_on_their_order():
    def identity(adata):
        scq.tl.geowave(adata, ["population"], n_clusters=3)
        return scq.get.history(adata).loc["geowave", "id"]

    first, second = (scq.datasets.simulate(200, rng=seed) for seed in (0, 1))
    assert identity(first) == identity(first[::-1].copy()) != identity(second)
