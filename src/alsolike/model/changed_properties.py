"""An index of the properties of items that changed after training. It takes one item at a time."""

from collections import Counter
from collections.abc import Mapping
from operator import itemgetter

import numpy as np

from alsolike.data.properties import json_values_of, sought_values
from alsolike.kernels.arrays import Codes, Longs

Value = str | float  # a tag or a number

_NO_DATES = np.empty(0, np.uint32), np.empty(0, np.int64)


class ChangedProperties:
    """Items are known by slots, which count up from zero."""

    def __init__(self) -> None:
        self.names: dict[str, dict[Value, set[int]]] = {}  # the holders of each value
        self._held: dict[int, dict[str, tuple[Value, ...]]] = {}
        self._holder_counts, self._value_counts = Counter[str](), Counter[str]()
        self._dates: dict[str, tuple[Codes, Longs]] = {}
        self._readings: dict[str, dict[Value, int | None]] = {}

    def replace(self, slot: int, properties: Mapping[str, object]) -> None:
        old = self._held.get(slot, {})
        new = {name: values for name, value in properties.items() if (values := json_values_of(value))}
        self._held[slot] = new
        for name in old.keys() | new.keys():
            before, after = old.get(name, ()), new.get(name, ())
            if before == after:
                continue
            holders = self.names.setdefault(name, {})
            for value in before:
                holders[value].remove(slot)
                if not holders[value]:
                    del holders[value]
            for value in after:
                holders.setdefault(value, set()).add(slot)
            self._holder_counts[name] += bool(after) - bool(before)
            self._value_counts[name] += len(after) - len(before)
            self._dates.pop(name, None)
            if not holders:
                del self.names[name], self._holder_counts[name], self._value_counts[name]

    def holders(self, name: str, value: str) -> set[int]:
        holders = self.names.get(name, {})
        return set[int]().union(*(holders.get(sought, ()) for sought in sought_values(value)))

    def counts(self, name: str) -> tuple[int, int]:
        return self._holder_counts[name], self._value_counts[name]

    def dates_of(self, name: str) -> tuple[Codes, Longs]:
        """The slots that have a date under `name`, and those dates, oldest first."""
        if name not in self.names:
            return _NO_DATES
        if name not in self._dates:
            holders, readings = self.names[name], self._read_dates(name)
            dated = sorted(((date, value) for value, date in readings.items() if date is not None), key=itemgetter(0))
            latest = {slot: date for date, value in dated for slot in holders[value]}
            dates = np.fromiter(latest.values(), np.int64)
            order = np.argsort(dates, kind="stable")
            self._dates[name] = np.fromiter(latest, np.uint32)[order], dates[order]
        return self._dates[name]

    def _read_dates(self, name: str) -> dict[Value, int | None]:
        readings = self._readings.get(name, {})
        if unread := [value for value in self.names[name] if value not in readings]:
            from alsolike.data.reading.property_values import as_dates  # only an engine with dates loads polars

            readings |= zip(unread, as_dates(unread), strict=True)
        self._readings[name] = {value: readings[value] for value in self.names[name]}
        return self._readings[name]
