"""Where the labels of a stability assessment are stored."""

import numpy as np

from scquorum._adata import Data, keys, stored
from scquorum._utils import MissingResultError, check_choice
from scquorum.stability import REFIT


def run_labels(data: Data, key: str = "stability", arm: str = REFIT) -> np.ndarray:
    """Return the label codes of one arm, observations x runs. Negative codes are named in `scquorum.stability`."""
    arms = stored(data, key, "stability")["runs"]["arm"]
    check_choice("arm", arm, list(arms.unique()))
    if keys.run_labels_key(key) not in data.obsm:
        raise MissingResultError(
            f"`obsm[{keys.run_labels_key(key)!r}]` has been removed. Run `scq.tl.stability` again."
        )
    columns = np.flatnonzero(arms == arm)
    return np.asarray(data.obsm[keys.run_labels_key(key)])[:, columns[0] : columns[-1] + 1]
