"""Removing what an earlier analysis learned, so that a pipeline can't reuse it."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from scquorum._adata import is_result
from scquorum._utils import InputError, suggest

from ._snapshot import Snapshot

# A MuData prefixes the columns that it pulls from a modality.
_LEARNED_VAR = re.compile(
    r"(.+:)?(highly_variable\w*|selection_score|means?|std|(residual_)?(dispersions|variances)(_norm)?"
    r"|n_(cells|counts)(_by_counts)?|(log1p_)?(mean|total)_counts|pct_dropout_by_counts)"
)
_LEARNED_UNS = re.compile(r"hvg|pca|neighbors|umap|leiden|louvain|paga|iroot|dendrogram_.+|.+_(colors|evals)")


def _is_learned(key: str, entry: Any) -> bool:
    # scanpy's tools, like ours, store their parameters with what they found.
    return bool(_LEARNED_UNS.fullmatch(str(key))) or (isinstance(entry, Mapping) and "params" in entry)


def strip(
    state: Snapshot, keep: Collection[str], needed: Collection[str | None] = ()
) -> tuple[Snapshot, list[str], list[str]]:
    """Remove derived state, except the entries or whole slots named in `keep` and the `obs` columns in `needed`.

    Return what is left, a list of what went, and a list of the derived state that was kept.
    """
    removed: list[str] = []
    kept: list[str] = []
    known: set[str] = set()

    def strip_part(part: Snapshot, prefix: str) -> Snapshot:
        # Listing an earlier assessment would only make the summary of a second call differ from that of the first.
        assessed = {
            name
            for key, entry in part.slots["uns"].items()
            if is_result(entry, "stability")
            for name in (key, *entry["obs_columns"], *entry["obsm_keys"])
        }

        def goes(slot: str, keys: list[str]) -> list[str]:
            known.update([slot, *keys])
            going = [key for key in keys if key not in keep and slot not in keep]
            for key in (key for key in keys if key not in going or key not in assessed):
                (removed if key in going else kept).append(prefix + ("raw" if slot == "raw" else f"{slot}[{key!r}]"))
            return going

        uns = part.slots["uns"]
        learned = [key for key, entry in uns.items() if _is_learned(key, entry)]
        written = {column for entry in uns.values() if is_result(entry) for column in entry["obs_columns"]}
        labels = [column for column in part.obs if (column in written or column in learned) and column not in needed]
        slots = dict(part.slots)
        for slot in ("obsm", "obsp", "varm", "varp", "uns"):
            going = goes(slot, learned if slot == "uns" else list(slots[slot]))
            slots[slot] = {key: value for key, value in slots[slot].items() if key not in going}
        known.update(part.obs, part.var, uns, part.slots["layers"])
        return replace(
            part,
            obs=part.obs.drop(columns=goes("obs", labels)),
            var=part.var.drop(columns=goes("var", [c for c in part.var if _LEARNED_VAR.fullmatch(str(c))])),
            slots=slots,
            raw=None if part.raw is None or goes("raw", ["raw"]) else part.raw,
            mods={name: strip_part(mod, f"{name}.") for name, mod in part.mods.items()},
        )

    stripped = strip_part(state, "")
    if unknown := [name for name in keep if name not in known]:
        raise InputError(f"`keep`: the object has nothing called {unknown[0]!r}. {suggest(unknown[0], known)}")
    return stripped, removed, kept
