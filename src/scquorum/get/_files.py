"""The FCS files behind an object."""

from copy import deepcopy
from typing import Any

from anndata import AnnData

from scquorum._adata import FileRecords


def files(adata: AnnData) -> dict[str, dict[str, Any]]:
    """Get what :func:`scquorum.io.read_fcs` recorded of each file.

    Parameters
    ----------
    adata
        The data.

    Returns
    -------
    For each file's name: its `path`, `sha256`, `n_events`, `offsets`, `keywords` and `columns` (where it has each
    variable). If it has one, also its `spillover`, or a `spillover_problem` if that is malformed. After
    :func:`scquorum.pp.compensate`, also the `compensation` that was applied.

    Examples
    --------
    >>> import flowio, scquorum as scq
    >>> folder = getfixture("tmp_path")
    >>> with open(folder / "donor1.fcs", "wb") as file:
    ...     _ = flowio.create_fcs(file, [500, 30], ["CD3"])
    >>> scq.get.files(scq.io.read_fcs(folder))["donor1.fcs"]["n_events"]
    2
    """
    return {name: deepcopy(record.to_dict()) for name, record in FileRecords(adata).items()}
