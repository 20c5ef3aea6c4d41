"""Asking a hold-out's users' queries through the real query path: for examples to fit on, and to judge by."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace as with_settings

from alsolike.algorithms.candidates import Subjects
from alsolike.algorithms.cco.classic import LinkIndex
from alsolike.algorithms.cco.fit import fit_links
from alsolike.algorithms.cco.learned.network import Lists, Network
from alsolike.algorithms.cco.learned.scorer import SHORTLIST, Learned
from alsolike.algorithms.cco.learned.tables import Material, make_tables
from alsolike.config.query import Query
from alsolike.kernels.arrays import Doubles, Flags, Longs, frozen
from alsolike.kernels.sparse import Rows, offsets_of
from alsolike.kernels.threads import in_order, steps
from alsolike.kernels.topk import unpack
from alsolike.model import accuracy
from alsolike.model.eligibility import bit_set
from alsolike.model.hold_outs import HoldOut
from alsolike.model.parts import Parts
from alsolike.model.querying import Prepared, QueryPath
from alsolike.progress import Progress

JUDGED_AT = 20

_QUERY = Query(num=JUDGED_AT, user_bias=1.0, item_bias=1.0, item_set_bias=1.0, return_self=False)
_USERS_PER_TASK = 64
_USERS_PER_NEWCOMER, _USERS_PER_ITEM_QUERY, _FEWEST_ITEM_QUERIES = 32, 8, 300
EXAMPLES_PER_USER = 4  # at most


class Examples(NamedTuple):
    """Shortlists that hold a hidden item."""

    lists: Lists
    hits: Flags
    users: Longs


class Trial:
    """An engine as it would be had the hidden events never happened, without its rules and dates."""

    def __init__(
        self, parts: Parts, material: Material, about_items: Flags, hold_out: HoldOut, progress: Progress
    ) -> None:
        self._hold_out, self._material = hold_out, material._replace(histories=hold_out.past)
        self._tables = make_tables(self._material, about_items, progress)
        plain = with_settings(parts.algorithm, rules=(), available_date_name=None, expire_date_name=None)
        self._parts = replace(parts, algorithm=plain, histories=hold_out.past)

    def examples(self) -> Iterator[Examples]:
        """From each user's history, and from the shorter ones that other queries have."""
        path, prepared = self._path(learned=Learned(self._tables, Network(*np.empty((2, 0), np.float32))))
        users, wanted = self._hold_out.users, self._hold_out.wanted
        everyone, sizes = prepared.subjects.of_users(users), np.diff(wanted.offsets)
        rows, is_primary = np.arange(len(users)), np.arange(len(everyone.history_lengths)) == 0
        groups = [(everyone, rows)]
        # A newcomer has one primary event, or one of each other kind.
        short = filter(np.any, (is_primary * 1, ~is_primary * np.minimum(everyone.history_lengths, 1)))
        groups += [(everyone._replace(history_lengths=frozen(each)), rows[::_USERS_PER_NEWCOMER]) for each in short]
        # An item query names one of a user's hidden items, and is to find the others. The user only blacklists.
        named = wanted.values[wanted.offsets[:-1] + np.random.default_rng(0).integers(sizes)].astype(np.int64)
        by_item = everyone._replace(items=named, biases=np.array([0.0, 1, 1]))
        groups.append((by_item, rows[sizes > 1][: max(len(rows) // _USERS_PER_ITEM_QUERY, _FEWEST_ITEM_QUERIES)]))
        tasks = [(asked, part[share]) for asked, part in groups for share in steps(len(part), _USERS_PER_TASK)]
        return in_order(lambda task: self._examples(path, prepared, *task), tasks)

    def learned_gains(self, network: Network, judges: Flags) -> Doubles:
        """The NDCG of each hold-out user who is among `judges`, which has a flag for every user."""
        return self._gains(*self._path(learned=Learned(self._tables, network)), judges)

    def classic_gains(self, judges: Flags, progress: Progress) -> Doubles:
        algorithm, past, user_hashes, term_items, item_hashes = self._material
        fit = fit_links(past, user_hashes, term_items, len(item_hashes), algorithm, progress)
        return self._gains(*self._path(links=LinkIndex.of(fit.links, past.terms)), judges)

    def _path(self, **scoring: Any) -> tuple[QueryPath, Prepared]:
        path = QueryPath(replace(self._parts, **scoring))
        prepared, size = path.prepare(_QUERY), len(self._parts.catalogue)
        # That an item with no primary event left is in the catalogue would give a hidden event away.
        known = self._tables.with_primary_events()
        return path, prepared._replace(plan=prepared.plan._replace(allowed=bit_set(size, known)))

    def _examples(self, path: QueryPath, prepared: Prepared, asked: Subjects, rows: Longs) -> Examples:
        assert path.learned
        subjects, described, shortlists = asked.part(rows), [], []
        while len(subjects.users):
            sizes, keys = path.shortlist(path.learned, subjects, prepared.plan, prepared.page)
            described.append([part[: len(sizes)].copy() for part in path.learned.describe(sizes, keys)])
            shortlists.append(keys)
            subjects = subjects.part(slice(len(sizes), None))
        lists = Lists(*map(np.concatenate, zip(*described, strict=True)))
        items = Rows(offsets_of(lists.sizes), unpack(np.concatenate(shortlists))[0])
        hits = accuracy.hits_of(items, self._hold_out.wanted.take(rows), SHORTLIST)
        useful = hits.any(axis=1)
        return Examples(Lists._make(part[useful] for part in lists), hits[useful], asked.users[rows[useful]])

    def _gains(self, path: QueryPath, prepared: Prepared, judges: Flags) -> Doubles:
        rows = np.flatnonzero(judges[self._hold_out.users])

        def judge(share: slice) -> Doubles:
            wanted = self._hold_out.wanted.take(rows[share])
            hits = accuracy.hits_of(path.lists_for(prepared, self._hold_out.users[rows[share]]), wanted, JUDGED_AT)
            return accuracy.ndcg(hits, np.diff(wanted.offsets))

        return np.concatenate([np.empty(0), *in_order(judge, steps(len(rows), _USERS_PER_TASK))])
