"""What users did, as training and queries see it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from alsolike.data.ids import Ids, scoped
from alsolike.kernels.arrays import Codes, Flags, Longs, frozen
from alsolike.kernels.sparse import Rows


@dataclass(frozen=True)
class Terms:
    """A term is one target of one kind of event, such as a view of `kettle`: each kind has its own id space.

    The kinds are those of `Algorithm.histories`. Terms are numbered by kind, then by id.
    """

    starts: Longs  # each kind's first term, and then the number of terms
    keys: Ids  # scoped(kind, target)

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def kinds(self) -> Codes:
        """The number of each term's kind."""
        return frozen(np.arange(len(self.starts) - 1, dtype=np.uint32).repeat(np.diff(self.starts)))

    def of_kind(self, kind: int) -> range:
        return range(self.starts[kind], self.starts[kind + 1])

    def find(self, kind: str, target: str) -> int:
        return self.keys.find(scoped(kind, target))

    def spell(self, term: int) -> tuple[str, str]:
        """A term's kind and target."""
        kind, _, target = self.keys[term].partition("\0")
        return kind, target


@dataclass(frozen=True)
class Histories:
    """Each user's events as terms: newest first, by term where times are equal, and with repeats."""

    users: Ids  # numbered by their hashes
    events: Rows
    terms: Terms
    times: Longs  # beside `events.values`; empty where there are none, or nothing uses them

    def are_primary(self) -> Flags:
        """For each event. The primary terms come first."""
        return self.events.values < int(self.terms.starts[1])

    def untimed(self) -> Histories:
        return replace(self, times=self.times[:0])
