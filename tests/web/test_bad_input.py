"""Bad requests get a 4xx with a reason, and store nothing."""

import json
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st

from alsolike.config.query import Query
from tests.helpers import line, rule

VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=5)
    | st.sampled_from(["buy", "$set", "item", "2026-01-01"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["name", "values", "bias", "after", "cat"]), inner, max_size=3)
    ),
    max_leaves=6,
)
CONFIG_KEYS = (
    "engineId engineFactory algorithm algorithms datasource dataset sharedDBName sparkConf retrainEvery eventWindow"
)


@pytest.fixture(scope="module")
def engine(server):
    engine = server.add_engine(availableDateName="cat")
    engine.send(line("buy", "u", "A"))
    engine.train()
    return engine


def nested(depth):
    return "[" * depth + "]" * depth


@pytest.mark.parametrize("route", ["/events", "/queries", "/configs"])
@pytest.mark.parametrize(
    "body",
    ["{", "[]", "null", "7", b"\xff\xfe{}", '{"user": "\\ud800"}', nested(100_000), " "],
    ids=lambda body: repr(body)[:20],
)
def test_what_is_not_a_json_object(engine, route, body):
    reply = engine.call("POST", route, content=body)
    assert (reply.status_code, len(reply.json()["comment"]) > 20) == (400, True)


@pytest.mark.parametrize(
    ("route", "body", "reason"),
    [
        ("/events", {}, "missing required field `event`"),
        ("/events", line("buy", ["u"], "A"), "entityId"),
        ("/events", line("buy", "", "A"), "must not be empty"),
        ("/events", line("buy", "u", "A" * 1001), "limit of 1,000 characters"),
        ("/events", line("buy", "u", "A", "yesterday"), "eventTime is 'yesterday'"),
        ("/events", line("buy", "u", "A", "0001-01-01T00:00:00+10:00"), "not a date"),
        ("/events", line("$reset", "A"), "reserved"),
        ("/events", line("$set", "A", properties=[1]), "properties"),
        ("/events", line("$set", "A", properties={"a": json.loads(nested(40))}), "limit of 32 levels"),
        ("/events/batch", [line("buy", "u", "A")] * 10_001, "limit of 10,000"),
        ("/queries", {"num": "many"}, "num: expected a whole number"),
        ("/queries", {"num": 10_001}, "the limit is 10,000"),
        ("/queries", {"user": "u" * 1001}, "the limit is 1,000"),
        ("/queries", {"rules": [rule("a", ["b"], 2)] * 101}, "the limit is 100"),
        ("/queries", {"blacklistItems": list(range(10_001))}, "the limit is 10,000"),
        ("/queries", {"rules": [{"name": "a"}]}, "'values' is required"),
        ("/queries", {"dateRange": {"after": "2026-01-01"}}, "needs the"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_the_reason_is_given(engine, route, body, reason):
    before = engine.exported()
    reply = engine.call("POST", route, json=body)
    assert (reply.status_code, reason in reply.json()["comment"]) == (400, True), reply.text
    assert engine.exported() == before


def test_a_large_body_is_refused_declared_or_not(engine):
    for content in (b" " * (8 << 20), (b" " * (1 << 16) for _ in range(100))):
        reply = engine.call("POST", "/events", content=content)
        assert (reply.status_code, "1,048,576 bytes" in reply.json()["comment"]) == (413, True)


@pytest.mark.parametrize(
    ("rest", "status"),
    [(b"Content-Length: 99999999999\r\n\r\n", b"413"), (b"Padding: " + b"x" * 70_000 + b"\r\n\r\n", b"400")],
    ids=["body", "head"],
)
def test_a_request_is_refused_before_its_end(server, engine, rest, status):
    with socket.create_connection(("127.0.0.1", int(server.port)), timeout=30) as connection:
        connection.sendall(f"POST {engine.path}/events HTTP/1.1\r\nHost: localhost\r\n".encode() + rest)
        assert connection.recv(100).split()[1] == status


@given(st.dictionaries(st.sampled_from(Query.__struct_encode_fields__), VALUES, max_size=3))
def test_no_query_is_a_500(engine, query):
    assert engine.call("POST", "/queries", content=json.dumps(query)).status_code in (201, 400)


@given(
    st.sampled_from(["buy", "$set", "$unset"]),
    st.dictionaries(st.sampled_from([*line("buy", "u", "A", "t"), "properties"]), VALUES, max_size=1),
    VALUES,
)
def test_no_event_is_a_500_or_spoils_a_query(engine, name, changed, value):
    event = line(name, "fuzzed", "A", properties={"cat": value}) | changed
    assert engine.call("POST", "/events", content=json.dumps(event)).status_code in (201, 400, 501)
    engine.ask(user="fuzzed", rules=[rule("cat", ["1"], 2)])


@given(st.dictionaries(st.sampled_from(CONFIG_KEYS.split()), VALUES, max_size=2))
def test_no_config_is_a_500(server, changed):
    config = {"engineId": "fuzzed", "algorithm": {"indicators": ["buy"]}} | changed
    assert server.http.post("/engines/fuzzed/configs", content=json.dumps(config)).status_code in (200, 400, 404)
    assert server.http.post("/engines", content=json.dumps(config)).status_code in (201, 400)


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "shop.example"},
        {"host": "localhost.shop.example:9090"},
        {"origin": "https://shop.example"},
        {"origin": "null"},
    ],
)
def test_a_web_page_cannot_drive_an_open_server(engine, headers):
    assert (
        engine.call("DELETE", headers=headers).status_code
        == engine.call("POST", "/queries", headers=headers).status_code
        == 403
    )
    assert engine.call("GET", headers={"host": "localhost:1", "origin": "http://localhost:1"}).status_code == 200
