"""The features that mark each subtype."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._adata import Data, modalities, obs_column
from scquorum._inputs import Values, read_values
from scquorum._results import ConsensusPartition, Result, Stability
from scquorum._utils import InputError, check_count, encode
from scquorum.stability import REFIT

MAX_SUBJECTS = 10_000


def subtype_features(
    data: Data, key: str = "stability", *, n_top: int = 5, stability_key: str | None = None
) -> pd.DataFrame:
    """Get the features of each modality that are highest or lowest in each subtype, and how often reruns selected them.

    The differences describe the subtypes and aren't tests, since the subtypes were found in the same values.

    Parameters
    ----------
    data
        An AnnData or a MuData, with transformed values.
    key
        An `obs` column of subtypes.
    n_top
        The number of features for each modality and subtype. A feature is listed once, where it stands out most.
    stability_key
        The assessment whose runs selected features. By default the one that made `key`, if one did.

    Returns
    -------
    A row for each `modality` and `feature`, with the `subtype`, its `difference` from the other subjects in the
    feature's standard deviations, and the share of runs that `selected` it, which is NaN if they selected none there.

    Examples
    --------
    >>> import scquorum as scq
    >>> scq.get.subtype_features(scq.datasets.simulate(200, n_populations=2), "population", n_top=1).shape[1]
    5
    """
    n_top = check_count("n_top", n_top)
    codes, subtypes = encode(obs_column(data, key, "key"))
    if len(subtypes) < 2:
        raise InputError(f"`obs[{key!r}]` has fewer than two subtypes, so no feature marks one.")
    tables = []
    for name, part in modalities(data).items():
        own_codes = codes if part is data else codes[data.obs_names.get_indexer(part.obs_names)]
        features = read_values(part, allow_raw=True)
        tables.append(_top_features(features, own_codes, subtypes, n_top).assign(modality=name))
    table = pd.concat(tables, ignore_index=True)[["modality", "feature", "subtype", "difference"]]

    table["selected"] = np.nan
    frequencies = _selection_frequencies(data, key, stability_key)
    for name, own in frequencies.groupby("modality", observed=True):
        rows = table["modality"] == name
        of_feature = dict(zip(own["feature"], own["frequency"], strict=True))
        table.loc[rows, "selected"] = [of_feature.get(feature, 0.0) for feature in table.loc[rows, "feature"]]
    return table


def feature_scores(data: Data, features: pd.DataFrame) -> np.ndarray:
    """Return the rows of that table x subjects, in standard deviations. A subject that lacks a modality has NaN."""
    if data.n_obs > MAX_SUBJECTS:
        raise InputError(f"The heatmap takes up to {MAX_SUBJECTS:,} subjects. For cells, use `pl.markers`.")
    scores = np.full((len(features), data.n_obs), np.nan)
    for name, part in modalities(data).items():
        rows = np.flatnonzero(features["modality"] == name)
        if len(rows):
            columns = np.arange(data.n_obs) if part is data else data.obs_names.get_indexer(part.obs_names)
            scores[np.ix_(rows, columns)] = _standardised(part, list(features["feature"].iloc[rows])).T
    return scores


def _standardised(part: AnnData, names: list[str]) -> np.ndarray:
    values = read_values(part, names, check=False).rows.load().astype(float)
    return (values - values.mean(axis=0)) / values.std(axis=0)


def _top_features(features: Values, codes: np.ndarray, subtypes: np.ndarray, n_top: int) -> pd.DataFrame:
    def sums(block: np.ndarray, own: np.ndarray) -> np.ndarray:
        values = block[own >= 0].astype(float)
        members = own[own >= 0] == np.arange(len(subtypes))[:, None]
        return np.vstack([members @ values, (values**2).sum(axis=0)])

    *by_subtype, squares = np.sum(features.rows.map(sums, codes), axis=0)
    sizes = np.bincount(codes[codes >= 0], minlength=len(subtypes))[:, None]
    n_labelled, total = max(int(sizes.sum()), 1), np.sum(by_subtype, axis=0)
    variances = squares / n_labelled - (total / n_labelled) ** 2
    varies = variances > 1e-10 * squares / n_labelled
    differences = np.array(by_subtype) / np.maximum(sizes, 1) - (total - by_subtype) / np.maximum(n_labelled - sizes, 1)
    can_differ = varies & (sizes > 0) & (sizes < n_labelled)
    differences = np.where(can_differ, differences / np.sqrt(np.where(varies, variances, 1)), 0)

    # Of two subtypes, a feature is as low in one as it is high in the other, and then marks the one where it is high.
    marked = (np.abs(differences) + 1e-9 * differences).argmax(axis=0)
    table = pd.DataFrame(
        {"feature": features.names, "code": marked, "difference": differences[marked, range(len(marked))]}
    )
    strongest = table[table["difference"] != 0].sort_values("difference", key=abs, ascending=False, kind="stable")
    table = strongest.groupby("code").head(n_top).sort_values(["code", "difference"], ascending=[True, False])
    return table.assign(subtype=subtypes[table["code"]])


def _selection_frequencies(data: Data, key: str, stability_key: str | None) -> pd.DataFrame:
    maker = Result.find(data, key)
    if stability_key is not None:
        reruns = Stability.load(data, stability_key)
    elif isinstance(maker, ConsensusPartition):
        reruns = maker.reruns()
    elif maker is not None and maker.is_assessment:
        reruns = Stability.load(data, key)
    else:
        return pd.DataFrame({"modality": []})
    return reruns.features[reruns.features["arm"] == REFIT]
