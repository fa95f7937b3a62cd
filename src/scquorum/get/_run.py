"""Which clustering run a function describes when it works with or without one."""

from scquorum._adata import CONSENSUS_KINDS, Data, Result, check_rows, find_result, stored


def find_run(adata: Data, key: str | None) -> Result | None:
    """Return the run under `key`, or else the default consensus or ensemble if there is one. Warn if it's stale."""
    if key is None:
        key = _default_key(adata)
    if key is None:
        return None
    run = stored(adata, key, *CONSENSUS_KINDS, "ensemble", "graph_consensus")
    check_rows(run)
    return run


def _default_key(adata: Data) -> str | None:
    for key in ("geowave", "ensemble"):
        result = find_result(adata, key)
        if result is not None and result.kind == key and result.is_whole:
            return key
    return None
