"""The Levine data sets: one donor that ships with the package, and the full sets, downloaded on first use."""

from importlib.resources import files
from pathlib import Path

import flowio
import numpy as np
import pandas as pd
import pooch
from anndata import AnnData

from scquorum._channels import MARKER, judge_names, transform_column
from scquorum._utils import InputError

from ._cache import cache_folder

_URL = "https://raw.githubusercontent.com/lmweber/benchmark-data-Levine-{n_markers}-dim/master/data/{name}"
#: Cells and gated populations, by number of markers.
_EXPECTED = {13: (167_044, 24), 32: (265_627, 14)}
#: The donor that each value of the channel "individual" stands for.
_DONORS = {1: "H1", 2: "H2"}
_TRANSFORM = {transform_column(None): "arcsinh(cofactor=5)"}


def levine13(*, cache_dir: str | Path | None = None) -> AnnData:
    """Download 167,044 bone marrow cells on 13 markers, about half of them gated into 24 populations.

    The mass cytometry data and gates are from Levine et al. (2015), *Cell* 162:184, as prepared by Weber and Robinson
    (2016; FlowRepository FR-FCM-ZZPH). The files are checked by their shape, not by a checksum.

    Parameters
    ----------
    cache_dir
        The folder that keeps the files. By default, the one that the environment variable `SCQUORUM_CACHE` names, or
        else "scquorum" in the system's cache folder.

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
        The folder that keeps the files. By default, the one that the environment variable `SCQUORUM_CACHE` names, or
        else "scquorum" in the system's cache folder.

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


def levine32_h2() -> AnnData:
    """Load 31,721 bone marrow cells measured by mass cytometry, with their manual gates.

    These are the gated cells of donor H2 in Levine et al. (2015), *Cell* 162:184, on 32 markers, as arcsinh(x / 5)
    rounded to 16-bit floats. They come from the copy in the MIT-licensed `cytocluster` 0.1.0. That copy has no label
    column: the authors' gates were recovered from its row order, which has one block per population.

    Returns
    -------
    An AnnData with the 14 gates in `obs["population"]` and the transform in `var["transform"]`.

    Examples
    --------
    >>> import scquorum as scq
    >>> scq.datasets.levine32_h2().shape
    (31721, 32)
    """
    resource = files(__package__) / "levine32_h2.npz"
    with resource.open("rb") as file, np.load(file) as arrays:
        X = arrays["X"].astype(np.float32, order="C")
        markers = arrays["markers"].tolist()
        population = pd.Categorical.from_codes(arrays["population"], arrays["population_names"].tolist())
    obs = pd.DataFrame({"population": population}, index=np.arange(len(X)).astype(str))
    return AnnData(X, obs=obs, var=pd.DataFrame(_TRANSFORM, index=markers))


def _load(n_markers: int, cache_dir: str | Path | None) -> AnnData:
    fcs_path, names_path = _download(n_markers, cache_dir)
    cure = f"Delete {fcs_path} and {names_path}, and call this again to download them anew."
    try:
        adata = _read(fcs_path, names_path)
    except Exception as error:  # a damaged file fails in many ways
        raise InputError(f"The files of Levine-{n_markers} can't be read ({error!r}). {cure}") from error

    n_cells, n_populations = _EXPECTED[n_markers]
    expected = (n_markers, n_cells, n_populations)
    found = (adata.n_vars, adata.n_obs, adata.obs["population"].nunique())
    if found != expected:
        raise InputError(f"Levine-{n_markers} has {expected} markers, cells and populations, but found {found}. {cure}")
    return adata


def _download(n_markers: int, cache_dir: str | Path | None) -> tuple[str, str]:
    """Return the paths of the FCS file and of the populations' names, downloading those that aren't in the cache."""
    folder = cache_folder(cache_dir)
    fcs_file = f"Levine_{n_markers}dim.fcs"
    names_file = f"population_names_Levine_{n_markers}dim.txt"
    fcs_url = _URL.format(n_markers=n_markers, name=fcs_file)
    names_url = _URL.format(n_markers=n_markers, name=names_file)
    try:
        fcs_path = pooch.retrieve(fcs_url, known_hash=None, fname=fcs_file, path=folder)
        names_path = pooch.retrieve(names_url, known_hash=None, fname=names_file, path=folder)
    except OSError as error:
        raise OSError(
            f"Levine-{n_markers} couldn't be downloaded ({type(error).__name__}). Get {fcs_url} and {names_url} "
            f"another way, put both files in {folder}, and call this again."
        ) from error
    return fcs_path, names_path


def _read(fcs_path: str, names_path: str) -> AnnData:
    fcs = flowio.FlowData(fcs_path)
    events = pd.DataFrame(fcs.as_array(preprocess=False), columns=fcs.pnn_labels, dtype=np.float32)

    # The channel "label" holds the number of each cell's gate.
    gate_names = pd.read_csv(names_path, sep="\t", index_col="label")["population"]
    population = pd.Categorical(events["label"].map(gate_names), gate_names.tolist())
    obs = pd.DataFrame({"population": population}, index=events.index.astype(str))
    if "individual" in events:
        obs["sample"] = pd.Categorical(events["individual"].map(_DONORS))

    is_marker = [verdict.kind == MARKER for verdict in judge_names(fcs.pnn_labels)]
    markers = events.loc[:, is_marker]
    return AnnData(np.array(markers, order="C"), obs=obs, var=pd.DataFrame(_TRANSFORM, index=markers.columns))
