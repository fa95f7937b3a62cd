"""One matrix from several modalities."""

from collections.abc import Mapping, Sequence
from copy import deepcopy

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._adata import (
    Data,
    check_finite,
    check_matched,
    is_mudata,
    orientation,
    read_features,
    selected_positions,
    store,
    target,
)
from scquorum._adata import modalities as modalities_of
from scquorum._utils import InputError, check_choice, suggest, warn
from scquorum.stability import record


def join_modalities(
    mdata: Data,
    *,
    modalities: Sequence[str] | None = None,
    missing: str = "drop",
    scale: bool = True,
    use_rep: Mapping[str, str] | None = None,
    key_added: str = "X_joint",
) -> AnnData:
    """Put modalities side by side, matched by name and weighted so that each has a total variance of 1.

    A modality of 20,000 genes then counts as much in distances as one of 20 lipids. Only features marked by
    :func:`select_features` are joined, where there is such a mark.

    Parameters
    ----------
    mdata
        A MuData.
    modalities
        The modalities to join. By default all.
    missing
        What to do with subjects that lack one: "drop" leaves them out of the joint data (not of `mdata`), "error"
        refuses, and "mean" gives them its mean, which can make them a cluster of their own.
    scale
        Standardise each feature first. Representations from `use_rep` are only centred.
    use_rep
        `{modality: obsm key}` for modalities that should enter as an embedding, such as `{"rna": "X_pca"}`.
    key_added
        The `obsm` key.

    Returns
    -------
    An AnnData of subjects x features named "<modality>:<feature>", with the `obs` of `mdata`, each feature's `mean`,
    `std` and `weight` in `var`, and the policy and counts in `uns[key_added]`. Also sets `mdata.uns[key_added]` and
    `mdata.obsm[key_added]`, which is NaN for dropped subjects.

    Examples
    --------
    >>> import scquorum as scq
    >>> mdata = scq.datasets.simulate_omics(60)  # doctest: +SKIP
    >>> scq.pp.select_features(mdata, n_top=20)  # doctest: +SKIP
    >>> scq.pp.join_modalities(mdata).shape  # doctest: +SKIP
    (60, 60)
    """
    if not is_mudata(mdata):
        raise InputError("`join_modalities` needs a MuData. Make one with `mudata.MuData({name: adata, ...})`.")
    check_choice("missing", missing, ["drop", "mean", "error"])
    check_matched(mdata)
    reps = dict(use_rep or {})
    parts = _chosen_modalities(mdata, modalities, reps)
    if key_added in modalities_of(mdata):
        raise InputError(f"`key_added` must be a name that no modality has, not {key_added!r}.")
    target(mdata, key_added, "join_modalities", copy=False)

    has_modality = pd.DataFrame({name: mdata.obs_names.isin(part.obs_names) for name, part in parts.items()})
    is_joined = _subjects_to_join(mdata, has_modality, missing)
    blocks, var_tables = [], []
    for name, part in parts.items():
        block, var = _block(part, name, mdata.obs_names[is_joined], reps.get(name), scale and name not in reps)
        blocks.append(block)
        var_tables.append(var)
    X = np.hstack(blocks)

    params = {"modalities": list(parts), "missing": missing, "scale": scale, "use_rep": reps}
    counts = {"n_lacking": (~has_modality).sum().tolist(), "n_dropped": int((~is_joined).sum())}
    uns = {key_added: deepcopy({"params": params, **counts})}
    joint = AnnData(X, obs=mdata.obs[is_joined].copy(), var=pd.concat(var_tables), uns=uns)

    of_everyone = np.full((mdata.n_obs, joint.n_vars), np.nan, dtype=np.float32)
    of_everyone[is_joined] = X
    store(mdata, key_added, "join_modalities", params=params, obsm={key_added: of_everyone}, tables=counts)
    return joint


def _chosen_modalities(mdata: Data, names: Sequence[str] | None, reps: Mapping[str, str]) -> dict[str, AnnData]:
    parts = modalities_of(mdata)
    if isinstance(names, str):
        names = [names]
    names = list(names or parts)
    for name in [*names, *reps]:
        if name not in parts:
            raise InputError(f"There is no modality {name!r}. {suggest(name, parts)}")
    return {name: parts[name] for name in names}


def _subjects_to_join(mdata: Data, has_modality: pd.DataFrame, missing: str) -> np.ndarray:
    """Apply the policy for subjects that lack a modality, and return the mask of those that are joined."""
    is_complete = has_modality.all(axis=1).to_numpy()
    if is_complete.all():
        return is_complete
    n_lacking = (~has_modality).sum()
    counts = ", ".join(f"{n:,} lack {name!r}" for name, n in n_lacking.items() if n)
    if not is_complete.any():
        raise InputError(f"No subject is named in every modality: of {mdata.n_obs:,}, {counts}. {orientation(mdata)}")
    if missing == "error":
        raise InputError(f'Of {mdata.n_obs:,} subjects, {counts}. Pass `missing="drop"`, or fewer `modalities`.')

    fate = "are left out of the joint data" if missing == "drop" else "take the mean of what they lack"
    warn(f"Of {mdata.n_obs:,} subjects, {counts}. They {fate} (`missing={missing!r}`).")
    record(n_incomplete=int((~is_complete).sum()), missing=missing)
    if missing == "drop":
        return is_complete
    return has_modality.any(axis=1).to_numpy()


def _block(
    part: AnnData, name: str, subjects: pd.Index, rep: str | None, scale: bool
) -> tuple[np.ndarray, pd.DataFrame]:
    """Return a modality's columns for the subjects, centred and with a total variance of 1, and their estimates."""
    selected = None if rep else list(part.var_names[selected_positions(part)])
    features = read_features(part, use_rep=rep, mask_var=selected)
    check_finite(part, features)
    rows = part.obs_names.get_indexer(subjects)
    is_present = rows >= 0
    values = features.rows.take(rows[is_present]).astype(float)
    varies = np.ptp(values, axis=0) > 0
    if not varies.any():
        raise InputError(f"The modality {name!r} doesn't vary among the subjects. Leave it out of `modalities`.")

    mean = values.mean(axis=0)
    std = values.std(axis=0, ddof=1)
    weight = varies.astype(float)
    if scale:
        weight[varies] /= std[varies]
    weight /= np.linalg.norm(weight * std)

    # A subject that lacks the modality stays at 0, which is the mean.
    block = np.zeros((len(subjects), len(mean)), dtype=np.float32)
    block[is_present] = (values - mean) * weight
    var = {"modality": name, "is_marker": True, "mean": mean, "std": std, "weight": weight}
    return block, pd.DataFrame(var, index=[f"{name}:{feature}" for feature in features.names])
