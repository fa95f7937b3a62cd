"""The data set that ships with the package."""

from importlib.resources import files

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._channels import transform_column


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
    var = pd.DataFrame({transform_column(None): "arcsinh(cofactor=5)"}, index=markers)
    return AnnData(X, obs=obs, var=var)
