import gzip
import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import line, write_lines
from tests.servers import Server


@pytest.fixture
def engine(run, server, monkeypatch):
    monkeypatch.setenv("HARNESS_SERVER_ADDRESS", "127.0.0.1")
    monkeypatch.setenv("HARNESS_SERVER_PORT", server.port)

    def engine(*arguments):
        outcome = run("engine", *arguments)
        assert outcome.status == 0, outcome.err
        return json.loads(outcome.out)

    return engine


def test_a_harness_script(engine, run, shop_lines):
    Path("shop.json").write_text('{"engineId": "cli/shop", /* as typed */ "algorithm": {"indicators": ["buy"],}}')
    assert "no engine" in engine("delete", "-c", "shop.json")["comment"]
    assert engine("add", "shop.json") == {"comment": "EngineId: cli/shop created"}
    assert "already" in run("engine", "add", "shop.json").err
    assert "updated" in engine("update", "shop.json")["comment"]
    failed = run("engine", "train", "cli/shop", "--wait")
    assert (failed.status, "has no events" in failed.err) == (1, True)
    assert engine("import", "cli/shop", write_lines(Path("lines"), shop_lines))["status"] == {"name": "executing"}
    assert engine("train", "cli/shop", "--wait")["report"]["users"] == 7
    assert "aborted" in engine("cancel", "cli/shop", engine("train", "cli/shop")["description"]["jobId"])["comment"]
    assert [model["role"] for model in engine("status", "engines", "cli/shop", "--details")["models"]] == ["current"]
    assert "no earlier model" in run("engine", "rollback", "cli/shop").err
    assert engine("export", "cli/shop", "out.json.gz") == {"comment": "Wrote 18 events to out.json.gz."}
    assert gzip.decompress(Path("out.json.gz").read_bytes()).count(b"\n") == 18
    assert (run("engine", "export", "absent", "nothing.json").status, Path("nothing.json").exists()) == (1, False)
    assert "buildVersion" in engine("status", "system")
    engine("delete", "cli/shop")


def test_users(engine):
    user = engine("user-add", "client", "shop")["userId"]
    engine("grant", user, "admin")
    engine("revoke", user, "client", "shop")
    assert engine("status", "users", user) == {"userId": user, "roleSetId": "admin", "engines": ["*"]}
    assert engine("user-delete", user) == {"userId": user}


@pytest.mark.parametrize("name", ["hctl", "harness-cli"])
def test_the_old_names(engine, name):
    assert subprocess.check_output([Path(sys.executable).with_name(name), "status"], text=True).endswith("OK\n")


def test_a_server_that_is_down(engine, run, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HARNESS_SERVER_PORT", str(closed.getsockname()[1]))
        for arguments in (["status"], ["delete", "shop"]):
            outcome = run("engine", *arguments)
            assert (outcome.status, "does not answer" in outcome.err) == (1, True)


def test_logging_in(engine, run, monkeypatch, tmp_path):
    with Server(tmp_path, "--auth", workers=1) as guarded:
        monkeypatch.setenv("HARNESS_SERVER_PORT", guarded.port)
        assert "Set ADMIN_USER_SECRET_LOCATION" in run("engine", "status", "engines").err
        monkeypatch.setenv("ADMIN_USER_SECRET_LOCATION", str(guarded.data / "admin.secret"))
        assert engine("status", "engines") == []


def test_apps_and_cleaning_need_no_server(run):
    def app(*arguments):
        outcome = run("app", "--data", "data", *arguments)
        return outcome.out + outcome.err

    assert "holds no alsolike store" in app("list")
    assert "Access Key: a key to keep" in app("new", "shop", "--access-key", "a key to keep")
    assert ("already" in app("new", "shop"), "in use" in app("new", "other", "--access-key", "a key to keep")) == (
        True,
        True,
    )
    assert re.search("Access Key: [A-Za-z0-9]{64}\n", app("key-new", "shop", "buy", "view"))
    app("key-delete", "a key to keep")
    app("channel-new", "shop", "web")
    assert re.fullmatch(r"Name: shop\nID: 1\n  key \w{8}: buy, view\n  channel web\n", app("list"))

    write_lines(
        Path("lines"), [line("buy", "u", "A", "2001-01-01T00:00:00Z"), *[line("buy", "u", "B"), line("$set", "B")] * 2]
    )
    assert app("import", "shop", "lines") == app("import", "shop", "lines", "--channel", "web") == "Stored 5 events.\n"
    clean = ["clean", "shop", "--data", "data", "--keep", "90 days", "--remove-duplicates", "--compress-properties"]
    assert (
        run(*clean, "--dry-run").out
        == "Would remove 1 old and 1 duplicate events of 3, and 1 property changes by folding.\n"
    )
    assert "Wrote 5 events" in app("export", "shop", "out.json")
    assert run(*clean).out.startswith("Removed 1 old and 1 duplicate")
    assert (
        "Wrote 2 events" in app("export", "shop", "."),
        "Wrote 5" in app("export", "shop", ".", "--channel", "web"),
    ) == (True, True)
    assert "has no unit" in run(*clean[:4], "--keep", "90").err
    assert "Say what to clean" in run(*clean[:4]).err
    assert "Did you mean 'shop'" in run("clean", "shpo", *clean[2:]).err
    app("channel-delete", "shop", "web", "-f")
    app("delete", "shop", "--force")
    assert "no apps" in app("list")
