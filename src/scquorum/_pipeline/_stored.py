"""A stored consensus as a step that can be run again."""

import ast
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sklearn.cluster

from scquorum import cluster, consensus
from scquorum._adata import (
    CONSENSUS_KINDS,
    POPULATIONS,
    Data,
    Result,
    check_inputs,
    features_of,
    find_result,
    leaves_of,
    pooling_run,
    refined_by,
    stored,
    stored_consensus,
    with_markers,
    writer_of,
)
from scquorum._utils import InputError, warn
from scquorum.consensus import GeoWaVe, Tree
from scquorum.phenotypes import Definitions, Identifier

from ._refining import Cut, Naming, StoredStep, StoredTree, Subcluster

# Only these are ever built from stored text, so that opening someone's file can't run their code.
_MODULES = {"scquorum": [cluster, consensus], "sklearn": [sklearn.cluster]}
_CURE = "Pass a pipeline that makes them, such as `scq.consensus.GeoWaVe({name: estimator, ...})`."
_GROUPING = ("n_clusters", "linkage", "metric", "scale")


def stored_step(data: Data, key: str) -> StoredStep:
    """Return the step that repeats a consensus or a naming. Its seed is left free, so that runs can vary it."""
    result = find_result(data, key)
    if result is not None and result.kind == "annotate":
        raise InputError(
            f"The names in {key!r} were given by hand to one run's clusters, so no rerun can give them. Assess "
            f"{result.params['key']!r}, and pass `key={key!r}` to `scq.get.frequency_range`; or use `scq.tl.identify`."
        )
    if result is None and key in data.obs:
        raise InputError(
            f"`obs[{key!r}]` wasn't made by `scq.tl.geowave`, so there is no record of how to make it again. Pass the "
            f"pipeline that did, with `reference={key!r}`."
        )
    if result is not None and result.kind == "identify":
        return replace(_naming_step(stored(data, key, "identify")), name=key)
    return replace(_step_of(stored_consensus(data, key)), name=key)


def _naming_step(result: Result) -> StoredStep:
    check_inputs(result, strict=True)
    clusters = result.params["key"]
    run = writer_of(result.data, clusters)
    if run is None or run.key != clusters or run.kind not in CONSENSUS_KINDS:
        raise InputError(
            f"{result.key!r} was named from {clusters!r}, which is no consensus, so it can't be made again. Pass a "
            "function that makes those clusters, calls `scq.tl.identify` and returns the names."
        )
    definitions = Definitions.from_tables(result[POPULATIONS], result["terms"])
    panel = features_of(result.data, result.params)
    markers = with_markers(result.data, panel, definitions.markers).names
    identifier = Identifier(definitions, markers, panel.names, np.asarray(result["fixed"]))
    step = _step_of(stored_consensus(result.data, clusters))
    return replace(step, naming=Naming(identifier, panel.layer, int(result.params["rng"])))


def _step_of(run: Result) -> StoredStep:
    if run.kind == "geowave":
        _warn_of_earlier_default(run)
        return _with_tree(_consensus_step(run), run)

    parent = refined_by(run)
    if parent is None:
        raise InputError(
            f"{run.key!r} divides labels that no consensus made, or that were edited or subset since, so it can't be "
            "made again. Pass a function that makes those labels and then calls `scq.tl.subcluster`."
        )
    step = _step_of(parent)
    if run.kind == "cut":
        return replace(step, refinements=(*step.refinements, _cut(run, step)))

    guide = f"{run.key}, chosen cells"
    refinement = Subcluster(_consensus_step(run), guide)
    guides = {**step.guides, guide: leaves_of(run) >= 0}
    return _with_tree(replace(step, refinements=(*step.refinements, refinement), guides=guides), run)


def _warn_of_earlier_default(run: Result) -> None:
    if "fine" in run["levels"] and "tree" not in run.entry:
        warn(
            f"{run.key!r} was made by an earlier release's default, and the reruns use today's. To assess the labels "
            "that you report, run `scq.tl.geowave` again first."
        )


def _cut(run: Result, step: StoredStep) -> Cut:
    assert step.stored_tree is not None  # or it couldn't have been cut
    nodes = run.params["nodes"]
    if np.ndim(nodes) == 0:
        return Cut(step.stored_tree, int(nodes), np.empty(0, np.intp))
    return Cut(step.stored_tree, None, pooling_run(run)["tree"]["nodes"].index.get_indexer(nodes))


def _with_tree(step: StoredStep, run: Result) -> StoredStep:
    """Make a run's tree, if it has one, the one that the step's own is compared with."""
    if "tree" not in run.entry:
        return step
    guide = f"{run.key}, leaves"
    tree = Tree.of(run["tree"]["children"], run["tree"]["heights"])
    stored_tree = StoredTree(tree, guide, run.lineage.id)
    return replace(step, stored_tree=stored_tree, guides={**step.guides, guide: leaves_of(run).astype(np.intp)})


def _consensus_step(run: Result) -> StoredStep:
    ensemble = run.params["ensemble"]
    if ensemble is None:
        raise InputError(
            f"The partitions of {run.key!r} didn't all come from one `tl.ensemble` run on the same markers, or were "
            f"edited, so they can't be made again. {_CURE}"
        )
    options = _grouping_options(run) if run.kind == "geowave" else {}
    estimator = GeoWaVe(stored_methods(run.key, ensemble, _CURE), train_size=ensemble["train_size"], **options)
    features = features_of(run.data, run.params)
    return StoredStep(
        run.key,
        estimator,
        layer=features.layer,
        use_rep=features.use_rep,
        mask_var=None if features.use_rep else features.names,
        sample_key=ensemble["sample_key"],
        stored_seed=int(ensemble["rng"]),
    )


def _grouping_options(run: Result) -> dict[str, Any]:
    metaclusterer = run.params["metaclusterer"]
    if metaclusterer == "given":
        raise InputError(
            f"{run.key!r} used your own grouping of the medians, which doesn't apply to other medians. {_CURE}"
        )
    if isinstance(metaclusterer, Mapping):
        metaclusterer = _build(metaclusterer, run.key, _CURE)
    k_range = [int(k) for k in run.params["k_range"]]
    return {**{name: run.params[name] for name in _GROUPING}, "metaclusterer": metaclusterer, "k_range": k_range}


def stored_methods(key: str, ensemble: Mapping[str, Any], cure: str) -> dict[str, Any]:
    """Build the base methods of a stored ensemble, by name."""
    return {str(name): _build(ensemble["estimators"][name], key, cure) for name in ensemble["methods"]}


def _build(description: Mapping[str, Any], key: str, cure: str) -> Any:
    try:
        kinds: list[Any] = [getattr(module, description["class"], None) for module in _MODULES[description["package"]]]
        (kind,) = (kind for kind in kinds if hasattr(kind, "fit_predict"))
        # `memory` names a folder of pickles, and changes no label.
        params = {name: ast.literal_eval(text) for name, text in description["params"].items() if name != "memory"}
        return kind(**params)
    except (KeyError, AttributeError, TypeError, ValueError, SyntaxError) as error:
        raise InputError(
            f"{key!r} used an estimator that can't be made again from its stored parameters, as scquorum's and "
            f"scikit-learn's clusterers with plain parameters can. {cure}"
        ) from error
