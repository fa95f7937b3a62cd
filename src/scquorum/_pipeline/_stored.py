"""A stored consensus as a step that can be run again."""

import ast
from collections.abc import Mapping
from typing import Any

import sklearn.cluster

from scquorum import cluster
from scquorum._adata import Data, features_of, stored
from scquorum._utils import InputError
from scquorum.consensus import GeoWaVe

from ._steps import EstimatorStep

# Only these are ever built from stored text, so that opening someone's file can't run their code.
_MODULES = {"scquorum": cluster, "sklearn": sklearn.cluster}
_CURE = "Pass a pipeline that makes them, such as `scq.consensus.GeoWaVe({name: estimator, ...})`."


def stored_step(data: Data, key: str) -> EstimatorStep:
    """Return the step that repeats a `tl.geowave` result. Its seed is left free, so that runs can vary it."""
    params = stored(data, key, "geowave").params
    estimator = _consensus_estimator(key, params)
    features = features_of(data, params)
    return EstimatorStep(
        key,
        estimator,
        layer=features.layer,
        use_rep=features.use_rep,
        mask_var=None if features.use_rep else features.names,
        sample_key=params["ensemble"]["sample_key"],
        stored_seed=int(params["ensemble"]["rng"]),
    )


def _consensus_estimator(key: str, params: Mapping[str, Any]) -> GeoWaVe:
    ensemble = params["ensemble"]
    metaclusterer = params["metaclusterer"]
    if ensemble is None:
        raise InputError(
            f"The partitions of {key!r} didn't all come from one `tl.ensemble` run on the same markers, or were "
            f"edited, so they can't be made again. {_CURE}"
        )
    if metaclusterer == "given":
        raise InputError(
            f"{key!r} used your own grouping of the medians, which doesn't apply to other medians. {_CURE}"
        )
    try:
        estimators = {name: _build(ensemble["estimators"][name]) for name in ensemble["methods"]}
        if isinstance(metaclusterer, Mapping):
            metaclusterer = _build(metaclusterer)
    except (KeyError, AttributeError, TypeError, ValueError, SyntaxError) as error:
        raise InputError(
            f"{key!r} used an estimator that can't be made again from its stored parameters, as scquorum's and "
            f"scikit-learn's clusterers with plain parameters can. {_CURE}"
        ) from error
    return GeoWaVe(
        estimators,
        n_clusters=params["n_clusters"],
        metaclusterer=metaclusterer,
        linkage=params["linkage"],
        metric=params["metric"],
        scale=params["scale"],
        k_range=[int(k) for k in params["k_range"]],
        train_size=ensemble["train_size"],
    )


def _build(description: Mapping[str, Any]) -> Any:
    kind = getattr(_MODULES[description["package"]], description["class"])
    if not hasattr(kind, "fit_predict"):
        raise AttributeError(description["class"])
    # `memory` names a folder of pickles, and changes no label.
    params = {name: ast.literal_eval(text) for name, text in description["params"].items() if name != "memory"}
    return kind(**params)
