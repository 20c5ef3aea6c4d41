"""Settling the config of a training, from what the user gave and the event names that were found."""

from collections.abc import Mapping, Sequence

from alsolike.config.engine import MOST_INDICATORS, Config
from alsolike.config.parse import ConfigSource, Document, open_config, parse_config
from alsolike.data.events import UNNAMED_EVENT
from alsolike.errors import DataError, did_you_mean, listed, shown

_NAMES_SHOWN = 20


class Setup:
    """Refuses a bad config at once, though its indicators may have to wait for the events to be read."""

    def __init__(
        self, source: ConfigSource | None, primary: str | None, scoring: str | None, min_events: int | None
    ) -> None:
        primary = None if primary is None else str(primary)
        self._has_config, self._primary = source is not None, primary
        self._document = Document({"algorithm": {}}, "An option") if source is None else open_config(source)
        overrides = {"scoring": scoring, "minEventsPerUser": min_events}
        self._overrides = {key: value for key, value in overrides.items() if value is not None}
        names_needed = primary is not None or not self._has_config
        self.provisional = self._parse(primary, [primary or UNNAMED_EVENT] if names_needed else [], [])

    def settle(self, counts: Mapping[str, int], warnings: list[str]) -> Config:
        """The config for events with these names and counts."""
        primary = self._primary
        if not self._has_config:
            _check_names(counts, primary)
            primary = primary or next(iter(counts), UNNAMED_EVENT)
        config = self._parse(primary, sorted({*counts, *filter(None, [primary])}), warnings)
        first = config.algorithm.indicators[0]
        if not counts.keys() & first.events:
            raise DataError(
                f"Cannot train: the primary event is {listed(first.events)}, but the data has none. "
                f"Found: {_found(counts)}.{did_you_mean(first.name, counts)} "
                "Use one of these names for --primary or the config's first indicator."
            )
        if config.names_cluster:
            warnings.append("sparkConf.master names a cluster, but training ran here. The model is the same.")
        return config

    def _parse(self, primary: str | None, names: Sequence[str], warnings: list[str]) -> Config:
        return parse_config(self._document, warnings, primary=primary, event_names=names, overrides=self._overrides)


def _check_names(counts: Mapping[str, int], primary: str | None) -> None:
    if len(counts) > MOST_INDICATORS:
        raise DataError(
            f"There are more event names than the limit of {MOST_INDICATORS:,}: {_found(counts)}. "
            "Name the right column with --columns event=NAME, or list the indicators in a config."
        )
    if len(counts) > 1 and primary is None:
        raise DataError(f"The events have several names: {_found(counts)}. Say which to predict with --primary NAME.")


def _found(counts: Mapping[str, int]) -> str:
    names = ", ".join(f"{shown(name)} ({count:,})" for name, count in list(counts.items())[:_NAMES_SHOWN])
    rest = len(counts) - _NAMES_SHOWN
    return (f"{names} and {rest:,} more" if rest > 0 else names) or "no user events"
