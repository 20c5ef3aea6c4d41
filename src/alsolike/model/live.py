"""A model in a server, where histories, item changes and some settings are newer than its training."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from alsolike.algorithms.candidates import Subjects
from alsolike.config.engine import Algorithm
from alsolike.config.query import Query
from alsolike.data.event_json import PackedHistory
from alsolike.data.histories import Histories
from alsolike.data.ids import UNKNOWN, Ids
from alsolike.data.item_states import ItemState
from alsolike.kernels.arrays import frozen
from alsolike.kernels.sparse import Rows
from alsolike.model.answering import answers
from alsolike.model.live_histories import HistoryReader, Pasts
from alsolike.model.parts import Parts
from alsolike.model.querying import Prepared, QueryPath
from alsolike.model.results import Recommendations
from alsolike.model.selection import Page
from alsolike.model.shelf import Shelf

_LIVE_SETTINGS = (
    "num",
    "blacklist",
    "rules",
    "user_bias",
    "item_bias",
    "item_set_bias",
    "return_self",
    "available_date_name",
    "expire_date_name",
    "date_name",
)
_NO_TIMES = frozen(np.empty(0, np.int64))


def without_users(parts: Parts) -> Parts:
    """A server reads histories from its store, so its models hold none that an erasure would miss."""
    no_offsets, empty = np.zeros(1, np.int64), parts.histories.users.take(np.empty(0, np.uint32))
    nobody = Histories(Ids.index(empty), Rows(no_offsets, np.empty(0, np.uint32)), parts.histories.terms, _NO_TIMES)
    return replace(parts, histories=nobody)


class LiveModel:
    """One thread uses it. Only `read` may be called from others."""

    def __init__(self, parts: Parts, settings: Algorithm) -> None:
        self._parts, self._shelf = parts, Shelf(parts.catalogue)
        self.configure(settings)

    def configure(self, settings: Algorithm) -> None:
        """Take the settings that need no training."""
        self.settings, trained = settings, self._parts.algorithm
        lengths = {indicator.name: indicator.history_length for indicator in settings.indicators}
        indicators = tuple(
            structs.replace(each, history_length=lengths.get(each.name, each.history_length))
            for each in trained.indicators
        )
        live = {name: getattr(settings, name) for name in _LIVE_SETTINGS}
        algorithm = structs.replace(trained, indicators=indicators, **live)
        self._path = QueryPath(replace(self._parts, algorithm=algorithm), self._shelf)
        self._reader = HistoryReader(self._parts, algorithm, settings)

    def change_items(self, states: Sequence[ItemState]) -> None:
        self._shelf.change(states)
        self._path.eligibility.forget()

    def read(self, query: Query, histories: Sequence[PackedHistory], now: int) -> Pasts:
        """The histories of users who ask the same query, in the model's numbers."""
        return self._reader.read(histories, now, learned=self._path.is_learned(query))

    def recommend(
        self, queries: Sequence[Query], pasts: Pasts, *, lone_member_is_item: bool = True
    ) -> list[Recommendations]:
        """Answer queries that differ only in who their user and their item is."""
        path, shelf = self._path, self._shelf
        subjects, conditions, plan, page = path.prepare(queries[0], lone_member_is_item=lone_member_is_item)
        items = np.array([shelf.find(query.item) if query.item else UNKNOWN for query in queries])
        subjects = Subjects(pasts.users, items, *subjects[2:5], *pasts.terms, pasts.times, subjects.set_items)
        ban_offsets, bans = pasts.bans(shelf)
        page = Page(ban_offsets, bans, *page[2:])
        return answers(path, queries[0], Prepared(subjects, conditions, plan, page))

    def warm_up(self) -> None:
        """Load every kernel that queries use, so that no user waits for one."""
        item = self._parts.catalogue.ids[0]
        for bias in (1.0, -1.0):  # a negative one is answered by classic scoring
            query = Query(user="", item=item, item_bias=bias, blacklist_items=(item,), explain=True)
            self.recommend([query], self.read(query, [(0, b"")], 0))
