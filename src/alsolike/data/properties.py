"""Item properties, indexed for rules: who holds a tag, and each property's numbers and dates."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alsolike.config.spelling import respelt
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
    numbered: Rows  # for each name, the items that have a number
    numbers: Doubles  # beside `numbered.values`
    dated: Rows
    dates: Longs

    @cached_property
    def codes(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.names.decode(range(len(self.names))))}

    def find(self, name: str) -> int:
        """The number of a property, or UNKNOWN. `inStock` finds a spreadsheet's `In Stock`."""
        return self.codes.get(respelt(name, self.codes), UNKNOWN)

    def holders(self, name: int, value: str) -> Codes:
        """The items whose property number `name` holds `value`, as a tag or as a number."""
        tag = self.tags.find(scoped(self.names[name], value))
        if tag == UNKNOWN and value.lower() in ("true", "false"):
            tag = self.tags.find(scoped(self.names[name], value.lower()))
        items = self.tagged.values[:0] if tag == UNKNOWN else self.tagged.row(tag)
        if len(numbered := self.numbered.row(name)) and re.match(NUMBER, value):
            numbers = self.numbers[self.numbered.offsets[name] :][: len(numbered)]
            equal = numbered[numbers == float(value)]
            return np.union1d(items, equal) if len(items) else equal
        return items

    def dates_of(self, name: str) -> tuple[Codes, Longs]:
        """The items that have a date under `name`, and those dates, oldest first."""
        code = self.find(name)
        span = slice(0, 0) if code == UNKNOWN else slice(*self.dated.offsets[code : code + 2])
        return self.dated.values[span], self.dates[span]
