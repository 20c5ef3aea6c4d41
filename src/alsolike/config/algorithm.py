"""Reading the `algorithm` part of a config, in all its spellings."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from alsolike.config.engine import Algorithm, Indicator, Limit, Ranking
from alsolike.config.query import read_rules
from alsolike.config.spelling import InvalidError, Spelling, below, entries
from alsolike.config.values import duration_millis, id_texts, instant_millis
from alsolike.errors import listed, shown

_RANK_NAMES = {
    "popular": "popRank",
    "trending": "trendRank",
    "hot": "hotRank",
    "random": "uniqueRank",
    "userDefined": "userRank",
}


class _SharedLimits(msgspec.Struct, rename="camel"):
    """Defaults for every indicator."""

    max_correlators_per_event_type: Limit | None = None
    max_query_events: Limit | None = None
    max_events_per_event_type: Limit | None = None


_SHARED_LIMITS = Spelling(_SharedLimits)
_INDICATOR = Spelling(Indicator, readers={"aliases": id_texts}, ignored="comment")
_RANKING = Spelling(
    Ranking,
    synonyms={"backfillType": "type", "eventNames": "indicatorNames"},
    readers={"duration": duration_millis, "indicatorNames": id_texts},
    ignored="comment endDate",
)
ALGORITHM = Spelling(
    Algorithm,
    *_SharedLimits.__struct_encode_fields__,
    "backfillField",
    synonyms={"eventNames": "indicators", "blacklistEvents": "blacklistIndicators", "fields": "rules"},
    readers={"blacklistIndicators": id_texts},
    ignored="comment numESWriteConnections indexName typeName appName",
)


def read_algorithm(picked: dict[str, Any], path: str, primary: str | None, warnings: list[str]) -> Algorithm:
    """Make the struct from what `ALGORITHM.pick` returned. `primary` moves that indicator to the front."""
    if not picked.get("indicators"):
        raise InvalidError(
            below(path, "indicators"), 'name at least one event, the primary one first, like [{"name": "buy"}]'
        )
    indicators = _read_indicators(picked, path, warnings)
    if primary is not None:
        chosen = _names_of([primary], indicators)[0]
        if all(indicator.name != chosen for indicator in indicators):
            names = listed(indicator.name for indicator in indicators)
            raise InvalidError("", f"the primary event {shown(primary)} is not among its indicators: {names}")
        indicators.sort(key=lambda indicator: indicator.name != chosen)

    rankings = _read_rankings(picked, path, indicators, warnings)
    rules = read_rules(picked.get("rules", []), below(path, "rules"), warnings)
    picked.setdefault("blacklistIndicators", [indicators[0].name])
    algorithm = ALGORITHM.build(picked | {"indicators": indicators, "rankings": rankings, "rules": rules}, path)
    return replace(algorithm, blacklist=_names_of(algorithm.blacklist, indicators))


def _read_indicators(algorithm: dict[str, Any], path: str, warnings: list[str]) -> list[Indicator]:
    shared = _SHARED_LIMITS.build(algorithm, path)
    defaults = {
        "maxCorrelatorsPerItem": shared.max_correlators_per_event_type,
        "maxIndicatorsPerQuery": shared.max_query_events,
        "maxItemsPerUser": shared.max_events_per_event_type,
    }
    indicators: dict[str, Indicator] = {}
    for entry, place in entries(algorithm["indicators"], below(path, "indicators")):
        picked = _INDICATOR.pick({"name": entry} if isinstance(entry, str) else entry, place, warnings)
        sets_both = "maxItemsPerUser" in picked and "maxIndicatorsPerQuery" not in picked
        indicator = _INDICATOR.build({key: value for key, value in defaults.items() if value} | picked, place)
        if indicator.name in indicators:
            raise InvalidError(place, f"{shown(indicator.name)} is listed twice. Remove one")
        indicators[indicator.name] = replace(indicator, history_length=indicator.sample_cap) if sets_both else indicator
    return list(indicators.values())


def _read_rankings(
    algorithm: dict[str, Any], path: str, indicators: list[Indicator], warnings: list[str]
) -> list[Ranking]:
    if "rankings" in algorithm:
        written = entries(algorithm["rankings"], below(path, "rankings"))
    else:
        written = [(algorithm.get("backfillField", {}), below(path, "backfillField"))]
    events_of = {indicator.name: indicator.events for indicator in indicators}
    by_type: dict[str, Ranking] = {}
    for entry, place in written:
        picked = _RANKING.pick(entry, place, warnings)
        offset_date = picked.pop("offsetDate", "")
        with suppress(ValueError):
            picked["offsetDate"] = instant_millis(offset_date)
        if offset_date and "offsetDate" not in picked:
            warnings.append(f"{place}.offsetDate is not a date, so the window ends with the newest event.")
        ranking = _RANKING.build(picked, place)
        if ranking.type in by_type:
            warnings.append(f"{place} was ignored: an earlier ranking has the type {ranking.type!r}.")
            continue
        counted = _names_of(ranking.events or [indicators[0].name], indicators)
        events = tuple(dict.fromkeys(event for name in counted for event in events_of.get(name, (name,))))
        by_type[ranking.type] = replace(ranking, name=ranking.name or _RANK_NAMES[ranking.type], events=events)
    return list(by_type.values())


def _names_of(names: Sequence[str], indicators: Sequence[Indicator]) -> tuple[str, ...]:
    """Replace each alias by its indicator's name."""
    owners = {alias: indicator.name for indicator in reversed(indicators) for alias in indicator.aliases}
    owners |= {indicator.name: indicator.name for indicator in indicators}
    return tuple(dict.fromkeys(owners.get(name, name) for name in names))
