import random
import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from tqdm import tqdm

import scquorum as scq
from scquorum import _utils as utils


@pytest.mark.parametrize(
    "labels",
    [
        [7, 3, -1, 7],
        [7.0, 3.0, np.nan, 7.0],
        np.array([7, 3, -1, 7], np.float16),
        ["b", "a", None, "b"],
        ["7", "3", "-1", "7"],
        pd.array([7, 3, None, 7], "Int64"),
        pd.Categorical(["b", "a", None, "b"], ["unused", "a", "b"]),
    ],
)
def test_labels_of_any_type_get_the_same_codes(labels):
    codes, names = utils.encode(labels)
    assert (codes.tolist(), len(names)) == ([1, 0, -1, 1], 2)


def test_numbering_by_size_ignores_the_old_names():
    rng = np.random.default_rng(0)
    for _ in range(50):
        codes = rng.integers(-1, 6, 20)
        numbered = utils.by_size(codes)
        assert np.array_equal(numbered, utils.by_size(utils.relabel(codes, rng.permutation(6))))
        assert np.array_equal(numbered < 0, codes < 0)
        assert (np.diff(utils.count(numbered)) <= 0).all()


def test_codes_do_not_overflow():
    assert np.array_equal(utils.encode(np.arange(40_000))[0], np.arange(40_000))


def test_small_groups_give_all_and_the_others_share_the_rest():
    groups = np.repeat([0, 1, 2], [5000, 10, 900])
    drawn = utils.balanced_sample(len(groups), 410, 0, groups)
    assert np.bincount(groups[drawn]).tolist() == [200, 10, 200]
    assert (np.diff(drawn) > 0).all()


@pytest.mark.parametrize("rng", [-1, 1.5, True, "0", 2**63])
def test_bad_seeds_are_refused(rng):
    with pytest.raises(scq.InputError, match="`rng`"):
        utils.as_seed(rng)


def test_derived_seeds_differ_by_root_and_key():
    assert len({utils.derive_seed(root, key) for root in (0, 1) for key in ("a", "b", 0, 1)}) == 8


def test_only_unset_seeds_are_filled_in():
    pipeline = utils.seed_estimator(make_pipeline(PCA(random_state=3), KMeans()), 9)
    assert [step.random_state for step in pipeline] == [3, 9]


def test_global_state_comes_back_after_an_error():
    before = random.getstate()
    with pytest.raises(ZeroDivisionError), utils.global_seed(1):
        random.random() / 0
    assert random.getstate() == before


def test_threads_really_overlap_and_keep_the_order():
    barrier = threading.Barrier(2, timeout=60)
    with utils.limit_threads(2):
        assert utils.thread_map(lambda item: (barrier.wait(), item, utils.n_threads())[1:], "ab") == [
            ("a", 1),
            ("b", 1),
        ]


def test_warnings_point_at_the_caller():
    with pytest.warns(scq.ScquorumWarning) as caught:
        utils.warn("careful")
    assert caught[0].filename == __file__


def test_a_missing_extra_says_how_to_install_it():
    with pytest.raises(ImportError, match=r"scquorum\[some\]"):
        utils.require("no_such_package", "some")


@pytest.mark.parametrize(("shown", "is_slow"), [(True, True), (False, True), (True, False)])
def test_bars_show_on_slow_work_unless_silenced(shown, is_slow, monkeypatch, capsys):
    def bar(*args, delay, **options):
        return tqdm(*args, delay=0 if is_slow else 600 * delay, **options)

    monkeypatch.setattr("scquorum._utils._progress.tqdm", bar)
    monkeypatch.setattr(scq.settings, "progress", shown)
    scq.tl.ensemble(scq.datasets.simulate(100), ["spade"])
    assert bool(capsys.readouterr().err) == (shown and is_slow)


def test_the_training_bar_moves_as_methods_finish(monkeypatch):
    reached, seen = {}, []

    def bar(items, desc, **options):
        for reached[desc], item in enumerate(items):
            yield item

    class Watched(scq.cluster.SPADE):
        def _train(self, sample, seed):
            seen.append(reached["Training"])
            return super()._train(sample, seed)

    monkeypatch.setattr("scquorum._utils._progress.tqdm", bar)
    scq.tl.ensemble(scq.datasets.simulate(100), {name: Watched() for name in "abc"}, n_jobs=1)
    assert seen == [0, 1, 2]
