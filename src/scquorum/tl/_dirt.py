"""Refusing to name events that are plainly not all cells."""

import numpy as np
from anndata import AnnData

from scquorum._inputs import find_dirt
from scquorum._results import REMOVED_AS, Cleaning
from scquorum._utils import InputError

_N_PROBED = 20_000
#: A cloud of fewer events than this share changes no population much.
_EVIDENT = 0.05
_WORDS = {"debris": "debris", "dead": "dead cells"}


def check_clean(adata: AnnData, layer: str | None) -> None:
    """Refuse an evident cloud of debris or dead cells, unless `pp.clean` has had its say on it."""
    cleaning = Cleaning.of_these_events(adata)
    is_only_marked = REMOVED_AS in adata.obs and bool(adata.obs[REMOVED_AS].notna().any())
    done = [] if cleaning is None else cleaning.applied
    if set(_WORDS) <= set(done):
        return
    found = find_dirt(adata, layer, np.arange(0, adata.n_obs, 1 + adata.n_obs // _N_PROBED))
    is_counted = np.False_
    parts = []
    for step, finding in found.items():
        share = np.mean(finding.is_unwanted & ~is_counted)
        is_counted = is_counted | finding.is_unwanted
        if step not in done and finding.has_cloud.any() and share >= _EVIDENT:
            parts.append(f"{round(share * adata.n_obs):,} ({share:.0%}) are {_WORDS[step]}")
    if parts:
        cure = f"Drop those marked in `obs[{REMOVED_AS!r}]`, or run" if is_only_marked else "Run"
        raise InputError(
            f"Of the {adata.n_obs:,} events, about {' and '.join(parts)}, which would be named and counted as cells. "
            f"{cure} `scq.pp.clean(adata)` before clustering. To name them as they are, pass `allow_dirty=True`."
        )
