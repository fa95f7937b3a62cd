"""What cleaning removed."""

from copy import deepcopy

import pandas as pd
from anndata import AnnData

from scquorum._results import Cleaning, StepView


def cleaning(adata: AnnData, *, cuts: bool = False) -> pd.DataFrame:
    """Get the number of events that each step of :func:`scquorum.pp.clean` removed from each sample.

    Parameters
    ----------
    adata
        The data, after `pp.clean`.
    cuts
        Give each step's cut instead, on the scale that `pp.clean` takes. Time and margins have none.

    Returns
    -------
    Samples x steps. An event that several steps would remove counts for the first. A step that was skipped is NaN, and
    `attrs["skipped"]` says why. `attrs["n_events"]` has each sample's events before, and `attrs["outliers"]` names
    those that lost far more than the others.

    Examples
    --------
    >>> import anndata, numpy as np, pandas as pd, scquorum as scq
    >>> dye = np.random.default_rng(0).normal(np.repeat([100, 20_000], [700, 300]), 50)
    >>> adata = anndata.AnnData(pd.DataFrame({"CD3": 1.0, "Zombie Aqua": dye}).rename(index=str))
    >>> scq.pp.clean(adata, steps=["debris", "dead"])
    >>> table = scq.get.cleaning(adata)
    >>> table.loc["all"].to_dict(), table.attrs["skipped"]
    ({'debris': nan, 'dead': 300.0}, {'debris': 'there is no forward scatter'})
    """
    result = Cleaning.load(adata, Cleaning.default_key)
    table = (result.cuts if cuts else result.removed).copy()
    table.attrs = {
        "skipped": {step: result.skipped[step] for step in table if step in result.skipped},
        "n_events": dict(zip(table.index, result.n_events, strict=True)),
        "outliers": result.outliers,
    }
    return table


def cleaning_views(adata: AnnData) -> dict[str, StepView]:
    """Return some events on the axes of each step that ran, in the steps' order."""
    result = Cleaning.load(adata, Cleaning.default_key)
    return {step: deepcopy(result.views[step]) for step in result.removed if step in result.views}
