"""The query path: a query becomes numbers, is scored, and is cut to a page."""

from typing import NamedTuple

import numpy as np

from alsolike.algorithms.candidates import Subjects
from alsolike.algorithms.cco.classic import ClassicScorer
from alsolike.config.query import Query
from alsolike.data.ids import UNKNOWN
from alsolike.kernels.arrays import Codes, Longs, Words, frozen
from alsolike.model.eligibility import Conditions, Eligibility, Plan
from alsolike.model.parts import Parts
from alsolike.model.selection import Page, Selector

_NO_CODES = np.empty(0, np.uint32)


class Prepared(NamedTuple):
    """A query in numbers. A batch puts its own users or items into `subjects`."""

    subjects: Subjects
    conditions: Conditions
    plan: Plan
    page: Page


class QueryPath:
    """Answers queries from one model. Any number of threads may share one."""

    def __init__(self, parts: Parts) -> None:
        self.parts = parts
        self.scorer = ClassicScorer(parts.links, parts.histories, len(parts.catalogue))
        self.selector = Selector(parts)
        self._eligibility = Eligibility(parts)
        algorithm = parts.algorithm
        self._history_lengths = self._lengths(tuple(algorithm.histories))
        self.is_personal = algorithm.recs_model != "backfill" or len(parts.links.llr) > 0

    def prepare(self, query: Query) -> Prepared:
        algorithm, catalogue = self.parts.algorithm, self.parts.catalogue
        user = UNKNOWN if query.user is None else self.parts.histories.users.find(query.user)
        item = UNKNOWN if query.item is None else catalogue.ids.find(query.item)
        biases = (
            algorithm.user_bias if query.user_bias is None else query.user_bias,
            algorithm.item_bias if query.item_bias is None else query.item_bias,
            algorithm.item_set_bias if query.item_set_bias is None else query.item_set_bias,
        )
        subjects = Subjects(
            np.array([user]),
            np.array([item]),
            self._set_terms(query.item_set) if query.item_set else _NO_CODES,
            np.array(biases) if self.is_personal else np.zeros(3),
            self._history_lengths if query.indicator_names is None else self._lengths(query.indicator_names),
        )
        return_self = algorithm.return_self if query.return_self is None else query.return_self
        banned = query.blacklist_items + (() if return_self else query.item_set)
        page = Page(
            np.array(catalogue.ids.find_known(banned), np.uint32) if banned else _NO_CODES,
            not return_self,
            algorithm.recs_model != "collabFiltering",
            query.skip,
            min(algorithm.num if query.num is None else query.num, len(catalogue)),
        )
        conditions = self._eligibility.conditions(query)
        return Prepared(subjects, conditions, self._eligibility.plan(conditions), page)

    def run(self, subjects: Subjects, plan: Plan, page: Page) -> tuple[Longs, Words]:
        """The length of each query's page, and all the pages as keys."""
        count = len(subjects.users)
        sizes, keys = np.zeros(count, np.int64), np.empty(count * page.num, np.uint64)
        done = written = 0
        while done < count and page.num:
            rest = subjects.part(slice(done, count)) if done else subjects
            candidates, scored = self.scorer.score(rest)
            written += self.selector.select(rest, candidates, plan, page, sizes[done : done + scored], keys[written:])
            done += scored
        return sizes, keys[:written]

    def _lengths(self, names: tuple[str, ...]) -> Longs:
        """How much of each kind of history to read, if only `names` are wanted."""
        algorithm = self.parts.algorithm
        lengths = np.zeros(len(self.parts.histories.terms.starts) - 1, np.int64)
        for kind, indicator in enumerate(algorithm.indicators):
            lengths[kind] = indicator.history_length if set(indicator.events).intersection(names) else 0
        return frozen(lengths)

    def _set_terms(self, members: tuple[str, ...]) -> Codes:
        if len(members) == 1:  # Harness answers a set of one as an item query
            item = self.parts.catalogue.ids.find(members[0])
            return _NO_CODES if item == UNKNOWN else self.parts.links.terms_of.values[self.link_places(item)]
        primary = self.parts.algorithm.indicators[0].name
        terms = [self.parts.histories.terms.find(primary, member) for member in members]
        return np.array([term for term in terms if term != UNKNOWN], np.uint32)

    def link_places(self, item: int) -> Longs:
        """Where an item's links are in the model's arrays, for all indicators."""
        offsets, step = self.parts.links.terms_of.offsets, len(self.parts.catalogue)
        return np.concatenate([np.arange(*offsets[row : row + 2]) for row in range(item, len(offsets) - 1, step)])
