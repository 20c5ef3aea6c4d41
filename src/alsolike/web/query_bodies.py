"""Reading a posted query. A site sends the same few, for one user or item after another, so the rest is read once."""

from functools import lru_cache

import msgspec

from alsolike.config.query import Query, parse_query
from alsolike.data.event_json import LONGEST_ID
from alsolike.errors import QueryError
from alsolike.web.calls import text_of

MOST_RESULTS, MOST_RULES, MOST_VALUES = 10_000, 100, 10_000

_LARGEST_KEPT = LONGEST_ID  # so that no id in it is too long
_MEMBERS, _ID = msgspec.json.Decoder(dict[str, msgspec.Raw]), msgspec.json.Decoder(str)


def read_query(body: bytes) -> Query:
    if len(body) > _LARGEST_KEPT:
        return _read(body)
    try:
        members = _MEMBERS.decode(body)
        subjects = {key: _ID.decode(members.pop(key)) for key in ("user", "item") if key in members}
    except ValueError, RecursionError:
        return _read(body)
    return msgspec.structs.replace(_read_kept(msgspec.json.encode(members)), **subjects)


def _read(body: bytes) -> Query:
    query = parse_query(text_of(body), {}, None)
    values = len(query.item_set) + len(query.blacklist_items) + sum(len(rule.values) for rule in query.rules)
    for what, size, most in (
        ("num", query.num or 0, MOST_RESULTS),
        ("the number of rules", len(query.rules), MOST_RULES),
        ("the number of ids and values in itemSet, blacklistItems and rules", values, MOST_VALUES),
        ("the length of an id", max(len(query.user or ""), len(query.item or "")), LONGEST_ID),
    ):
        if size > most:
            raise QueryError(f"The query is not valid: {what} is {size:,}, and the limit is {most:,}.")
    return query


_read_kept = lru_cache(maxsize=256)(_read)
