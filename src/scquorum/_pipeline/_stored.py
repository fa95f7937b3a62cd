"""A stored consensus as an estimator again."""

import ast
from typing import Any

import sklearn.cluster

from scquorum import cluster
from scquorum._adata import Data, stored
from scquorum._utils import InputError
from scquorum.consensus import GeoWaVe

# Only these are ever built from stored text, so that opening someone's file can't run their code.
_MODULES = {"scquorum": cluster, "sklearn": sklearn.cluster}


def _build(description: dict[str, Any]) -> Any:
    kind = getattr(_MODULES[description["package"]], description["class"])
    if not hasattr(kind, "fit_predict"):
        raise AttributeError(description["class"])
    # `memory` names a folder of pickles, and changes no label.
    return kind(**{name: ast.literal_eval(text) for name, text in description["params"].items() if name != "memory"})


def rebuild(data: Data, key: str) -> tuple[GeoWaVe, dict[str, Any], str | None]:
    """Return the unfitted estimator that repeats a `tl.geowave` run, the run's parameters, and its `sample_key`."""
    params = stored(data, key, "geowave")["params"]
    cure = "Pass a pipeline that makes them, such as `scq.consensus.GeoWaVe({name: estimator, ...})`."
    if params["ensemble"] is None:
        raise InputError(
            f"The partitions of {key!r} didn't all come from one `tl.ensemble` run on the same markers, "
            f"so they can't be made again. {cure}"
        )
    if params["metaclusterer"] == "given":
        raise InputError(f"{key!r} used your own grouping of the medians, which doesn't apply to other medians. {cure}")
    ensemble = params["ensemble"]
    try:
        estimators = {name: _build(ensemble["estimators"][name]) for name in ensemble["methods"]}
        metaclusterer = params["metaclusterer"]
        if isinstance(metaclusterer, dict):
            metaclusterer = _build(metaclusterer)
    except (KeyError, AttributeError, TypeError, ValueError, SyntaxError) as error:
        raise InputError(
            f"{key!r} used an estimator that can't be made again from its stored parameters, as scquorum's and "
            f"scikit-learn's clusterers with plain parameters can. {cure}"
        ) from error
    estimator = GeoWaVe(
        estimators,
        metaclusterer=metaclusterer,
        k_range=[int(k) for k in params["k_range"]],
        train_size=ensemble["train_size"],
        random_state=int(ensemble["rng"]),
        **{name: params[name] for name in ("n_clusters", "linkage", "metric", "scale")},
    )
    return estimator, params, ensemble["sample_key"]
