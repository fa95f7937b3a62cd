"""The ensemble and its consensus again, within chosen populations."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from scquorum._adata import (
    CONSENSUS_KINDS,
    Data,
    FieldChange,
    MaskVar,
    Result,
    RowChange,
    check_finite,
    check_ready,
    describe,
    describing_features,
    feature_params,
    features_like,
    group_codes,
    is_mudata,
    keys,
    nesting,
    obs_column,
    paths_of,
    pooling_run,
    store,
    target,
    writer_of,
)
from scquorum._pipeline import stored_methods
from scquorum._rows import Rows
from scquorum._utils import InputError, Seed, as_seed, encode, limit_threads, listing, suggest, without_unused
from scquorum.cluster import Methods, TrainSize, fit_ensemble, resolve_methods
from scquorum.consensus import Grouping, Pool, fit_consensus

from ._geowave_tables import base_cluster_names, consensus_tables
from ._refinement import check_new_key, renaming


def subcluster(
    adata: Data,
    groups: str | int | Sequence[str | int],
    *,
    key: str = "geowave",
    mask_var: MaskVar = None,
    methods: Methods = None,
    key_added: str,
    n_jobs: int | None = None,
    rng: Seed = 0,
    copy: bool = False,
) -> Data | None:
    """Run the ensemble and the default consensus again within some populations, and keep every other label.

    Among these cells alone, differences count that were slight beside those between lineages. Cells that no
    valley parts stay one cluster. To divide them all the same, :func:`cut` the result.

    Parameters
    ----------
    adata
        The data.
    groups
        One label of `obs[key]`, or several, whose cells are clustered together. A name includes those nested in it.
    key
        An `obs` column of labels, such as those of :func:`geowave`, :func:`cut` or :func:`annotate`.
    mask_var
        The markers. By default, the markers or the representation behind `key`.
    methods
        The base methods, as in :func:`ensemble`. By default those behind `key`, whose `sample_key` applies too.
    key_added
        The key in `uns` and `obs`.
    n_jobs
        The number of threads; by default every core. It doesn't change the labels.
    rng
        The seed.
    copy
        Return a changed copy instead of changing `adata`.

    Returns
    -------
    `None`, or the copy. Sets:

    `obs[key_added]`
        The labels of `key`, with "3" replaced by "3,0", "3,1" and so on, as scanpy's `restrict_to` gives. The groups
        "3" and "5" together become "3-5,0" and so on.
    `obs[key_added + "_fine"]`
        The same, with the leaves of the new tree.
    `uns[key_added]`
        The parameters, and the tree and the base clusters of the chosen cells.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(1000, n_populations=3)
    >>> scq.tl.ensemble(adata)
    >>> scq.tl.geowave(adata)
    >>> scq.tl.subcluster(adata, ["1", "2"], key_added="deeper")
    >>> adata.obs["deeper"].value_counts().to_dict()
    {'0': 510, '1-2,0': 306, '1-2,1': 184}
    """
    adata = target(adata, key_added, "subcluster", copy=copy)
    old_labels = without_unused(obs_column(adata, key, "key")).rename_categories(str)
    named, chosen = _chosen_labels(old_labels, groups, key, nesting(adata, key))
    cells = np.flatnonzero(old_labels.isin(chosen))
    own_columns = [key_added, keys.fine_column(key_added)]
    if key in own_columns:
        raise InputError(f"The result would overwrite `obs[{key!r}]`, which it is made from. Pass a new `key_added`.")
    if mask_var is not None and is_mudata(adata):
        raise InputError("A MuData is clustered by its representation. Leave out `mask_var`, or pass one modality.")
    parent = _consensus_behind(adata, key)
    if parent is not None:
        check_new_key(parent, key_added)

    ensemble = _ensemble_behind(adata, key)
    if methods is None and ensemble is not None:
        methods = stored_methods(key, ensemble, "Pass them as `methods`.")
    estimators = resolve_methods(methods, len(cells))
    sample_key = None if ensemble is None else ensemble["sample_key"]
    train_size: TrainSize = "auto" if ensemble is None else ensemble["train_size"]
    samples = None
    if sample_key is not None:
        samples = np.unique(group_codes(adata, sample_key, "sample_key")[0][cells], return_inverse=True)[1]
    seed = as_seed(rng)

    with limit_threads(n_jobs):
        earlier = feature_params(adata, key) or None
        features = features_like(adata, earlier, layer=None, use_rep=None, mask_var=mask_var)
        chosen_features = replace(features, rows=Rows(features.rows.take(cells)))
        check_finite(adata[cells], chosen_features)
        if earlier is None or not set(features.names) <= set(earlier["markers"]):
            check_ready(adata, features)
        rows = chosen_features.rows
        fitted = fit_ensemble(rows, estimators, seed, samples, train_size)
        codes, names = zip(*(encode(method.labels_) for method in fitted.values()), strict=True)
        pool = Pool.of(rows, list(codes), kinds=[type(method).__name__ for method in estimators.values()])
        markers = describing_features(adata, features)
        marker_rows = None if markers is features else Rows(markers.rows.take(cells))
        consensus = fit_consensus(rows, pool, Grouping(), seed, marker_rows)
    assert consensus.subsets is not None  # the default consensus has them

    prefix = "-".join(named) + ","
    obs = {
        column: _with_new_labels(old_labels, chosen, cells, level.labels, prefix)
        for column, level in zip(own_columns, [consensus.populations, consensus.subsets], strict=True)
    }
    tables = consensus_tables(base_cluster_names(list(fitted), names), pool, consensus, markers.names, prefix)
    if parent is not None:
        tables["parent_labels"] = renaming(parent)
    params = {
        "key": key,
        "refines_consensus": parent is not None,
        "groups": chosen,
        "prefix": prefix,
        "ensemble": {
            "methods": list(estimators),
            "estimators": {name: describe(estimator) for name, estimator in estimators.items()},
            "sample_key": sample_key,
            "train_size": train_size,
            "rng": seed,
        },
    }
    store(adata, key_added, "subcluster", params=params, features=features, inputs=[key], obs=obs, tables=tables)
    return adata if copy else None


def _chosen_labels(
    labels: pd.Categorical, groups: Any, key: str, populations: pd.DataFrame | None
) -> tuple[list[str], list[str]]:
    """Return the names in `groups`, and the labels of their cells, which for nested names include their children's."""
    named = [str(group) for group in dict.fromkeys(np.atleast_1d(np.asarray(groups, dtype=object)))]
    if not named:
        raise InputError(f"`groups` is empty. Name one or more labels of `obs[{key!r}]`.")
    paths = {} if populations is None else paths_of(populations)
    labels_of = {name: [label for label in labels.categories if name in paths.get(label, [label])] for name in named}
    unknown = [name for name in named if not labels_of[name]]
    if unknown:
        raise InputError(
            f"No cell has the label {listing(unknown)} in {key!r}. {suggest(unknown[0], labels.categories)}"
        )
    return named, list(dict.fromkeys(label for name in named for label in labels_of[name]))


def _consensus_behind(adata: Data, key: str) -> Result | None:
    """Return the consensus whose populations `obs[key]` holds, if its tables still describe them."""
    run = writer_of(adata, key)
    if run is None or run.key != key or run.kind not in CONSENSUS_KINDS:
        return None
    if run.change(key) is FieldChange.EDITED or run.row_change is not RowChange.NONE:
        return None
    return run


def _ensemble_behind(adata: Data, key: str) -> dict[str, Any] | None:
    """Return the parameters of the ensemble behind a column, or behind the clusters that it names."""
    run = writer_of(adata, key)
    if run is not None and run.kind in ("annotate", "identify"):
        run = writer_of(adata, run.lineage.inputs[0])
    if run is None or run.kind not in CONSENSUS_KINDS:
        return None
    return pooling_run(run).params["ensemble"]


def _with_new_labels(
    old: pd.Categorical, chosen: list[str], cells: np.ndarray, numbers: np.ndarray, prefix: str
) -> pd.Categorical:
    """Replace the labels of `cells`. Among the categories, the new ones stand where the first of the chosen did."""
    new_labels = [f"{prefix}{number}" for number in range(numbers.max() + 1)]
    kept = old.categories.drop(chosen)
    taken = kept.intersection(new_labels)
    if len(taken):
        raise InputError(f"Other cells have the labels {listing(taken)} already. Rename those first.")
    place = int(old.categories.get_indexer(chosen).min())
    categories = pd.Index([*kept[:place], *new_labels, *kept[place:]])
    codes = np.append(categories.get_indexer(old.categories), -1)[old.codes]
    codes[cells] = place + numbers.astype(np.intp)
    return pd.Categorical.from_codes(codes, categories)
