"""Unsupervised feature selection."""

from collections.abc import Callable, Mapping
from functools import reduce

import numpy as np
from anndata import AnnData

from scquorum._adata import SELECTED, Data, all_or_nothing, is_mudata, modalities, orientation
from scquorum._inputs import read_values
from scquorum._pipeline import applies_as
from scquorum._rows import Rows
from scquorum._utils import InputError, check_choice, check_count, suggest


def select_features(
    data: Data,
    *,
    n_top: int | Mapping[str, int],
    score: str | Callable[[np.ndarray], np.ndarray] = "variance",
    layer: str | None = None,
    copy: bool = False,
) -> Data | None:
    """Mark the most variable features of each modality.

    Nothing is removed. :func:`join_modalities`, :func:`~scquorum.tl.ensemble`, `scanpy.pp.pca` and the estimator steps
    of :func:`~scquorum.tl.stability` read only the marked features. Run it before scaling, which makes variances equal.

    Parameters
    ----------
    data
        An AnnData or a MuData.
    n_top
        How many to select in each modality. One with fewer keeps them all. With `{modality: number}`, the modalities
        that aren't named are left as they are.
    score
        "variance", "mad" (median absolute deviation), "dispersion" (variance over mean), or a function that takes the
        matrix and returns a number for each column. The highest win, and ties go to the earlier feature.
    layer
        Score this layer instead of `X`.
    copy
        Return a changed copy.

    Returns
    -------
    `None`, or the copy. Sets `var["highly_variable"]` and `var["selection_score"]` in each modality.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(200)
    >>> scq.pp.select_features(adata, n_top=3)
    >>> int(adata.var["highly_variable"].sum())
    3
    """
    if not callable(score):
        check_choice("score", score, _SCORES)
    if copy:
        data = data.copy()
    parts = modalities(data)
    n_selected = _n_top_by_modality(data, parts, n_top)

    scores_by_modality = {name: _score_features(parts[name], score, layer) for name in n_selected}
    with all_or_nothing(data):
        for name, scores in scores_by_modality.items():
            best_first = np.argsort(-scores, kind="stable")  # NaN comes last
            is_top = np.zeros(len(scores), dtype=bool)
            is_top[best_first[: n_selected[name]]] = True
            parts[name].var[SELECTED] = is_top & ~np.isnan(scores)
            parts[name].var["selection_score"] = scores
    return data if copy else None


def _select_like(new: Data, selected: Data, **_: object) -> Data:
    for name, part in modalities(selected).items():
        if SELECTED in part.var:
            modalities(new)[name].var[SELECTED] = part.var[SELECTED]
    return new


applies_as(select_features, _select_like)


def _n_top_by_modality(data: Data, parts: Mapping[str, AnnData], n_top: int | Mapping[str, int]) -> dict[str, int]:
    wanted = dict.fromkeys(parts, n_top)
    if isinstance(n_top, Mapping) and is_mudata(data):
        wanted = dict(n_top)
    for name in wanted:
        if name not in parts:
            raise InputError(f"`n_top`: there is no modality {name!r}. {suggest(name, parts)}")
    counts = {name: check_count("n_top", count) for name, count in wanted.items()}
    if all(count > parts[name].n_vars for name, count in counts.items()):
        raise InputError(f"`n_top={n_top}` is more than there are features. {orientation(data)}")
    return counts


def _score_features(adata: AnnData, score: str | Callable[[np.ndarray], np.ndarray], layer: str | None) -> np.ndarray:
    """Return a score for each row of `var`, which is NaN for those that aren't features, such as Time."""
    features = read_values(adata, layer=layer, allow_raw=True)
    if callable(score):
        matrix = features.rows.load()
        values = np.asarray(score(matrix))
    else:
        values = _SCORES[score](features.rows)
    n_features = len(features.names)
    if values.shape != (n_features,):
        raise InputError(f"`score` must return a number for each of {n_features:,} columns, not {values.shape}.")
    scores = np.full(adata.n_vars, np.nan)
    scores[adata.var_names.get_indexer_for(features.names)] = values
    return scores


def _mean_and_variance(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    sums = rows.map(lambda block: block.sum(axis=0, dtype=float))
    mean = reduce(np.add, sums) / len(rows)
    sums_of_squares = rows.map(lambda block: ((block - mean) ** 2).sum(axis=0))
    variance = reduce(np.add, sums_of_squares) / max(1, len(rows) - 1)
    return mean, variance


def _variance(rows: Rows) -> np.ndarray:
    _, variance = _mean_and_variance(rows)
    return variance


def _median_absolute_deviation(rows: Rows) -> np.ndarray:
    values = rows.load()
    deviations = np.abs(values - np.median(values, axis=0))
    return np.median(deviations, axis=0)


def _dispersion(rows: Rows) -> np.ndarray:
    mean, variance = _mean_and_variance(rows)
    if (mean < 0).any():
        raise InputError('`score="dispersion"` is for values that are never negative. Use "variance" or "mad".')
    return variance / np.where(mean > 0, mean, np.inf)  # a feature whose mean is 0 scores 0


_SCORES = {"variance": _variance, "mad": _median_absolute_deviation, "dispersion": _dispersion}
