"""Harness's routes, with the exact statuses and bodies that its clients rely on."""

import http.client
import json
import re
from urllib.parse import quote

import pytest

from tests.helpers import line, rule
from tests.servers import Engine, eventually

TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"


def test_a_session_as_the_harness_sdk_has_it(server, shop_lines):
    """One connection, a ? after each GET and DELETE, no body for an empty object, and a null eventId."""
    connection = http.client.HTTPConnection("127.0.0.1", int(server.port), timeout=60)

    def call(method, path, body, status):
        connection.request(method, path + "?" * (method != "POST"), json.dumps(body) if body else None)
        reply = connection.getresponse()
        text = reply.read().decode()
        assert reply.status == status, text
        return json.loads(text) if "json" in reply.headers["content-type"] else text

    config = {
        "engineId": "sdk",
        "engineFactory": "com.actionml.engines.ur.UREngine",
        "algorithm": {"indicators": [{"name": "buy"}]},
    }
    assert call("GET", "/", {}, 200) == "OK"
    assert set(call("GET", "/system", {}, 200)) == {
        "buildVersion",
        "gitBranch",
        "gitHash",
        "harnessURI",
        "mongoURI",
        "elasticsearchURI",
    }
    assert call("GET", "/system/health", {}, 200) == {"mongoStatus": "green", "elasticsearchStatus": "green"}
    assert call("POST", "/engines/", config, 201) == {"comment": "EngineId: sdk created"}
    assert "already" in call("POST", "/engines", config, 400)["comment"]
    assert call("GET", "/engines/sdk", {}, 200) == {"engineParams": config, "jobStatuses": []}
    assert {"engineParams": config, "jobStatuses": []} in call("GET", "/engines", {}, 200)
    times = dict.fromkeys(("eventTime", "creationTime"), "2026-01-05T10:00:00.123456+00:00")
    for each in shop_lines:
        assert call("POST", "/engines/sdk/events", each | times | {"eventId": None}, 201) == {
            "comment": "UR input processed"
        }
    assert call("POST", "/engines/sdk/queries", {}, 201) == {"result": []}

    started = call("POST", "/engines/sdk/jobs", {}, 200)
    job = started.pop("description")
    assert started == {"comment": "Started train Job on Spark"}
    assert re.fullmatch(TIME, job["createdAt"])
    assert job == {
        "jobId": job["jobId"],
        "status": {"name": "queued"},
        "comment": "Spark job",
        "createdAt": job["createdAt"],
    }
    Engine(server, "sdk").finished(job["jobId"])
    (done,) = call("GET", "/engines/sdk", {}, 200)["jobStatuses"]
    assert done == job | {"status": {"name": "successful"}, "completedAt": done["completedAt"]}

    (best,) = call("POST", "/engines/sdk/queries", {"user": "u7", "num": 1, "unknown": 1}, 201)["result"]
    assert (list(best), best["item"]) == (["item", "score"], "B")
    assert call("GET", "/engines/sdk/entities/u7", {}, 200) == [
        line("buy", "u7", "A", "2026-01-05T10:00:00.123Z", properties={})
    ]
    call("GET", "/engines/sdk/events/any", {}, 501)
    call("POST", "/engines/sdk/configs", config, 200)
    call("POST", "/engines/sdk", config, 200)
    call("DELETE", "/engines/sdk/jobs/unknown", {}, 400)
    assert "sdk" in call("GET", "/commands/list/engines", {}, 200)
    command = call("POST", "/commands/batch-train", {"engine_id": "sdk"}, 200)
    assert call("DELETE", f"/commands/{command}", {}, 200) is True
    assert call("GET", f"/commands/{command}", {}, 200) == "cancelled"
    assert call("DELETE", "/engines/sdk/entities/u7", {}, 200) == {"comment": "All data deleted"}
    call("DELETE", "/engines/sdk", {}, 200)
    call("GET", "/engines/sdk", {}, 404)
    connection.close()


@pytest.mark.parametrize(
    "route",
    ["GET ", "DELETE ", "POST /configs", "POST /events", "POST /events/batch", "POST /queries", "POST /jobs",
     "DELETE /jobs/1", "POST /imports?import_path=x", "GET /entities/u", "DELETE /entities/u", "GET /export",
     "POST /rollback"],
)  # fmt: skip
def test_an_unknown_engine_is_404(server, route):
    reply = Engine(server, "absent").call(*route.split(" "))
    assert (reply.status_code, reply.json()) == (404, {"comment": "There is no engine 'absent'."})


def test_unknown_routes_and_methods(server):
    assert [server.http.get("/nowhere").status_code, server.http.put("/engines").status_code] == [404, 405]
    assert "no route" in server.http.get("/engines/x/queries").json()["comment"]


@pytest.mark.parametrize(
    ("event", "status", "comment"),
    [
        (line("like", "u", "A"), 201, "Unknown event"),
        (line("login", "u"), 201, "Unknown event"),
        (line("buy", 7, 8), 201, "UR input processed"),
        (line("buy", "u"), 400, "needs a targetEntityId"),
        (line("$set", "u", entityType="user"), 501, "not supported"),
        (line("$unset", "u", entityType="user"), 201, "UR input processed"),
        (line("$delete", "m", entityType="model"), 501, "not supported"),
    ],
)
def test_kinds_of_event(server, event, status, comment):
    reply = server.add_engine().call("PUT", "/events", json=event)
    assert (reply.status_code, comment in reply.json()["comment"]) == (status, True)


def test_events_act_on_the_next_query_in_every_worker(shop_engine):
    engine, pots = shop_engine, [rule("cat", ["pot"], -1)]
    assert engine.items_everywhere(user="new") == [*"ABCDE"]
    engine.send(line("buy", "new", "C"), line("buy", "new", "E"))
    assert engine.items_everywhere(user="new") == [*"DAB"]
    engine.send(line("$set", "A", properties={"cat": ["pot"]}), line("$set", "F", properties={"cat": "pot"}))
    assert engine.items_everywhere(rules=pots) == [*"ACDF"]
    engine.send(line("$unset", "C", properties={"cat": None}), line("$delete", "D"), line("buy", "new", "F"))
    assert engine.items_everywhere(rules=pots) == [*"AF"]
    assert engine.items_everywhere(user="new") == [*"AB"]
    engine.send(line("$set", "A", None, "2001-01-01T00:00:00Z", properties={"cat": ["too late"]}))
    engine.send(line("$delete", "new", entityType="user"), line("$set", "D"))
    assert engine.items_everywhere(user="new", rules=[rule("cat", ["pot"], 0)]) == [*"BCDE"]

    many = [line("$set", f"n{number:04}", properties={"cat": ["many"]}) for number in range(1500)]
    assert engine.call("POST", "/events/batch", json=many).json() == {"accepted": 1500, "refused": []}
    assert engine.items_everywhere(rules=[rule("cat", ["many"], -1)], **{"from": 1499}) == ["n1499"]


def test_queries_that_arrive_together_get_their_own_answers(shop_engine, server):
    subjects = [{"user": "u1"}, {"user": "u4"}, {"user": "u7"}, {"user": "nobody"}, {"item": "A"}, {"item": "C"}, {}]
    queries = [each | more for each in subjects for more in ({}, {"num": 2}, {"explain": True})] * 4
    expected = [shop_engine.ask(**query) for query in queries]
    connections = [http.client.HTTPConnection("127.0.0.1", int(server.port), timeout=60) for _ in queries]
    workers = server.children("worker")
    for worker in workers:
        worker.suspend()
    try:
        for connection, query in zip(connections, queries, strict=True):
            connection.request("POST", f"{shop_engine.path}/queries", json.dumps(query).encode())
    finally:
        for worker in workers:
            worker.resume()
    assert [json.load(connection.getresponse()) for connection in connections] == expected
    for connection in connections:
        connection.close()


def test_a_config_update_acts_at_once_and_a_bad_one_not_at_all(shop_engine):
    engine = shop_engine
    engine.send(line("dislike", "u7", "C"))
    engine.update(num=3, blacklistIndicators=["dislike"], rules=[rule("cat", ["rare"], 9)])
    assert engine.items_everywhere(user="u7") == [*"EBA"]
    for bad in (
        {"algorithm": {"indicators": []}},
        {"engineId": "other"},
        {"sharedDBName": "other"},
        {"dataset": {"ttl": "a while"}},
    ):
        assert engine.call("POST", "/configs", json=engine.config | bad).status_code == 400
    assert engine.call("GET").json()["engineParams"] == engine.config


def test_a_long_history_blacklists_to_its_end(shop_engine):
    lines = [line("buy", "busy", "A", "2020-01-01T00:00:00Z"), *(line("view", "busy", "C") for _ in range(5000))]
    shop_engine.call("POST", "/events/batch", json=lines)
    assert shop_engine.items(user="busy") == [*"BCDE"]
    assert shop_engine.history("busy", **{"from": 4999, "num": 5}) == ["C", "A"]


def test_a_batch_reports_each_refusal_and_keeps_its_order(server):
    engine = server.add_engine()
    lines = [line("buy", "u", "A"), {"event": 1}, line("$delete", "u", entityType="user"), line("buy", "u", "B")]
    reply = engine.call("POST", "/events/batch", content="\n".join(map(json.dumps, lines))).json()
    assert (reply["accepted"], [(each["index"], each["status"]) for each in reply["refused"]]) == (3, [(1, 400)])
    assert engine.history("u") == ["B"]


def test_shared_events_go_only_with_their_last_engine(server):
    def add():
        return server.add_engine(top={"sharedDBName": "shared"})

    first, second = add(), add()
    first.send(line("buy", "u", "A"))
    first.call("DELETE")
    assert second.history("u") == ["A"]
    second.call("DELETE")
    assert add().history("u") == []


def test_deleting_an_engine_removes_its_models(shop_engine, server):
    before = set((server.data / "models").iterdir())
    shop_engine.call("DELETE")
    eventually(lambda: before - set((server.data / "models").iterdir()))
    again = server.add_config(shop_engine.config)
    assert (again.items(), again.exported(), again.call("GET").json()["jobStatuses"]) == ([], [], [])
    assert again.ask(explain=True)["explanation"]["notes"] == ["There is no model yet. Train the engine."]


def test_configs_are_lenient_and_warn_and_keep_variables_to_themselves(server):
    text = '{"engineId": "lenient", // a comment\n "algorithm": {"indicators": ["system.env.SHOP_PRIMARY"], "nun": 3,}}'
    (warning,) = server.http.post("/engines", content=text).json()["warnings"]
    assert "Did you mean 'num'" in warning
    engine = Engine(server, "lenient")
    assert engine.call("GET").json()["engineParams"]["algorithm"]["indicators"] == ["system.env.SHOP_PRIMARY"]
    engine.send(line("buy", "u", "system.env.HOME"))
    assert engine.history("u") == ["system.env.HOME"]


@pytest.mark.parametrize("name", ["../up", "a b%2F?#é", "U 2"])
def test_odd_ids_stay_what_they_are(server, tmp_path, name):
    top = {"engineId": name, "mirrorType": "localfs", "mirrorContainer": str(tmp_path)}
    server.add_engine(top=top)
    engine = Engine(server, quote(name, safe=""))
    engine.send(line("buy", name, "A"), line("buy", "a//b/", "B"), line("buy", "a/b", "C"))
    assert [engine.history(user) for user in (quote(name, safe=""), "a//b/", "a/b")] == [["A"], ["B"], ["C"]]
    assert [folder.name for folder in tmp_path.iterdir()] == [quote(name, safe="")]


def test_erasing_a_user_leaves_no_trace(shop_engine, server):
    user = "someone-to-forget"
    shop_engine.send(line("buy", user, "A", eventId="theirs"), line("buy", user, "B"), line("other", user))
    shop_engine.train()

    def files_with_user():
        return [path.name for path in server.folder.rglob("*") if path.is_file() and user.encode() in path.read_bytes()]

    assert files_with_user()
    shop_engine.call("DELETE", f"/entities/{user}")
    assert shop_engine.items_everywhere(user=user) == shop_engine.items()
    assert files_with_user() == []


def test_the_description_is_of_every_route(server):
    text = server.http.get("/openapi.json").text
    description = json.loads(text)
    query = description["paths"]["/engines/{engine_id}/queries"]["post"]
    assert set(query["responses"]) == {"201", "default"}
    assert "itemSet" in description["components"]["schemas"]["SentQuery"]["properties"]
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', text)) <= set(description["components"]["schemas"])
    names = [operation["operationId"] for path in description["paths"].values() for operation in path.values()]
    assert len(names) == len(set(names)) > 40
