"""Unsupervised feature selection."""

from collections.abc import Callable, Mapping
from functools import reduce

import numpy as np
from anndata import AnnData

from scquorum._adata import SELECTED, Data, check_finite, is_mudata, modalities, orientation, read_features
from scquorum._rows import Rows
from scquorum._utils import InputError, check_choice, check_count, suggest


def _moments(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    mean = reduce(np.add, rows.map(lambda block: block.sum(axis=0, dtype=float))) / len(rows)
    return mean, reduce(np.add, rows.map(lambda block: ((block - mean) ** 2).sum(axis=0))) / max(1, len(rows) - 1)


def _dispersion(rows: Rows) -> np.ndarray:
    mean, variance = _moments(rows)
    if (mean < 0).any():
        raise InputError('`score="dispersion"` is for values that are never negative. Use "variance" or "mad".')
    return variance / np.where(mean > 0, mean, np.inf)


def _mad(rows: Rows) -> np.ndarray:
    values = rows.load()
    return np.median(np.abs(values - np.median(values, axis=0)), axis=0)


_SCORES = {"variance": lambda rows: _moments(rows)[1], "mad": _mad, "dispersion": _dispersion}


def _scores(adata: AnnData, score: str | Callable[[np.ndarray], np.ndarray], layer: str | None) -> np.ndarray:
    features = read_features(adata, layer=layer)
    check_finite(adata, features)
    values = np.asarray(score(features.rows.load()) if callable(score) else _SCORES[score](features.rows))
    if values.shape != (len(features.names),):
        raise InputError(
            f"`score` must return a number for each of {len(features.names):,} columns, not {values.shape}."
        )
    scores = np.full(adata.n_vars, np.nan)
    scores[adata.var_names.get_indexer_for(features.names)] = values
    return scores


def select_features(
    data: Data,
    *,
    n_top: int | Mapping[str, int],
    score: str | Callable[[np.ndarray], np.ndarray] = "variance",
    layer: str | None = None,
    copy: bool = False,
) -> Data | None:
    """Mark the most variable features of each modality.

    Nothing is removed. :func:`join_modalities`, `scanpy.pp.pca` and the estimator steps of
    :func:`~scquorum.tl.stability` read only the marked features. Run it before scaling, which makes variances equal.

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
    data = data.copy() if copy else data
    parts = modalities(data)
    wanted = dict(n_top) if isinstance(n_top, Mapping) and is_mudata(data) else dict.fromkeys(parts, n_top)
    if unknown := [name for name in wanted if name not in parts]:
        raise InputError(f"`n_top`: there is no modality {unknown[0]!r}. {suggest(unknown[0], parts)}")
    counts = {name: check_count("n_top", value) for name, value in wanted.items()}
    if all(counts[name] > parts[name].n_vars for name in counts):
        raise InputError(f"`n_top={n_top}` is more than there are features. {orientation(data)}")

    for name, scores in {name: _scores(parts[name], score, layer) for name in counts}.items():
        place = np.argsort(np.argsort(-scores, kind="stable"))  # NaN comes last
        parts[name].var[SELECTED] = (place < counts[name]) & ~np.isnan(scores)
        parts[name].var["selection_score"] = scores
    return data if copy else None
