"""Whether raw values reach an estimator through functions that only scale or project them."""

import numpy as np

from scquorum._adata import Data
from scquorum._channels import MAX_CHANNELS
from scquorum._inputs import read_values
from scquorum._rows import Rows

from ._snapshot import Snapshot
from ._steps import EstimatorStep

_N_PROBED = 2000
#: A linear function of the channels leaves no more of its variance unexplained than this, which allows for clipping.
_UNEXPLAINED = 1e-3


def check_not_linear_in_raw(step: EstimatorStep, data: Data, rows: np.ndarray, start: Snapshot) -> None:
    """Refuse an input that is a linear function of a cytometer's raw values, as scanpy's `scale` and `pca` give."""
    if "channel" not in start.var or start.X is None or not 3 * len(start.var) < min(len(rows), 3 * MAX_CHANNELS):
        return
    probed = np.arange(0, len(rows), 1 + len(rows) // _N_PROBED)
    measured = Rows(start.X[rows[probed]], dtype=np.float64).load()
    made = step.values(data).rows.take(probed).astype(np.float64)
    if not (np.isfinite(measured).all() and np.isfinite(made).all()):
        return
    measured, made = measured - measured.mean(axis=0), made - made.mean(axis=0)
    residuals = made - measured @ np.linalg.lstsq(measured, made, rcond=None)[0]
    if (residuals.var(axis=0) <= _UNEXPLAINED * made.var(axis=0)).all():
        read_values(start.build(), check=False).check_ready()
