"""What a training read, left out and learned."""

from dataclasses import dataclass
from datetime import datetime

from alsolike.data.reading.pieces import Intake


@dataclass(frozen=True)
class IndicatorReport:
    name: str
    events: int
    targets: int
    sampled_out: int  # distinct pairs of user and target, over the cap
    links: int
    linked_items: int


@dataclass(frozen=True)
class TrainingReport:
    events_read: Intake
    items_read: Intake | None
    item_changes: int
    first_event: datetime | None
    last_event: datetime | None
    users: int
    training_users: int
    items: int
    scoring: str
    scoring_reason: str
    indicators: list[IndicatorReport]
    warnings: list[str]
