"""One matrix from several modalities."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import joblib
import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._adata import Data, Source, check_matched, is_mudata, orientation
from scquorum._adata import modalities as modalities_of
from scquorum._inputs import read_values, selected_positions
from scquorum._pipeline import applies_as
from scquorum._results import JointRepresentation
from scquorum._utils import InputError, check_choice, listing, suggest, warn
from scquorum.stability import record

from ._available import shared_space

_SCALING = ["modality", "is_marker", "mean", "std", "weight"]
_FATES = {
    "drop": "are left out of the joint data",
    "mean": "take the mean of what they lack",
    "available": "are compared on what they have",
}


def join_modalities(
    mdata: Data,
    *,
    modalities: Sequence[str] | None = None,
    missing: str = "drop",
    scale: bool = True,
    use_rep: Mapping[str, str] | None = None,
    reference: AnnData | None = None,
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
        refuses, and "mean" gives them its mean, which can make them a cluster of their own. "available" compares each
        two subjects on the modalities that both have, and the joint data is then coordinates, not features.
    scale
        Standardise each feature first. Representations from `use_rep` are only centred.
    use_rep
        `{modality: obsm key}` for modalities that should enter as an embedding, such as `{"rna": "X_pca"}`.
    reference
        What this function returned for another cohort. Its modalities, features and scaling are applied to these
        subjects, as :func:`~scquorum.tl.ingest` needs.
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
    check_choice("missing", missing, ["drop", "mean", "available", "error"])
    check_matched(mdata)
    reps = dict(use_rep or {})
    if reference is not None:
        if modalities is not None or reps or not scale or missing == "available":
            raise InputError(
                "`reference` decides the features and their scaling. Leave out `modalities`, `scale`, `use_rep` and "
                '`missing="available"`.'
            )
        modalities = _modalities_of_reference(reference)
    parts = _chosen_modalities(mdata, modalities, reps)
    if key_added in modalities_of(mdata):
        raise InputError(f"`key_added` must be a name that no modality has, not {key_added!r}.")
    JointRepresentation.target(mdata, key_added)

    has_modality = pd.DataFrame({name: mdata.obs_names.isin(part.obs_names) for name, part in parts.items()})
    is_joined = _subjects_to_join(mdata, has_modality, missing)
    is_incomplete = ~has_modality.all(axis=1)
    if is_incomplete.any() and reference is None:
        record(n_incomplete=int(is_incomplete.sum()), missing=missing)

    subjects = mdata.obs_names[is_joined]
    scalings, blocks, sources = [], [], []
    for name, part in parts.items():
        if reference is None:
            scalings.append(_scaling(part, name, subjects, reps.get(name), scale and name not in reps))
        else:
            scalings.append(pd.DataFrame(reference.var).loc[reference.var["modality"] == name, _SCALING])
        blocks.append(_block(part, name, subjects, reps.get(name), scalings[-1]))
        features = tuple(feature.removeprefix(f"{name}:") for feature in scalings[-1].index)
        sources.append(Source(None, reps.get(name), features, modality=name))
    X, var = np.hstack(blocks), pd.concat(scalings)
    scaling_id = joblib.hash([list(var.index), var["mean"].to_numpy(), var["weight"].to_numpy()])
    if missing == "available" and is_incomplete.any():
        X = shared_space(blocks, has_modality[is_joined].to_numpy())
        var = pd.DataFrame({"is_marker": True}, index=[f"joint{number + 1}" for number in range(X.shape[1])])

    params = {"modalities": list(parts), "missing": missing, "scale": scale, "use_rep": reps}
    counts: dict[str, Any] = {
        "n_lacking": (~has_modality).sum().tolist(),
        "n_dropped": int((~is_joined).sum()),
        "scaling": scaling_id,
    }
    uns = {key_added: deepcopy({"params": params, **counts})}
    joint = AnnData(X, obs=mdata.obs[is_joined].copy(), var=var, uns=uns)

    of_everyone = np.full((mdata.n_obs, joint.n_vars), np.nan, dtype=np.float32)
    of_everyone[is_joined] = X
    result = JointRepresentation(key=key_added, arguments=params, **counts)
    result.save(mdata, {"": of_everyone}, values={source: source.checksums(mdata) for source in sources})
    return joint


def _join_like(new: Data, joint: AnnData, missing: str = "drop", **_: object) -> AnnData:
    return join_modalities(new, reference=joint, missing=missing)


applies_as(join_modalities, _join_like)


def _modalities_of_reference(reference: AnnData) -> list[str]:
    """Return the modalities of joint data whose scaling can be applied to others."""
    if not isinstance(reference, AnnData) or not set(_SCALING) <= set(reference.var):
        raise InputError(
            "`reference` must be the AnnData that `join_modalities` returned, which holds each feature's scaling. With "
            '`missing="available"` there is none: join both cohorts in one call instead.'
        )
    entries = [entry for entry in reference.uns.values() if isinstance(entry, Mapping) and "n_lacking" in entry]
    if any(entry["params"]["use_rep"] for entry in entries):
        raise InputError("`reference` holds an embedding that was fitted to it. Join its features, without `use_rep`.")
    var = reference.var
    variances = ((var["weight"] * var["std"]) ** 2).groupby(var["modality"].astype(str), sort=False).sum()
    if not np.allclose(variances, 1):
        raise InputError("`reference` has been scaled again, or has lost features. Pass it as it was returned.")
    return list(variances.index)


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
    is_linked = missing == "available" and (has_modality.sum(axis=1) > 1).any()
    if not is_complete.any() and not is_linked:
        raise InputError(f"No subject is named in every modality: of {mdata.n_obs:,}, {counts}. {orientation(mdata)}")
    if missing == "error":
        raise InputError(f'Of {mdata.n_obs:,} subjects, {counts}. Pass `missing="drop"`, or fewer `modalities`.')

    warn(f"Of {mdata.n_obs:,} subjects, {counts}. They {_FATES[missing]} (`missing={missing!r}`).")
    if missing == "drop":
        return is_complete
    return has_modality.any(axis=1).to_numpy()


def _values(part: AnnData, subjects: pd.Index, rep: str | None, names: list[str] | None) -> pd.DataFrame:
    """Return the features of those subjects that have the modality."""
    features = read_values(part, None if rep else names, use_rep=rep, allow_raw=True)
    rows = part.obs_names.get_indexer(subjects)
    return pd.DataFrame(features.rows.take(rows[rows >= 0]).astype(float), subjects[rows >= 0], features.names)


def _scaling(part: AnnData, name: str, subjects: pd.Index, rep: str | None, scale: bool) -> pd.DataFrame:
    """Return the means and weights under which a modality's features are centred, with a total variance of 1."""
    table = _values(part, subjects, rep, list(part.var_names[selected_positions(part)]))
    values = table.to_numpy()
    varies = np.ptp(values, axis=0) > 0
    if not varies.any():
        raise InputError(f"The modality {name!r} doesn't vary among the subjects. Leave it out of `modalities`.")

    std = values.std(axis=0, ddof=1)
    weight = varies.astype(float)
    if scale:
        weight[varies] /= std[varies]
    weight /= np.linalg.norm(weight * std)
    var = {"modality": name, "is_marker": True, "mean": values.mean(axis=0), "std": std, "weight": weight}
    return pd.DataFrame(var, index=[f"{name}:{feature}" for feature in table.columns])


def _block(part: AnnData, name: str, subjects: pd.Index, rep: str | None, scaling: pd.DataFrame) -> np.ndarray:
    """Return a modality's scaled columns. A subject that lacks it has 0, which is the mean."""
    features = [feature.removeprefix(f"{name}:") for feature in scaling.index]
    absent = pd.Index(features).difference(part.var_names, sort=False)
    if rep is None and len(absent):
        raise InputError(
            f"The modality {name!r} lacks {len(absent):,} of the reference's {len(features):,} features: "
            f"{listing(absent)}. Rename them, or make the reference from the features that both cohorts have."
        )
    values = _values(part, subjects, rep, features)
    scaled = (values - scaling["mean"].to_numpy()) * scaling["weight"].to_numpy()
    return scaled.reindex(subjects, fill_value=0).to_numpy(dtype=np.float32)
