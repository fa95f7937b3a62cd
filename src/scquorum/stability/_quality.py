"""How samples of a wide matrix differ in quality, which makes clusters look stable where there are none.

A shallow library has more zeros and more noise, and an outlier has more noise. Null data keeps both for each sample.
"""

import numpy as np

#: With fewer features, a sample's noise and its zeros can't be told from its phenotype.
WIDE = 50
#: A feature is censored at a limit of detection if this share of the samples has its lowest value.
_OFTEN_LOWEST = 0.05
_LEAST_UNDETECTED = 10
#: Noise is what is left beside this many principal components, or a quarter of all if that is fewer.
_N_SIGNAL_AXES = 10
_MOST_ROWS_FOR_AXES = 2000


def detection_rate(values: np.ndarray) -> np.ndarray | None:
    """Return each row's share of the features that were detected, or `None` if few features are censored."""
    is_lowest = values == values.min(axis=0)
    n_lowest = is_lowest.sum(axis=0)
    is_censored = (n_lowest > max(1, _OFTEN_LOWEST * len(values))) & (n_lowest < len(values))
    if is_censored.sum() < _LEAST_UNDETECTED:
        return None
    return 1 - is_lowest[:, is_censored].mean(axis=1)


def noise_levels(centred: np.ndarray) -> np.ndarray:
    """Return each row's residual standard deviation beside the leading principal components, relative to the median.

    Its logarithm is shrunk towards 0 by the reliability, 1 - sampling variance / observed variance of the logarithms.
    """
    spreads = centred.std(axis=0)
    values = centred[:, spreads > 0]
    values /= spreads[spreads > 0]
    lengths = np.sqrt(np.einsum("ij,ij->i", values, values))
    has_values = lengths > 0

    # Spherical PCA: on rows of unit length, no outlier gets a component of its own.
    probed = np.flatnonzero(has_values)[:: 1 + len(values) // _MOST_ROWS_FOR_AXES]
    directions = values[probed] / lengths[probed, None]
    axes = np.linalg.svd(directions, full_matrices=False)[2][: min(_N_SIGNAL_AXES, min(directions.shape) // 4)]
    values -= values @ axes.T @ axes
    squares = np.square(values, out=values)  # in place, since the matrix may fill much of the memory
    variances = squares.mean(axis=1)[has_values]
    levels = np.ones(len(values))
    if len(variances) < 2 or variances.min() <= 0:
        return levels

    logs = np.log(variances / np.median(variances))
    sampling_variance = np.mean(squares.var(axis=1)[has_values] / variances**2) / squares.shape[1]
    reliability = max(0, 1 - sampling_variance / max(logs.var(), sampling_variance))
    levels[has_values] = np.exp(reliability * logs / 2)
    return levels
