import numpy as np
import pandas as pd
import pytest

from scquorum.differential import make_design


@pytest.fixture(params=["unpaired", "paired", "covariates"])
def case(request):
    """Three groups of five samples in a shuffled order: our design, and its plain matrix with the contrasts first."""
    rng = np.random.default_rng(0)
    order = rng.permutation(15)
    groups = pd.Series(pd.Categorical(np.repeat(list("abc"), 5)[order]), name="group")
    pairs = pd.Series(np.tile(range(5), 3)[order], name="donor") if request.param == "paired" else None
    covariates = pd.DataFrame(index=groups.index)
    if request.param == "covariates":
        covariates = pd.DataFrame({"age": rng.normal(50, 10, 15), "batch": pd.Categorical(list("xyz") * 5)})
    plain = [pd.get_dummies(groups).iloc[:, 1:], np.ones((15, 1))]
    if pairs is not None:
        plain.append(pd.get_dummies(pairs).iloc[:, 1:])
    if len(covariates.columns):
        plain.append(pd.get_dummies(covariates, drop_first=True))
    return make_design(groups, pairs, covariates), np.hstack(plain).astype(float)
