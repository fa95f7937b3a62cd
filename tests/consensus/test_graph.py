import numpy as np
import pytest
from scipy import linalg
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import scquorum as scq
from scquorum.consensus.graph import METHODS, GraphEnsemble, _balanced, _cspa, _hgpa, _mcla, _spectral
from scquorum.consensus.graph._hypergraph import build

every_method = pytest.mark.parametrize("method", METHODS)


def noisy(n=3000, k=5, ratio=0.5, noise=0.08, n_partitions=5, seed=0):
    """Return populations of falling size, and copies with some labels redrawn or missing."""
    rng = np.random.default_rng(seed)
    shares = ratio ** np.arange(k)
    truth = rng.choice(k, n, p=shares / shares.sum())
    return truth, [np.where(rng.random(n) < noise, rng.integers(-1, k, n), truth) for _ in range(n_partitions)]


def dense(partitions):
    return np.hstack([codes[:, None] == np.unique(codes[codes >= 0]) for codes in partitions]).astype(float)


@every_method
@pytest.mark.parametrize("seed", range(3))
def test_beats_every_input_on_unequal_populations(method, seed):
    truth, partitions = noisy(seed=seed)
    score = adjusted_rand_score(truth, GraphEnsemble(partitions, method).labels(5))
    assert score > 0.95 > max(adjusted_rand_score(truth, codes) for codes in partitions)


@every_method
def test_keeps_a_rare_population_while_mending_splits_of_a_large_one(method):
    rng = np.random.default_rng(0)
    truth = np.repeat([0, 1, 2], [9000, 990, 10])
    partitions = [np.where((truth == 0) & (rng.random(10_000) < 0.5), 3, truth) for _ in range(3)]
    np.testing.assert_array_equal(GraphEnsemble(partitions, method).labels(3), truth)


@every_method
@pytest.mark.parametrize("noise", [0, 0.4])
def test_names_and_order_of_partitions_change_nothing(method, noise):
    partitions = noisy(500, noise=noise, ratio=0.9)[1]
    rng = np.random.default_rng(1)
    renamed = [np.append(rng.permutation(5), -1)[codes] for codes in reversed(partitions)]
    first, second = GraphEnsemble(partitions, method), GraphEnsemble(renamed, method)
    second.labels(5)  # nor does an earlier, finer cut
    for k in (2, 3, 5):
        np.testing.assert_array_equal(first.labels(k), second.labels(k))


@every_method
def test_separate_pieces_are_never_split_to_make_fewer_clusters(method):
    partitions = [np.arange(60) // 10, np.arange(60) // 5]
    table = scq.metrics.contingency(partitions[0], GraphEnsemble(partitions, method).labels(3))
    assert table.shape == (6, 3)
    assert np.count_nonzero(table) == 6


@every_method
def test_every_allowed_number_of_clusters_works(method):
    ensemble = GraphEnsemble(noisy(30, k=3, noise=0.4, n_partitions=3)[1], method)
    for k in range(2, ensemble.most_clusters + 1):
        assert 1 <= ensemble.labels(k).max() < k
    with pytest.raises(scq.InputError, match=f"at most {ensemble.most_clusters} consensus clusters"):
        ensemble.labels(ensemble.most_clusters + 1)


def test_weighted_nodes_stand_for_the_full_matrix():
    partitions = noisy(300, noise=0.9, n_partitions=2)[1]
    graph, H = build(partitions), dense(partitions)
    np.testing.assert_array_equal(graph.node < 0, H.sum(axis=1) == 0)
    assert len(graph.weights) == len(np.unique(H[graph.node >= 0], axis=0))
    expanded = graph.incidence.toarray()[graph.node] * (graph.node >= 0)[:, None]
    np.testing.assert_array_equal(expanded @ expanded.T, H @ H.T)
    jaccard = [[(a * b).sum() / np.maximum(a, b).sum() for a in expanded.T] for b in expanded.T]
    np.testing.assert_allclose(_mcla._jaccard(graph), jaccard)


@pytest.mark.parametrize("method", ["cspa", "hbgf"])
def test_spectral_cut_is_that_of_the_graph_written_out(method):
    partitions = noisy(300, k=3, ratio=0.7, noise=0.25)[1]
    H = dense(partitions)
    edges = H @ H.T if method == "cspa" else np.block([[np.zeros((300, 300)), H], [H.T, np.zeros((15, 15))]])
    degrees = edges.sum(axis=1)
    points = linalg.eigh(edges, np.diag(degrees))[1][:300, -3:]
    expected = KMeans(3, n_init=10, random_state=0).fit(points, sample_weight=degrees[:300]).labels_
    assert adjusted_rand_score(expected, GraphEnsemble(partitions, method).labels(3)) == 1


def test_hgpa_cost_is_the_normalised_hypergraph_cut():
    partitions = noisy(300, noise=0.3)[1]
    graph, H = build(partitions), dense(partitions)
    cost, first, _ = _hgpa._bisect(graph, np.arange(len(graph.weights)))
    a, b = (H[side].sum(axis=0) for side in (np.isin(graph.node, first), ~np.isin(graph.node, first)))
    assert cost == pytest.approx((a * b / (a + b)).sum() * (1 / a.sum() + 1 / b.sum()), rel=1e-4)


@pytest.mark.parametrize("method", ["cspa", "hbgf"])
def test_training_on_a_sample_of_patterns_loses_little(method, monkeypatch):
    ensemble = GraphEnsemble(partitions := noisy(20_000)[1], method)
    monkeypatch.setattr(_spectral, "_MAX_TRAINING_NODES", len(ensemble.graph.weights) // 4)
    monkeypatch.setattr(_spectral, "_BLOCK_VALUES", 500)
    assert adjusted_rand_score(ensemble.labels(5), GraphEnsemble(partitions, method).labels(5)) > 0.99


@every_method
def test_balanced_cuts_repeat_and_find_equal_populations(method, optional):
    optional("mtkahypar" if method == "hgpa" else "pymetis")
    truth = np.arange(3000) % 5
    partitions = list(3 * truth + np.random.default_rng(0).integers(3, size=(3, 3000)))  # each splits them its own way
    first, second = (GraphEnsemble(partitions, method, balanced=True).labels(5) for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert adjusted_rand_score(truth, first) == 1


@pytest.mark.parametrize("method", ["cspa", "hbgf", "hgpa"])
def test_balanced_cuts_force_equal_sizes(method, optional):
    optional("mtkahypar" if method == "hgpa" else "pymetis")
    partitions = noisy(k=4, noise=0.5)[1]
    assert np.bincount(GraphEnsemble(partitions, method, balanced=True).labels(4) + 1)[1:].max() < 1.15 * 750


def test_limits_are_refused_by_name():
    rng = np.random.default_rng(0)
    partitions = list(rng.integers(30, size=(3, 2 * _cspa.MAX_BALANCED_PATTERNS)))
    with pytest.raises(scq.InputError, match="distinct label patterns"):
        GraphEnsemble(partitions, "cspa", balanced=True)
    with pytest.raises(scq.InputError, match="4,500 clusters in all"):
        GraphEnsemble([np.arange(1500)] * 3, "mcla")


def disagreeing(seed, n=240):
    """Return partitions of a continuum, of unlike fineness and with gaps, so that every detail of a cut matters."""
    rng = np.random.default_rng(seed)
    position = rng.beta(1, 2, n)
    partitions = []
    for k, share_missing in [(3, 0), (4, 0.5), (7, 0.3), (10, 0.5)]:
        blurred = position + rng.normal(0, 0.1, n)
        codes = np.digitize(blurred, np.linspace(0, 0.8, k + 1)[1:-1])
        partitions.append(np.where(rng.random(n) < share_missing, -1, codes))
    return partitions


def by_cell(graph):
    """Return cells x base clusters, with the base clusters in the graph's order."""
    return graph.incidence.toarray()[graph.node]


def jaccard_of(H):
    return 1 - cdist(H.T > 0, H.T > 0, "jaccard")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("method", ["cspa", "hbgf"])
def test_each_cell_is_nearest_its_own_centre_in_the_embedding_of_the_full_graph(method, seed):
    partitions = disagreeing(seed)
    H = dense(partitions)
    n, m = H.shape
    edges = H @ H.T if method == "cspa" else np.block([[np.zeros((n, n)), H], [H.T, np.zeros((m, m))]])
    degrees = edges.sum(axis=1)
    points = linalg.eigh(edges, np.diag(degrees))[1][:n, -5:]

    labels = GraphEnsemble(partitions, method).labels(5)
    centres = [np.average(points[labels == c], axis=0, weights=degrees[:n][labels == c]) for c in range(5)]
    np.testing.assert_array_equal(cdist(points, centres).argmin(axis=1), labels)


def test_mcla_cuts_the_jaccard_graph_and_cells_join_by_their_share(monkeypatch):
    calls = []

    def spy(points, weights):
        found = _spectral.k_means(points, weights)
        calls.append((points, weights, found[0]))
        return found

    monkeypatch.setattr(_mcla, "k_means", spy)
    graph = build(disagreeing(0))
    labels = _mcla.spectral(graph, 0)(4)[graph.node]
    points, weights, meta_clusters = calls[0]

    H = by_cell(graph)
    degrees = jaccard_of(H).sum(axis=1)
    expected = linalg.eigh(jaccard_of(H), np.diag(degrees))[1][:, -4:]
    np.testing.assert_allclose(cdist(points, points), cdist(expected, expected), atol=1e-6)
    np.testing.assert_allclose(weights, degrees)
    shares = np.column_stack([H[:, meta_clusters == c].mean(axis=1) for c in range(4)])
    np.testing.assert_allclose(shares[np.arange(len(H)), labels], shares.max(axis=1))


def best_bisection(H):
    """Return the least normalised cut of Zhou et al. along the second eigenvector, and the cells on one side."""
    H = H[:, H.any(axis=0)]
    fiedler = linalg.eigh(H / H.sum(axis=0) @ H.T, np.diag(H.sum(axis=1)))[1][:, -2].round(9)
    sides = [fiedler <= threshold for threshold in np.unique(fiedler)[:-1]]
    costs = []
    for side in sides:
        a, b = H[side].sum(axis=0), H[~side].sum(axis=0)
        costs.append((a * b / (a + b)).sum() * (1 / a.sum() + 1 / b.sum()))
    return min(costs), sides[np.argmin(costs)]


@pytest.mark.parametrize("seed", range(3))
def test_hgpa_bisects_the_part_with_the_cheapest_cut(seed):
    partitions = disagreeing(seed)
    H = dense(partitions)
    ensemble = GraphEnsemble(partitions, "hgpa")
    expected = np.zeros(len(H), int)
    for k in range(2, 6):
        parts = [np.flatnonzero(expected == c) for c in range(k - 1)]
        bisections = [best_bisection(H[part]) for part in parts]
        cheapest = np.argmin([cost for cost, _ in bisections])
        expected[parts[cheapest][bisections[cheapest][1]]] = k - 1
        assert adjusted_rand_score(expected, ensemble.labels(k)) == 1


def test_of_free_cuts_hgpa_takes_the_most_even():
    pieces = np.arange(60) // 10
    assert np.bincount(GraphEnsemble([pieces], "hgpa").labels(2)).tolist() == [30, 30]


@pytest.mark.parametrize("method", ["mcla", "hbgf", "cspa"])
def test_metis_gets_the_published_graph_with_equal_cells_merged(method, monkeypatch):
    calls = []

    def spy(edges, weights, k, seed):
        calls.append((edges @ np.eye(len(weights)), weights))
        return np.arange(len(weights)) % k

    monkeypatch.setattr(METHODS[method], "metis", spy)
    graph = build(disagreeing(0))
    METHODS[method].balanced(graph, 0)(3)

    H = by_cell(graph)
    n, m = H.shape
    merge_cells = np.eye(graph.n_nodes)[graph.node]
    edges, merge = {
        "mcla": (jaccard_of(H), np.eye(m)),
        "hbgf": (np.block([[np.zeros((n, n)), H], [H.T, np.zeros((m, m))]]), linalg.block_diag(merge_cells, np.eye(m))),
        "cspa": (H @ H.T, merge_cells),
    }[method]
    np.testing.assert_allclose(calls[0][0], merge.T @ edges @ merge, atol=1e-12)
    np.testing.assert_array_equal(calls[0][1], merge.sum(axis=0))


def test_a_node_too_heavy_for_one_part_just_fills_it():
    assert _balanced._capped(np.array([5, 100, 5, 5, 5]), 3).tolist() == [5, 10, 5, 5, 5]


def test_a_sample_of_patterns_keeps_the_heavy_and_the_weight_of_the_light(monkeypatch):
    monkeypatch.setattr(_spectral, "_MAX_TRAINING_NODES", 500)
    weights = np.repeat([1000.0, 1.0], [20, 5000])
    kept, n_represented = _spectral._priority_sample(weights, 0)
    assert len(kept) == 500
    assert kept[:20].tolist() == list(range(20))
    np.testing.assert_array_equal(n_represented[:20], 1000)
    assert n_represented[20:].sum() == pytest.approx(5000, rel=0.15)


def test_equally_large_base_clusters_are_ordered_by_their_cells_not_their_names():
    first, second = np.arange(36) // 6, np.arange(36) % 6
    np.testing.assert_array_equal(by_cell(build([first, second])), by_cell(build([5 - second, 5 - first])))


def test_no_leading_eigenvector_mixes_separate_pieces():
    piece = np.random.default_rng(0).permutation(np.arange(40) % 5)
    _, vectors = _spectral.eigenvectors((piece[:, None] == piece) / 8)
    assert vectors.shape[1] == 5
    for vector in vectors.T:
        assert len(set(piece[np.abs(vector) > 1e-3])) == 1
