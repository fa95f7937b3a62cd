"""Batches are aligned, biology survives, and the correction is a step like any other."""

from functools import partial

import anndata
import flowio
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.cluster import KMeans

import scquorum as scq

pytestmark = pytest.mark.filterwarnings("error::scquorum.ScquorumWarning")


def study(batch_of=lambda donor, is_treated: donor % 2, n_donors=6, **options):
    adata = scq.datasets.simulate_study(n_donors, **{"n_cells": 500, "n_populations": 5, **options})
    numbers = batch_of(adata.obs["donor"].cat.codes, adata.obs["condition"].cat.codes)
    adata.obs["batch"] = pd.Categorical("day" + pd.Series(np.asarray(numbers, int), adata.obs_names).astype(str))
    return adata


def stained(adata, seed=0, size=0.5):
    """Return a copy in which each batch has its own gain and background in each marker. The truth is a layer."""
    adata, rng = adata.copy(), np.random.default_rng(seed)
    batches = adata.obs["batch"].cat.codes.to_numpy()
    log_gains, backgrounds = rng.normal(0, size, (2, batches.max() + 1, adata.n_vars))
    adata.layers["truth"] = adata.X
    adata.X = (np.arcsinh(np.exp(log_gains)[batches] * np.sinh(adata.X)) + backgrounds[batches]).astype(np.float32)
    return adata


def gap(adata, values):
    """Return how far the batches are apart within populations, beyond what is true."""
    errors = pd.DataFrame(values - adata.layers["truth"], adata.obs_names)
    means = errors.groupby([adata.obs["population"], adata.obs["batch"]], observed=True).mean()
    return np.sqrt(means.groupby(level=0, observed=True).var().mean().mean())


def share_left(adata):
    return gap(adata, adata.X) / gap(adata, adata.layers["uncorrected"])


def effect(adata, values, population="pop1"):
    state = pd.Series(values[:, adata.var_names.get_loc("state0")], adata.obs_names)
    is_counted = adata.obs["population"] == population
    return state[is_counted].groupby(adata.obs["condition"], observed=True).mean().diff().iloc[-1]


@pytest.mark.parametrize("seed", range(3))
def test_at_most_a_fifth_of_a_staining_difference_is_left(seed):
    adata = stained(study(lambda donor, _: donor % 3, rng=seed), seed)
    measured = adata.X.copy()
    scq.pp.correct_batches(adata)
    assert share_left(adata) < 0.2
    np.testing.assert_array_equal(adata.layers["uncorrected"], measured)
    assert adata.X.dtype == np.float32
    # The units stay, and so does the order of a batch's cells.
    moves = pd.DataFrame(adata.X - measured, adata.obs_names).groupby(adata.obs["batch"], observed=True).mean()
    assert moves.mean().abs().max() < 0.1
    for rows in adata.obs.groupby("batch", observed=True).indices.values():
        assert stats.spearmanr(adata.X[rows, 0], measured[rows, 0]).statistic > 0.99999


def test_the_stored_knots_give_the_values():
    adata = stained(study())
    scq.pp.correct_batches(adata)
    rows = (adata.obs["batch"] == "day1").to_numpy()
    knots = adata.uns["batch_correction"]["knots"].query("batch == 'day1' and marker == 'marker2'")
    measured = adata.layers["uncorrected"][rows, 2]
    shifts = np.interp(measured, knots["measured"], knots["corrected"] - knots["measured"])
    np.testing.assert_allclose(adata.X[rows, 2], measured + shifts, atol=1e-5)


def test_one_batch_stays_and_no_effect_barely_moves():
    alone = study(lambda donor, _: 0 * donor)
    scq.pp.correct_batches(alone)
    np.testing.assert_array_equal(alone.X, alone.layers["uncorrected"])

    # Donors differ, so two groups of them do by chance.
    moves = []
    for seed in range(3):
        adata = scq.datasets.simulate(4000, n_donors=8, donor_shift=0.3, rng=seed)
        adata.obs["batch"] = adata.obs["sample"].cat.codes % 2
        both = [scq.pp.correct_batches(adata, sample_key=key, copy=True) for key in ("sample", None)]
        moves.append([np.abs(own.X - adata.X).mean() for own in both])
    with_samples, without = np.mean(moves, axis=0)
    assert with_samples < 0.7 * without < 0.1


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_a_population_of_one_batch_is_not_forced_into_another(share):
    adata = study()
    adata.X[:, -1] = np.random.default_rng(0).normal(0, 0.4, adata.n_obs)
    in_batch = np.flatnonzero(adata.obs["batch"] == "day0")
    blasts = np.random.default_rng(0).choice(in_batch, int(share * len(in_batch)), replace=False)
    adata.X[blasts] = adata.X[np.resize(np.flatnonzero(adata.obs["population"] == "pop0"), len(blasts))]
    adata.X[blasts, -1] += 3
    adata = stained(adata, size=0.2)
    scq.pp.correct_batches(adata)
    assert adata.X[blasts, -1].mean() - np.delete(adata.X[:, -1], blasts).mean() == pytest.approx(3, rel=0.2)


@pytest.mark.parametrize("seed", range(4))
def test_a_sorted_batch_keeps_its_positive_marker(seed):
    adata = study(lambda donor, _: donor % 3, rng=seed)
    is_positive = adata.to_df().groupby(adata.obs["population"], observed=True).median() > 2
    marker = (is_positive.mean() - 0.5).abs().idxmin()
    adata = stained(adata[(adata.obs["batch"] != "day0") | (adata.to_df()[marker] > 2)], size=0.3)
    scq.pp.correct_batches(adata)
    assert share_left(adata) < 0.25


@pytest.mark.parametrize("keep", [None, "condition"])
def test_an_effect_in_all_cells_survives_unequal_batches(keep):
    shifts = {f"pop{number}": 1 for number in range(5)}
    adata = study(lambda donor, is_treated: (donor < 1) ^ is_treated, shifts=shifts)
    del adata.obs["donor"]
    adata.layers["truth"] = adata.X.copy()
    adata.X[adata.obs["batch"] == "day1"] += 0.8
    blind = scq.pp.correct_batches(adata, keep=[], copy=True)
    scq.pp.correct_batches(adata, keep=keep)
    true = effect(adata, adata.layers["truth"])
    assert effect(adata, adata.X) / true == pytest.approx(1, abs=0.15)
    assert effect(blind, blind.X) / true < 0.75
    assert list(adata.uns["batch_correction"]["params"]["keep"]) == ["condition"]


@pytest.mark.parametrize("options", [{"mask_var": "state0"}, {"keep": "population"}, {"keep": ["condition", "age"]}])
def test_a_shift_is_removed_under_other_options(options):
    adata = study()
    adata.obs["age"] = np.array([31.5, 52, 47, 28, 66, 40])[adata.obs["donor"].cat.codes]
    adata.layers["truth"] = adata.X.copy()
    adata.X[adata.obs["batch"] == "day1", -3] += 1
    scq.pp.correct_batches(adata, **options)
    moves = (adata.to_df() - adata.layers["truth"])["state0"].groupby(adata.obs["batch"], observed=True).mean()
    assert np.ptp(moves) < 0.2


def test_a_joined_object_is_still_known_as_corrected():
    adata = stained(study(lambda _, is_treated: is_treated))
    scq.pp.correct_batches(adata)
    joined = anndata.concat([adata[::2], adata[1::2]])
    assert list(scq.get.batches(joined)) == ["before", "after"]
    with pytest.raises(scq.InputError, match="coincides with the batches"):
        scq.tl.differential_abundance(joined, "condition", key="population")


def test_a_correction_that_changed_nothing_can_be_undone():
    adata = study(lambda donor, _: 0 * donor)
    scq.pp.correct_batches(adata)
    adata.X = adata.layers.pop("uncorrected")
    scq.pp.correct_batches(adata, "donor")
    assert adata.uns["batch_correction"]["params"]["batch_key"] == "donor"


def test_a_change_in_frequency_survives():
    adata = stained(study(fold_changes={"pop3": 3}))
    scq.pp.correct_batches(adata)
    scq.tl.ensemble(adata)
    scq.tl.geowave(adata)
    cluster = adata.obs["geowave"][adata.obs["population"] == "pop3"].mode()[0]
    found, true = (
        pd.crosstab(adata.obs["condition"], adata.obs[key], normalize="index")[name].diff().iloc[-1]
        for key, name in [("geowave", cluster), ("population", "pop3")]
    )
    assert found / true == pytest.approx(1, abs=0.05)


def test_anchors_tell_staining_from_a_difference_between_the_batches_donors():
    # Only donor 0 is in both batches, and all the others of the second have more state0.
    adata = study(lambda donor, is_treated: np.where(donor == 0, is_treated, donor % 2))
    adata.X[((adata.obs["batch"] == "day1") & (adata.obs["donor"] != "donor0")).to_numpy(), -3] += 1.5
    adata = stained(adata, size=0.3)
    blind = scq.pp.correct_batches(adata, keep=[], copy=True)
    scq.pp.correct_batches(adata, anchors=["donor0_control", "donor0_treated"])
    assert share_left(adata) < 0.25 < 0.5 < share_left(blind)


def test_cells_without_counts_keep_none():
    adata = study()
    adata.X = (adata.X - 0.4).clip(0)
    adata.X[adata.obs["batch"] == "day1"] *= 1.3
    scq.pp.correct_batches(adata)
    np.testing.assert_array_equal(adata.X[:, :10] == 0, adata.layers["uncorrected"][:, :10] == 0)
    assert adata.X[:, :10].min() == 0


def test_storage_threads_and_other_channels_change_nothing():
    adata = stained(study())
    adata = anndata.concat([adata, adata[:, :1].copy()], axis=1, merge="first", index_unique="-")
    adata.var_names = [*adata.var_names[:-1], "Time"]
    adata.var = adata.var[[]]
    adata.X[:, -1] = np.arange(adata.n_obs)
    as_sparse, view = adata.copy(), adata[:]
    as_sparse.X = sparse.csr_matrix(adata.X)
    before = adata.X.copy()
    scq.pp.correct_batches(as_sparse, n_jobs=1)
    scq.pp.correct_batches(view)
    np.testing.assert_array_equal(view.X, as_sparse.X)
    np.testing.assert_array_equal(view.X[:, -1], before[:, -1])
    np.testing.assert_array_equal(view.layers["uncorrected"], before)
    np.testing.assert_array_equal(adata.X, before)


def relabel(rows, value):
    def change(adata):
        adata.obs["batch"] = adata.obs["batch"].astype(object)
        adata.obs.loc[adata.obs_names[rows], "batch"] = value

    return change


def unmeasure(adata):
    adata.X[adata.obs["batch"] == "day1", 2] = 0


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (relabel(slice(3), np.nan), {}, "batch"),
        (relabel(slice(300), " "), {}, "empty for some cells"),
        (relabel(slice(300), "Day0"), {}, "Day0"),
        (relabel(slice(7), "day9"), {}, "'day9' has under 100 cells"),
        (scq.pp.correct_batches, {}, "corrected already"),
        (lambda adata: adata.layers.update(uncorrected=adata.X + 1), {}, "rename it"),
        (unmeasure, {}, "'marker2' has one value in all cells of the batch 'day1'"),
        (None, {"batch_key": "day"}, "no column 'day'"),
        (None, {"keep": "donor"}, "'donor' coincides with the batches"),
        (None, {"anchors": "donor0_control"}, "'day1' has no anchor"),
        (None, {"anchors": ["donor0_contrl"]}, "donor0_control"),
        (None, {"reference": study()}, "hasn't been corrected"),
    ],
)
def test_bad_input_changes_nothing(change, options, message):
    adata = study()
    if change:
        change(adata)
    before = adata.copy()
    with pytest.raises((scq.InputError, scq.MissingResultError), match=message):
        scq.pp.correct_batches(adata, **options)
    np.testing.assert_array_equal(adata.X, before.X)
    assert (set(adata.uns), set(adata.layers)) == (set(before.uns), set(before.layers))


def test_it_can_be_undone_and_outdates_earlier_results(round_trip):
    adata = stained(study())
    scq.tl.ensemble(adata)
    scq.pp.correct_batches(adata)
    assert scq.get.history(adata)["current"].to_dict() == {"batch_correction": True, "ensemble": False}
    back = round_trip(adata)
    with pytest.raises(scq.InputError, match="corrected already"):
        scq.pp.correct_batches(back)
    back.X = back.layers.pop("uncorrected")
    assert scq.get.history(back)["current"].to_dict() == {"batch_correction": False, "ensemble": True}
    scq.pp.correct_batches(back)
    np.testing.assert_array_equal(back.X, adata.X)


@pytest.mark.parametrize("test", [scq.tl.differential_abundance, scq.tl.differential_state])
def test_tests_allow_for_the_batch_or_refuse(test):
    adata = stained(study(lambda donor, is_treated: (donor < 2) ^ is_treated))
    scq.pp.correct_batches(adata)
    named = adata.copy()
    del named.uns["batch_correction"]
    test(adata, "condition", key="population", key_added="tests")
    test(named, "condition", key="population", key_added="tests", covariates="batch")
    pd.testing.assert_frame_equal(adata.uns["tests"]["tests"], named.uns["tests"]["tests"])
    assert list(adata.uns["tests"]["params"]["covariates"]) == ["batch"]

    confounded = stained(study(lambda _, is_treated: is_treated))
    scq.pp.correct_batches(confounded)
    with pytest.raises(scq.InputError, match="'condition' coincides with the batches"):
        test(confounded, "condition", key="population")


def test_pairs_within_batches_are_tested_as_before():
    adata = stained(study(shifts={"pop1": 1}))
    scq.pp.correct_batches(adata)
    scq.tl.differential_state(adata, "condition", pair_key="donor", key="population")
    found = scq.get.differential(adata, key="state").query("q < 0.01")
    assert found[["population", "marker"]].to_numpy().tolist() == [["pop1", "state0"]]


@pytest.fixture(scope="module")
def clustered():
    adata = stained(study(n_cells=300), size=0.8)
    scq.pp.correct_batches(adata)
    scq.tl.ensemble(adata, methods={"few": KMeans(5), "many": KMeans(12)})
    scq.tl.geowave(adata)
    return adata


@pytest.mark.parametrize("options", [{}, {"compare": "assign"}, {"unit_key": "donor"}])
def test_reruns_refit_it_or_freeze_it(clustered, options):
    adata = clustered.copy()
    scq.tl.stability(adata, "geowave", n_resamples=2, freeze_through="correct_batches", **options)
    result = scq.get.stability(adata)
    assert result.design["ari_stored"] == 1
    assert (result.summary()["mean"] > 0.9).tolist() == [True, True]
    assert "Refit in every run: the batch correction, " in str(result)
    np.testing.assert_array_equal(adata.X, clustered.X)


def test_a_rerun_learns_from_the_resample(clustered):
    from scquorum._results import Correction, Resample
    from scquorum.stability import Notes

    rows = np.flatnonzero(clustered.obs["donor"].isin(["donor0", "donor1", "donor2"]))
    part, fresh = clustered[rows].copy(), clustered[rows].copy()
    Correction.load(clustered, "batch_correction").detached().rerun(Resample(part, rows, 1, Notes()))
    fresh.X = fresh.layers.pop("uncorrected")
    scq.pp.correct_batches(fresh, rng=1)
    as_stored = np.abs(clustered.X[rows] - fresh.X)[:, -3:].mean()
    assert np.abs(part.X - fresh.X)[:, -3:].mean() < as_stored / 2


def test_a_pipeline_repeats_it_from_the_measured_values_or_says_that_it_did_not(clustered):
    adata, seen = clustered.copy(), []
    steps = [("look", lambda cells: seen.append(cells.X.copy())), ("correct", partial(scq.pp.correct_batches))]
    scq.tl.stability(adata, [*steps, ("k", KMeans(5, n_init=5))], n_resamples=2, n_jobs=1)
    np.testing.assert_array_equal(seen[0], adata.layers["uncorrected"])
    scq.tl.stability(adata, [steps[1], ("k", KMeans(5, n_init=5))], n_resamples=2, compare="assign")
    assert scq.get.stability(adata).summary()["mean"].item() > 0.9

    scq.tl.stability(adata, KMeans(5), n_resamples=2)
    assert "not refit, nor was uns['batch_correction']" in str(scq.get.stability(adata))


def test_a_later_batch_gets_the_scale_of_a_reference(tmp_path):
    whole = stained(study(lambda donor, _: donor % 3), size=0.9)
    is_later = whole.obs["batch"] == "day2"
    reference, later = whole[~is_later].copy(), whole[is_later].copy()
    known = reference[::3].copy()
    with pytest.warns(scq.ScquorumWarning, match="unlike the reference"):
        scq.tl.ingest(later, reference, key="population", key_added="label", copy=True)
    scq.pp.correct_batches(reference)

    later.write_h5ad(tmp_path / "later.h5ad")
    backed = anndata.read_h5ad(tmp_path / "later.h5ad", backed="r")
    scq.tl.ingest(backed, reference, key="population", key_added="label")
    assert (backed.obs["label"] == later.obs["population"]).mean() > 0.99
    assert backed.obs["label_novel"].mean() < 0.05

    scq.pp.correct_batches(known, reference=reference)
    np.testing.assert_array_equal(known.X, reference.X[::3])
    later.obs["run"] = "day0"  # a name that recurs, for other samples
    scq.pp.correct_batches(later, "run", reference=reference)
    assert share_left(anndata.concat([reference, later])) < 0.2
    scq.tl.ingest(later, reference, key="population", key_added="label")
    assert later.obs["label_novel"].mean() < 0.05


@pytest.mark.parametrize("transform", [partial(scq.pp.arcsinh, cofactor=150), scq.pp.logicle])
def test_files_get_measured_or_corrected_values(tmp_path, transform):
    rng = np.random.default_rng(0)
    for name, gain in [("a", 1), ("b", 2.5)]:
        true = gain * (8000 * (rng.random((2000, 2)) < 0.4) * rng.lognormal(0, 0.3, (2000, 2)))
        values = np.c_[rng.normal(true, 60) @ [[1, 0.1], [0, 1]], np.arange(2000)]
        keywords = {"spillover": "2,FITC-A,PE-A,1,0.1,0,1"}
        with (tmp_path / f"{name}.fcs").open("wb") as file:
            flowio.create_fcs(file, values.ravel(), ["FITC-A", "PE-A", "Time"], ["CD3", "CD4", ""], keywords)
    adata = scq.io.read_fcs(tmp_path)
    raw = adata.X.copy()
    scq.pp.compensate(adata)
    transform(adata)
    with pytest.raises(scq.InputError, match="correct_batches`, and its layer"):
        scq.io.write_fcs(adata, tmp_path / "none", corrected=True)
    scq.pp.correct_batches(adata, "sample")
    scq.tl.ensemble(adata, layer="uncorrected", methods={"a": KMeans(2)})

    measured = scq.io.read_fcs(scq.io.write_fcs(adata, tmp_path / "measured", keys="sample"))
    np.testing.assert_array_equal(measured.X[:, :3], raw)
    back = scq.io.read_fcs(scq.io.write_fcs(adata[::2], tmp_path / "corrected", corrected=True))
    transform(back)
    np.testing.assert_allclose(back.X, adata.X[::2], atol=1e-4)

    adata.var = adata.var.drop(columns=[name for name in adata.var if "transform" in name])
    with pytest.raises(scq.InputError, match="can't be taken back"):
        scq.io.write_fcs(adata, tmp_path / "unknown", corrected=True)
    assert not list((tmp_path / "unknown").iterdir())


def test_distances_are_earth_movers_and_are_shown(clustered, assert_legible):
    table = scq.get.batches(clustered)
    is_first = (clustered.obs["batch"] == "day0").to_numpy()
    for stage, X in [("before", clustered.layers["uncorrected"]), ("after", clustered.X)]:
        expected = [stats.wasserstein_distance(values[is_first], values[~is_first]) for values in X.T]
        np.testing.assert_allclose(table[stage], expected, atol=0.01)
    axes = scq.pl.batches(clustered)
    assert [text.get_text() for text in axes["state0"].texts] == [
        f"{k}: {v:.2g}" for k, v in table.loc["state0"].items()
    ]
    assert len(axes["state0"].lines) == 4
    assert_legible(axes["state0"].figure)
    assert len(scq.pl.batches(study())["state0"].lines) == 2
