"""Starting, stopping, backing up, and running short of disk."""

import json
import os
import resource
import shutil
import signal
import socket
import sys

import polars as pl
import psutil
import pytest

from tests.helpers import line, rule
from tests.servers import Engine, Server, eventually, is_gone


def test_a_file_becomes_a_live_api_and_a_restart_repeats_nothing(tmp_path, shop_events, shop_items):
    views = shop_events.tail(2).with_columns(event=pl.lit("view"))
    shop_events.vstack(views).with_columns(time=1_300_000_000).write_csv(tmp_path / "events.csv")
    shop_items.write_parquet(tmp_path / "items.parquet")
    with Server(
        tmp_path, "events.csv", "--primary", "buy", "--items", "items.parquet", "--retrain-every", "1 s"
    ) as server:
        engine = Engine(server, "default")
        assert engine.items_everywhere(user="u7", rules=[rule("cat", ["pot"], 0)]) == [*"BE"]
        assert server.http.post("/queries.json", json={"user": "u7"}).json()["itemScores"][0]["item"] == "B"
        engine.call("DELETE", "/entities/u1")
        engine.send(line("buy", "u2", "fresh"), line("$delete", "E"))
        eventually(lambda: "fresh" in engine.items())
        assert "B" in engine.items(user="u7", num=2)  # the file's old events still count
        before = engine.exported()
        assert server.stop(signal.SIGINT) == 0
        server.start()
        assert engine.exported() == before
        engine.config = engine.call("GET").json()["engineParams"]
        engine.update(num=1)
    assert (server.log.count("Trained on"), "Traceback" in server.log) == (1, False)
    with Server(tmp_path, "events.csv", "--primary", "view") as server:
        algorithm = Engine(server, "default").call("GET").json()["engineParams"]["algorithm"]
        assert algorithm == {"indicators": [{"name": "view"}, {"name": "buy"}], "num": 1}


def test_the_demo_serves(tmp_path):
    with Server(tmp_path, "--serve", command="demo", environment={"TMPDIR": str(tmp_path)}) as server:
        assert len(Engine(server, "default").items(user="u3", rules=[rule("category", ["Coffee"], -1)], num=3)) == 3
    assert [path.name for path in tmp_path.iterdir()] == ["server.log"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["events.csv"], "Say which to predict with --primary"),
        (["absent.csv"], "absent.csv does not exist"),
        (["--primary", "buy"], "alsolike serve EVENTS"),
        (["--tls-cert", "events.csv"], "both --tls-cert and --tls-key"),
        (["--tls-cert", "events.csv", "--tls-key", "events.csv"], "not a PEM certificate"),
        (["--import-root", "absent"], "is not a folder"),
        (["--data", "events.csv"], "cannot be used"),
    ],
)
def test_a_server_that_cannot_start_says_why(run, tmp_path, arguments, message):
    (tmp_path / "events.csv").write_text("user,event,item\nu,buy,a\nu,view,a\n")
    outcome = run("serve", "--port", 0, *arguments)
    assert (outcome.status, message in outcome.err) == (1, True), outcome.err


def test_a_port_or_a_folder_in_use_is_refused(run, server):
    assert "Address already in use" in run("serve", "--port", server.port).err
    assert "A server is running on" in run("serve", "--port", 0, "--data", server.data).err


def test_a_stop_finishes_the_requests_under_way(tmp_path):
    with Server(tmp_path, workers=1, environment={"ALSOLIKE_SERVER_KEY": "the server's key"}) as server:
        engine, body, family = server.add_engine(), json.dumps(line("buy", "u", "A")).encode(), server.children()
        with socket.create_connection(("127.0.0.1", int(server.port)), timeout=30) as slow:
            slow.sendall(
                f"POST {engine.path}/events HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n".encode()
            )
            assert server.http.post("/stop").status_code == 401
            assert server.http.post("/stop", params={"accessKey": "the server's key"}).status_code == 200
            eventually(
                lambda: (
                    "Stopping" in server.log
                    and not any(each.status == "LISTEN" for each in family[0].net_connections())
                )
            )
            slow.sendall(body)
            assert slow.recv(100).startswith(b"HTTP/1.1 201")
        assert (server.process.wait(30), all(map(is_gone, family))) == (0, True)
        server.http.close()
        server.start()
        assert engine.history("u") == ["A"]


def test_a_backup_of_a_running_server_restores_whole(run, tmp_path, shop_lines):
    with Server(tmp_path / "first", workers=1) as first:
        engine = first.add_engine(top={"modelContainer": str(tmp_path / "elsewhere")})
        engine.send(*shop_lines)
        engine.train()
        engine.train()
        engine.send(line("$delete", "C"))
        user = first.http.post("/users", json={"roleSetId": "client"}).json()
        assert run("backup", "backup", "--data", first.data).status == 0
        expected = engine.exported(), engine.ask(user="u7")
        assert "not empty" in run("backup", "backup", "--data", first.data).err
        assert "not empty" in run("restore", "backup", "--data", first.data).err
        engine.call("DELETE")
        eventually(lambda: not any((tmp_path / "elsewhere").iterdir()))

    assert run("restore", "backup", "--data", "second/data").status == 0
    with Server(tmp_path / "second", workers=1) as second:
        engine.server = second
        assert (engine.exported(), engine.ask(user="u7")) == expected
        assert engine.call("POST", "/rollback").status_code == 200
        assert second.http.post("/auth/token", auth=(user["userId"], user["secret"])).status_code == 200

    next((tmp_path / "backup").rglob("items.text.npy")).write_bytes(b"cut short")
    assert f"of the engine {engine.id!r} is damaged" in run("restore", "backup", "--data", "third").out
    assert "left out" not in run("backup", "again", "--data", "third").out
    shutil.rmtree(tmp_path / "third/models")
    assert "is missing, so it was left out" in run("backup", "without", "--data", "third").out
    os.truncate(tmp_path / "backup/store.sqlite", 20_000)
    assert "Nothing was restored" in run("restore", "backup", "--data", "fourth").err
    assert not (tmp_path / "fourth").exists()


def test_a_damaged_model_is_not_taken_for_an_absent_one(tmp_path, shop_lines):
    with Server(tmp_path, workers=1) as server:
        engine = server.add_engine()
        engine.send(*shop_lines)
        engine.train()
        server.stop()
        next(server.data.rglob("items.text.npy")).write_bytes(b"cut short")
        server.start()
        assert engine.call("POST", "/queries").status_code == 503
        assert server.http.get("/system/health").json()["elasticsearchStatus"] == "red"
        engine.train()
        assert (engine.call("POST", "/rollback").status_code, engine.items(user="u7")[0]) == (503, "B")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit another process's file size")
def test_a_full_disk_refuses_writes_while_queries_go_on(tmp_path, shop_lines):
    with Server(tmp_path, workers=1) as server:
        engine, (worker,) = server.add_engine(), server.children("worker")
        engine.send(*shop_lines)
        engine.train()
        worker.rlimit(psutil.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
        for route, body in (
            ("/events", line("buy", "u7", "B")),
            ("/events/batch", [line("$delete", "B")]),
            ("/jobs", {}),
        ):
            reply = engine.call("POST", route, json=body)
            assert (reply.status_code, "disk is full" in reply.json()["comment"]) == (507, True)
        assert engine.items(user="u7")[0] == "B"
        worker.rlimit(psutil.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
        engine.send(line("buy", "u7", "B"))
        assert engine.history("u7") == ["B", "A"]
