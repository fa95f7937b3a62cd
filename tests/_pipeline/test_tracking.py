"""Labels stay with their rows, whatever the rows are called."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from sklearn.metrics import adjusted_rand_score

import scquorum as scq
from scquorum.stability import Bootstrap, Subsample

pytestmark = pytest.mark.filterwarnings("ignore::scquorum.ScquorumWarning")

N = 60
NAMES = {
    "in order": np.arange(N).astype(str),
    "shuffled": np.random.default_rng(0).permutation(N).astype(str),
    "text": np.array([f"cell{i}" for i in np.random.default_rng(0).permutation(N)]),
}


def gate(adata):
    return adata.X[:, 0] > 1.9


def order(adata):
    """Sort as numbers would be, whatever the names."""
    return sorted(range(adata.n_obs), key=lambda row: (len(adata.obs_names[row]), adata.obs_names[row]))


def sort(adata):
    return adata[order(adata)].copy()


def sort_in_place(adata):
    adata._inplace_subset_obs(order(adata))


def renumber(adata):
    return AnnData(adata.X)


def gate_a_sorted_copy(adata):
    return pd.Series(gate(sort(adata)), list(sort(adata).obs_names))


def gate_a_new_object(adata):
    return pd.Series(gate(adata), renumber(adata).obs_names)


PIPELINES = {
    "sort": [sort, gate],
    "sort in place": [sort_in_place, gate],
    "sort a table": [lambda a: a.to_df().iloc[order(a)], gate],
    "reverse, then sort": [lambda a: a[::-1], sort, gate],
    "renumber": [renumber, gate],
    "renumber, reverse, sort": [renumber, lambda a: a[::-1], sort, gate],
    "reverse, then renumber": [lambda a: a[::-1], renumber, gate],
    "labels of a sorted copy": [gate_a_sorted_copy],
    "labels of a new object": [gate_a_new_object],
}


def cells(names):
    adata = scq.datasets.simulate(N, n_markers=3, n_populations=4, spread=1)
    adata.obs_names = NAMES[names]
    return adata


def named(functions):
    return [(f"step{i}", function) for i, function in enumerate(functions)]


@pytest.mark.parametrize("resampler", [Subsample(0.8), Subsample(1.0), Bootstrap()])
@pytest.mark.parametrize("names", NAMES)
@pytest.mark.parametrize("pipeline", PIPELINES)
def test_labels_stay_with_their_rows(pipeline, names, resampler):
    adata = cells(names)
    scq.tl.stability(adata, named(PIPELINES[pipeline]), n_resamples=2, resampler=resampler)
    assert not scq.get.stability(adata).runs["failed"].any()
    for codes in [adata.obs["stability"].cat.codes.to_numpy(), *adata.obsm["stability_labels"].T]:
        assert adjusted_rand_score(gate(adata)[codes >= 0], codes[codes >= 0]) == 1


@pytest.mark.parametrize("names", NAMES)
@pytest.mark.parametrize("rows", [slice(None, None, -1), slice(10, None)])
def test_a_step_that_moves_rows_and_discards_their_names_is_refused(rows, names):
    steps = named([lambda a: AnnData(a.X[rows]), gate])
    with pytest.raises(scq.InputError, match="must keep their names"):
        scq.tl.stability(cells(names), steps, n_resamples=2, resampler=Subsample(1.0))


def test_a_step_may_keep_just_the_first_numbered_rows():
    adata = cells("in order")
    scq.tl.stability(adata, named([lambda a: a[:40], gate]), n_resamples=2)
    assert adata.obs["stability"].notna().tolist() == [True] * 40 + [False] * 20


@pytest.mark.parametrize("names", NAMES)
@pytest.mark.parametrize("step", [lambda a: a.X[::-1], lambda a: a.to_df()[::-1].reset_index(drop=True).iloc[:, :2]])
def test_a_matrix_whose_rows_have_moved_is_refused(step, names):
    with pytest.raises(scq.InputError, match="must keep their names"):
        scq.tl.stability(cells(names), named([step, gate]), n_resamples=2)
