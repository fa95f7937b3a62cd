"""Removing what an earlier analysis learned, so that a pipeline can't reuse it."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from scquorum._adata import Data, all_records, is_stamp, keys, modalities
from scquorum._results import Result
from scquorum._utils import InputError, suggest

from ._snapshot import Snapshot

# A MuData prefixes the columns that it pulls from a modality.
_LEARNED_VAR = re.compile(
    r"(.+:)?(highly_variable\w*|selection_score|means?|std|(residual_)?(dispersions|variances)(_norm)?"
    r"|n_(cells|counts)(_by_counts)?|(log1p_)?(mean|total)_counts|pct_dropout_by_counts)"
)
_LEARNED_UNS = re.compile(r"hvg|pca|neighbors|umap|leiden|louvain|paga|iroot|dendrogram_.+|.+_(colors|evals)")


@dataclass
class Stripped:
    """A list of the derived state that went, and one of that which was kept on request."""

    removed: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)


def strip(data: Data, keep: Collection[str], needed: Collection[str | None] = ()) -> tuple[Snapshot, Stripped]:
    """Remove derived state, except the entries or whole slots named in `keep` and the `obs` columns in `needed`."""
    state = Snapshot.of(data)
    _check_names(state, keep)
    report = Stripped()
    stripped = _strip_part(data, state, "", keep, needed, report)
    mods = {}
    for name, mod in state.mods.items():
        mods[name] = _strip_part(modalities(data)[name], mod, f"{name}.", keep, needed, report)
    return replace(stripped, mods=mods), report


def _check_names(state: Snapshot, keep: Collection[str]) -> None:
    known = {"obs", "var", "obsm", "obsp", "varm", "varp", "uns"}
    for part in state.parts.values():
        known.update(part.obs, part.var, *part.slots.values())
        if part.raw is not None:
            known.add("raw")
    for name in keep:
        if name not in known:
            raise InputError(f"`keep`: the object has nothing called {name!r}. {suggest(name, known)}")


def _is_learned(key: str, entry: Any) -> bool:
    # scanpy's tools, like ours, store their parameters with what they found.
    has_params = isinstance(entry, Mapping) and "params" in entry
    return has_params or _LEARNED_UNS.fullmatch(str(key)) is not None


def _derived(data: Data, part: Snapshot, needed: Collection[str | None]) -> dict[str, list[str]]:
    """List the derived state in each slot, bar the results' stamps."""
    learned = [key for key, entry in part.slots["uns"].items() if _is_learned(key, entry)]
    labels = set(learned)
    for record in all_records(data):
        labels.update(record.obs_columns)
    return {
        "obsm": [key for key, value in part.slots["obsm"].items() if not is_stamp(value)],
        "obsp": list(part.slots["obsp"]),
        "varm": list(part.slots["varm"]),
        "varp": list(part.slots["varp"]),
        "uns": learned,
        "obs": [column for column in part.obs if column in labels and column not in needed],
        "var": [column for column in part.var if _LEARNED_VAR.fullmatch(str(column))],
        "raw": [] if part.raw is None else ["raw"],
    }


def _strip_part(
    data: Data, part: Snapshot, prefix: str, keep: Collection[str], needed: Collection[str | None], report: Stripped
) -> Snapshot:
    # Listing an earlier assessment would only make the summary of a second call differ from that of the first.
    unlisted: set[str] = set()
    for result in Result.all(data):
        if result.is_assessment:
            unlisted.update([result.key], result.record.obs_columns, result.record.obsm_keys)

    going: dict[str, list[str]] = {}
    for slot, names in _derived(data, part, needed).items():
        going[slot] = [name for name in names if name not in keep and slot not in keep]
        for name in names:
            description = prefix + ("raw" if slot == "raw" else f"{slot}[{name!r}]")
            if name not in going[slot]:
                report.kept.append(description)
            elif name not in unlisted:
                report.removed.append(description)

    # A stamp stays only with its result.
    kept_stamps = [keys.stamp_key(key) for key in part.slots["uns"] if key not in going["uns"]]
    going["obsm"] += [key for key, value in part.slots["obsm"].items() if is_stamp(value) and key not in kept_stamps]

    slots = {}
    for slot, entries in part.slots.items():
        slots[slot] = {key: value for key, value in entries.items() if key not in going.get(slot, ())}
    return replace(
        part,
        obs=part.obs.drop(columns=going["obs"]),
        var=part.var.drop(columns=going["var"]),
        slots=slots,
        raw=None if going["raw"] else part.raw,
    )
