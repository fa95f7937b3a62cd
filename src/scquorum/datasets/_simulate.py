"""Simulated cytometry data."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._utils import InputError, Seed, as_seed, check_count

#: A marker's mean in a population that is negative for it, and in one that is positive.
_NEGATIVE = 0.3
_POSITIVE = 3.5
_CHANCE_OF_POSITIVE = 0.4
#: A common population's size, relative to that of the one before.
_SIZE_RATIO = 0.6


def simulate(
    n_cells: int = 5000,
    *,
    n_markers: int = 10,
    n_populations: int = 5,
    rare: float | Sequence[float] = (),
    n_donors: int = 1,
    donor_shift: float = 0.15,
    spread: float = 0.4,
    rng: Seed = 0,
) -> AnnData:
    """Simulate Gaussian populations of unequal size on an arcsinh-like scale.

    Each population is positive for its own random set of markers, and is 0.6 times the size of the one before.

    Parameters
    ----------
    n_cells, n_markers
        The shape of the result.
    n_populations
        The number of common populations.
    rare
        The share of all cells in each further, rare population.
    n_donors
        The number of donors, among whom cells are shared at random.
    donor_shift
        The standard deviation of the offset that each donor adds to each marker.
    spread
        The typical standard deviation within a population. Positive and negative cells lie 3.2 apart.
    rng
        The seed.

    Returns
    -------
    An AnnData in random row order, with `obs["population"]` ("pop0", ..., "rare0", ...) and `obs["sample"]`.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate(1000, n_populations=3, rare=0.01)
    >>> adata.obs["population"].value_counts().to_dict()
    {'pop0': 505, 'pop1': 303, 'pop2': 182, 'rare0': 10}
    """
    check_count("n_cells", n_cells)
    check_count("n_markers", n_markers)
    check_count("n_populations", n_populations)
    check_count("n_donors", n_donors)
    rare_shares = np.atleast_1d(np.asarray(rare, dtype=float))
    if (rare_shares <= 0).any() or rare_shares.sum() >= 1:
        raise InputError(f"`rare` must be shares above 0 that sum to less than 1, not {rare!r}.")
    names = numbered("pop", n_populations) + numbered("rare", len(rare_shares))
    if len(names) > 2**n_markers:
        raise InputError(f"{n_markers} markers can't tell {len(names)} populations apart. Raise `n_markers`.")

    random = np.random.default_rng(as_seed(rng))
    sizes = _population_sizes(n_cells, n_populations, rare_shares)
    population = random.permutation(np.repeat(np.arange(len(names)), sizes))
    donor = random.integers(n_donors, size=n_cells)

    centres = distinct_phenotypes(len(names), n_markers, random)
    spreads = spread * random.uniform(0.75, 1.25, centres.shape)
    X = random.standard_normal((n_cells, n_markers), dtype=np.float32)
    X *= spreads.astype(np.float32)[population]
    X += centres[population]
    if n_donors > 1:
        shifts = random.normal(0, donor_shift, (n_donors, n_markers))
        X += shifts.astype(np.float32)[donor]

    obs = pd.DataFrame(index=np.arange(n_cells).astype(str))
    obs["population"] = pd.Categorical.from_codes(population, names)
    obs["sample"] = pd.Categorical.from_codes(donor, numbered("donor", n_donors))
    var = pd.DataFrame(index=numbered("marker", n_markers))
    return AnnData(X, obs=obs, var=var)


def numbered(prefix: str, n: int) -> list[str]:
    """Return names such as "pop0" and "pop1"."""
    return [f"{prefix}{i}" for i in range(n)]


def _population_sizes(n_cells: int, n_common: int, rare_shares: np.ndarray) -> np.ndarray:
    weights = _SIZE_RATIO ** np.arange(n_common)
    common_shares = weights / weights.sum() * (1 - rare_shares.sum())
    shares = np.append(common_shares, rare_shares)
    sizes = np.rint(shares * n_cells).astype(int)
    sizes[0] += n_cells - sizes.sum()  # what rounding lost or gained
    return sizes


def distinct_phenotypes(n_populations: int, n_markers: int, random: np.random.Generator) -> np.ndarray:
    """Return each population's marker means. No two populations are positive for the same set of markers."""
    seen = set()
    centres: list[np.ndarray] = []
    while len(centres) < n_populations:
        is_positive = random.random(n_markers) < _CHANCE_OF_POSITIVE
        phenotype = is_positive.tobytes()
        if phenotype not in seen:
            seen.add(phenotype)
            centres.append(np.where(is_positive, _POSITIVE, _NEGATIVE))
    return np.array(centres, dtype=np.float32)
