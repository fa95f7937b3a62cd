"""The real cohort that scikit-learn ships."""

import pandas as pd
from anndata import AnnData
from sklearn.datasets import load_breast_cancer


def breast_cancer() -> AnnData:
    """Load 30 measures of the cell nuclei in fine-needle aspirates of 569 breast masses, with each one's diagnosis.

    This is the Wisconsin diagnostic data of Wolberg, Street and Mangasarian, as scikit-learn ships it. Ten properties
    of the nuclei in an image are each given as their mean, their standard error and their worst values.

    Returns
    -------
    An AnnData of patients x measures in their own units, which have to be scaled. `obs["diagnosis"]` is "benign" or
    "malignant".

    Examples
    --------
    >>> import scquorum as scq
    >>> scq.datasets.breast_cancer().obs["diagnosis"].value_counts().to_dict()
    {'benign': 357, 'malignant': 212}
    """
    source = load_breast_cancer()
    diagnosis = pd.Categorical(source.target_names[source.target].tolist())
    obs = pd.DataFrame({"diagnosis": diagnosis}, index=[f"patient{row + 1}" for row in range(len(diagnosis))])
    # Or else names such as "mean perimeter" would be taken for an imaging cytometer's own columns.
    var = pd.DataFrame({"is_marker": True}, index=source.feature_names.tolist())
    return AnnData(source.data, obs=obs, var=var)
