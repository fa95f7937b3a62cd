"""Each base method's `fit` against its description in docs/methods.md, written out with plain loops.

The data have no clear clusters, so that every step shows in the labels, and are small, so that searches are exact. The
plain versions draw their random numbers in the same order as the estimators.
"""

import itertools
import random
from collections import Counter

import igraph
import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, squareform
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from scquorum.cluster import PARC, SPADE, FlowSOM, PhateKMeans, PhenoGraph

SEED = 3


def cloud(n_cells, n_markers=3):
    """Heavy-tailed cells, rounded so that Manhattan distances are exact in float32."""
    values = np.random.default_rng(0).standard_t(4, (n_cells, n_markers))
    return np.round(values * 4096) / 4096


def assert_same_clusters(found, expected):
    assert len(set(expected)) > 1
    assert adjusted_rand_score(found, expected) == 1


def agglomerate(distances, k, method="average"):
    tree = hierarchy.linkage(squareform(distances, checks=False), method)
    return hierarchy.fcluster(tree, k, "maxclust")


def plain_map(X, grid, n_passes, learning_rate):
    rng = np.random.default_rng(SEED)
    places = list(itertools.product(range(grid[0]), range(grid[1])))
    on_grid = cdist(places, places, "chebyshev")
    first_radius = np.quantile(on_grid, 0.67)
    nodes = X[rng.choice(len(X), len(places), replace=False)]
    order = np.concatenate([rng.permutation(len(X)) for _ in range(n_passes)])
    for step, cell in enumerate(X[order]):
        done = step / len(order)
        radius = np.float32(first_radius * (1 - done))
        rate = learning_rate[0] * (1 - done) + learning_rate[1] * done
        winner = np.linalg.norm(nodes - cell, axis=1).argmin()
        is_near = on_grid[winner] <= radius
        nodes[is_near] += rate * (cell - nodes[is_near])
    return nodes


def test_flowsom_has_the_published_defaults():
    published = FlowSOM(grid=(10, 10), n_passes=10, learning_rate=(0.05, 0.01), n_resamples=100)
    assert FlowSOM().get_params() == published.get_params()


# Training is kept short. In a long one, the middle nodes come so close early on that rounding picks the winner.
@pytest.mark.parametrize(
    "options",
    [
        {"grid": (10, 10), "n_passes": 3, "learning_rate": (0.02, 0.005)},
        {"grid": (5, 8), "n_passes": 2, "learning_rate": (0.05, 0.01)},
    ],
    ids=str,
)
def test_flowsom_trains_its_map_and_drops_empty_nodes(options):
    X = cloud(120)
    nodes = plain_map(X, **options)
    occupied = np.unique(cdist(X, nodes).argmin(axis=1))
    assert len(occupied) < len(nodes)

    fitted = FlowSOM(n_resamples=1, random_state=SEED, **options).fit(X)
    np.testing.assert_allclose(fitted.nodes_, nodes[occupied], atol=1e-4)


def test_flowsom_merges_nodes_by_consensus():
    X = np.random.default_rng(0).random((400, 4))
    fitted = FlowSOM(8, random_state=SEED).fit(X)
    n = len(fitted.nodes_)
    distances = cdist(fitted.nodes_, fitted.nodes_)

    rng = np.random.default_rng(SEED)
    drawn = np.zeros((n, n))
    together = np.zeros((n, n))
    for _ in range(100):
        chosen = rng.choice(n, round(0.9 * n), replace=False)
        pairs = np.ix_(chosen, chosen)
        labels = agglomerate(distances[pairs], 8)
        drawn[pairs] += 1
        together[pairs] += np.equal.outer(labels, labels)
    metaclusters = agglomerate(1 - together / drawn, 8)

    assert adjusted_rand_score(metaclusters, agglomerate(distances, 8)) < 1
    assert_same_clusters(fitted.labels_, metaclusters[cdist(X, fitted.nodes_).argmin(axis=1)])
    assert fitted.scan_["area"].item() == pytest.approx(1 - squareform(together / drawn, checks=False).mean())


def nearest_others(X, k):
    return np.argsort(cdist(X, X))[:, 1 : k + 1]


def overlaps(neighbors):
    """The Jaccard index of each edge, from a set of neighbours for each cell."""
    weights = {}
    for cell, own in enumerate(neighbors):
        for other in own:
            weights[cell, other] = len(own & neighbors[other]) / len(own | neighbors[other])
    return weights


def communities(n_cells, weights, resolution, n_iterations=2):
    averaged = Counter()
    for edge, weight in weights.items():
        if weight > 0:
            averaged[min(edge), max(edge)] += weight / 2
    edges = sorted(averaged)
    igraph.set_random_number_generator(random.Random(SEED))
    try:
        found = igraph.Graph(n_cells, edges).community_leiden(
            "modularity", [averaged[edge] for edge in edges], resolution=resolution, n_iterations=n_iterations
        )
    finally:
        igraph.set_random_number_generator(random)
    return np.array(found.membership)


def absorb(labels, neighbors, min_size):
    large = {label for label, size in Counter(labels).items() if size >= min_size}
    while True:
        updated = labels.copy()
        for cell, label in enumerate(labels):
            votes = Counter(other for other in labels[neighbors[cell]] if other in large)
            if label not in large and votes:
                updated[cell] = max(sorted(votes), key=votes.get)
        if np.array_equal(updated, labels):
            return labels
        labels = updated


@pytest.mark.parametrize(
    "options", [{}, {"n_neighbors": 6, "resolution": 3, "min_size": 14, "n_iterations": 1}], ids=str
)
def test_phenograph(options):
    X = cloud(400)
    neighbors = nearest_others(X, options.get("n_neighbors", 30))
    weights = overlaps([set(row) for row in neighbors])
    labels = communities(len(X), weights, options.get("resolution", 1), options.get("n_iterations", 2))
    expected = absorb(labels, neighbors, options.get("min_size", 10))
    assert_same_clusters(PhenoGraph(random_state=SEED, **options).fit_predict(X), expected)


def pruned_communities(X, max_distance, resolution):
    near = []
    for cell, row in enumerate(nearest_others(X, 30)):
        distances = np.linalg.norm(X[row] - X[cell], axis=1)
        near.append(set(row[distances <= distances.mean() + max_distance * distances.std()]))
    weights = overlaps(near)
    median = np.median(list(weights.values()))
    strong = {edge: weight for edge, weight in weights.items() if weight >= median}
    return communities(len(X), strong, resolution)


@pytest.mark.parametrize("options", [{}, {"max_distance": 0.5}, {"max_share": 0.12}, {"resolution": 0.1}], ids=str)
def test_parc(options):
    X = cloud(400)
    settings = options.get("max_distance", 3), options.get("resolution", 1)
    labels = pruned_communities(X, *settings)
    for cluster, size in sorted(Counter(labels).items()):
        if size > options.get("max_share", 0.4) * len(X):
            members = labels == cluster
            labels[members] = labels.max() + 1 + pruned_communities(X[members], *settings)
    expected = absorb(labels, nearest_others(X, 30), 10)
    assert_same_clusters(PARC(random_state=SEED, **options).fit_predict(X), expected)


def test_many_identical_cells_do_not_make_parc_prune_the_others():
    rng = np.random.default_rng(0)
    # A bridge of cells joins the two populations, so that only Leiden can part them.
    values = np.concatenate([rng.normal(0, 1, 100), np.linspace(2, 8, 20), rng.normal(10, 1, 100)])
    X = np.column_stack([values, rng.normal(size=220), rng.normal(size=220)])
    labels = PARC(random_state=SEED).fit_predict(np.vstack([X, np.full((350, 3), 100)]))
    assert set(labels[:100]).isdisjoint(labels[120:220])


@pytest.mark.parametrize(
    "options", [{}, {"radius": 2, "linkage": "complete", "metric": "cityblock"}, {"linkage": "ward"}], ids=str
)
def test_spade(options):
    X = cloud(500, 8)
    manhattan = cdist(X, X, "cityblock")
    radius = options.get("radius", 5) * np.median(np.sort(manhattan)[:, 1])
    density = (manhattan <= radius).sum(axis=1)
    inliers = np.flatnonzero(density >= np.sort(density)[4])  # 1% of 500

    rng = np.random.default_rng(SEED)
    rng.permutation(len(X))  # the estimator's draw of reference cells, which here are all cells
    least_target = rng.random(len(inliers)) * density[inliers]
    kept = X[inliers[least_target <= np.sort(least_target)[149]]]

    distances = cdist(kept, kept, options.get("metric", "euclidean"))
    labels = agglomerate(distances, 20, options.get("linkage", "average"))
    expected = labels[cdist(X, kept).argmin(axis=1)]
    assert_same_clusters(SPADE(n_kept=150, random_state=SEED, **options).fit_predict(X), expected)


def test_phate_with_k_means(optional):
    phate = optional("phate")
    X = np.unique(cloud(120), axis=0)
    embedding = phate.PHATE(n_components=3, knn=8, random_state=SEED, verbose=0).fit_transform(X)
    expected = KMeans(20, n_init=10, random_state=SEED).fit_predict(embedding)

    fitted = PhateKMeans(n_components=3, knn=8, random_state=SEED).fit(X)
    np.testing.assert_allclose(fitted.embedding_, embedding, atol=1e-6)
    assert_same_clusters(fitted.labels_, expected)
