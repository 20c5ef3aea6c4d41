"""The query path: a query becomes numbers, is scored, and is cut to a page."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from alsolike.algorithms.candidates import Candidates, Subjects
from alsolike.algorithms.cco.classic import ClassicScorer
from alsolike.algorithms.cco.learned.scorer import SHORTLIST, LearnedScorer
from alsolike.config.query import Query
from alsolike.data.ids import UNKNOWN
from alsolike.kernels.arrays import Codes, Longs, Words, frozen
from alsolike.kernels.sparse import Rows, offsets_of
from alsolike.kernels.topk import unpack
from alsolike.model.eligibility import Conditions, Eligibility, Plan
from alsolike.model.parts import Parts
from alsolike.model.selection import Page, Selector, term_bans_of
from alsolike.model.shelf import Shelf

_NO_CODES = np.empty(0, np.uint32)


class Prepared(NamedTuple):
    """A query in numbers. A batch asks for a nameless user or item, and puts its own into `subjects`."""

    subjects: Subjects
    conditions: Conditions
    plan: Plan
    page: Page


class QueryPath:
    """Answers queries from one model. Any number of threads may share one.

    One that is given a `shelf` is live: its caller puts the users' histories and bans into what it prepares.
    """

    def __init__(self, parts: Parts, shelf: Shelf | None = None) -> None:
        self.parts, self.shelf = parts, shelf or Shelf(parts.catalogue)
        algorithm, terms, self._items = parts.algorithm, parts.histories.terms, len(parts.catalogue)
        self.classic = ClassicScorer(parts.links, terms, self._items)
        self.learned = None
        if parts.learned:
            self.learned = LearnedScorer(parts.learned, terms, weighs_popular=algorithm.recs_model != "collabFiltering")
        self.selector = Selector(self.shelf, _NO_CODES if shelf else term_bans_of(parts))
        self.eligibility = Eligibility(parts, self.shelf)
        self._history_lengths = [self._lengths(tuple(algorithm.histories), learned) for learned in (False, True)]
        self.is_personal = algorithm.recs_model != "backfill" or len(parts.links.llr) > 0

    def biases(self, query: Query) -> tuple[float, float, float]:
        algorithm = self.parts.algorithm
        return (
            algorithm.user_bias if query.user_bias is None else query.user_bias,
            algorithm.item_bias if query.item_bias is None else query.item_bias,
            algorithm.item_set_bias if query.item_set_bias is None else query.item_set_bias,
        )

    def is_learned(self, query: Query) -> bool:
        """A negative bias makes a filter of a subject's classic links, so classic scoring answers."""
        if self.learned is None or min(biases := self.biases(query)) >= 0:
            return self.learned is not None
        return all(
            bias >= 0 for bias in compress(biases, (query.user is not None, query.item is not None, query.item_set))
        )

    def prepare(self, query: Query, *, lone_member_is_item: bool = True) -> Prepared:
        algorithm, histories, is_learned = self.parts.algorithm, self.parts.histories, self.is_learned(query)
        members, names = query.item_set, query.indicator_names
        subjects = Subjects(
            np.array([histories.users.find(query.user) if query.user else UNKNOWN]),
            np.array([self.shelf.find(query.item) if query.item else UNKNOWN]),
            self._set_terms(members, lone_member_is_item) if members and not is_learned else _NO_CODES,
            np.array(self.biases(query)) if self.is_personal else np.zeros(3),
            self._history_lengths[is_learned] if names is None else self._lengths(names, is_learned),
            *histories.events,
            histories.times,
            np.array(sorted({*self.parts.catalogue.ids.find_known(members)}), np.uint32) if members else _NO_CODES,
        )
        return_self = algorithm.return_self if query.return_self is None else query.return_self
        banned = query.blacklist_items + (() if return_self else members)
        page = Page(
            *histories.events,
            self.shelf.find_known(banned) if banned else _NO_CODES,
            not return_self,
            algorithm.recs_model != "collabFiltering",
            query.skip,
            min(algorithm.num if query.num is None else query.num, len(self.shelf)),
        )
        conditions = self.eligibility.conditions(query)
        return Prepared(subjects, conditions, self.eligibility.plan(conditions, is_learned), page)

    def run(self, subjects: Subjects, plan: Plan, page: Page) -> tuple[Longs, Words]:
        """The length of each query's page, and all the pages as keys."""
        count = len(subjects.users)
        sizes, keys = np.zeros(count, np.int64), np.empty(count * page.num, np.uint64)
        done = written = 0
        while done < count and page.num:
            rest = subjects.part(slice(done, count)) if done else subjects
            candidates, scored = self._score(rest, plan, page)
            written += self.selector.select(rest, candidates, plan, page, sizes[done : done + scored], keys[written:])
            done += scored
        return sizes, keys[:written]

    def lists_for(self, prepared: Prepared, users: Longs) -> Rows:
        """The items of one query, asked for each of `users`."""
        sizes, keys = self.run(prepared.subjects.of_users(users), prepared.plan, prepared.page)
        return Rows(offsets_of(sizes), unpack(keys)[0])

    def shortlist(self, scorer: LearnedScorer, subjects: Subjects, plan: Plan, page: Page) -> tuple[Longs, Words]:
        """The roughly best eligible items of the first few queries: enough for the page, and in order if it is deep."""
        touched, count = scorer.gather(subjects)
        length = min(max(page.skip + page.num, SHORTLIST), self._items)
        sizes, keys = np.empty(count, np.int64), np.empty(count * length, np.uint64)
        plan = plan._replace(boosted=_NO_CODES) if len(plan.boosted) else plan
        page = Page(*page[:4], False, 0, length, length > SHORTLIST)
        return sizes, keys[: self.selector.select(subjects, touched, plan, page, sizes, keys)]

    def _score(self, subjects: Subjects, plan: Plan, page: Page) -> tuple[Candidates, int]:
        if not (self.learned and plan.multiplies):
            return self.classic.score(subjects)
        sizes, keys = self.shortlist(self.learned, subjects, plan, page)
        return self.learned.rank(sizes, keys, plan.factor), len(sizes)

    def _lengths(self, names: tuple[str, ...], learned: bool) -> Longs:
        """How much of each kind of history to read, if only `names` are wanted."""
        algorithm = self.parts.algorithm
        lengths = np.zeros(len(self.parts.histories.terms.starts) - 1, np.int64)
        for kind, indicator in enumerate(algorithm.indicators):
            if set(indicator.events).intersection(names):
                lengths[kind] = indicator.events_read(learned=learned)
        return frozen(lengths)

    def _set_terms(self, members: tuple[str, ...], lone_member_is_item: bool) -> Codes:
        if len(members) == 1 and lone_member_is_item:  # as Harness has it, and PredictionIO does not
            item = self.parts.catalogue.ids.find(members[0])
            return _NO_CODES if item == UNKNOWN else self.parts.links.terms_of.values[self.link_places(item)]
        primary = self.parts.algorithm.indicators[0].name
        terms = [self.parts.histories.terms.find(primary, member) for member in members]
        return np.array([term for term in terms if term != UNKNOWN], np.uint32)

    def link_places(self, item: int) -> Longs:
        """Where an item's links are in the model's arrays, for all indicators."""
        rows = self.parts.links.terms_of
        return rows.places(np.arange(item if item < self._items else rows.height, rows.height, self._items))[1]
