"""Jobs, and what they work on: models, imports, mirrors, ttl and cleaning."""

import json
import shutil
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from alsolike.config.parse import Document
from alsolike.service.engines import create_engine
from alsolike.service.home import Home
from alsolike.service.housekeeping import Housekeeper
from tests.helpers import line, lines_of, named, rule, write_lines
from tests.servers import Server, eventually


def ago(days):
    return (datetime.now(UTC) - timedelta(days)).isoformat()


def test_a_new_model_takes_over_without_a_failed_request_and_can_be_rolled_back(shop_engine, server):
    engine, replies, done = shop_engine, [], threading.Event()
    assert engine.call("POST", "/rollback").status_code == 400

    def keep_asking():
        with server.client() as client:
            while not done.is_set():
                reply = client.post(f"{engine.path}/queries", json={"num": 1})
                replies.append((reply.status_code, reply.text))

    asking = threading.Thread(target=keep_asking)
    asking.start()
    try:
        engine.send(*(line("buy", f"fan {number}", "E") for number in range(9)), line("$delete", "C"))
        engine.train()
        assert engine.items_everywhere() == [*"EABD"]
        assert engine.call("POST", "/rollback").status_code == 200
        assert engine.items_everywhere() == [*"ABDE"]
        engine.call("POST", "/rollback")
        assert engine.items_everywhere() == [*"EABD"]
    finally:
        done.set()
        asking.join()
    assert {(status, json.loads(text)["result"][0]["item"]) for status, text in replies} == {(201, "A"), (201, "E")}


def test_cancelling_ends_the_process_and_the_next_job_runs(shop_engine):
    first, process = shop_engine.start_job()
    process.suspend()
    second, third = (shop_engine.call("POST", "/jobs").json()["description"]["jobId"] for _ in range(2))
    listed = shop_engine.call("GET").json()["jobStatuses"]
    assert [job["status"]["name"] for job in listed] == ["queued", "queued", "executing", "successful"]
    for job in (second, first):
        assert shop_engine.call("DELETE", f"/jobs/{job}").json() == {"comment": f"Job {job} aborted successfully"}
    assert [shop_engine.finished(job)["status"]["name"] for job in (first, second, third)] == [
        "cancelled",
        "cancelled",
        "successful",
    ]
    assert not process.is_running()
    assert shop_engine.call("DELETE", f"/jobs/{third}").status_code == 400


def test_an_engine_retrains_itself_only_when_it_has_new_events(server, shop_lines):
    engine = server.add_engine()
    engine.send(*shop_lines)
    engine.update({"retrainEvery": "100 ms"})
    eventually(engine.items)
    server.add_engine().train("failed")  # time passes
    assert len(engine.call("GET").json()["jobStatuses"]) == 1
    engine.send(line("buy", "u1", "fresh"))
    eventually(lambda: "fresh" in engine.items())
    engine.call("DELETE")


def test_a_job_expires(tmp_path):
    with Server(tmp_path, workers=1, environment={"JOBS_EXPIRE_AFTER": "100 ms"}) as server:
        assert "JOBS_EXPIRE_AFTER" in server.add_engine().train("expired")["comment"]


def test_a_mirror_replays_into_the_same_events(server, tmp_path, shop_events):
    engine = server.add_engine(top={"mirrorType": "local_fs", "mirrorLocation": str(tmp_path / "mirror")})
    engine.call(
        "POST", "/events", content=json.dumps(invalid := line("buy", "u", None, "2026-01-01T00:00:00Z"), indent=2)
    )
    engine.call("POST", "/events", content="not JSON")
    engine.send(line("buy", "gone", "A"), line("buy", "kept", "A"), line("$set", "A", properties={"x": 1}, eventId="s"))
    engine.call("DELETE", "/entities/gone")
    for _ in range(2):
        job = engine.import_(write_lines(tmp_path / "events", lines_of(shop_events)))
    assert job["comment"] == "batch import, non-Spark job. Stored 0 events; 13 stored already."

    (file,) = (tmp_path / "mirror" / engine.id).iterdir()
    assert file.name == f"{datetime.now(UTC):%y-%m-%d}.json"
    assert (json.loads(file.read_text().split("\n")[0]), file.read_text().count("\n")) == (invalid, 18)
    assert "own mirror" in engine.import_(file.parent, "failed")["comment"]
    replay = server.add_engine()
    assert "line 1: no targetEntityId" in replay.import_(file.parent)["comment"]
    assert replay.exported() == engine.exported()
    engine.call("DELETE")
    assert file.exists()


def test_a_mirror_that_cannot_be_written_refuses_events(server, tmp_path):
    top = {"mirrorType": "localfs", "mirrorContainer": str(tmp_path / "mirror")}
    engine = server.add_engine(top=top)
    shutil.rmtree(tmp_path / "mirror")
    (tmp_path / "mirror").touch()
    assert (engine.call("POST", "/events", json=line("buy", "u", "A")).status_code, engine.exported()) == (507, [])
    assert server.http.post("/engines", json=engine.config | {"engineId": "another"}).status_code == 400


def test_imports_stay_within_their_roots(server, tmp_path):
    engine = server.add_engine()
    (tmp_path / "link").symlink_to(__file__)
    for path in (
        __file__,
        tmp_path / "link",
        "../" * 20 + "etc/hostname",
        server.data / "token.key",
        "s3://bucket/x",
        "a\0b",
        "",
    ):
        assert engine.call("POST", "/imports", params={"import_path": str(path)}).status_code == 400
    assert "outside the folders" in engine.import_(tmp_path, "failed")["comment"]
    started = engine.call("POST", "/imports", params={"import_path": "absent"}).json()
    assert (started["status"], started["comment"]) == ({"name": "executing"}, "batch import, non-Spark job")
    assert "does not exist" in engine.finished(started["jobId"])["comment"]


def test_an_import_takes_tables_and_a_train_waits_for_it(server, tmp_path, shop_events, shop_items):
    engine = server.add_engine()
    shop_events.rename({"user": "buyer"}).drop("event").write_csv(tmp_path / "events.csv", separator=";")
    shop_items.write_parquet(tmp_path / "items.parquet")
    engine.call("POST", "/imports", params={"import_path": str(tmp_path / "events.csv"), "columns": "user=buyer"})
    engine.call("POST", "/imports", params={"import_path": str(tmp_path / "items.parquet"), "items": True})
    engine.train()
    assert engine.items(user="u7", rules=[rule("cat", ["pot"], 0)]) == [*"BE"]


def test_ttl(server):
    engine = server.add_engine(top={"dataset": {"ttl": "30 days"}})
    assert "older than the engine's ttl" in engine.send(line("buy", "u", "A", ago(31)))
    engine.send(line("buy", "u", "B", ago(20)), line("buy", "u", "C", ago(1)), line("$set", "D", None, ago(999)))
    engine.train()
    assert (engine.history("u"), engine.items(user="u")) == (["C", "B"], ["D"])
    engine.update({"dataset": {"ttl": "10 days"}})
    assert (engine.history("u"), engine.items_everywhere(user="u")) == (["C"], ["B", "D"])
    assert engine.call("POST", "/configs", json=engine.config | {"dataset": {"ttl": 365}}).status_code == 400
    engine.update({"dataset": {"ttl": "30 days"}})  # within the hour, a mistake can be mended
    assert engine.history("u") == ["C", "B"]


def test_expired_events_are_deleted_unless_someone_keeps_them(store, tmp_path):
    for name, more in (("brief", {}), ("a", {"sharedDBName": "kept"}), ("b", {"sharedDBName": "kept", "ttl": None})):
        create_engine(
            store, Document({"engineId": name, "ttl": "1 day", "algorithm": {"indicators": ["buy"]}} | more, "")
        )
    for dataset in (1, 2):
        store.events.add(dataset, [named("u", "old", 0), named("u", "new", 2**42)])
    housekeeper = Housekeeper(Home(tmp_path / "data"), store)
    for _ in range(3):
        housekeeper.tidy()
    assert [store.events.count(dataset) for dataset in (1, 2)] == [1, 2]


def test_a_ttl_deletes_nothing_that_another_engine_keeps(server):
    keeper, brief = (
        server.add_engine(top={"sharedDBName": "kept"} | more) for more in ({}, {"dataset": {"ttl": "1 day"}})
    )
    brief.send(line("buy", "u", "A", ago(5)))
    keeper.train()
    assert (keeper.history("u"), brief.history("u")) == (["A"], [])


def test_without_a_ttl_training_reads_a_year_and_deletes_nothing(server):
    engine = server.add_engine()
    engine.send(
        *(line("buy", "u", item, ago(days)) for item, days in (("A", 1000), ("B", 800), ("C", 500), ("D", -900)))
    )
    assert "so 1 older ones were left out" in "".join(engine.train()["report"]["warnings"])
    assert (engine.items(), engine.history("u")) == ([*"BCD"], [*"DCBA"])


@pytest.mark.parametrize("factory", ["com.actionml.DBClean", "com.actionml.RecommendationEngine"])
def test_an_event_window_cleans_on_training(server, factory):
    window = {"duration": "10 days", "compressProperties": True, "removeDuplicates": True}
    source = {"params": {"appName": factory, "eventNames": ["buy"], "eventWindow": window}}
    name = "db-cleaner-algo" if "DBClean" in factory else "ur"
    engine = server.add_config(
        {"engineFactory": factory, "datasource": source, "algorithms": [{"name": name}]}, factory
    )
    engine.send(*(line("buy", "u", item, ago(days)) for item, days in (("A", 11), ("B", 3), ("B", 2))))
    engine.send(line("$set", "B", None, ago(99), properties={"x": 1}), line("$set", "B", properties={"y": 2}))
    engine.train()
    assert [(each["event"], each["properties"]) for each in engine.exported()] == [
        ("$set", {"x": 1, "y": 2}),
        ("buy", {}),
    ]
    assert engine.call("POST", "/queries").status_code == (201 if name == "ur" else 400)
    other_kind = "com.actionml.DBClean" if name == "ur" else "com.actionml.RecommendationEngine"
    changed = engine.config | {"engineFactory": other_kind, "algorithms": [{"name": "ur"}]}
    assert "db-cleaner of a recommender" in engine.call("POST", "/configs", json=changed).json()["comment"]


def test_long_histories_and_many_rollbacks_hold_nothing_up(shop_engine, server):
    engine = shop_engine
    engine.train()
    lines = [*(line("view", "busy", "A") for _ in range(4500)), *(line("$set", f"n{number}") for number in range(5000))]
    engine.call("POST", "/events/batch", json=lines)

    def post(route):
        with server.client() as client:
            return client.post(engine.path + route, json={"user": "busy"}, timeout=30).status_code

    with ThreadPoolExecutor(16) as threads:
        statuses = Counter(threads.map(post, (["/rollback"] * 10 + ["/queries"] * 40) * 4))
    assert (statuses[201], statuses[200] > 0, set(statuses) <= {200, 201, 503}) == (160, True, True)


def test_a_jobs_words_give_away_no_variable_and_no_user(server, tmp_path):
    engine = server.add_engine(["system.env.SHOP_PRIMARY"])
    (tmp_path / "events.csv").write_text("user,item,event\nana,A,view\nsomeone,A,view,extra\n")
    assert "line 3" in engine.import_(tmp_path / "events.csv")["comment"]
    assert "the primary event is '${SHOP_PRIMARY}'" in engine.train("failed")["comment"]
    engine.send(line("buy", "ana", "A"))
    engine.train()
    status = engine.call("GET", "?details=true").text
    assert ("buy" in status, "someone" in status) == (False, False)
