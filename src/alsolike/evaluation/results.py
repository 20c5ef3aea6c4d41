"""What an evaluation finds."""

import os
from datetime import datetime
from typing import Any

import msgspec

from alsolike.evaluation.estimates import Estimate
from alsolike.evaluation.splits import Method

LABELS = {
    "recall": "Recall",
    "ndcg": "NDCG",
    "map": "MAP",
    "hit_rate": "hit rate",
    "coverage": "coverage",
    "novelty": "novelty",
}


class Accuracy(msgspec.Struct, frozen=True):
    recall: Estimate
    ndcg: Estimate


class Metrics(Accuracy, frozen=True):
    map: Estimate
    hit_rate: Estimate
    coverage: Estimate
    novelty: Estimate  # in bits


class Group(msgspec.Struct, frozen=True):
    """The test users whose histories have about the same length."""

    events: str  # such as "2-4"
    users: int
    models: dict[str, Accuracy]


class SplitReport(msgspec.Struct, frozen=True):
    method: Method
    moment: datetime | None
    training_events: int
    test_users: int
    test_pairs: int
    new_users_left_out: int
    repeats_left_out: int
    unknown_item_pairs: int  # kept, though no model can offer their items

    def in_words(self, primary: str) -> list[str]:
        how = {
            "time": f"Split by time: the test starts at {self.moment and f'{self.moment:%Y-%m-%d %H:%M}'} UTC.",
            "user": f"Split within each user: about a fifth of the {primary!r} events are held out.",
            "file": "The test events are those given.",
        }
        notes = {
            "Left out {:,} users who have no earlier event.": self.new_users_left_out,
            "Left out {:,} items that their user already had.": self.repeats_left_out,
            "{:,} of the items to find are not in the catalogue, and count as misses.": self.unknown_item_pairs,
        }
        return [
            how[self.method],
            f"Trained on {self.training_events:,} events, "
            f"to find {self.test_pairs:,} items for {self.test_users:,} users.",
            *(note.format(count) for note, count in notes.items() if count),
        ]


class Evaluation(msgspec.Struct, frozen=True):
    """`models` has the engine's own scoring first, and then the baselines."""

    primary: str
    k: int
    split: SplitReport
    scoring: str
    scoring_reason: str
    models: dict[str, Metrics]
    by_history: list[Group]
    indicators: dict[str, Accuracy]  # for each but the primary one, what is lost by training without it
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        """Ready to be encoded as JSON."""
        document: dict[str, Any] = msgspec.to_builtins(self)
        return document

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Write a page with plots, which needs no other file."""
        from alsolike.evaluation.page import ReportFile

        ReportFile(path).write(self)
