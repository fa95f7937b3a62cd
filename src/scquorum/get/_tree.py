"""The tree of populations."""

import numpy as np
import pandas as pd

from scquorum._adata import (
    Data,
    Result,
    changed_inputs,
    check_has_tree,
    check_inputs,
    check_tables,
    keys,
    leaves_of,
    pooling_run,
    stored_consensus,
    whole_results,
)
from scquorum.metrics import contingency

from ._labels import label_codes
from ._shares import ALL, Shares
from ._support import SUPPORTED, absorbed_by, method_jaccards

#: A rerun finds a node if one of its own nodes matches that with a higher Jaccard index.
_FOUND = 0.75
_NAMING_KINDS = ("identify", "annotate")


def tree(adata: Data, *, key: str = "geowave") -> pd.DataFrame:
    """Get the tree of populations: what each node is, and how far to trust it.

    Parameters
    ----------
    adata
        The data, after :func:`~scquorum.tl.geowave` with the default `n_clusters`.
    key
        The key of that run, or of a :func:`~scquorum.tl.cut` of it. For :func:`~scquorum.tl.subcluster`, the tree is
        that of the cells that were clustered again. The key of names stands for the clusters that they were made from.

    Returns
    -------
    A row for each node, indexed by the name that :func:`~scquorum.tl.cut` takes. The root is "n0", and each node
    comes before its children. `attrs["key"]` is the key of the consensus.

    `parent`, `size`, `height`
        The node above, the number of cells, and how separate the node's two children are.
    `subset`, `population`
        A leaf's label in `obs["geowave_fine"]`, and a population's in `obs[key]`. Missing for other nodes.
    `phenotype`, `marked_by`
        The markers for which three quarters of its cells are positive or negative, as in "CD3+ CD4- CD7+", and the
        few of them that most set it apart. A marker is positive above the gap between the leaves' two levels of it.
    `support`, `mixed_on`
        The share of the base methods that support it, and the markers on which it is plainly two populations, as in
        :func:`support`. Above the populations, most nodes are.
    `name`, `name_share`
        Only after :func:`~scquorum.tl.identify` or :func:`~scquorum.tl.annotate`: the deepest name that half of its
        cells have, counting those of the name's children, and their share. Missing if no name has half.
    `found`, `rerun_jaccard`
        Only after `scq.tl.stability(adata, key)`: the share of the reruns whose own tree has a node with the same
        cells, to a Jaccard index above 0.75, and the mean of that index.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(1000, n_populations=3)
    >>> scq.tl.ensemble(adata)
    >>> scq.tl.geowave(adata)
    >>> scq.get.tree(adata).dropna(subset="population").set_index("population")["size"].sort_index().tolist()
    [510, 306, 184]
    """
    from scquorum.consensus import Tree

    key, names_key = _clusters_and_names(adata, key)
    run = stored_consensus(adata, key)
    source = pooling_run(run)
    check_has_tree(source)
    fine_column = keys.fine_column(source.key)
    check_tables(run, key)
    if source is run:
        check_tables(run, fine_column)
    entry = source["tree"]
    shape = Tree.of(entry["children"], entry["heights"])
    nodes = entry["nodes"]

    leaves = source["levels"]["fine"]
    leaf_labels = leaves["clusters"].rename(index=source.names(fine_column)).index
    population_labels = run["levels"]["coarse"]["clusters"].rename(index=run.names(key)).index
    overlap = shape.sum_up(leaves["overlap"].T).T
    is_absorbed = 2 * overlap > source["base_clusters"]["size"].to_numpy()[:, None]
    is_absorbed[:, run["tree"]["populations"]] = absorbed_by(run["levels"]["coarse"])  # as in `get.support`
    jaccard = method_jaccards(source["base_clusters"], overlap, is_absorbed, nodes["size"].to_numpy())

    table = pd.DataFrame(index=nodes.index.rename("node"))
    table["parent"] = pd.Series(nodes.index[shape.parents()[:-1]], nodes.index[:-1], dtype=object)
    table["size"] = nodes["size"]
    table["subset"] = pd.Series(leaf_labels, nodes.index[: shape.n_leaves], dtype=object)
    table["population"] = pd.Series(population_labels, nodes.index[run["tree"]["populations"]], dtype=object)
    table["phenotype"] = nodes["phenotype"].astype(str)
    table["marked_by"] = nodes["marked_by"].astype(str)
    table["support"] = ((jaccard > SUPPORTED) & ~entry["parted"]).mean(axis=1)
    table["mixed_on"] = nodes["mixed_on"].astype(str)
    table["height"] = np.append(np.zeros(shape.n_leaves), shape.heights)

    if names_key is not None and fine_column in adata.obs:
        codes, labels = label_codes(adata, names_key)
        in_leaves = contingency(leaves_of(source), codes, shape=(shape.n_leaves, len(labels)))
        table["name"], table["name_share"] = _majority_names(
            Shares.of(adata, names_key, labels, ALL), shape.sum_up(in_leaves)
        )

    in_reruns = _jaccard_in_reruns(source)
    if in_reruns is not None:
        is_judged = in_reruns.notna()
        table["found"] = (in_reruns > _FOUND).where(is_judged).astype(float).mean().to_numpy()
        table["rerun_jaccard"] = in_reruns.mean().to_numpy()
    table.attrs["key"] = key
    return table.iloc[::-1]


def _clusters_and_names(adata: Data, key: str) -> tuple[str, str | None]:
    """Return the key of a consensus, and that of the names to show on its tree, from either."""
    namings = [result for result in whole_results(adata) if result.kind in _NAMING_KINDS and result.key in adata.obs]
    for naming in namings:
        if naming.key == key:
            check_inputs(naming, strict=True)
            return naming.params["key"].removesuffix(keys.fine_column("")), key
    own = [naming.key for naming in namings if naming.params["key"] == key and not changed_inputs(naming)]
    return key, "cell_type" if "cell_type" in own else min(own, default=None)


def _majority_names(shares: Shares, in_nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the deepest name that half of each node's cells have, and their share."""
    of_nodes = shares(in_nodes)
    has_half = of_nodes >= 0.5
    # Parents come before their children.
    deepest = has_half.shape[1] - 1 - has_half[:, ::-1].argmax(axis=1)
    is_named = has_half.any(axis=1)
    names = np.append(shares.populations.to_numpy(object), [None])[np.where(is_named, deepest, -1)]
    return names, np.where(is_named, of_nodes[np.arange(len(deepest)), deepest], np.nan)


def _jaccard_in_reruns(source: Result) -> pd.DataFrame | None:
    """Return each node's best match in each rerun, from the assessment of this very tree that has the most runs."""
    found = []
    for result in whole_results(source.data, "stability"):
        reruns = result.entry.get("nodes")
        if reruns is not None and reruns["tree"] == source.lineage.id and not changed_inputs(result):
            found.append(np.asarray(reruns["jaccard"]))
    return pd.DataFrame(max(found, key=len)) if found else None
