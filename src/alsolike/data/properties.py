"""Item properties, indexed for rules: who holds a tag, and each property's numbers and dates."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alsolike.config.values import EXACT_FLOATS, id_text
from alsolike.data.ids import UNKNOWN, Ids, scoped
from alsolike.kernels.arrays import Codes, Doubles, Longs
from alsolike.kernels.sparse import Rows

# Text that stands for a number. A leading zero, a long run of digits or a bare exponent (1e5) makes it a code.
NUMBER = r"^-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:[eE][+-][0-9]{1,2})?$"


@dataclass(frozen=True)
class Properties:
    names: Ids
    holder_counts: Longs  # for each name, the items that have it
    value_counts: Longs  # and their values in all
    tags: Ids  # scoped(name, tag)
    tagged: Rows  # for each tag, its items
    numbered: Rows  # for each name, the items that have a number, smallest first
    numbers: Doubles  # beside `numbered.values`
    dated: Rows
    dates: Longs

    @cached_property
    def codes(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.names.decode(range(len(self.names))))}

    def holders(self, name: str, value: str) -> Codes:
        """The items whose property `name` holds `value`, as a tag or as a number."""
        found = [self.tagged.values[:0]]
        for sought in sought_values(value) if name in self.codes else ():
            if isinstance(sought, float):
                span = self._span(self.numbered, name)
                equal = slice(self.numbers[span].searchsorted(sought), self.numbers[span].searchsorted(sought, "right"))
                found.append(self.numbered.values[span][equal])
            elif (tag := self.tags.find(scoped(name, sought))) != UNKNOWN:
                found.append(self.tagged.row(tag))
        return found[-1] if len(found) < 3 else np.unique(np.concatenate(found))

    def dates_of(self, name: str) -> tuple[Codes, Longs]:
        """The items that have a date under `name`, and those dates, oldest first."""
        span = self._span(self.dated, name)
        return self.dated.values[span], self.dates[span]

    def values_per_item(self, name: str, items: int) -> Codes:
        """How many values each item has under `name`."""
        tags = range(len(self.tags))  # in the order of their keys
        first, last = (bisect_left(tags, name + end, key=self.tags.__getitem__) for end in "\0\1")
        tagged = self.tagged.values[self.tagged.offsets[first] : self.tagged.offsets[last]]
        counts = np.bincount(tagged, minlength=items).astype(np.uint32)
        numbered = self.numbered.values[self._span(self.numbered, name)]
        counts[numbered] = np.maximum(counts[numbered], 1)
        return counts

    def _span(self, rows: Rows, name: str) -> slice:
        code = self.codes.get(name)
        return slice(0, 0) if code is None else slice(rows.offsets[code], rows.offsets[code + 1])


def json_values_of(value: object) -> tuple[str | float, ...]:
    """A decoded JSON value as one number, or as distinct tags."""
    if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < EXACT_FLOATS:
        return (float(value),)
    return tags_of(value)


def tags_of(value: object) -> tuple[str, ...]:
    members = value if isinstance(value, list) else [value]
    return tuple(dict.fromkeys(id_text(each) for each in members if isinstance(each, str | int | float) and each != ""))


def sought_values(value: str) -> set[str | float]:
    """The tags and the number that a rule's value matches."""
    if value.lower() in ("true", "false"):
        return {value, value.lower()}
    return {value, float(value)} if re.match(NUMBER, value) else {value}
