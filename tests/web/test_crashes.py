"""SIGKILL at any moment loses no acknowledged event, and doubles none."""

import random
import threading
import time
from collections import Counter
from itertools import count

import httpx
import polars as pl
import pytest

from alsolike.service.home import Home
from tests.helpers import line
from tests.servers import Server, eventually, is_gone

ROWS = 200_000


class Writers:
    """Clients that send without pause. Half give their events ids, and send each again until it is acknowledged."""

    def __init__(self, server, engine):
        self.acknowledged, self.statuses, self._done = [], set(), threading.Event()
        self._threads = [threading.Thread(target=self._write, args=(server, engine, number)) for number in range(6)]
        for thread in self._threads:
            thread.start()

    def _write(self, server, engine, writer):
        with server.client() as client:
            for number in count():
                name, retries = f"live {writer} {number}", writer % 2
                event = line("$set", name) if writer == 1 else line("view", name, "A")
                while not self._done.is_set():
                    try:
                        reply = client.post(
                            f"{engine.path}/events", json=event | ({"eventId": name} if retries else {})
                        )
                    except httpx.TransportError:
                        time.sleep(0.05)
                        if retries:
                            continue
                    else:
                        self.statuses.add(reply.status_code)
                        self.acknowledged.append(name)
                    break
                else:
                    return

    def wait_for_more(self, more=40):
        wanted = len(self.acknowledged) + more
        eventually(lambda: len(self.acknowledged) >= wanted)

    def stop(self):
        self._done.set()
        for thread in self._threads:
            thread.join()

    def check(self, engine):
        self.stop()
        lines = engine.call("GET", "/export").content
        names = pl.read_ndjson(lines, schema={"entityId": pl.String})["entityId"]
        stored = Counter(names.filter(names.str.starts_with("live")))
        assert self.statuses == {201}
        assert set(self.acknowledged) <= set(stored)
        assert set(stored.values()) == {1}


@pytest.fixture
def scene(tmp_path, shop_lines):
    with Server(tmp_path) as server:
        engine = server.add_engine(scoring="classic")
        engine.send(*shop_lines)
        writers = Writers(server, engine)
        yield server, engine, writers
        writers.stop()


def count_events(server, condition):
    with Home(server.data).open_store() as store:
        return store.database.rows(f"SELECT count(*) FROM events WHERE {condition}")[0][0]


def kill_when(engine, route, condition):
    """The job is stopped and started until `condition` holds, so that the kill finds it under way."""
    job, process = engine.start_job(route)
    while True:
        process.suspend()
        if condition():
            break
        process.resume()
        time.sleep(0.005)
    engine.server.kill()
    engine.server.start()
    assert engine.job(job)["status"]["name"] == "failed"


def test_kills_under_concurrent_writes(scene):
    (server, engine, writers), rng = scene, random.Random(0)
    for turn in range(6):
        writers.wait_for_more(rng.randint(1, 200))
        server.kill(children=turn % 2 == 0)  # the others must follow their parent
        server.start()
    worker = server.children("worker")[0]
    worker.kill()
    eventually(lambda: is_gone(worker) and len(server.children("worker")) == 2)
    writers.wait_for_more()
    writers.check(engine)


def test_kills_during_an_import_and_a_cleaning(scene, tmp_path):
    server, engine, writers = scene
    row = pl.int_range(ROWS)
    times = pl.when(row % 2 == 0).then(pl.lit("2001-01-01"))  # the others have none
    pl.select(user="bulk " + (row // 8).cast(pl.String), item=row % 4, time=times).write_csv(tmp_path / "bulk.csv")

    def bulk():
        return count_events(server, "entity BETWEEN 'bulk' AND 'bulk~'")

    for least in (1, ROWS // 2):
        kill_when(engine, "/imports?import_path=bulk.csv", lambda: bulk() >= least)  # noqa: B023
        assert bulk() < ROWS
    engine.import_("bulk.csv")
    assert bulk() == ROWS

    window = {"duration": "100 days", "removeDuplicates": True, "compressProperties": True}
    source = {"params": {"appName": engine.id, "eventWindow": window}}
    cleaner = server.add_config({"engineId": "cleaner", "engineFactory": "com.actionml.DBClean", "datasource": source})
    for most in (ROWS - 1, ROWS // 2):
        kill_when(cleaner, "/jobs", lambda: bulk() <= most)  # noqa: B023
        assert bulk() > ROWS // 4
    cleaner.train()
    assert bulk() == ROWS // 4
    writers.wait_for_more()
    writers.check(engine)
    with Home(server.data).open_store() as store:
        store.database.check()


def test_kills_during_a_model_swap(scene):
    server, engine, writers = scene
    engine.train()

    def new_models():
        with Home(server.data).open_store() as store:
            return [model for model in store.models.all() if model.role == "new"]

    kill_when(engine, "/jobs", new_models)  # while it is saved
    assert engine.items_everywhere(user="u7", num=1) == ["B"]

    engine.start_job()[1].parent().suspend()
    eventually(lambda: any(model.ready == 2 for model in new_models()))  # loaded everywhere, and not yet in place
    server.kill()
    server.start()
    assert engine.items_everywhere(user="u7", num=1) == ["B"]
    assert [job["status"]["name"] for job in engine.call("GET").json()["jobStatuses"]] == [
        "successful",
        "failed",
        "failed",
    ]
    eventually(lambda: len(list((server.data / "models").iterdir())) == 1)
    engine.train()
    writers.check(engine)
