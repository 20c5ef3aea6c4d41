"""A model in a server, where histories, item changes and some settings are newer than its training."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial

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
_SHAPES_KEPT = 32
_NO_TIMES = frozen(np.empty(0, np.int64))


def without_users(parts: Parts) -> Parts:
    """A server reads histories from its store, so its models hold none that an erasure would miss."""
    no_offsets, empty = np.zeros(1, np.int64), parts.histories.users.take(np.empty(0, np.uint32))
    nobody = Histories(Ids.index(empty), Rows(no_offsets, np.empty(0, np.uint32)), parts.histories.terms, _NO_TIMES)
    return replace(parts, histories=nobody)


def _prepare(path: QueryPath, query: Query, lone_member_is_item: bool) -> tuple[Subjects, Page]:
    """What does not depend on the clock."""
    prepared = path.prepare(query, lone_member_is_item=lone_member_is_item)
    return prepared.subjects, prepared.page


class LiveModel:
    """One thread uses it. Others may only `read`, and not into `shared` arrays."""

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
        self._prepared = lru_cache(_SHAPES_KEPT)(partial(_prepare, self._path))
        self._reader = HistoryReader(self._parts, algorithm, settings)

    def change_items(self, states: Sequence[ItemState]) -> None:
        self._shelf.change(states)
        self._path.eligibility.forget()
        self._prepared.cache_clear()

    def read(self, query: Query, histories: Sequence[PackedHistory], now: int, *, shared: bool = True) -> Pasts:
        """The histories of users who ask the same query, in the model's numbers."""
        return self._reader.read(histories, now, learned=self._path.is_learned(query), shared=shared)

    def recommend(
        self, query: Query, pasts: Pasts, items: Sequence[str | None], lone_member_is_item: bool = True
    ) -> list[Recommendations]:
        """Answer `query` for each history and item, in place of its own user and item."""
        path, shelf = self._path, self._shelf
        subjects, page = self._prepared(query, lone_member_is_item)
        codes = np.array([shelf.find(item) if item else UNKNOWN for item in items])
        (offsets, terms), (ban_offsets, bans) = pasts.terms, pasts.bans(shelf)
        subjects = subjects._replace(
            users=pasts.users, items=codes, history_offsets=offsets, history=terms, history_times=pasts.times
        )
        conditions = path.eligibility.conditions(query)
        plan = path.eligibility.plan(conditions, path.is_learned(query))
        return answers(
            path, query, Prepared(subjects, conditions, plan, page._replace(ban_offsets=ban_offsets, bans=bans))
        )

    def warm_up(self) -> None:
        """Load every kernel that queries use, so that no user waits for one."""
        item = self._parts.catalogue.ids[0]
        for bias in (1.0, -1.0):  # a negative one is answered by classic scoring
            query = Query(user="", item=item, item_bias=bias, blacklist_items=(item,), explain=True)
            self.recommend(query, self.read(query, [b""], 0), [item])
