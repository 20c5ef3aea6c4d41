"""The kernels of learned scoring against their twins."""

import numpy as np
import pytest

import alsolike
from alsolike.algorithms.cco.learned import factors, network
from alsolike.algorithms.cco.learned.network import Lists
from alsolike.config.query import Query
from alsolike.kernels.arrays import widened
from alsolike.kernels.jit import kernel
from alsolike.kernels.topk import unpack
from alsolike.model.querying import QueryPath
from tests import learned_reference, worlds
from tests.helpers import algorithm, rows_of

LENGTH = 4


@pytest.fixture(scope="module", params=[(True, "buy view search"), (False, "buy view"), (True, "buy"), (False, "buy")])
def model(request):
    timed, names = request.param
    config = algorithm(names.split(), scoring="learned", maxQueryEvents=LENGTH)
    return alsolike.train(worlds.clubs(900, timed=timed), config=config)


def test_features_and_scores_match_their_twin(model):
    parts, path = model.parts, QueryPath(model.parts)
    for user in range(25):
        name = parts.histories.users[user]
        of_items, of_query, touched = learned_reference.features(parts, user, LENGTH)
        subjects, _, plan, page = path.prepare(Query(user=name))
        assert set(path.learned.gather(subjects)[0].items[: touched.sum()]) == set(np.flatnonzero(touched))

        sizes, keys = path.shortlist(path.learned, subjects, plan, page)
        lists = path.learned.describe(sizes, keys)
        np.testing.assert_allclose(lists.items[0, : sizes[0]], of_items[unpack(keys)[0]], rtol=1e-4, atol=1e-4)
        np.testing.assert_allclose(lists.queries[0], of_query, rtol=1e-4, atol=1e-4)

        weights, bounds = parts.learned.network
        scores = np.exp(learned_reference.logits(weights, of_items, of_query.clip(*bounds.reshape(2, -1))))
        for result in model.recommend(user=name):
            assert result.score == pytest.approx(scores[parts.catalogue.ids.find(result.item)], rel=2e-3)


def test_link_weights_match_their_twin(monkeypatch):
    monkeypatch.setattr("alsolike.algorithms.cco.learned.tables.LINKS_PER_SOURCE", 1000)
    parts = alsolike.train(worlds.clubs(400, timed=False), config=algorithm(["buy", "view"], scoring="learned")).parts
    histories, tables, items = parts.histories, parts.learned.tables, len(parts.catalogue)
    by_term = np.zeros((len(histories.users), len(histories.terms)), int)
    for user, row in enumerate(by_term):
        row[histories.events.row(user)] = 1
    primary = histories.terms.starts[1]
    by_term = by_term[by_term[:, :primary].any(axis=1)]
    term_items = np.eye(items + 1, dtype=int)[parts.term_items, :items]
    bought, pooled = by_term[:, :primary] @ term_items[:primary], np.minimum(by_term @ term_items, 1)
    own = np.where(np.arange(len(term_items)) < primary, parts.term_items, items)
    expected = [
        learned_reference.link_weights(by_term, bought, own),
        learned_reference.link_weights(pooled, pooled, range(items)),
    ]
    found = np.zeros((len(tables.offsets) - 1, items, 4))
    found[np.arange(len(found)).repeat(np.diff(tables.offsets)), tables.targets] = widened(tables.weights).reshape(
        -1, 4
    )
    np.testing.assert_allclose(found, np.concatenate(expected), rtol=2**-7, atol=1e-6)


@kernel
def _gradient(lists, hits, weights, gradient, hidden, odds):
    network._add_gradient(lists, 0, hits, weights, gradient, hidden, odds)


@pytest.mark.parametrize("size", [1, 7, 12])
def test_the_gradient_is_the_slope_of_the_loss(size):
    random = np.random.default_rng(size)
    lists = Lists(np.array([size]), random.standard_normal((1, 12, 8), np.float32), np.ones((1, 3), np.float32))
    weights, hits = random.standard_normal(12 * 16, np.float32) / 3, np.eye(12, dtype=np.float32)[size // 2]

    def loss(changed):
        logits = learned_reference.logits(changed, lists.items[0, :size], lists.queries[0])
        whole = np.log(np.exp(logits).sum())
        return whole - logits @ hits[:size] + 0.05 / 2 * (whole - np.log(12)) ** 2

    gradient = np.zeros_like(weights)
    _gradient(lists, hits, weights, gradient, np.zeros(12 * 16, np.float32), np.zeros(12, np.float32))
    slopes = [(loss(weights + step) - loss(weights - step)) / 2e-6 for step in np.eye(len(weights)) * 1e-6]
    np.testing.assert_allclose(gradient, slopes, atol=1e-4)


def test_the_network_learns_what_no_straight_line_can():
    random = np.random.default_rng(0)
    items = random.normal(50, 10, (1000, 20, 4)).astype(np.float32)
    hits = np.eye(20, dtype=bool)[np.abs(items[:, :, 0] - 50).argmax(axis=1)]
    lists = Lists(np.full(1000, 20), items, np.ones((1000, 1), np.float32))
    (fitted,) = network.fit_networks(Lists(*map(np.copy, lists)), hits, [np.arange(500)], seed=0)
    scores = np.zeros((1000, 20), np.float32)
    network.score(lists, fitted, scores)
    assert (scores.argmax(axis=1) == hits.argmax(axis=1))[500:].mean() > 0.8
    assert 30 < np.median(scores.sum(axis=1)) < 300


@pytest.mark.parametrize("items", [5, 200])
def test_factors_span_the_leading_singular_vectors(items):
    random = np.random.default_rng(0)
    matrix = random.random((600, items)) < np.where(np.arange(600)[:, None] % 5 == np.arange(items) % 5, 0.6, 0.01)
    directions, (as_source, _) = factors.item_factors(rows_of([np.flatnonzero(row) for row in matrix]), items, 0)
    by_item = (matrix.sum(axis=0) + 10) ** -0.5
    leading = np.linalg.svd(matrix * by_item / np.maximum(matrix.sum(axis=1, keepdims=True), 1) ** 0.5)[2][:5]
    vectors = directions * (as_source / by_item)[:, None]
    vectors /= np.linalg.norm(vectors, axis=0).max()
    np.testing.assert_allclose(leading @ vectors @ vectors.T, leading, atol=2e-3)
