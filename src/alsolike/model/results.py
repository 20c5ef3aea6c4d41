"""What a query returns."""

from typing import Any, Literal

import msgspec

from alsolike.config.query import Rule

Subject = Literal["user", "item", "itemSet"]


class Evidence(msgspec.Struct, frozen=True):
    """An event that a result is linked to, and what it adds to the score."""

    subject: Subject  # the part of the query it came from
    event: str
    item: str
    score: float


class Reason(msgspec.Struct, frozen=True):
    """Why an item is in the list."""

    source: Literal["personal", "popular", "boost", "backfill"]
    because: list[Evidence]  # strongest first
    rules: list[Rule]  # those that boosted or demoted it


class Recommendation(msgspec.Struct, omit_defaults=True, repr_omit_defaults=True, gc=False):
    """One result. `ranks` is there if the query has `withRanks`, and `explanation` if it has `explain`."""

    item: str
    score: float
    ranks: dict[str, float] | None = None
    explanation: Reason | None = None


class Removal(msgspec.Struct, frozen=True):
    by: str
    items: int  # of those that were still left


class Explanation(msgspec.Struct, frozen=True):
    """What shaped the list as a whole."""

    notes: list[str]
    removed: list[Removal]
    eligible: int


class Recommendations(list[Recommendation]):
    """The results, best first."""

    explanation: Explanation | None = None

    def to_dict(self) -> dict[str, Any]:
        """The reply in Harness's shape, ready to be encoded as JSON."""
        asked_for = {"explanation": self.explanation} if self.explanation else {}
        reply: dict[str, Any] = msgspec.json.decode(msgspec.json.encode({"result": list(self)} | asked_for))
        return reply
