"""The faults of `tests/test_field_cases.py`, over HTTP. The one about logins is in `test_auth.py`."""

import http.client
import json

import pytest

from tests.helpers import line, rule, write_lines
from tests.servers import Server, eventually


def test_ids_are_not_normalised(server, shop_engine, shop_events):
    names, engine = dict(zip("ABCD", ["k-1", "k 1", "K-1", "k_1"], strict=True)), server.add_engine()
    engine.send(*(line("buy", user, names[item]) for user, item, _ in shop_events.rows()))
    engine.train()
    assert sorted(engine.items()) == sorted(names.values())
    expected = shop_engine.ask(user="u7", num=3)["result"]
    assert engine.ask(user="u7")["result"] == [each | {"item": names[each["item"]]} for each in expected]


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Los_Angeles"])
def test_time_does_not_depend_on_the_host(tmp_path, zone):
    spellings = [
        "2026-03-01T09:00:00+09:00",
        "2026-03-01T00:00:00Z",
        "2026-03-01 00:00:00",
        "2026-02-28T19:00:00.0001-0500",
    ]
    with Server(tmp_path, workers=1, environment={"TZ": zone}) as server:
        engine = server.add_engine()
        engine.send(*(line("buy", "u", "A", time) for time in spellings))
        engine.import_(write_lines(tmp_path / "lines", [line("buy", "v", "A", time) for time in spellings]))
        assert [event["eventTime"] for event in engine.exported()] == ["2026-03-01T00:00:00.000Z"] * 8


def test_dates_are_not_guessed(server, tmp_path):
    engine, path = server.add_engine(), tmp_path / "events.csv"
    path.write_text("user,item,time\nu,i,03-04-2026 10:00\n")
    assert "line 2 has '03-04-2026 10:00'" in (comment := engine.import_(path, "failed")["comment"])
    assert "--time-format day-first" in comment
    assert engine.call("POST", "/events", json=line("buy", "u", "i", "03-04-2026 10:00")).status_code == 400
    engine.import_(path, time_format="month-first")
    path.write_text(path.read_text() + "u,i,25-04-2026\n")
    engine.import_(path)
    assert [event["eventTime"][:10] for event in engine.exported()] == ["2026-04-25", "2026-04-03", "2026-03-04"]


def test_imports_and_deletions_survive_a_kill(tmp_path, shop_lines):
    with Server(tmp_path) as server:
        empty, shop = server.add_engine(), server.add_engine()
        shop.send(*shop_lines)
        shop.train()
        shop.send(line("$delete", "B"))
        assert shop.items_everywhere(user="u7") == [*"CDE"]
        shop.train()
        assert shop.items_everywhere(user="u7") == [*"CDE"]
        job = empty.import_(write_lines(tmp_path / "three", [line("buy", user, f"item of {user}") for user in "xyz"]))
        server.kill()
        server.start()
        assert (job["report"]["stored"], [event["entityId"] for event in empty.exported()]) == (3, [*"xyz"])
        assert shop.items_everywhere(user="u7") == [*"CDE"]


def test_one_odd_row_does_not_stop_an_import(server, tmp_path):
    lines = [
        line("buy", "u1", "A"),
        line("$set", "B", properties={"cat": ["hot/cold"]}),
        line("buy", "u2"),
        line("buy", "u2", "B"),
    ]
    engine = server.add_engine()
    assert "line 3: no targetEntityId" in engine.import_(write_lines(tmp_path / "lines", lines))["comment"]
    assert len(engine.exported()) == 3


def test_a_retry_counts_once(server, shop_lines):
    engine = server.add_engine()
    engine.send(
        *(each for each in shop_lines if each["entityId"] != "u7"), *[line("buy", "u7", "A", eventId="e-1")] * 2
    )
    engine.train()
    assert engine.ask(withRanks=True)["result"][0]["ranks"] == {"popRank": 4}


def test_an_empty_list_is_explained_and_a_neutral_setting_does_nothing(shop_engine):
    (only,) = shop_engine.ask(rules=[rule("cat", ["rare"], -1)], explain=True)["result"]
    assert (only["item"], only["explanation"]["source"]) == ("E", "backfill")
    reply = shop_engine.ask(rules=[rule("catt", ["rare"], -1)], explain=True)
    assert (reply["result"], reply["explanation"]["notes"][0]) == (
        [],
        "No item has the property 'catt'. Did you mean 'cat'?",
    )
    assert shop_engine.ask(user="u7", rules=[rule("cat", ["pot"], 1)]) == shop_engine.ask(user="u7")


def test_pages_do_not_overlap(server):
    engine = server.add_engine()
    engine.send(*(line("buy", f"u{number}", f"i{number}") for number in range(30)))
    engine.train()
    pages = [item for start in (0, 10, 20) for item in engine.items_everywhere(num=10, **{"from": start})]
    assert (pages, len(set(pages))) == (engine.items(num=30), 30)


def test_degenerate_data_fails_clearly_or_warns(shop_engine):
    engine, before = shop_engine, shop_engine.ask(item="A")
    engine.send(line("view", "only looks", "A"))
    assert "'view' adds nothing" in "".join(engine.train()["report"]["warnings"])
    engine.update(indicators=["Buy"])
    assert (
        "the primary event is 'Buy', but the data has none. Found: 'buy' (13), 'view' (1)"
        in engine.train("failed")["comment"]
    )
    assert engine.ask(item="A") == before


def test_a_dead_job_does_not_block_the_next(shop_engine):
    job, process = shop_engine.start_job()
    process.kill()
    failed = shop_engine.finished(job)
    assert (failed["status"]["name"], "killed by signal 9" in failed["comment"]) == ("failed", True)
    assert shop_engine.items(user="u7")[0] == "B"
    shop_engine.train()


def test_memory_and_disk_level_off(tmp_path, shop_lines):
    with Server(tmp_path, workers=1) as server:
        engine, (worker,) = server.add_engine(), server.children("worker")
        engine.send(*shop_lines)
        connection, sizes = http.client.HTTPConnection("127.0.0.1", int(server.port)), []
        for turn in range(20):
            engine.train()
            for number in range(turn * 1000, turn * 1000 + 1000):
                query = {"user": f"user {number}", "rules": [rule("cat", [f"value {number}"], 2)]}
                connection.request("POST", f"{engine.path}/queries", json.dumps(query).encode())
                assert b'"A"' in connection.getresponse().read()
            sizes.append(worker.memory_info().rss)
        connection.close()
        assert sizes[-1] - sizes[9] < 4 << 20
        eventually(lambda: len(list((server.data / "models").iterdir())) == 2)
        assert len({part.path.rpartition("/")[0] for part in worker.memory_maps() if ".npy" in part.path}) == 1
        assert sum(file.stat().st_size for file in server.data.glob("store*")) < 6 << 20
