"""What rules, dates and deletions do to the catalogue. Worked out once for each set of rules, then shared."""

from collections.abc import Iterator
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from alsolike.algorithms.cco.classic import bm25
from alsolike.config.query import DateRange, Query, Rule
from alsolike.config.spelling import respelt
from alsolike.config.values import now_millis
from alsolike.data.ids import UNKNOWN
from alsolike.errors import QueryError, listed, shown
from alsolike.kernels.arrays import Codes, Doubles, Words, frozen
from alsolike.kernels.jit import kernel
from alsolike.model.parts import Parts
from alsolike.model.shelf import FOREVER, Shelf

_CACHE_BYTES, _MOST_CACHED = 128 << 20, 256
_BYTES_PER_ITEM = 21  # in the largest plan
_LEAST_BOOSTED, _LARGEST_FACTOR = 1e-6, 1e20


class Plan(NamedTuple):
    """The same for every user. An item's final score is (score + bonus) * factor.

    Where boosts multiply, the bonus is only a floor, which puts a boosted item with no score ahead of the backfill.
    """

    allowed: Words  # a bit for each item
    bonus: Doubles  # this and `factor` are empty when no rule changes a score
    factor: Doubles
    boosted: Codes  # the allowed items that have a bonus, best first
    multiplies: bool


class Conditions(NamedTuple):
    """What a plan is made from."""

    rules: tuple[Rule, ...]
    date_range: DateRange | None
    now: int  # the last moment, up to now, at which an item became available or expired


class Eligibility:
    """Makes plans, and keeps the latest."""

    def __init__(self, parts: Parts, shelf: Shelf) -> None:
        self._algorithm, self._shelf = parts.algorithm, shelf
        self._date_names = [
            name for name in (parts.algorithm.available_date_name, parts.algorithm.expire_date_name) if name
        ]
        room = _CACHE_BYTES // (_BYTES_PER_ITEM * len(shelf))
        self.plan = lru_cache(maxsize=max(4, min(room, _MOST_CACHED)))(partial(_make_plan, parts, shelf))

    def forget(self) -> None:
        """The shelf has changed."""
        self.plan.cache_clear()

    def conditions(self, query: Query) -> Conditions:
        rules, date_range, now = self._algorithm.rules, query.date_range, -FOREVER
        if query.rules:
            own = tuple(rule for rule in query.rules if rule.values)
            names = {"id", *self._algorithm.histories, *self._shelf.names} if rules else set()
            replaced = {respelt(rule.name, names) for rule in own} if rules else set()
            rules = (*(rule for rule in rules if respelt(rule.name, names) not in replaced), *own)
        if date_range and date_range.after is None and date_range.before is None:
            date_range = None
        elif date_range and not date_range.name:
            if not self._algorithm.date_name:
                raise QueryError('The query is not valid: dateRange needs the "name" of a date property.')
            date_range = DateRange(self._algorithm.date_name, date_range.after, date_range.before)
        if self._date_names:
            clock = now_millis() if query.current_date is None else query.current_date
            now = max(self._shelf.last_date(name, clock) for name in self._date_names)
        return Conditions(rules, date_range, now)


def matches(parts: Parts, shelf: Shelf, rule: Rule) -> Iterator[tuple[Codes, float]]:
    """For each of a rule's values: the items that hold it, and its weight as a term."""
    is_indicator = rule.name in parts.algorithm.histories and rule.name not in shelf.names
    name = None if is_indicator else shelf.spelling(rule.name)
    counts = shelf.counts(name) if name is not None and rule.bias > 1 else (len(shelf), len(shelf))
    for value in rule.values:
        if rule.name == "id":
            items = shelf.find_known([value])
            yield items, float(bm25(len(items), len(shelf), len(shelf)))
        elif name is not None:
            items = shelf.holders(name, value)
            yield items, float(bm25(len(items), *counts))
        elif (term := parts.histories.terms.find(rule.name, value)) != UNKNOWN:
            yield parts.links.items_of.row(term), float(parts.links.weights[term])
        else:
            yield np.empty(0, np.uint32), 0.0


def filters(parts: Parts, shelf: Shelf, conditions: Conditions) -> Iterator[tuple[str, Words]]:
    """Each thing that removes items, in words, with the items that pass it."""
    algorithm, size = parts.algorithm, len(shelf)
    yield "$delete", ~bit_set(size, shelf.deleted)
    for rule in conditions.rules:
        if rule.values and rule.bias <= 0:
            holders = _holders(parts, shelf, rule)
            verb, passing = ("include", holders) if rule.bias < 0 else ("exclude", ~holders)
            yield f"the rule to {verb} {shown(rule.name)}: {listed(rule.values, 4)}", passing
    if name := algorithm.available_date_name:
        yield f"the available date {shown(name)}", bit_set(size, shelf.dated(name, before=conditions.now + 1))
    if name := algorithm.expire_date_name:
        yield f"the expiry date {shown(name)}", bit_set(size, shelf.dated(name, after=conditions.now))
    if (wanted := conditions.date_range) and wanted.name:
        in_range = shelf.dated(wanted.name, wanted.after, wanted.before)
        yield f"the date range on {shown(wanted.name)}", bit_set(size, in_range)


def _holders(parts: Parts, shelf: Shelf, rule: Rule) -> Words:
    return bit_set(len(shelf), *(items for items, _ in matches(parts, shelf, rule)))


def _make_plan(parts: Parts, shelf: Shelf, conditions: Conditions, multiplies: bool) -> Plan:
    size = len(shelf)
    allowed = all_items(size)
    for _, passing in filters(parts, shelf, conditions):
        allowed &= passing
    weighing = [rule for rule in conditions.rules if rule.bias > 0 and rule.bias != 1]
    if not weighing:
        return Plan(allowed, np.empty(0), np.empty(0), np.empty(0, np.uint32), multiplies)

    bonus, factor = np.zeros(size), np.ones(size)
    for rule in weighing:
        if rule.bias > 1 and not multiplies:
            for items, weight in matches(parts, shelf, rule):
                bonus[items] += np.float32(rule.bias * weight)
        else:
            holders = members(_holders(parts, shelf, rule))
            factor[holders] = (factor[holders] * rule.bias).clip(1 / _LARGEST_FACTOR, _LARGEST_FACTOR)
            if rule.bias > 1:
                bonus[holders] = _LEAST_BOOSTED
    boosted = members(bit_set(size, np.flatnonzero(bonus > 0).astype(np.uint32)) & allowed)
    scores = (bonus[boosted] * factor[boosted]).astype(np.float32)
    return Plan(allowed, bonus, factor, boosted[np.argsort(-scores, kind="stable")], multiplies)


def all_items(size: int) -> Words:
    bits = ~bit_set(size)
    bits[-1] >>= np.uint64(-size % 64)
    return bits


def bit_set(size: int, *lists: Codes) -> Words:
    bits = np.zeros((size + 63) // 64, np.uint64)
    for items in lists:
        _set_bits(frozen(items), bits)
    return bits


def members(bits: Words) -> Codes:
    return np.flatnonzero(np.unpackbits(bits.view(np.uint8), bitorder="little").view(np.bool_)).astype(np.uint32)


@kernel
def _set_bits(items: Codes, bits: Words) -> None:
    for item in items:
        bits[item >> 6] |= np.uint64(1) << np.uint64(item & 63)
