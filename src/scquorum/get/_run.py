"""Which clustering run a function describes when it works with or without one."""

from scquorum._adata import Data
from scquorum._results import Ensemble, GeoWaVeResult, Result


def find_run(adata: Data, key: str | None) -> Result | None:
    """Return the run under `key`, or else the default consensus or ensemble if there is one. Warn if it's stale."""
    if key is not None:
        run: Result | None = Result.load(adata, key)
    else:
        run = GeoWaVeResult.find(adata, "geowave") or Ensemble.find(adata, "ensemble")
    if run is not None:
        run.check_rows()
    return run
