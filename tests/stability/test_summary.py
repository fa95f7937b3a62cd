import numpy as np
import pandas as pd
import pytest

from scquorum.stability import FAILED, REFIT, Bootstrap, Draws, FeatureTables, Notes, Run, null_row, summarise

HALVES = [0, 0, 0, 1, 1, 1]
LUMPED = [0] * 6


def run(labels=HALVES, selected=None):
    notes = Notes()
    if selected is not None:
        notes.select("", list(selected), 5)
    return Run(np.array(labels, np.int16), len(labels), notes)


def failed():
    return Run(np.full(6, FAILED, np.int16), 6, Notes(), failed_step="cluster", error="no")


def summary_of(runs, reference=HALVES, draws=None, frozen=None):
    arms = {REFIT: runs}
    if frozen is not None:
        arms["frozen:select"] = frozen
    return summarise(run(reference), arms, draws, FeatureTables({"": pd.Index(list("abcde"))}), ["ari"], 2)


def test_selection_is_judged_among_all_candidates_and_the_runs_that_succeeded():
    tables, _, _ = summary_of([run(selected="ab"), failed(), run(selected="ac"), run(selected="ab")])
    assert tables["features"]["feature"].tolist() == ["a", "b", "c"]
    assert tables["features"]["frequency"].tolist() == pytest.approx([1, 2 / 3, 1 / 3])
    # Kuncheva's index: the pairs share 1, 2 and 1 features of 2, and would share 2 * 2 / 5 by chance.
    assert tables["selection"]["nogueira"].item() == pytest.approx((4 / 3 - 0.8) / (2 - 0.8))


@pytest.mark.parametrize(("selected", "expected"), [(["a"], list("abcde")), (["PC1"], [])])
def test_a_run_that_dropped_nothing_used_all_features_unless_derived_ones_are_selected(selected, expected):
    tables, _, _ = summary_of([run(selected=selected), run()])
    assert tables["selected"].query("run == 1")["feature"].tolist() == expected


def test_the_score_is_that_of_the_refit_arm():
    split = [0, 0, 2, 1, 1, 1]
    _, _, score = summary_of([run(), run(split)], frozen=[run(), run()])
    assert score.tolist() == [0.75, 0.75, 0.5, 1, 1, 1]


@pytest.mark.parametrize(("reference", "labels"), [(LUMPED, HALVES), (HALVES, LUMPED)])
def test_one_cluster_is_not_scored(reference, labels):
    tables, _, score = summary_of([run(labels), run(labels)], reference)
    assert np.isnan(score).all()
    assert tables["jaccard"].empty


def test_a_unit_that_is_drawn_twice_is_shared_once():
    draws = Draws(Bootstrap(), 0, np.arange(6), np.zeros(6, int), np.ones(6, bool))
    tables, _, _ = summary_of([run() for _ in range(4)], draws=draws)
    drawn = [set(np.flatnonzero(draws.of_units(number))) for number in range(4)]
    expected = [len(drawn[pair.run_a] & drawn[pair.run_b]) for pair in tables["pairs"].itertuples()]
    assert tables["pairs"]["n_shared_units"].tolist() == expected


def test_a_null_set_counts_failures_apart_from_runs_with_one_cluster():
    row = null_row([run(), run(), failed(), run(LUMPED), run(LUMPED)], 2)
    assert row == {"mean": pytest.approx(1 / 6), "n_comparisons": 5, "n_one_cluster": 2, "n_failed": 1, "error": "no"}
