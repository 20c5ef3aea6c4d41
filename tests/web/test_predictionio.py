"""PredictionIO's routes, with its own client where that has a call for them."""

from datetime import UTC, datetime
from itertools import count

import predictionio
import pytest

from alsolike.service import apps
from alsolike.service.home import Home
from tests.helpers import line

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:predictionio")
_numbers = count()


@pytest.fixture
def server_store(server):
    with Home(server.data).open_store() as store:
        yield store


@pytest.fixture
def app(server, server_store):
    made, key = apps.new_app(server_store, f"app-{next(_numbers)}", None)
    with server.client(params={"accessKey": key}) as client:
        client.name, client.key = made.name, key
        yield client


def test_the_sdk_runs_unchanged(server, server_store, shop_events, shop_items, tmp_path):
    event_url, query_url = server.pio_urls
    events = predictionio.EventClient(apps.new_app(server_store, "pio-shop", None)[1], event_url, timeout=60)
    queries = predictionio.EngineClient(query_url, timeout=60)
    try:
        assert events.get_status() == {"status": "alive"}
        for user, item, name in shop_events.rows():
            events.record_user_action_on_item(name, user, item)
        for item, tags in shop_items.rows():
            events.set_item(item, {"cat": tags})
        events.set_user("u7", {"age": 30})
        events.unset_user("u7", {"age": None})
        events.delete_user("u7")
        source = {"params": {"name": "any", "appName": "pio-shop", "eventNames": ["buy"]}}
        config = {"id": "default", "engineFactory": "com.actionml.RecommendationEngine", "datasource": source}
        engine = server.add_config(
            config | {"algorithms": [{"name": "ur", "params": {"eventNames": ["buy"]}}]}, "pio-shop"
        )
        engine.train()

        def items(**query):
            return [each["item"] for each in queries.send_query(query)["itemScores"]]

        assert items(user="u7") == [*"BCDE"]
        assert items(fields=[{"name": "cat", "values": ["pot"], "bias": -1}]) == [*"CD"]
        # Only the Harness route takes a set of one for an item, whose twin shares no correlator with it.
        assert queries.send_query({"itemSet": ["C"]})["itemScores"][0]["item"] == "D" != engine.items(itemSet=["C"])[0]

        moment = datetime(2026, 1, 5, 10, 0, 0, 123_000, UTC)
        event_id = events.create_event("buy", "user", "u7", "item", "B", {"price": 3}, moment).json_body["eventId"]
        events.create_event("buy", "user", "u7", "wish", "C")
        found = events.get_event(event_id)
        assert found.pop("creationTime") > "2026-01-06"
        assert found == line("buy", "u7", "B", "2026-01-05T10:00:00.123Z", eventId=event_id, properties={"price": 3})
        assert items(user="u7") == [*"CDE"]
        assert len(events.get_events()) == 20
        assert events.get_events(entityType="user", entityId="u7", reversed=True, limit=-1)[-1]["eventId"] == event_id
        events.delete_event(event_id)
        events.delete_item("C")
        events.unset_item("D", {"cat": []})
        assert (items(user="u7"), items(fields=[{"name": "cat", "values": ["pot"], "bias": -1}])) == ([*"BDE"], [])
        with pytest.raises(predictionio.NotFoundError):
            events.get_event(event_id)
        with pytest.raises(predictionio.NotCreatedError):
            events.create_event("$oops", "user", "u7")

        exporter = predictionio.FileExporter(tmp_path / "exported.json")
        exporter.create_event("buy", "user", "u7", "item", "B", event_time=moment)
        exporter.close()
        engine.import_(tmp_path / "exported.json")
        assert items(user="u7") == [*"DE"]
    finally:
        events.close()
        queries.close()

    with server.client(query_url) as client:
        assert "text/html" in client.get("/").headers["content-type"]
        assert len(client.post("/queries.json", content='{"user": "u1" "num": 1}').json()["itemScores"]) == 1
        assert client.post("/queries.json", json={"num": []}).text.startswith("The query is not valid")
        assert client.post("/reload").status_code == 200


def test_keys_and_channels(server, server_store, app):
    def refusal(**parameters):
        reply = server.http.post("/events.json", params=parameters, json=line("view", "u", "A"))
        return reply.status_code, reply.json().get("message")

    assert refusal() == (401, "Missing accessKey.")
    assert refusal(accessKey="a wrong key") == (401, "Invalid accessKey.")
    assert refusal(accessKey=app.key, channel="web") == (401, "Invalid channel 'web'.")
    limited = apps.new_key(server_store, app.name, None, ["buy"])
    assert refusal(accessKey=limited) == (403, "view events are not allowed")
    apps.new_channel(server_store, app.name, "web")
    assert refusal(accessKey=app.key, channel="web") == (201, None)
    assert app.get("/events.json").json() == {"message": "Not Found"}
    assert len(server.http.get("/events.json?channel=web", auth=(app.key, "")).json()) == 1
    apps.delete_key(server_store, app.key)
    assert refusal(accessKey=app.key) == (401, "Invalid accessKey.")


@pytest.mark.parametrize(
    "event",
    [
        line("pio_buy", "u", "A"),
        line("buy", "u", "A", entityType="$user"),
        line("buy", "u", "A", targetEntityType="pio_item"),
        line("buy", "u", "A", targetEntityType=None),
        line("buy", "u", targetEntityType="item", targetEntityId=""),
        line("buy", "u", "A", properties={"pio_x": 1}),
        line("$set", "A", "B"),
        line("$unset", "A"),
    ],
)
def test_what_predictionio_refuses(app, event):
    reply = app.post("/events.json", json=event)
    assert (reply.status_code, "not valid" in reply.json()["message"]) == (400, True)


def test_batches_filters_and_stats(app):
    days = [line("buy", "u", "A", f"2026-01-0{day}T00:00:00Z", eventId=f"e/{day}") for day in (3, 1, 2)]
    others = [line("$set", "A", None, "2026-01-04T00:00:00Z", prId="p"), line("predict", "p", entityType="pio_pr")]
    assert app.post("/batch/events.json", json=days * 17).status_code == 400
    outcomes = app.post("/batch/events.json", json=[*days, {"event": "buy"}, days[0], *others]).json()
    assert [each["status"] for each in outcomes] == [201, 201, 201, 400, 201, 201, 201]
    assert (outcomes[0], set(outcomes[3])) == ({"status": 201, "eventId": "e/3"}, {"status", "message"})

    def find(**filters):
        reply = app.get("/events.json", params=dict(app.params) | filters)
        return [each["eventTime"][9] for each in reply.json()] if reply.is_success else reply.status_code

    assert find(limit=4) == [*"1234"]
    assert find(startTime="2026-01-02T00:00:00Z", untilTime="2026-01-04T00:00:00Z") == [*"23"]
    assert find(entityType="item") == find(event="$set") == ["4"]
    assert find(targetEntityType="item", targetEntityId="A", entityType="user", entityId="u", reversed="True") == [
        *"321"
    ]
    assert [find(entityId="nobody"), find(startTime="soon"), find(reversed="true"), find(limit="x")] == [
        404,
        400,
        400,
        400,
    ]
    assert app.get("/events/e%2F2.json").json()["eventId"] == "e/2"
    assert [app.delete("/events/e%2F2.json").json()["message"] for _ in range(2)] == ["Found", "Not Found"]

    stats = app.get("/stats.json").json()
    assert set(stats) == {"time", "currentHour", "prevHour", "longLive"}
    assert stats["longLive"]["statusCode"] == [{"key": 201, "value": 5}]
    assert {"key": {"entityType": "user", "targetEntityType": "item", "event": "buy"}, "value": 3} in stats["longLive"][
        "basic"
    ]
    assert app.get("/plugins.json").json() == {"plugins": {"inputblockers": {}, "inputsniffers": {}}}
    assert app.post("/webhooks/segmentio.json").status_code == 404


def test_a_mirror_of_an_app_replays_erasures_and_no_other_deletion(server, server_store, app, tmp_path):
    def add(name, **more):
        source = {"params": {"appName": name, "eventNames": ["buy"]}}
        return server.add_config({"datasource": source, "algorithms": [{"name": "ur"}]} | more, name)

    engine = add(app.name, mirrorType="localfs", mirrorContainer=str(tmp_path))
    apps.new_channel(server_store, app.name, "web")
    for channel in ("", "web"):
        app.post(
            "/batch/events.json",
            params=dict(app.params, channel=channel),
            json=[line("buy", user, "A") for user in "abc"],
        )
    app.post("/events.json", json=line("$delete", "a", entityType="user"))
    engine.send(line("$delete", "b", entityType="user"))
    engine.call("DELETE", "/entities/c")
    assert [each["entityId"] for each in app.get("/events.json", params=dict(app.params, channel="web")).json()] == [
        "a"
    ]
    (replay := add(f"{app.name}-again")).import_(tmp_path / app.name)
    assert replay.exported() == engine.exported()
    assert [(each["event"], each["entityId"]) for each in engine.exported()] == [("$delete", "a"), ("buy", "a")]
