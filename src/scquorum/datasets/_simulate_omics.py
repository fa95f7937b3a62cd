"""Simulated multi-omics data."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._utils import InputError, Seed, as_seed, check_count, require, suggest

from ._simulate import numbered

_DEFAULT_N_FEATURES = {"rna": 500, "methylation": 300, "protein": 60}
#: The mean of the features' baselines, in units of the noise.
_BASELINE = 5
#: A modality's scale, relative to that of the one before.
_SCALE_RATIO = 3


def simulate_omics(
    n_subjects: int = 150,
    *,
    n_features: Mapping[str, int] | None = None,
    n_subtypes: int = 3,
    informative: float = 0.1,
    effect: float = 1.0,
    missing: Mapping[str, float] | None = None,
    rng: Seed = 0,
) -> Any:
    """Simulate subjects of several subtypes, measured in modalities of different widths and scales. Needs mudata.

    Values are Gaussian, as log-transformed measurements roughly are. Each modality has its own row order, and a
    scale that is 3 times that of the one before.

    Parameters
    ----------
    n_subjects, n_subtypes
        Subjects are shared equally among subtypes.
    n_features
        The width of each modality, by default `{"rna": 500, "methylation": 300, "protein": 60}`.
    informative
        The share of each modality's features in which subtypes differ.
    effect
        The standard deviation of subtype means in those features, in units of the noise. With 0 there are no clusters.
    missing
        The share of subjects that lack a modality, such as `{"protein": 0.2}`.
    rng
        The seed.

    Returns
    -------
    A MuData with `obs["subtype"]`, and `var["informative"]` in each modality.

    Examples
    --------
    >>> import scquorum as scq
    >>> scq.datasets.simulate_omics(50, missing={"protein": 0.2})["protein"].shape  # doctest: +SKIP
    (40, 60)
    """
    mudata = require("mudata", "mudata")
    widths = dict(n_features or _DEFAULT_N_FEATURES)
    missing = dict(missing or {})
    for name in missing:
        if name not in widths:
            raise InputError(f"`missing`: there is no modality {name!r}. {suggest(name, widths)}")
    if not 0 <= informative <= 1 or not all(0 <= share < 1 for share in missing.values()):
        raise InputError("`informative` and the values of `missing` must be shares between 0 and 1.")

    random = np.random.default_rng(as_seed(rng))
    n_subjects = check_count("n_subjects", n_subjects)
    n_subtypes = check_count("n_subtypes", n_subtypes)
    subtype = random.permutation(n_subjects) % n_subtypes
    subjects = pd.Index(numbered("subject", n_subjects))

    modalities = {}
    for position, (name, width) in enumerate(widths.items()):
        width = check_count("n_features", width)
        is_informative = random.permutation(width) < round(informative * width)
        subtype_means = random.normal(0, 1, (n_subtypes, width)) * effect * is_informative
        noise = random.normal(0, 1, (n_subjects, width))
        baselines = random.normal(_BASELINE, 1, width)
        X = (subtype_means[subtype] + noise + baselines) * _SCALE_RATIO**position

        n_missing = round(missing.get(name, 0) * n_subjects)
        measured = random.permutation(n_subjects)[n_missing:]
        obs = pd.DataFrame(index=subjects[measured])
        var = pd.DataFrame({"informative": is_informative}, index=numbered(name, width))
        modalities[name] = AnnData(X[measured].astype(np.float32), obs=obs, var=var)

    labels = pd.Categorical.from_codes(subtype, numbered("subtype", n_subtypes))
    return mudata.MuData(modalities, obs=pd.DataFrame({"subtype": labels}, index=subjects))
