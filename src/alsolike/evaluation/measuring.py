"""Asking a model for every test user's list, over its whole catalogue, and marking the lists."""

from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import polars as pl

from alsolike.config.query import Query
from alsolike.data.ids import UNKNOWN, Texts
from alsolike.evaluation import estimates
from alsolike.evaluation.results import Accuracy, Group, Metrics
from alsolike.evaluation.splits import Split
from alsolike.kernels.arrays import Codes, Doubles, Longs
from alsolike.kernels.sparse import row_numbers, tally
from alsolike.kernels.threads import in_order, steps
from alsolike.model import accuracy
from alsolike.model.parts import Parts
from alsolike.model.querying import QueryPath
from alsolike.progress import Progress

_RESULTS_PER_TASK = 1 << 14
_HISTORY_EDGES = (0, 1, 2, 5, 10, 20, 50, 100)


class Marks(NamedTuple):
    """For each test user."""

    recall: Doubles
    ndcg: Doubles
    average_precision: Doubles
    hit: Doubles
    novelty: Doubles  # NaN for an empty list


class Examiner:
    def __init__(self, split: Split, primary: tuple[str, ...], k: int) -> None:
        wanted = split.wanted.sort("user")
        self._users, self._items = Texts.of(wanted["user"].unique(maintain_order=True)), Texts.of(wanted["item"])
        self._rows, self._k = wanted["user"].rle_id().to_numpy(), k
        self._sizes = tally(self._rows, len(self._users))
        self._query = Query(user="", num=k, current_date=split.moment)
        actions = split.training.action_table.filter(pl.col("event").is_in(primary))
        self._counts = actions.group_by("item").agg(pl.col("count").sum())

    def __len__(self) -> int:
        return len(self._users)

    def measure(self, parts: Parts, progress: Progress) -> tuple[Marks, Metrics]:
        path, catalogue, k = QueryPath(parts), parts.catalogue, self._k
        prepared, users = path.prepare(self._query), parts.histories.users.find_each(self._users)
        items, surprises = catalogue.ids.find_each(self._items), self._surprises(parts)
        wanted = accuracy.distinct_rows(
            self._rows[items != UNKNOWN], items[items != UNKNOWN].astype(np.uint32), len(users)
        )

        def mark(share: slice) -> tuple[Doubles, Codes]:
            lists, sizes = path.lists_for(prepared, users[share]), self._sizes[share]
            hits = accuracy.hits_of(lists, wanted.take(np.arange(share.start, share.stop)), k)
            lengths = np.diff(lists.offsets)
            bits = np.bincount(row_numbers(lists.offsets), surprises[lists.values], len(sizes))
            by_hits = [metric(hits, sizes) for metric in (accuracy.recall, accuracy.ndcg, accuracy.average_precision)]
            return np.stack([*by_hits, hits.any(axis=1), bits / np.where(lengths, lengths, np.nan)]), lists.values

        progress.step("Ranking for the test users", len(users))
        pieces, offers = [], np.zeros(len(catalogue), np.int64)
        for piece, offered in in_order(mark, steps(len(users), max(1, _RESULTS_PER_TASK // k))):
            pieces.append(piece)
            np.add.at(offers, offered, 1)
            progress.advance(piece.shape[1])
        marks = Marks._make(np.concatenate(pieces, axis=1))
        return marks, Metrics(
            estimates.mean_share(marks.recall),
            estimates.mean_share(marks.ndcg),
            estimates.mean_share(marks.average_precision),
            estimates.mean_share(marks.hit),
            estimates.coverage(offers, len(catalogue) - len(catalogue.deleted)),
            estimates.mean(marks.novelty[~np.isnan(marks.novelty)]),
        )

    def unknown_items(self, parts: Parts) -> int:
        return int(np.count_nonzero(parts.catalogue.ids.find_each(self._items) == UNKNOWN))

    def history_lengths(self, parts: Parts) -> Longs:
        users = parts.histories.users.find_each(self._users)
        return np.where(users == UNKNOWN, 0, np.diff(parts.histories.events.offsets)[users])

    def _surprises(self, parts: Parts) -> Doubles:
        """For each item, -log2 of its share of the primary events, with one added to every item's."""
        catalogue = pl.DataFrame({"item": parts.catalogue.ids.series})
        counts = catalogue.join(self._counts, on="item", how="left", maintain_order="left")["count"].fill_null(0) + 1
        bits: Doubles = np.log2(counts.sum() / counts.to_numpy())
        return bits


def by_history(lengths: Longs, marks: Mapping[str, Marks]) -> Iterator[Group]:
    for least, beyond in zip_longest(_HISTORY_EDGES, _HISTORY_EDGES[1:]):
        members = (lengths >= least) & (beyond is None or lengths < beyond)
        if members.any():
            label = f"{least}+" if beyond is None else f"{least}-{beyond - 1}" if beyond - 1 > least else str(least)
            models = {
                name: Accuracy(estimates.mean_share(each.recall[members]), estimates.mean_share(each.ndcg[members]))
                for name, each in marks.items()
            }
            yield Group(label, int(members.sum()), models)


def lead(marks: Marks, others: Marks) -> Accuracy:
    """User by user, which is far more exact than comparing two intervals."""
    return Accuracy(estimates.mean(marks.recall - others.recall), estimates.mean(marks.ndcg - others.ndcg))
