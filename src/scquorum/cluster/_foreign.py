"""Any object with `fit_predict`, as a base method."""

import copy
from typing import Any

import numpy as np
import pandas as pd

from scquorum._rows import Rows
from scquorum._utils import InputError, by_size, encode, global_seed, seed_estimator

from ._base import nearest_prototypes
from ._sample import Sample


class Foreign:
    """Trains a copy of another package's clusterer on a sample, and labels every cell.

    Cells outside the sample are labelled by its `predict` or, if it has none, by their nearest training cell.
    """

    def __init__(self, estimator: Any) -> None:
        # `clone` would drop the keywords that some estimators, flowsom's among them, keep outside `get_params`.
        self.estimator = copy.deepcopy(estimator)

    def fit(self, rows: Rows, sample: Sample, seed: int) -> "Foreign":
        """Train, and set `labels_`, where -1 is a cell that the estimator left unlabelled."""
        with global_seed(seed):
            seed_estimator(self.estimator, seed % 2**32)
            found = np.asarray(self.estimator.fit_predict(sample.X.copy()))  # a copy, which it may write to
        if found.shape != (len(sample.X),):
            raise InputError(
                f"`{type(self.estimator).__name__}.fit_predict` must return one label for each of {len(sample.X):,} "
                f"cells, but returned the shape {found.shape}."
            )
        self._seed = seed
        self._training_labels = found
        self._index = None if hasattr(self.estimator, "predict") else sample.index

        their_labels = found
        if len(found) < len(rows):
            their_labels = self._their_labels(rows)
        codes, _ = encode(their_labels)
        self.labels_ = by_size(codes)

        # `predict` looks up our number for each of their labels.
        numbers = pd.Series(self.labels_, index=their_labels)
        self._numbers = numbers[~numbers.index.duplicated()]
        return self

    def predict(self, rows: Rows) -> np.ndarray:
        """Label new cells. A label that no training cell had becomes -1."""
        their_labels = self._their_labels(rows)
        return self._numbers.reindex(their_labels, fill_value=-1).to_numpy()

    def _their_labels(self, rows: Rows) -> np.ndarray:
        """Label cells with the estimator's own names for its clusters."""
        if self._index is not None:
            return self._training_labels[nearest_prototypes([self._index], rows)[0]]
        labels = []
        with global_seed(self._seed):
            for chunk in rows.chunks():  # one at a time: `predict` may not be safe to call from threads
                labels.append(np.asarray(self.estimator.predict(chunk.copy())))
        return np.concatenate(labels)
