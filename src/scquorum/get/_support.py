"""How far the base methods bear out each consensus cluster."""

from typing import Literal

import numpy as np
import pandas as pd

from scquorum._adata import Data, check_tables, keys, stored
from scquorum._utils import MissingResultError, check_choice

from ._geowave import named_base_clusters

#: A method supports a cluster that it matches with a higher Jaccard index.
_SUPPORTED = 0.5


def support(adata: Data, *, key: str = "geowave", level: Literal["coarse", "fine"] = "coarse") -> pd.DataFrame:
    """Get how many methods support each consensus cluster, and which base clusters it absorbed.

    A cluster absorbs the base clusters that have more cells in it than in any other. A method supports the cluster
    if its absorbed clusters, taken together, match it with a Jaccard index above 0.5. So a method that splits a
    population still supports it, and one that merges it into a larger neighbour doesn't.

    Parameters
    ----------
    adata
        The data, after :func:`~scquorum.tl.geowave`.
    key
        The key of that run.
    level
        `"coarse"` for the populations, or `"fine"` for the subsets.

    Returns
    -------
    A row for each cluster, with its `size`, `n_methods`, the names of the `absorbed` base clusters, and
    `jaccard_<method>`. The fine level also has each subset's `population`.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(1000, n_populations=3)
    >>> scq.tl.ensemble(adata)
    >>> scq.tl.geowave(adata)
    >>> scq.get.support(adata)["n_methods"].tolist()
    [4, 4, 4]
    """
    check_choice("level", level, ("coarse", "fine"))
    run = stored(adata, key, "geowave")
    if level not in run["levels"]:
        raise MissingResultError(f"{key!r} has no fine level. Run `scq.tl.geowave` with the default `n_clusters`.")
    table = run["levels"][level]["clusters"].copy()
    if level == "coarse":
        check_tables(run, key)
        table = table.rename(index=run.names(key))
    else:
        check_tables(run, key, keys.fine_column(key))
        table = table.rename(index=run.names(keys.fine_column(key)))
        table["population"] = table["population"].cat.rename_categories(run.names(key))

    base = named_base_clusters(run)
    overlap = run["levels"][level]["overlap"]
    is_absorbed = overlap.argmax(axis=1)[:, None] == np.arange(len(table))  # base clusters x consensus clusters
    jaccard = pd.DataFrame(index=table.index)
    for method in base["method"].unique():
        own = (base["method"] == method).to_numpy()
        n_shared = (overlap[own] * is_absorbed[own]).sum(axis=0)
        n_absorbed = base["size"].to_numpy()[own] @ is_absorbed[own]
        jaccard[f"jaccard_{method}"] = n_shared / (n_absorbed + table["size"] - n_shared)

    table["n_methods"] = (jaccard > _SUPPORTED).sum(axis=1)
    table["absorbed"] = [", ".join(base.index[absorbed]) for absorbed in is_absorbed.T]
    return table.join(jaccard)
