"""A query, and the business rules that queries and configs share."""

from typing import Annotated

import msgspec
from msgspec import Meta, field

from alsolike.config import lenient_json
from alsolike.config.spelling import InvalidError, Spelling, entries
from alsolike.config.values import id_text, id_texts, instant_millis
from alsolike.errors import QueryError

Name = Annotated[str, Meta(min_length=1)]
Bias = Annotated[float, Meta(ge=-1e9, le=1e9)]
Count = Annotated[int, Meta(ge=0, le=10**9)]


class Rule(msgspec.Struct, frozen=True):
    """Acts on items whose property `name` holds any of `values`.

    A bias below 0 includes only them, 0 excludes them, under 1 demotes them, and above 1 boosts them.
    """

    name: Name
    values: tuple[str, ...]
    bias: Bias


class DateRange(msgspec.Struct, frozen=True):
    """Keeps items whose date property `name` lies strictly between the bounds, in milliseconds."""

    name: Name | None = None  # None: the config's `dateName`
    after: int | None = None
    before: int | None = None


class Query(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """What to recommend for, and under which rules. None leaves a setting to the config."""

    user: str | None = None
    item: str | None = None
    item_set: tuple[str, ...] = ()
    user_bias: Bias | None = None
    item_bias: Bias | None = None
    item_set_bias: Bias | None = None
    rules: tuple[Rule, ...] = ()
    date_range: DateRange | None = None
    current_date: int | None = None
    blacklist_items: tuple[str, ...] = ()
    return_self: bool | None = None
    skip: Count = field(default=0, name="from")
    num: Count | None = None
    indicator_names: tuple[str, ...] | None = None
    with_ranks: bool = False
    explain: bool = False


def _optional_instant(value: object) -> int | None:
    return None if value == "" else instant_millis(value)


_RULE = Spelling(Rule, readers={"values": id_texts}, ignored="comment")
_DATE_RANGE = Spelling(DateRange, readers={"after": _optional_instant, "before": _optional_instant})
_QUERY = Spelling(
    Query,
    synonyms={"fields": "rules", "eventNames": "indicatorNames"},
    readers={
        "user": id_text,
        "item": id_text,
        "itemSet": id_texts,
        "blacklistItems": id_texts,
        "indicatorNames": id_texts,
        "currentDate": _optional_instant,
    },
)


def read_rules(written: object, path: str, warnings: list[str] | None) -> tuple[Rule, ...]:
    return tuple(_RULE.read(entry, place, warnings) for entry, place in entries(written, path))


def parse_query(written: object, overrides: dict[str, object], warnings: list[str] | None) -> Query:
    """Read a query from JSON text or a mapping (or None), with the fields of `overrides` on top."""
    content = lenient_json.decode(written, "The query", QueryError) if isinstance(written, str) else written
    try:
        picked = _QUERY.pick(overrides, "", warnings) if overrides else {}
        if written is not None:
            picked = _QUERY.pick(content, "", warnings) | picked
        if "rules" in picked:
            picked["rules"] = read_rules(picked["rules"], "rules", warnings)
        if "dateRange" in picked:
            picked["dateRange"] = _DATE_RANGE.read(picked["dateRange"], "dateRange", warnings)
        return _QUERY.build(picked, "")
    except InvalidError as fault:
        raise QueryError(f"The query is not valid: {fault}") from None
