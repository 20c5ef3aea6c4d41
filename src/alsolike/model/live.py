"""A model in a server, where histories, item changes and some settings are newer than its training."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from alsolike.config.engine import Algorithm
from alsolike.config.query import Query
from alsolike.data.histories import Histories
from alsolike.data.ids import UNKNOWN, Ids, scoped
from alsolike.data.item_states import ItemState
from alsolike.kernels.arrays import frozen
from alsolike.kernels.sparse import Rows
from alsolike.model.answering import answer
from alsolike.model.parts import Parts
from alsolike.model.querying import LiveHistory, QueryPath
from alsolike.model.results import Recommendations
from alsolike.model.shelf import Shelf

PastEvents = Sequence[tuple[str, str, int]]  # name, target and time, newest first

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
    """One thread uses it. Only `history` may be called from others."""

    def __init__(self, parts: Parts, settings: Algorithm) -> None:
        self._parts, self._shelf = parts, Shelf(parts.catalogue)
        self._is_timed = parts.learned is not None and len(parts.learned.tables.clock) > 0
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
        self._blacklisting = {event for name in settings.blacklist for event in settings.histories[name]}
        self._classic_lengths = {scoped(each.name, ""): each.events_read(learned=False) for each in indicators}
        self._shortest = min(self._classic_lengths.values())
        self._scopes: dict[str, list[str]] = {}
        for indicator in indicators:
            for event in indicator.events:
                self._scopes.setdefault(event, []).append(scoped(indicator.name, ""))

    def change_items(self, states: Sequence[ItemState]) -> None:
        self._shelf.change(states)
        self._path.eligibility.forget()

    def history(self, query: Query, events: PastEvents, now: int) -> LiveHistory:
        """The user's events in the model's numbers."""
        scopes, blacklisting = self._scopes, self._blacklisting
        if len(events) > self._shortest and not self._path.is_learned(query):
            keys = self._newest_keys(events)
        else:
            keys = [scope + target for name, target, _ in events for scope in scopes.get(name, ())]
        found, times = self._parts.histories.terms.keys.find_all(keys), _NO_TIMES
        known = found != UNKNOWN
        if self._is_timed and self._path.is_learned(query):
            every = [time for name, _, time in events for _ in scopes.get(name, ())]
            times = frozen(np.minimum(np.array(every, np.int64)[known], now))  # or one stray date would age the rest
        banned = tuple({target for name, target, _ in events if name in blacklisting})
        return LiveHistory(frozen(found[known].astype(np.uint32)), times, banned, len(events) > 0)

    def _newest_keys(self, events: PastEvents) -> list[str]:
        """Classic scoring reads so many events of each indicator, those on unknown targets included."""
        keys, room = [], Counter(self._classic_lengths)
        for name, target, _ in events:
            for scope in self._scopes.get(name, ()):
                if room[scope]:
                    room[scope] -= 1
                    keys.append(scope + target)
        return keys

    def recommend(self, query: Query, history: LiveHistory, *, lone_member_is_item: bool = True) -> Recommendations:
        return answer(self._path, query, self._path.prepare(query, history, lone_member_is_item=lone_member_is_item))

    def warm_up(self) -> None:
        """Load every kernel that queries use, so that no user waits for one."""
        item = self._parts.catalogue.ids[0]
        for bias in (1.0, -1.0):  # a negative one is answered by classic scoring
            query = Query(user="", item=item, item_bias=bias, blacklist_items=(item,), explain=True)
            self.recommend(query, self.history(query, [], 0))
