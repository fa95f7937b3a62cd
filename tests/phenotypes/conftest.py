import anndata
import numpy as np
import pandas as pd
import pytest


def simulated(kinds, *, noise=0.4, seed=0):
    """Draw `{name: (n_cells, {marker: level})}`. A level is a mean, or the two ends of an even spread, and else 0."""
    rng = np.random.default_rng(seed)
    markers = list(dict.fromkeys(marker for _, levels in kinds.values() for marker in levels))
    parts = []
    for n_cells, levels in kinds.values():
        ends = np.array([np.broadcast_to(levels.get(marker, 0), 2) for marker in markers], dtype=float)
        parts.append(rng.normal(rng.uniform(*ends.T, (n_cells, len(markers))), noise))
    kind = pd.Categorical(np.repeat(list(kinds), [len(part) for part in parts]))
    obs = pd.DataFrame({"kind": kind, "sample": rng.choice(["a", "b"], len(kind))}).rename(index=str)
    return anndata.AnnData(np.concatenate(parts).astype(np.float32), obs=obs, var=pd.DataFrame(index=markers))


@pytest.fixture(scope="session")
def simulate():
    return simulated
