"""A column of labels as codes, for counting."""

from typing import Any

import numpy as np
import pandas as pd

from scquorum._adata import MAX_CLUSTERS, Data, group_codes, obs_column
from scquorum._utils import InputError, listing

#: The column for cells with no label, which are part of their sample all the same.
UNLABELLED = "unlabelled"


def label_codes(data: Data, key: str) -> tuple[np.ndarray, pd.Index]:
    """Return a code from 0 for every cell, and the names. Unused categories stay, and cells with no label come last."""
    labels = pd.Categorical(obs_column(data, key, "key"))
    labels = labels.set_categories([name for name in labels.categories if str(name) not in ("-1", "-1.0")])
    if len(labels.categories) > MAX_CLUSTERS:
        raise InputError(f"`obs[{key!r}]` has {len(labels.categories):,} distinct values. Pass a column of labels.")
    names = [str(name) for name in labels.categories]
    codes = labels.codes.astype(np.intp)
    if (codes < 0).any():
        if UNLABELLED not in names:
            names.append(UNLABELLED)
        codes[codes < 0] = names.index(UNLABELLED)
    return codes, pd.Index(names, name=key)


def sample_codes(data: Data, sample_key: str) -> tuple[np.ndarray, pd.Index]:
    """Return the code of each cell's sample, and the samples' names."""
    codes, names = group_codes(data, sample_key, "sample_key")
    return codes, pd.Index(names, name=sample_key)


def value_of_each_sample(adata: Data, name: str, samples: np.ndarray, sample_names: pd.Index) -> Any:
    """Return the one value that each sample has in an `obs` column."""
    column = obs_column(adata, name, "obs_keys")
    one_cell = np.empty(len(sample_names), np.intp)
    one_cell[samples] = np.arange(len(samples))
    levels, _ = pd.factorize(column)
    mixed = np.unique(samples[levels != levels[one_cell][samples]])
    if len(mixed):
        raise InputError(
            f"`obs[{name!r}]` has more than one value in the sample {listing(sample_names[mixed])}, but must describe "
            "whole samples. If those are a donor's several samples, pass a `sample_key` that tells them apart."
        )
    return column.array[one_cell]
