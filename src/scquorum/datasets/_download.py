"""The full Levine data sets, downloaded on first use."""

from pathlib import Path

import flowio
import numpy as np
import pandas as pd
import pooch
from anndata import AnnData

from scquorum._channels import MARKER, channel_kinds, transform_column
from scquorum._utils import InputError

_URL = "https://raw.githubusercontent.com/lmweber/benchmark-data-Levine-{n_markers}-dim/master/data/{name}"
#: Cells and gated populations, by number of markers.
_EXPECTED = {13: (167_044, 24), 32: (265_627, 14)}


def levine13(*, cache_dir: str | Path | None = None) -> AnnData:
    """Download 167,044 bone marrow cells on 13 markers, about half of them gated into 24 populations.

    The mass cytometry data and gates are from Levine et al. (2015), *Cell* 162:184, as prepared by Weber and Robinson
    (2016; FlowRepository FR-FCM-ZZPH). The files are checked by their shape, not by a checksum.

    Parameters
    ----------
    cache_dir
        The folder that keeps the files. By default, "scquorum" in the system's cache folder.

    Returns
    -------
    The markers as arcsinh(x / 5), with `obs["population"]`, which is NaN where ungated.

    Examples
    --------
    >>> import scquorum as scq
    >>> scq.datasets.levine13().shape  # doctest: +SKIP
    (167044, 13)
    """
    return _load(13, cache_dir)


def levine32(*, cache_dir: str | Path | None = None) -> AnnData:
    """Download 265,627 bone marrow cells of two donors on 32 markers, 39% of them gated into 14 populations.

    The mass cytometry data and gates are from Levine et al. (2015), *Cell* 162:184, as prepared by Weber and Robinson
    (2016; FlowRepository FR-FCM-ZZPH). The files are checked by their shape, not by a checksum.

    Parameters
    ----------
    cache_dir
        The folder that keeps the files. By default, "scquorum" in the system's cache folder.

    Returns
    -------
    The markers as arcsinh(x / 5), with `obs["population"]`, which is NaN where ungated, and the donor ("H1" or "H2")
    in `obs["sample"]`.

    Examples
    --------
    >>> import scquorum as scq
    >>> scq.datasets.levine32().shape  # doctest: +SKIP
    (265627, 32)
    """
    return _load(32, cache_dir)


def _load(n_markers: int, cache_dir: str | Path | None) -> AnnData:
    folder = Path(pooch.os_cache("scquorum") if cache_dir is None else cache_dir).expanduser().resolve()
    names = f"Levine_{n_markers}dim.fcs", f"population_names_Levine_{n_markers}dim.txt"
    urls = {name: _URL.format(n_markers=n_markers, name=name) for name in names}
    try:
        events, populations = (pooch.retrieve(url, None, fname=name, path=folder) for name, url in urls.items())
    except OSError as error:
        raise OSError(
            f"Levine-{n_markers} couldn't be downloaded ({type(error).__name__}). Get {' and '.join(urls.values())} "
            f"another way, put both files in {folder}, and call this again."
        ) from error

    cure = f"Delete {events} and {populations}, and call this again to download them anew."
    try:
        adata = _read(events, populations)
    except Exception as error:  # a damaged file fails in many ways
        raise InputError(f"The files of Levine-{n_markers} can't be read ({error!r}). {cure}") from error
    found, expected = (adata.n_vars, adata.n_obs, adata.obs["population"].nunique()), (n_markers, *_EXPECTED[n_markers])
    if found != expected:
        raise InputError(f"Levine-{n_markers} has {expected} markers, cells and populations, but found {found}. {cure}")
    return adata


def _read(events: str, populations: str) -> AnnData:
    fcs = flowio.FlowData(events)
    table = pd.DataFrame(fcs.as_array(preprocess=False), columns=fcs.pnn_labels, dtype=np.float32)
    names = pd.read_csv(populations, sep="\t", index_col="label")["population"]
    obs = pd.DataFrame(
        {"population": pd.Categorical(table["label"].map(names), names.tolist())}, index=table.index.astype(str)
    )
    if "individual" in table:
        obs["sample"] = pd.Categorical(table["individual"].map({1: "H1", 2: "H2"}))
    markers = table.loc[:, channel_kinds(fcs.pnn_labels) == MARKER]
    var = pd.DataFrame({transform_column(None): "arcsinh(cofactor=5)"}, index=markers.columns)
    return AnnData(np.array(markers, order="C"), obs=obs, var=var)
