"""A simulated study, with known differences between two conditions."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._utils import InputError, Seed, as_seed, check_count, listing

from ._simulate import distinct_phenotypes, numbered

_N_LINEAGE_MARKERS, _N_STATE_MARKERS = 10, 3
_SIZE_RATIO = 0.7
#: Standard deviations: of a population's log abundance, of a state marker's mean, and of a marker among cells.
_ABUNDANCE_BY_DONOR, _ABUNDANCE_BY_SAMPLE = 0.4, 0.15
_STATE_BY_DONOR, _STATE_BY_SAMPLE = 0.2, 0.08
_BY_CELL = 0.4


def simulate_study(
    n_donors: int = 6,
    *,
    n_cells: int = 1000,
    n_populations: int = 8,
    fold_changes: Mapping[str, float] | None = None,
    shifts: Mapping[str, float] | None = None,
    rng: Seed = 0,
) -> AnnData:
    """Simulate a control and a treated sample of each donor. Donors differ, and so do a donor's two samples.

    Parameters
    ----------
    n_donors
        The number of pairs.
    n_cells
        The typical number of cells in a sample.
    n_populations
        The number of populations, "pop0" and so on. Each is 0.7 times the size of the one before.
    fold_changes
        The factor by which treatment multiplies a population's cells.
    shifts
        What treatment adds to the marker "state0" in a population.
    rng
        The seed.

    Returns
    -------
    An AnnData with `obs["population"]`, `obs["sample"]`, `obs["donor"]` and `obs["condition"]`. It has ten markers that
    tell the populations apart, and three of state that aren't clustered, as `var["marker_class"]` says.

    Examples
    --------
    >>> import scquorum as scq
    >>> scq.datasets.simulate_study(3).obs["sample"].nunique()
    6
    """
    check_count("n_donors", n_donors)
    check_count("n_cells", n_cells)
    if check_count("n_populations", n_populations) > 100:
        raise InputError(f"`n_populations` may be up to 100, not {n_populations:,}.")
    names = numbered("pop", n_populations)
    factors = _by_population("fold_changes", fold_changes, names, 1)
    rises = _by_population("shifts", shifts, names, 0)
    if (factors < 0).any():
        raise InputError("`fold_changes` are factors, such as 0.5 for half as many cells, and can't be negative.")

    random = np.random.default_rng(as_seed(rng))
    donor_of, is_treated = np.divmod(np.arange(2 * n_donors), 2)

    def noise(by_donor: float, by_sample: float, *shape: int) -> np.ndarray:
        of_donors = random.normal(0, by_donor, (n_donors, *shape))
        return of_donors[donor_of] + random.normal(0, by_sample, (2 * n_donors, *shape))

    abundance = _SIZE_RATIO ** np.arange(n_populations) * factors ** is_treated[:, None]
    abundance *= np.exp(noise(_ABUNDANCE_BY_DONOR, _ABUNDANCE_BY_SAMPLE, n_populations))
    sizes = np.ceil(n_cells * random.lognormal(0, 0.3, 2 * n_donors)).astype(int)
    counts = random.multinomial(sizes, abundance / abundance.sum(axis=1, keepdims=True))
    sample, population = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), n_populations)

    centres = distinct_phenotypes(n_populations, _N_LINEAGE_MARKERS, random)
    states = 1 + noise(_STATE_BY_DONOR, _STATE_BY_SAMPLE, n_populations, _N_STATE_MARKERS)
    states[..., 0] += rises * is_treated[:, None]
    X = random.normal(np.hstack([centres[population], states[sample, population]]), _BY_CELL).astype(np.float32)

    donors, conditions = numbered("donor", n_donors), ["control", "treated"]
    obs = pd.DataFrame(index=np.arange(len(X)).astype(str))
    obs["population"] = pd.Categorical.from_codes(population, names)
    obs["sample"] = pd.Categorical.from_codes(sample, [f"{donor}_{name}" for donor in donors for name in conditions])
    obs["donor"] = pd.Categorical.from_codes(donor_of[sample], donors)
    obs["condition"] = pd.Categorical.from_codes(is_treated[sample], conditions)
    var = pd.DataFrame(index=numbered("marker", _N_LINEAGE_MARKERS) + numbered("state", _N_STATE_MARKERS))
    var["marker_class"] = ["type"] * _N_LINEAGE_MARKERS + ["state"] * _N_STATE_MARKERS
    var["is_marker"] = var["marker_class"] == "type"
    return AnnData(X, obs=obs, var=var)


def _by_population(argument: str, given: Mapping[str, float] | None, names: list[str], default: float) -> np.ndarray:
    given = given or {}
    unknown = [name for name in given if name not in names]
    if unknown:
        raise InputError(f"`{argument}`: there is no {listing(unknown)}. The populations are {listing(names)}.")
    return np.array([given.get(name, default) for name in names], dtype=float)
