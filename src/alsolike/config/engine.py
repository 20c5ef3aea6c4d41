"""An engine's settings, with every default filled in. Each field is encoded under its Harness name."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from alsolike.config.query import Bias, Count, Name, Rule

MOST_INDICATORS = 1000

Limit = Annotated[int, Meta(ge=1, le=2**31 - 1)]
Millis = Annotated[int, Meta(ge=1)]
RankingType = Literal["popular", "trending", "hot", "random", "userDefined"]


class Indicator(msgspec.Struct, frozen=True, kw_only=True):
    """One kind of event that serves as evidence for the primary one."""

    name: Name
    aliases: tuple[Name, ...] = ()  # further event names that count as this indicator
    links_per_item: Limit = field(default=50, name="maxCorrelatorsPerItem")
    min_llr: Annotated[float, Meta(ge=0, le=1e30)] = field(default=0.0, name="minLLR")
    history_length: Limit | None = field(default=None, name="maxIndicatorsPerQuery")
    sample_cap: Limit = field(default=500, name="maxItemsPerUser")

    def events_read(self, *, learned: bool) -> int:
        """How much of a user's history a query reads."""
        return self.history_length or (500 if learned else 100)

    @property
    def events(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.name, *self.aliases)))


class Ranking(msgspec.Struct, frozen=True, kw_only=True):
    """An order for items with equal scores, and so for backfill."""

    type: RankingType = "popular"
    name: str = ""
    events: tuple[Name, ...] = field(default=(), name="indicatorNames")  # counted, aliases included
    duration: Millis | None = None  # None: back to the oldest event
    end: int | None = field(default=None, name="offsetDate")  # None: just after the newest event


class Algorithm(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """What training and queries need to know. A model carries a copy."""

    type: Literal["cco"] = "cco"
    scoring: Literal["auto", "classic", "learned"] = "auto"
    indicators: Annotated[tuple[Indicator, ...], Meta(min_length=1, max_length=MOST_INDICATORS)]
    min_events_per_user: Count = 1
    seed: int | None = None
    rankings: tuple[Ranking, ...] = ()
    recs_model: Literal["all", "collabFiltering", "backfill"] = "all"
    num: Count = 20
    blacklist: tuple[Name, ...] = field(default=(), name="blacklistIndicators")
    rules: tuple[Rule, ...] = ()
    user_bias: Bias = 1.0
    item_bias: Bias = 1.0
    item_set_bias: Bias = 1.0
    return_self: bool = False
    available_date_name: Name | None = None
    expire_date_name: Name | None = None
    date_name: Name | None = None

    @property
    def histories(self) -> dict[str, tuple[str, ...]]:
        """The event names behind each kind of history: the indicators, then events that only blacklist."""
        indicators = {indicator.name: indicator.events for indicator in self.indicators}
        return indicators | {name: (name,) for name in self.blacklist if name not in indicators}

    @property
    def events(self) -> set[str]:
        """The name of every event that plays a part."""
        names = [*self.histories.values(), *(ranking.events for ranking in self.rankings)]
        return {event for events in names for event in events}

    @property
    def fixed_seed(self) -> int:
        return self.seed or 0

    @property
    def allows_repeats(self) -> bool:
        return self.indicators[0].name not in self.blacklist

    @property
    def date_names(self) -> set[str]:
        return {name for name in (self.available_date_name, self.expire_date_name, self.date_name) if name}


class EventWindow(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """What cleaning does to stored events."""

    duration: Millis | None = None
    compress_properties: bool = False
    remove_duplicates: bool = False


class EngineSettings(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """Where an engine's events and models are kept. A db-cleaner engine has only these."""

    style: Literal["harness", "pio"] = "harness"  # the two treat a few kinds of event differently
    engine_id: Name | None = None
    app_name: Name | None = None
    shared_data: Name | None = field(default=None, name="sharedDBName")
    mirror_type: Literal["localfs", "hdfs"] | None = None
    mirror_container: Name | None = None
    model_container: Name | None = None
    ttl: Millis | None = None
    event_window: EventWindow | None = None
    retrain_every: Millis | None = None
    training_window: Millis | None = None  # None: the ttl, or without one a year
    spark_conf: dict[str, Any] = {}

    @property
    def names_cluster(self) -> bool:
        return not str(self.spark_conf.get("master", "local")).startswith("local")


class Config(EngineSettings, frozen=True, kw_only=True, rename="camel"):
    """An engine that recommends."""

    algorithm: Algorithm
