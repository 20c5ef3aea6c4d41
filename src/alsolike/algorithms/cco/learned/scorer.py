"""Learned scoring, in two stages. Between them the caller draws up each query's shortlist of eligible items."""

import threading
from typing import NamedTuple

import numpy as np

from alsolike.algorithms.candidates import Candidates, Subjects
from alsolike.algorithms.cco.learned import evidence, features, network
from alsolike.algorithms.cco.learned.credit import Credits, credits
from alsolike.algorithms.cco.learned.evidence import Evidence, Graph, Shape
from alsolike.algorithms.cco.learned.network import Lists, Network
from alsolike.algorithms.cco.learned.sources import Sources, Vocabulary, list_sources
from alsolike.algorithms.cco.learned.tables import Tables
from alsolike.data.histories import Terms
from alsolike.kernels.arrays import Codes, Doubles, Floats, Longs, Words, all_frozen
from alsolike.kernels.jit import pinned_kernel
from alsolike.kernels.topk import code_of, score_of

SHORTLIST = 200

_QUERIES_PER_CALL = 16
_POPULAR = 30
# Without a user, the question is what is alike. Chance alone would answer each one with the same popular items.
_LIKENESS = 4.0


class Learned(NamedTuple):
    tables: Tables
    network: Network


class _Workspace(NamedTuple):
    places: Codes
    taken: Longs
    sources: Sources
    evidence: Evidence
    touched: Candidates
    hop_keys: Words
    lists: Lists
    scores: Floats
    ranked: Candidates


class LearnedScorer:
    """Any number of threads may share one. What a stage returns lasts until the same thread's next `gather`."""

    def __init__(self, learned: Learned, terms: Terms, *, weighs_popular: bool) -> None:
        tables = all_frozen(learned.tables)
        self._network, self._kinds = all_frozen(learned.network), len(terms.starts) - 1
        self._shape = Shape.of(len(tables.own_bonuses), timed=len(tables.clock) > 0)
        items = tables.items
        primary_terms = np.full(items + 1, len(terms), np.uint32)
        primary_terms[tables.own_items[: terms.starts[1]]] = np.arange(terms.starts[1])
        primary_terms, pool = primary_terms[:items], np.arange(len(terms), len(terms) + items, dtype=np.uint32)
        pools = tables.offsets[-1] > tables.offsets[len(terms)]
        hop_sources = pool if pools else np.where(primary_terms < len(terms), primary_terms, pool)
        leading = np.argpartition(-tables.leanings[1::2], min(_POPULAR, items - 1))[: _POPULAR * weighs_popular]
        popular = np.sort(leading).astype(np.uint32)
        self._vocabulary = Vocabulary(
            tables.clock, terms.kinds, tables.own_items, primary_terms, self._shape.indicators
        )
        self._graph = Graph(
            tables.offsets,
            tables.targets,
            tables.weights,
            tables.own_items,
            tables.own_bonuses,
            tables.leanings,
            hop_sources,
            popular,
        )
        self._items = features.Items(tables.profiles.reshape(items, -1), terms.kinds)
        self._local = threading.local()

    def gather(self, subjects: Subjects) -> tuple[Candidates, int]:
        """The items that the first few queries touch, roughly scored, and how many queries those are."""
        space = self._workspace()
        listed = list_sources(subjects, self._vocabulary, space.places, space.taken, space.sources)
        done = evidence.gather(
            listed, self._shape, self._graph, space.sources, space.evidence, space.touched, space.hop_keys
        )
        return space.touched, done

    def describe(self, sizes: Longs, keys: Words) -> Lists:
        """The features of the shortlists, which have `sizes` of the `keys` each."""
        space = self._workspace()
        features.describe(
            self._shape, self._items, space.sources, space.evidence, space.touched, sizes, keys, space.lists
        )
        return space.lists

    def rank(self, sizes: Longs, keys: Words, factor: Doubles) -> Candidates:
        """Score the shortlists. A longer list must be in order, and its tail keeps that order below the rest.

        `factor` is what the rules multiply each item's score by, or is empty.
        """
        space = self._workspace()
        network.score(self.describe(sizes, keys), self._network, space.scores[: len(sizes)])
        likeness = self._shape.width + features.LIKENESS
        _collect(sizes, keys, space.scores, space.lists, likeness, space.sources, factor, space.ranked)
        return space.ranked

    def credits(self, subjects: Subjects, items: Codes) -> Credits:
        """What each of the first query's sources adds to the rough scores of `items`."""
        self.gather(subjects)
        space = self._workspace()
        return credits(self._shape, self._graph, space.sources, space.evidence.scales, items)

    def _workspace(self) -> _Workspace:
        if not hasattr(self._local, "workspace"):
            shape, items, queries = self._shape, len(self._items.profiles), _QUERIES_PER_CALL
            sources, room = len(self._graph.offsets) - 1, items + evidence.ITEMS_PER_CALL + 2
            item_width, query_width = features.widths(shape)
            listed = 3 * sources + evidence.ITEMS_PER_CALL
            self._local.workspace = _Workspace(
                np.zeros(sources, np.uint32),
                np.zeros(self._kinds, np.int64),
                Sources(
                    np.empty(listed, np.uint32),
                    np.empty(listed, np.uint32),
                    np.empty(listed, np.uint32),
                    np.empty(listed, np.float32),
                    np.empty(listed, np.float32),
                    np.empty(listed, np.float32),
                    np.zeros(3 * queries + 1, np.int64),
                    np.zeros(queries, np.float32),
                ),
                Evidence(
                    np.zeros(room * shape.width, np.float32),
                    np.ones(queries * shape.width, np.float32),
                    np.zeros(items, np.uint32),
                    np.zeros(1, np.int64),
                ),
                Candidates.with_room(room),
                np.empty(4 * evidence.HOPS, np.uint64),
                Lists(
                    np.zeros(queries, np.int64),
                    np.zeros((queries, SHORTLIST, item_width), np.float32),
                    np.zeros((queries, query_width), np.float32),
                ),
                np.zeros((queries, SHORTLIST), np.float32),
                Candidates.with_room(room),
            )
        workspace: _Workspace = self._local.workspace
        return workspace


@pinned_kernel
def _collect(
    sizes: Longs,
    keys: Words,
    scores: Floats,
    lists: Lists,
    likeness: int,
    sources: Sources,
    factor: Doubles,
    out: Candidates,
) -> None:
    end = 0
    for query in range(len(sizes)):
        start, least, pull = end, np.inf, _LIKENESS * (1 - sources.user_weights[query])
        for place in range(sizes[query]):
            item = code_of(keys[end])
            weight = factor[item] if len(factor) else 1.0
            if place < scores.shape[1]:
                out.scores[end] = scores[query, place]
                if pull:
                    out.scores[end] *= np.exp(pull * (lists.items[query, place, likeness] - 1))
                least = min(least, out.scores[end] * weight)
            else:
                out.scores[end] = least / 2 * score_of(keys[end]) / score_of(keys[start + scores.shape[1]]) / weight
            out.items[end] = item
            end += 1
        out.offsets[query + 1] = end
