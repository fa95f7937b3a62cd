"""Geometric medians of many overlapping clusters, in a few passes over the cells.

Neither SciPy nor scikit-learn has a public geometric median, and a general minimiser would read the cells again for
each cluster.
"""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array

from scquorum._rows import Rows
from scquorum._utils import count

from ._gradients import Pulls, means_and_sizes, nearest_cells, pulls_on

_MAX_PASSES = 2000
_SAMPLE_TOLERANCE = 1e-4
# The number of steps that Anderson's extrapolation looks back on.
_MEMORY = 4
# How often the nearest cell is tried as the median.
_PASSES_PER_PROBE = 20
# A cell coincides with an estimate if it is within this share of the cluster's mean distance, plus what rounding may
# have added to the estimate.
_COINCIDENT = 1e-9
_COORDINATE_ROUNDING = 1e-15
# A sum of distances that rose by less than this share may have done so by rounding.
_COST_ROUNDING = 1e-12
# This keeps the extrapolation's equations solvable when recent steps lie on one line.
_RIDGE = 1e-12
# Once the unfinished clusters hold less than this share of the cells, only their cells are read.
_FEW_CELLS = 1 / 16


def _weiszfeld_steps(pulls: Pulls, clusters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the step of each of the given clusters, and the net pull that causes it.

    Weiszfeld's step is the pull divided by the weight. In the correction of Vardi and Zhang, each cell that coincides
    with the estimate holds it back with a force of 1.
    """
    pull = pulls.pull[clusters]
    force = np.linalg.norm(pull, axis=1)
    net_force = np.maximum(force - pulls.n_coincident[clusters], 0)
    factor = np.zeros(len(clusters))
    np.divide(net_force, force * pulls.weight[clusters], out=factor, where=net_force > 0)
    return pull * factor[:, None], net_force


class _History:
    """Each cluster's last few estimates and Weiszfeld's steps from them: clusters x memory x markers, newest last."""

    def __init__(self, n_clusters: int, n_markers: int) -> None:
        self.points = np.zeros((n_clusters, _MEMORY, n_markers))
        self.steps = np.zeros((n_clusters, _MEMORY, n_markers))

    def add(self, clusters: np.ndarray, points: np.ndarray, steps: np.ndarray, restart: np.ndarray) -> None:
        """Add a point and a step to each of the clusters. Where `restart` is set, they replace all earlier ones."""
        for memory, newest in [(self.points, points), (self.steps, steps)]:
            memory[clusters, :-1] = memory[clusters, 1:]
            memory[clusters, -1] = newest
            memory[clusters[restart]] = newest[restart, None]

    def after_plain_step(self, clusters: np.ndarray) -> np.ndarray:
        """Return where the last step leads without extrapolation, which never raises the sum of distances."""
        return self.points[clusters, -1] + self.steps[clusters, -1]

    def extrapolate(self, clusters: np.ndarray) -> np.ndarray:
        """Return Anderson's extrapolation: the mix of recent estimates whose mixed step is shortest, moved by it."""
        steps = self.steps[clusters]
        step_changes = np.diff(steps, axis=1)
        point_changes = np.diff(self.points[clusters], axis=1)

        # Least squares by the normal equations, since `np.linalg.lstsq` takes only one cluster at a time.
        gram = np.einsum("cad,cbd->cab", step_changes, step_changes)
        ridge = _RIDGE * np.trace(gram, axis1=1, axis2=2) + np.finfo(float).tiny
        gram += ridge[:, None, None] * np.eye(_MEMORY - 1)
        target = np.einsum("cad,cd->ca", step_changes, steps[:, -1])
        mix = np.linalg.solve(gram, target[..., None])

        correction = (mix * (point_changes + step_changes)).sum(axis=1)
        return self.after_plain_step(clusters) - correction


def _cells_of(rows: Rows, members: np.ndarray, active: np.ndarray) -> tuple[Rows, np.ndarray]:
    """Keep only the cells that are in an active cluster."""
    is_active = np.append(active, False)  # the padding, -1, reads this last entry
    kept = np.flatnonzero(is_active[members].any(axis=1))
    return Rows(rows.take(kept), dtype=rows.dtype.type), members[kept]


class _Tilt(NamedTuple):
    """A constant pull on each cluster's median, and where its search starts."""

    pull: np.ndarray
    origins: np.ndarray


def _tilted(pulls: Pulls, points: np.ndarray, tilt: _Tilt | None) -> Pulls:
    if tilt is None:
        return pulls
    work = (tilt.pull * (points - tilt.origins)).sum(axis=1)
    return pulls._replace(pull=pulls.pull + tilt.pull, cost=np.maximum(pulls.cost - work, 0))


def cluster_medians(
    rows: Rows, members: np.ndarray, n_clusters: int, tolerance: float = 1e-6, tilt: _Tilt | None = None
) -> np.ndarray:
    """Return the geometric median of each cluster. `members` holds each cell's clusters, padded with -1.

    This is Weiszfeld's iteration with the Vardi-Zhang correction, from the mean, in float64. Anderson's extrapolation
    cuts the number of passes, and is undone where it raises the sum of distances. A cluster is done when the mean of
    the unit vectors to its cells is shorter than `tolerance`.
    """
    medians, sizes = means_and_sizes(rows, members, n_clusters)
    if tilt is not None:
        medians = tilt.origins.copy()
    allowed_force = tolerance * sizes
    history = _History(n_clusters, rows.shape[1])
    active = np.ones(n_clusters, dtype=bool)
    restart = np.ones(n_clusters, dtype=bool)
    radii = np.zeros(n_clusters)
    last_cost = np.full(n_clusters, np.inf)

    for n_passes in range(1, _MAX_PASSES + 1):
        pulls = _tilted(pulls_on(rows, members, medians, radii, active), medians, tilt)

        # Take back each extrapolation that made things worse. That cluster starts afresh in the next pass.
        cost_rose = pulls.cost > last_cost * (1 + _COST_ROUNDING)
        overshot = active & ~restart & cost_rose
        medians[overshot] = history.after_plain_step(overshot)

        # The others move on. One that has converged ends with a plain step.
        moving = np.flatnonzero(active & ~overshot)
        steps, net_force = _weiszfeld_steps(pulls, moving)
        history.add(moving, medians[moving], steps, restart[moving])
        active[moving] = net_force > allowed_force[moving]
        medians[moving] = np.where(active[moving, None], history.extrapolate(moving), history.after_plain_step(moving))

        restart = overshot
        last_cost[moving] = pulls.cost[moving]
        rounding = _COORDINATE_ROUNDING * np.abs(medians[moving]).sum(axis=1)
        radii[moving] = _COINCIDENT * pulls.cost[moving] / sizes[moving] + rounding

        # The iteration only creeps towards a median that lies on a cell, so now and then try the nearest cell itself.
        if n_passes % _PASSES_PER_PROBE == 0 and active.any():
            cells = nearest_cells(rows, members, medians, active)
            at_cells = _tilted(pulls_on(rows, members, cells, radii, active), cells, tilt)
            net_force = np.linalg.norm(at_cells.pull, axis=1) - at_cells.n_coincident
            is_on_cell = active & (net_force <= allowed_force)
            medians[is_on_cell] = cells[is_on_cell]
            active[is_on_cell] = False

        if not active.any():
            break
        if sizes[active].sum() < _FEW_CELLS * len(rows):
            rows, members = _cells_of(rows, members, active)

    # A cluster that ran out of passes mustn't end on an extrapolation that was never tested.
    medians[active] = history.after_plain_step(active)
    return medians


def medians_in_one_pass(
    rows: Rows, members: np.ndarray, sizes: np.ndarray, drawn: Rows, drawn_members: np.ndarray
) -> np.ndarray:
    """Return the medians to well within a hundredth of each cluster's radius, given an even sample of each.

    All cells pull on the sample's median in one pass. That pull, less the sample's own, hardly changes nearby. So the
    sample with that difference added stands for all cells.
    """
    n_clusters = len(sizes)
    estimates = cluster_medians(drawn, drawn_members, n_clusters, _SAMPLE_TOLERANCE)
    radii = _COORDINATE_ROUNDING * np.abs(estimates).sum(axis=1)
    every_cluster = np.ones(n_clusters, dtype=bool)
    of_all = pulls_on(rows, members, estimates, radii, every_cluster).pull
    of_sample = pulls_on(drawn, drawn_members, estimates, radii, every_cluster).pull
    shares = count(drawn_members.ravel(), n_clusters) / sizes
    tilt = _Tilt(shares[:, None] * of_all - of_sample, estimates)
    return cluster_medians(drawn, drawn_members, n_clusters, _SAMPLE_TOLERANCE, tilt)


def geometric_median(X: Any) -> np.ndarray:
    r"""Find the point with the least sum of Euclidean distances to the rows.

    .. math:: \arg\min_y \sum_i \lVert x_i - y \rVert_2

    Parameters
    ----------
    X
        Observations x variables.

    Returns
    -------
    One float64 value per variable.

    Examples
    --------
    >>> import scquorum as scq
    >>> scq.consensus.geometric_median([[0, 0], [0, 2], [2, 0], [2, 2], [1, 1], [90, 90]]).round(3)
    array([1., 1.])
    """
    X = check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32])
    rows = Rows(X, dtype=X.dtype.type)
    all_in_one_cluster = np.zeros((len(rows), 1), np.int16)
    return cluster_medians(rows, all_in_one_cluster, n_clusters=1, tolerance=1e-10)[0]
