"""One matrix from several modalities."""

from collections.abc import Mapping, Sequence
from copy import deepcopy

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._adata import Data, check_finite, check_matched, is_mudata, orientation, read_features, selected_positions
from scquorum._utils import InputError, check_choice, suggest, warn
from scquorum.stability import record


def _block(
    part: AnnData, name: str, subjects: pd.Index, rep: str | None, scale: bool
) -> tuple[np.ndarray, pd.DataFrame]:
    """Return a modality's columns for the subjects, centred and with a total variance of 1, and their estimates."""
    chosen = None if rep else list(part.var_names[selected_positions(part.var)])
    features = read_features(part, use_rep=rep, mask_var=chosen)
    check_finite(part, features)
    where = part.obs_names.get_indexer(subjects)
    values = features.rows.take(where[where >= 0]).astype(float)
    if len(values) < 2 or not (varies := np.ptp(values, axis=0) > 0).any():
        raise InputError(f"The modality {name!r} doesn't vary among the subjects. Leave it out of `modalities`.")
    mean, std = values.mean(axis=0), values.std(axis=0, ddof=1)
    weight = varies / np.where(varies & scale, std, 1)
    weight /= np.linalg.norm(weight * std)
    block = np.zeros((len(subjects), len(mean)), dtype=np.float32)
    block[where >= 0] = (values - mean) * weight
    var = {"modality": name, "is_marker": True, "mean": mean, "std": std, "weight": weight}
    return block, pd.DataFrame(var, index=[f"{name}:{feature}" for feature in features.names])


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
    names = [modalities] if isinstance(modalities, str) else list(dict.fromkeys(modalities or mdata.mod))
    reps = dict(use_rep or {})
    if unknown := [name for name in (*names, *reps) if name not in mdata.mod]:
        raise InputError(f"There is no modality {unknown[0]!r}. {suggest(unknown[0], mdata.mod)}")
    if not isinstance(key_added, str) or not key_added or "/" in key_added or key_added in mdata.mod:
        raise InputError(f"`key_added` must be a name without '/' that no modality has, not {key_added!r}.")

    has = pd.DataFrame({name: mdata.obs_names.isin(mdata.mod[name].obs_names) for name in names})
    n_lacking, complete = (~has).sum(), has.all(axis=1).to_numpy()
    counts = ", ".join(f"{n:,} lack {name!r}" for name, n in n_lacking.items() if n)
    if not complete.any():
        raise InputError(f"No subject is named in every modality: of {mdata.n_obs:,}, {counts}. {orientation(mdata)}")
    if counts and missing == "error":
        raise InputError(f'Of {mdata.n_obs:,} subjects, {counts}. Pass `missing="drop"`, or fewer `modalities`.')
    rows = complete if missing == "drop" else has.any(axis=1).to_numpy()
    subjects = mdata.obs_names[rows]
    blocks, var = zip(
        *(_block(mdata.mod[n], n, subjects, reps.get(n), scale and n not in reps) for n in names), strict=True
    )

    params = {"modalities": names, "missing": missing, "scale": scale, "use_rep": reps}
    entry = {"params": params, "n_lacking": n_lacking.tolist(), "n_dropped": int((~rows).sum())}
    joint = AnnData(np.hstack(blocks), obs=mdata.obs[rows].copy(), var=pd.concat(var), uns={key_added: entry})
    if counts:
        fate = "are left out of the joint data" if missing == "drop" else "take the mean of what they lack"
        warn(f"Of {mdata.n_obs:,} subjects, {counts}. They {fate} (`missing={missing!r}`).")
        record(n_incomplete=int((~complete).sum()), missing=missing)
    everyone = np.full((mdata.n_obs, joint.n_vars), np.nan, dtype=np.float32)
    everyone[rows] = joint.X
    mdata.obsm[key_added] = everyone
    mdata.uns[key_added] = deepcopy(entry)
    return joint
