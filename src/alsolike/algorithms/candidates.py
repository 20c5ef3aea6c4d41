"""What a scorer takes and gives. One query is a batch of one."""

from typing import NamedTuple, Self

import numpy as np

from alsolike.kernels.arrays import Codes, Doubles, Flags, Floats, Longs

_QUERIES_PER_CALL = 4096


class Subjects(NamedTuple):
    """Queries that differ only in their user and item. An absent or unknown one is -1.

    An item that is newer than the model has a number beyond its own, and adds nothing.
    """

    users: Longs
    items: Longs
    set_terms: Codes
    biases: Doubles  # of the user, the item and the item set
    history_lengths: Longs  # for each kind of history
    history_offsets: Longs  # a row for each user: those of the model, or only those who ask
    history: Codes
    history_times: Longs
    set_items: Codes  # distinct

    def part(self, queries: slice | Longs) -> Subjects:
        return self._replace(users=self.users[queries], items=self.items[queries])

    def of_users(self, users: Longs) -> Subjects:
        """One query, asked for each of `users`."""
        return self._replace(users=users, items=self.items.repeat(len(users)))

    def of_items(self, items: Longs) -> Subjects:
        return self._replace(users=self.users.repeat(len(items)), items=items)


class Candidates(NamedTuple):
    """The items that each query gives a score, eligible or not, in no particular order."""

    offsets: Longs
    items: Codes
    scores: Floats
    closed: Flags  # true where a subject is a filter, so that no other item may be shown

    @classmethod
    def with_room(cls, items: int) -> Self:
        offsets, closed = np.zeros(_QUERIES_PER_CALL + 1, np.int64), np.zeros(_QUERIES_PER_CALL, np.bool_)
        return cls(offsets, np.empty(items, np.uint32), np.empty(items, np.float32), closed)
