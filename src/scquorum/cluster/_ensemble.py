"""Several base methods, run on the same cells."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any, Literal, TypeAlias

import numpy as np
from sklearn.base import clone

from scquorum._rows import NeighborIndex, Rows, dask_client
from scquorum._utils import InputError, as_seed, check_count, derive_seed, progress, require, suggest

from ._base import PrototypeClusterer, nearest_prototypes
from ._flowsom import FlowSOM
from ._foreign import Foreign
from ._parc import PARC
from ._phate import PhateKMeans
from ._phenograph import PhenoGraph
from ._sample import Sample, unusualness
from ._spade import SPADE

Methods: TypeAlias = str | Sequence[Any] | Mapping[str, Any] | None
TrainSize: TypeAlias = int | Literal["auto"] | None

NAMED: dict[str, Callable[[], PrototypeClusterer]] = {
    "flowsom": FlowSOM,
    "phenograph": PhenoGraph,
    "parc": PARC,
    "spade": SPADE,
    "phate": PhateKMeans,
}
PAPER = ("flowsom", "phenograph", "parc", "spade", "phate")
_FOREIGN_TRAIN_SIZE = 50_000


def default_methods(n_cells: int) -> dict[str, Any]:
    """Return the default ensemble. It over-clusters, because a consensus can merge clusters but can't split them."""
    k = min(40, max(4, n_cells // 20))  # a cluster of one cell is at distance 0 from it, and wins its vote
    return {
        "flowsom": FlowSOM(k, train_size=20_000),
        "phenograph": PhenoGraph(),
        "parc": PARC(),
        "spade": SPADE(k, linkage="ward"),
    }


def resolve_methods(methods: Methods, n_cells: int) -> dict[str, Any]:
    """Return an unfitted estimator for each method's name."""
    if methods is None:
        return default_methods(n_cells)
    if isinstance(methods, str):
        methods = PAPER if methods == "paper" else [methods]
    elif hasattr(methods, "fit_predict"):
        methods = [methods]
    if isinstance(methods, Mapping):
        pairs = list(methods.items())
    else:
        pairs = [item if isinstance(item, tuple) else (_name_of(item), item) for item in methods]
    resolved = {name: _estimator_of(method) for name, method in pairs}
    if not pairs or len(resolved) < len(pairs):
        raise InputError("`methods` must hold one or more methods, each named once. Pass `{name: estimator}`.")
    for name in resolved:
        if not isinstance(name, str) or not name or "/" in name:
            raise InputError(f"A method's name must be text without '/', which h5ad can't store, not {name!r}.")
    return resolved


def _name_of(method: Any) -> str:
    return (method if isinstance(method, str) else type(method).__name__).lower()


def _estimator_of(method: Any) -> Any:
    if isinstance(method, str):
        if method.lower() not in NAMED:
            raise InputError(f"There is no method {method!r}. {suggest(method, NAMED)}")
        method = NAMED[method.lower()]()
    if isinstance(method, type) or not hasattr(method, "fit_predict"):
        raise InputError(
            f"A method must be a name or an object with `fit_predict`, such as `KMeans(20)`, not {method!r}."
        )
    if isinstance(method, PhateKMeans):
        require("phate", "phate")
    return method


def _train(estimator: PrototypeClusterer, sample: Sample, seed: int) -> tuple[Any, NeighborIndex | None, np.ndarray]:
    """Return the trained estimator, its prototypes (`None` for the sample's own cells) and their labels."""
    index, labels = estimator._train(sample, seed)
    return estimator, None if sample.owns(index) else index, labels


def _train_all(
    jobs: list[tuple[PrototypeClusterer, Sample, int]],
) -> list[tuple[Any, NeighborIndex | None, np.ndarray]]:
    if (client := dask_client()) is None:
        return [_train(*job) for job in progress(jobs, "Training")]
    for estimator, sample, _ in jobs:  # search here, once, before each worker gets its own copy of the sample
        if isinstance(estimator, PhenoGraph | PARC):
            sample.neighbors(check_count("n_neighbors", estimator.n_neighbors))
    scattered = (client.scatter([sample], hash=False)[0] for _, sample, _ in jobs)
    tasks = [
        client.submit(_train, job[0], sample, job[2], pure=False) for job, sample in zip(jobs, scattered, strict=True)
    ]
    return client.gather(tasks)


def fit_ensemble(
    rows: Rows, estimators: Mapping[str, Any], seed: int, groups: np.ndarray | None, train_size: TrainSize
) -> dict[str, PrototypeClusterer | Foreign]:
    """Fit a copy of each estimator. Those that train on the same sample share its neighbour search."""
    scores = cache(partial(unusualness, rows))

    @cache
    def draw(size: int, sample_seed: int) -> Sample:
        return Sample(rows, size, sample_seed, groups, scores(sample_seed) if size < len(rows) else None)

    def sample_for(estimator: Any, sample_seed: int) -> Sample:
        own = estimator.train_size if isinstance(estimator, PrototypeClusterer) else _FOREIGN_TRAIN_SIZE
        size = own if isinstance(train_size, str) and train_size == "auto" else train_size
        return draw(len(rows) if size is None else min(check_count("train_size", size), len(rows)), sample_seed)

    fitted: dict[str, PrototypeClusterer | Foreign] = {}
    jobs: dict[str, tuple[PrototypeClusterer, Sample, int]] = {}
    for name, estimator in progress(estimators.items(), "Base methods"):
        if not isinstance(estimator, PrototypeClusterer):
            fitted[name] = Foreign(estimator).fit(rows, sample_for(estimator, seed), derive_seed(seed, name))
        elif estimator.random_state is None:
            jobs[name] = clone(estimator), sample_for(estimator, seed), derive_seed(seed, name)
        else:
            own = as_seed(estimator.random_state)
            jobs[name] = clone(estimator), sample_for(estimator, own), own

    nearest = cache(partial(nearest_prototypes, rows=rows))
    trained = _train_all(list(jobs.values()))
    for name, (estimator, index, labels) in zip(progress(jobs, "Labelling cells"), trained, strict=True):
        index = jobs[name][1].index if index is None else index
        estimator.n_features_in_ = rows.shape[1]
        fitted[name] = estimator._label(index, labels, nearest(index))
    return {name: fitted[name] for name in estimators}
