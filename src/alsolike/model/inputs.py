"""Everything that a training reads."""

from dataclasses import dataclass
from typing import Self

from alsolike.data.events import EventLog, ReadOptions, read_events
from alsolike.data.items import ItemTable, read_items
from alsolike.data.reading.columns import ColumnNames
from alsolike.data.reading.pieces import Intake
from alsolike.data.reading.sources import Source
from alsolike.model.setup import Setup
from alsolike.progress import Progress


@dataclass(frozen=True)
class Inputs:
    setup: Setup
    options: ReadOptions
    log: EventLog
    items: ItemTable
    events_read: Intake
    items_read: Intake | None
    now: int | None = None  # where rankings end; for a file, just after its newest event

    @classmethod
    def read(
        cls,
        events: Source,
        items: Source,
        setup: Setup,
        columns: ColumnNames | None,
        time_format: str | None,
        progress: Progress,
    ) -> Self:
        default_event = setup.provisional.algorithm.indicators[0].name
        options = ReadOptions(columns, time_format, default_event, pio=setup.provisional.style == "pio")
        events_read, items_read = Intake(), None if items is None else Intake()
        table = read_items(items, options, items_read, progress) if items_read else ItemTable()
        return cls(setup, options, read_events(events, options, events_read, progress), table, events_read, items_read)

    def left_out(self) -> list[str]:
        """In sentences."""
        return [*self.events_read.summary("events"), *(self.items_read.summary("items") if self.items_read else [])]

    def warnings(self) -> list[str]:
        return [*self.events_read.warnings, *(self.items_read.warnings if self.items_read else [])]
