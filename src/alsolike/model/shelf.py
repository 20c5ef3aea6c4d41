"""The items as queries see them: a model's catalogue, under the changes made since it was trained."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial

import numpy as np

from alsolike.config.spelling import respelt
from alsolike.data.ids import UNKNOWN
from alsolike.data.item_states import ItemState
from alsolike.data.properties import Properties
from alsolike.kernels.arrays import Codes, Longs
from alsolike.model.changed_properties import ChangedProperties
from alsolike.model.parts import Catalogue

FOREVER = 1 << 62

_NO_CODES = np.empty(0, np.uint32)


class Shelf:
    """Any number of threads may read one, but none while it is changed.

    Items that the model lacks are numbered after its own, by id, so that every process puts them in one order.
    A changed item has a *slot*, which stays the same when a newcomer shifts the numbers.
    """

    def __init__(self, catalogue: Catalogue) -> None:
        self.trained = len(catalogue)
        self.names = set(catalogue.properties.codes)
        self._catalogue, self._properties = catalogue, catalogue.properties
        self._values_per_item = lru_cache(maxsize=16)(partial(Properties.values_per_item, self._properties))
        self._is_changed = np.zeros(self.trained, np.bool_)
        self._changed = ChangedProperties()
        self._slots: dict[str, int] = {}
        self._codes = np.empty(0, np.uint32)  # of each slot
        self._deleted_slots: set[int] = set()
        self._newcomers: list[str] = []

    def __len__(self) -> int:
        return self.trained + len(self._newcomers)

    def change(self, states: Sequence[ItemState]) -> None:
        """Each state replaces all that is known of its item."""
        unseen = list({state.item for state in states} - self._slots.keys())
        self._add_slots(unseen, self._catalogue.ids.find_all(unseen))
        for state in states:
            slot = self._slots[state.item]
            self._changed.replace(slot, state.decoded())
            is_gone = state.exists is False or (not state.exists and self._codes[slot] >= self.trained)
            (self._deleted_slots.add if is_gone else self._deleted_slots.discard)(slot)
        self.names = {*self._properties.codes, *self._changed.names}

    def _add_slots(self, items: list[str], codes: Longs) -> None:
        if not items:
            return
        self._is_changed[codes[codes != UNKNOWN]] = True
        self._slots.update(zip(items, range(len(self._slots), len(self._slots) + len(items)), strict=True))
        rows = sorted(np.flatnonzero(codes == UNKNOWN).tolist(), key=items.__getitem__)
        places = np.array([self.trained + bisect_left(self._newcomers, items[row]) for row in rows], np.int64)
        codes[rows] = places + np.arange(len(rows))
        shifted = self._codes + places.searchsorted(self._codes, "right")
        self._codes = np.concatenate([shifted, codes]).astype(np.uint32)
        for row in rows:
            self._newcomers.insert(codes[row] - self.trained, items[row])

    def find(self, item: str) -> int:
        slot = self._slots.get(item)
        return self._catalogue.ids.find(item) if slot is None else int(self._codes[slot])

    def find_known(self, items: Sequence[str]) -> Codes:
        codes = self._catalogue.ids.find_all(items)
        if self._newcomers:
            for at in np.flatnonzero(codes == UNKNOWN).tolist():
                codes[at] = self.find(items[at])
        known: Codes = codes[codes != UNKNOWN].astype(np.uint32)
        return known

    def decode(self, codes: Codes) -> list[str]:
        ids, trained = self._catalogue.ids, self.trained
        if not self._newcomers or codes.max(initial=0) < trained:
            return ids.decode_many(codes)
        return [ids[code] if code < trained else self._newcomers[code - trained] for code in codes.tolist()]

    @property
    def deleted(self) -> Codes:
        return self._merged(self._catalogue.deleted, self._deleted_slots)

    def spelling(self, name: str) -> str | None:
        """The property that `name` stands for. `inStock` finds a spreadsheet's `In Stock`."""
        name = respelt(name, self.names)
        return name if name in self.names else None

    def holders(self, name: str, value: str) -> Codes:
        return self._merged(self._properties.holders(name, value), self._changed.holders(name, value))

    def counts(self, name: str) -> tuple[int, int]:
        """How many items have a property, and its values in all."""
        items, values = self._changed.counts(name)
        if (code := self._properties.codes.get(name)) is None:
            return items, values
        replaced = self._values_per_item(name, self.trained)[self._is_changed] if self._slots else _NO_CODES
        return (
            items + int(self._properties.holder_counts[code] - np.count_nonzero(replaced)),
            values + int(self._properties.value_counts[code] - replaced.sum()),
        )

    def dated(self, name: str, after: int | None = None, before: int | None = None) -> Codes:
        """The items with a date under `name` that lies strictly between the bounds."""

        def between(owners: Codes, dates: Longs) -> Codes:
            start = None if after is None else dates.searchsorted(after, "right")
            return owners[start : None if before is None else dates.searchsorted(before, "left")]

        name = respelt(name, self.names)
        return self._merged(between(*self._properties.dates_of(name)), between(*self._changed.dates_of(name)))

    def last_date(self, name: str, now: int) -> int:
        """The latest date under `name` that is not after `now`. No item's date lies between the two."""
        name, last = respelt(name, self.names), -FOREVER
        for dates in (self._properties.dates_of(name)[1].data, self._changed.dates_of(name)[1].data):
            if place := bisect_right(dates, now):
                last = max(last, dates[place - 1])
        return last

    def _merged(self, trained: Codes, slots: Iterable[int]) -> Codes:
        if not self._slots:
            return trained
        slots = slots if isinstance(slots, np.ndarray) else np.fromiter(slots, np.uint32)
        return np.concatenate([trained[~self._is_changed[trained]], self._codes[slots]])
