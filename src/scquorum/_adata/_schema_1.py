"""Reading a result of schema 1 as one of schema 2. The object itself isn't changed.

Schema 1 had no lineage and no stamp. Its parameters say what a result was made from, and its tables give the sizes of
most of the labels that it describes.
"""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from scquorum.metrics import NO_CLUSTER

from ._keys import FINE
from ._lineage import Lineage, identity, paths, texts
from ._modalities import Data
from ._stamps import UNKNOWN_ORIGIN, origin_of_id

_JOIN_ENTRIES = {"params", "n_lacking", "n_dropped"}


def schema_1_entry(data: Data, key: str) -> Mapping[str, Any] | None:
    """Return `uns[key]` if it is a result of schema 1."""
    entry = data.uns.get(key)
    if not isinstance(entry, Mapping):
        return None
    if entry.get("schema_version") == 1:
        return entry
    if set(entry) == _JOIN_ENTRIES and key in data.obsm:  # `pp.join_modalities` wrote none of the common entries
        common = {"kind": "join_modalities", "n_obs": data.n_obs, "obs_columns": [], "obsm_keys": [key]}
        return {**entry, **common, "n_values": 0}
    return None


def from_schema_1(data: Data, key: str, entry: Mapping[str, Any]) -> dict[str, Any]:
    """Return an entry of schema 1 with the lineage that it implies. One that a join has cut short gets none."""
    migrated = {name: value for name, value in entry.items() if name != "n_values"}
    if not _is_whole(entry):
        return migrated

    inputs = _inputs(entry)
    own_id = _identity(entry)
    origin = origin_of_id(own_id)
    if entry["kind"] in ("annotate", "ingest"):  # their cluster numbers are another run's
        origin = UNKNOWN_ORIGIN
    lineage = Lineage(own_id, origin, _parents(data, entry, inputs), inputs, _digest(key, entry), [])
    migrated["lineage"] = {**lineage.to_entry(), "contents": []}
    return migrated


def _is_whole(entry: Mapping[str, Any]) -> bool:
    return "n_values" in entry and len(list(paths(entry))) >= entry["n_values"]


def _identity(entry: Mapping[str, Any]) -> str:
    if entry["kind"] == "geowave" and _is_whole(entry):  # whose parameters a join with ingested cells adds to
        return identity({"values": entry["fingerprint"], "sizes": entry["levels"]["coarse"]["overlap"]})
    return identity({name: entry.get(name) for name in ("kind", "n_obs", "params")})


def _inputs(entry: Mapping[str, Any]) -> list[str]:
    params = entry["params"]
    match entry["kind"]:
        case "geowave" | "graph_consensus" | "scan_k":
            return texts(params["partitions"])
        case "evaluate":
            return list(dict.fromkeys(texts([params["truth"], *params["keys"]])))
        case "annotate":
            return [params["key"]]
        case "stability" if params["pipeline"] is not None:
            return [params["pipeline"]]
    return []


def _parents(data: Data, entry: Mapping[str, Any], inputs: list[str]) -> dict[str, str]:
    """Find the results that wrote what this one read. One of a later schema was made since, so its id isn't known."""
    read = {*inputs, entry["params"].get("use_rep")} if entry["kind"] != "join_modalities" else set()
    parents = {}
    for key, other in data.uns.items():
        old = schema_1_entry(data, key)
        record = old or other
        if not isinstance(record, Mapping):
            continue
        written = texts([*record.get("obs_columns", []), *record.get("obsm_keys", [])])
        if read.intersection(written):
            parents[key] = _identity(old) if old else ""
    return parents


def _digest(key: str, entry: Mapping[str, Any]) -> dict[str, dict[str, int]]:
    match entry["kind"]:
        case "geowave":
            return _consensus_digest(key, entry)
        case "evaluate":
            counts = entry["counts"][entry["counts"]["cluster"] != NO_CLUSTER]
            return {column: _sizes(rows["n_cells"], rows["cluster"]) for column, rows in counts.groupby("key")}
        case "annotate":
            mapping = entry["mapping"]
            clusters = _sizes(mapping["n_cells"], mapping.index)
            return {key: _sizes(mapping["n_cells"], mapping["name"]), entry["params"]["key"]: clusters}
        case "stability":
            sizes = _sizes(entry["reference_sizes"], range(len(entry["reference_sizes"])))
            if entry["design"]["ari_stored"] == 1:
                return {key: sizes, entry["params"]["pipeline"]: sizes}
            return {key: sizes}
    return {}


def _consensus_digest(key: str, entry: Mapping[str, Any]) -> dict[str, dict[str, int]]:
    digest = {}
    for level, column in (("coarse", key), ("fine", key + FINE)):
        if level in entry["levels"]:
            clusters = entry["levels"][level]["clusters"]
            digest[column] = _sizes(clusters["size"], clusters.index)
    base = entry["base_clusters"]
    for column, method in zip(texts(entry["params"]["partitions"]), base["method"].unique(), strict=True):
        own = base[base["method"] == method]
        digest[column] = _sizes(own["size"], own["cluster"])
    return digest


def _sizes(counts: Any, labels: Any) -> dict[str, int]:
    """Sum counts by label."""
    return pd.Series(list(counts), index=texts(labels), dtype=int).groupby(level=0, sort=False).sum().to_dict()
