"""Named populations: how they nest, how they were defined, and what was learned of their markers."""

import numpy as np
import pandas as pd

from scquorum._adata import Data
from scquorum._results import Identification, Names, nesting
from scquorum._utils import MissingResultError, count
from scquorum.phenotypes import Definitions

from ._labels import label_codes
from ._shares import ALL, PARENT, Shares


def populations(adata: Data, *, key: str = "cell_type") -> pd.DataFrame:
    """Get each population with its parent and its size, over all samples.

    Parameters
    ----------
    adata
        The data.
    key
        An `obs` column of labels. Those of :func:`~scquorum.tl.identify` and :func:`~scquorum.tl.annotate` may nest.

    Returns
    -------
    A row for each population, followed by those within it. It has the `parent` (missing at the top), the `phenotype`
    that defines it, `n_cells` with those of its children, and their share `of_parent` and `of_all`.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.levine32_h2()
    >>> scq.tl.identify(adata, {"T": "CD3+", "T/CD8 T": "CD8+ CD4-"}, key="population")
    >>> scq.get.populations(adata).loc["CD8 T", ["parent", "phenotype"]].tolist()
    ['T', 'CD8+ CD4-']
    """
    codes, labels = label_codes(adata, key)
    by_label = count(codes, len(labels))[None]
    of_all = Shares.of(adata, key, labels, ALL)
    table = pd.DataFrame({"parent": None, "phenotype": ""}, of_all.populations.rename("population"), dtype=object)
    table["n_cells"] = of_all.counts(by_label)[0]
    table["of_parent"] = table["of_all"] = of_all(by_label)[0]

    nested = nesting(adata, key)
    if nested is not None:
        children = nested.index[nested["parent"] != ""]
        table.loc[children, "parent"] = nested.loc[children, "parent"]
        table.loc[nested.index, "phenotype"] = nested["phenotype"]
        table["of_parent"] = Shares.of(adata, key, labels, PARENT)(by_label)[0]
    return table


def definitions(adata: Data, *, key: str = "cell_type") -> pd.DataFrame:
    """Get the definitions that named the cells, as a table to save, edit and pass to :func:`~scquorum.tl.identify`.

    Parameters
    ----------
    adata
        The data.
    key
        The `key_added` of :func:`~scquorum.tl.identify`.

    Returns
    -------
    Populations x markers, indexed by path, with the markers as the data names them. A cell is "+", "-", "hi", "lo",
    "dim" or "". `attrs["unresolved"]` lists the populations of "human_blood" that the panel couldn't resolve.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.levine32_h2()
    >>> scq.tl.identify(adata, {"T": "cd3+", "T/CD8 T": "CD8a+"}, key="population")
    >>> scq.get.definitions(adata).to_dict("index")
    {'T': {'CD3': '+', 'CD8': ''}, 'T/CD8 T': {'CD3': '', 'CD8': '+'}}
    """
    result = _identified(adata, key)
    table = Definitions.from_tables(nesting(adata, key), _with_present_names(result, result.terms)).wide_table()
    table.attrs["unresolved"] = result.unresolved
    return table


def gates(adata: Data, *, key: str = "cell_type") -> pd.DataFrame:
    """Get what :func:`~scquorum.tl.identify` learned: where it cuts each marker of each population, and why there.

    Parameters
    ----------
    adata
        The data.
    key
        The `key_added` of that call.

    Returns
    -------
    A row for each `population` and `marker`, and two for one that is dim. A term that repeats a parent's has none.

    `side`, `cut`
        The population lies "above" or "below" this value.
    `low`, `high`
        The marker's levels on either side.
    `basis`
        "valley" if the cut lies in a valley among the cells that meet the other terms, "wider valley" if in one among
        more cells, and "two levels" if it has only the levels to go by. "all negative" and "all positive" mean that the
        marker has one level and no cut: only a cell that is nearer to where the panel has its other level counts as an
        exception. "fixed" is from `levels`.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.levine32_h2()
    >>> scq.tl.identify(adata, {"T": "CD3+"}, key="population")
    >>> scq.get.gates(adata)[["population", "marker", "side", "basis"]].values.tolist()
    [['T', 'CD3', 'above', 'valley']]
    """
    result = _identified(adata, key)
    result.check_rows()
    result.check_values(strict=False)
    table = _with_present_names(result, result.gates)
    table["cut"] = table["cut"].where(np.isfinite(table["cut"]))
    return table


def _identified(adata: Data, key: str) -> Identification:
    result = Names.find(adata, key)
    if result is not None and not isinstance(result, Identification):
        raise MissingResultError(
            f"The names in {key!r} come from `tl.{result.kind}`, which draws no gates. For those, pass definitions to "
            "`scq.tl.identify` with another `key_added`."
        )
    return Identification.load(adata, key)


def _with_present_names(result: Identification, table: pd.DataFrame) -> pd.DataFrame:
    table = table.reset_index(drop=True)
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), object))
    return table.assign(population=table["population"].map(result.present_names()))
