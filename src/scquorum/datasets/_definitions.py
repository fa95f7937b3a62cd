"""The built-in marker definitions."""

from collections.abc import Sequence

import pandas as pd
from anndata import AnnData

from scquorum._channels import MarkerFinder
from scquorum.phenotypes import human_blood as fit_to_panel

_FULL_PANEL = "CD3 CD4 CD8 TCRgd CD25 CD127 CCR7 CD45RA CD19 CD20 CD27 IgD CD38 CD56 CD16 CD14 HLA-DR CD11c CD123 CD66b"


def human_blood(panel: AnnData | Sequence[str] | None = None) -> pd.DataFrame:
    """Get the definitions that `scq.tl.identify(adata, "human_blood")` uses, as a table to edit.

    They are model-written, from the sources in :doc:`/naming`: T, B and NK cells, monocytes, dendritic cells, basophils
    and granulocytes, with their main subsets. Where a panel lacks a marker another may stand in, as CD20 for CD19.

    Parameters
    ----------
    panel
        The data, or the names of its markers. By default it is a panel of 20 markers that resolves every population.

    Returns
    -------
    Populations x markers, indexed by path. A row with no level only groups those below it. `attrs["unresolved"]` lists
    the populations that the panel can't resolve, with the markers that they need.

    Examples
    --------
    >>> import scquorum as scq
    >>> table = scq.datasets.human_blood(["CD3", "CD4", "CD8a", "CD20"])
    >>> list(table.index)
    ['T cells', 'T cells/CD4 T', 'T cells/CD8 T', 'B cells']
    >>> table.attrs["unresolved"][0]
    'Treg (no CD25 or CD127)'
    """
    if isinstance(panel, AnnData):
        find = MarkerFinder.of(panel)
    else:
        find = MarkerFinder(_FULL_PANEL.split() if panel is None else [str(name) for name in panel])
    definitions, unresolved = fit_to_panel(find)
    table = definitions.wide_table()
    table.attrs["unresolved"] = unresolved
    return table
