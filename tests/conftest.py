import logging
import os
import sys
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pytest
from hypothesis import settings

import alsolike
from alsolike.cli import main

ROOT = Path(__file__).parent.parent

# Every kernel checks its bounds under test. That is different machine code, so it has a cache of its own.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
os.environ.setdefault("NUMBA_CACHE_DIR", str(ROOT / "build" / f"numba-boundscheck-{os.environ['NUMBA_BOUNDSCHECK']}"))

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# These load numba, which reads the variables above.
from alsolike.service.home import Home  # noqa: E402
from tests.helpers import line, lines_of  # noqa: E402
from tests.servers import Server  # noqa: E402


def pytest_addoption(parser):
    parser.addoption(
        "--shared", type=Path, default=ROOT.parent / "shared", help="the folder that holds conformance/ and data/"
    )


@pytest.fixture(scope="session")
def shared(request):
    """Finds a folder of outside data. Without it a test is skipped, except in CI."""

    def find(name):
        folder = request.config.getoption("--shared") / name
        if not folder.is_dir():
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{folder} is absent; see docs/development.md")
        return folder

    return find


@pytest.fixture
def shop_events():
    """Three users buy A and B, three buy C and D, and u7 buys A."""
    baskets = {"u1": "AB", "u2": "AB", "u3": "AB", "u4": "CD", "u5": "CD", "u6": "CD", "u7": "A"}
    return pl.DataFrame([{"user": user, "item": item, "event": "buy"} for user in baskets for item in baskets[user]])


@pytest.fixture
def shop_items():
    return pl.DataFrame({"item": list("ABCDE"), "cat": [["tea"], ["tea"], ["pot"], ["pot"], ["rare"]]})


@pytest.fixture
def shop(shop_events, shop_items):
    return alsolike.train(shop_events, items=shop_items)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Runs the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("alsolike.cli._STOP_SIGNALS", [])
    logger = logging.getLogger("alsolike")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["alsolike", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        logger.handlers.clear()
        logger.setLevel(logging.NOTSET)
        out, err = capsys.readouterr()
        status = stop.value.code
        return Outcome(1, out, err + status) if isinstance(status, str) else Outcome(status or 0, out, err)

    return run


@pytest.fixture
def shop_lines(shop_events, shop_items):
    return [*lines_of(shop_events), *(line("$set", item, properties={"cat": cat}) for item, cat in shop_items.rows())]


@pytest.fixture(params=["sqlite"])
def store(tmp_path):
    """An empty store, on each kind of database."""
    with Home(tmp_path / "data").open_store(create=True) as opened:
        yield opened


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Shared by many tests, each of which adds engines of its own. It imports from any test's folder."""
    options = ["--import-root", tmp_path_factory.getbasetemp(), "--stats", "--engine", "pio-shop"]
    options += ["--pio-ports", "--pio-event-port", 0, "--pio-query-port", 0]
    with Server(tmp_path_factory.mktemp("server"), *options, environment={"SHOP_PRIMARY": "buy"}) as running:
        yield running
    assert "Traceback" not in running.log


@pytest.fixture
def shop_engine(server, shop_lines):
    engine = server.add_engine()
    engine.send(*shop_lines)
    engine.train()
    return engine
