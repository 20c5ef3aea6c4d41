"""The server's jobs: HTTP beside OpenSearch, and imports and training beside their peers."""

import json
import shutil
import statistics
import time

import httpx
import polars as pl

import alsolike
from benchmarks.load import load, megabytes, outcome, serving, start_wrk, timed_job
from benchmarks.measure import print_table, script
from benchmarks.peers import opensearch

USERS, SECONDS, WARM_UP_SECONDS, PEER_WARM_UP_SECONDS = 100_000, 10, 10, 90
RULES = [{"name": "category", "values": ["Tea"], "bias": 2}, {"name": "inStock", "values": ["true"], "bias": -1}]
MIN_EVENTS = {"macys": 3, "shop": 1}


def _add_engine(client, kind, scoring):
    algorithm = {"indicators": list(opensearch.INDICATORS), "scoring": scoring, "minEventsPerUser": MIN_EVENTS[kind]}
    config = {"engineId": scoring, "sharedDBName": kind, "trainingWindow": "36500 days", "algorithm": algorithm}
    client.post("/engines", json=config).raise_for_status()


def _empty(bench):
    shutil.rmtree(data := bench.folder / "server", ignore_errors=True)
    return data


def store(bench):
    """macys into the store, and from there to a model that serves"""
    events, imports, bare = bench.generated("macys").resolve(), [], []
    for _ in range(min(bench.repeats, 3)):
        with serving(bench, _empty(bench)) as (_, client):
            _add_engine(client, "macys", "classic")
            imports.append(timed_job(client, "/engines/classic/imports", import_path=str(events))[0])
        bare.append(bench.once(script("peers/bare_sqlite", events, bench.folder / "bare.sqlite")).seconds)
    with serving(bench, bench.folder / "server") as (_, client):
        trainings = [timed_job(client, "/engines/classic/jobs")[0] for _ in range(bench.repeats + 1)][1:]
    spark = bench.once(script("peers/spark_cco", events, bench.folder / "spark", bench.threads)).seconds
    pairs = {
        ("import", "a bare sorted SQLite load"): (statistics.median(imports), statistics.median(bare)),
        ("classic training", "the Macy's method on Spark"): (statistics.median(trainings), spark),
    }
    print_table(
        ["Job", "Seconds", "Peer", "Its seconds", "Against alsolike"],
        [
            [job, f"{ours:.1f}", peer, f"{theirs:.1f}", f"{theirs / ours:.2f}x"]
            for (job, peer), (ours, theirs) in pairs.items()
        ],
    )
    print(f"The store takes {(bench.folder / 'server/store.sqlite').stat().st_size / 1e6:,.0f} MB.\n")


def http(bench):
    """Queries and events over HTTP, with wrk"""
    if not bench.opensearch:
        print("Skipped: name the folder of OpenSearch with --opensearch.\n")
        return
    for kind in MIN_EVENTS:
        print(f"`{kind}`:\n")
        print_table(
            ["Job", "Requests/s", "Median ms", "p99 ms", "Longest ms", "Errors", "Against OpenSearch", "MB"],
            _rows(bench, kind),
        )


def _write_bodies(bench, kind):
    """Users ask as often as they act. Returns the file of each kind of request."""
    events = pl.read_parquet(bench.generated(kind))
    sample = events.sample(USERS, seed=0, shuffle=True)
    users, theirs = sample["user"], events.join(sample.select("user").unique(), on="user")
    theirs = theirs.sort("time", descending=True) if "time" in theirs else theirs
    histories = {user: {} for user in users}
    for user, event, items in theirs.group_by("user", "event").agg("item").iter_rows():
        histories[user][event] = items
    bodies = {
        "ours": ({"user": user, "num": 20} for user in users),
        "ours, rules": ({"user": user, "num": 20, "rules": RULES} for user in users),
        "peer": (opensearch.query(histories[user]) for user in users),
        "peer, rules": (opensearch.query(histories[user], RULES) for user in users),
        "events": (
            {"event": "view", "entityType": "user", "entityId": user, "targetEntityId": item}
            for user, item in events.sample(5 * USERS, seed=1, shuffle=True).select("user", "item").iter_rows()
        ),
    }
    files = {name: bench.folder / f"bodies-{at}.jsonl" for at, name in enumerate(bodies)}
    for name, file in files.items():
        file.write_text("".join(json.dumps(body, separators=(",", ":")) + "\n" for body in bodies[name]))
    return files


def _rows(bench, kind):
    events, files = bench.generated(kind).resolve(), _write_bodies(bench, kind)
    items = events.with_stem(f"{events.stem}-items") if kind == "shop" else None
    with serving(bench, _empty(bench)) as (server, client), opensearch.running(bench.opensearch) as (peer, peer_url):
        for scoring in ("classic", "learned"):
            _add_engine(client, kind, scoring)
        timed_job(client, "/engines/classic/imports", import_path=str(events))
        if items:
            timed_job(client, "/engines/classic/imports", import_path=str(items), items=True)
        for scoring in ("classic", "learned"):
            assert timed_job(client, f"/engines/{scoring}/jobs")[1]["scoring"] == scoring
        _index(peer_url, events, items, MIN_EVENTS[kind])
        _check_agreement(client, peer_url, files)

        def ours(scoring, route="queries"):
            return str(client.base_url.join(f"/engines/{scoring}/{route}"))

        for variant in ("", ", rules") if items else ("",):
            jobs = {"OpenSearch": (peer_url + opensearch.SEARCH, files[f"peer{variant}"], peer.pid)}
            jobs |= {
                scoring: (ours(scoring), files[f"ours{variant}"], server.pid) for scoring in ("classic", "learned")
            }
            for name, (url, bodies, _) in jobs.items():
                load(url, bodies, PEER_WARM_UP_SECONDS if name == "OpenSearch" else WARM_UP_SECONDS)
            turns = [{name: load(url, bodies, SECONDS) for name, (url, bodies, _) in jobs.items()} for _ in range(3)]
            medians = {name: sorted(turn[name] for turn in turns)[1] for name in jobs}
            for name, run in medians.items():
                run = run._replace(errors=sum(turn[name].errors for turn in turns))
                ratio = f"{run.rate / medians['OpenSearch'].rate:.1f}x"
                yield [f"{name}{variant}", *run.cells(), ratio, f"{megabytes(jobs[name][2]):,.0f}"]
        yield [
            "single events, 64 connections",
            *load(ours("classic", "events"), files["events"], SECONDS, 64).cells(),
            "",
            "",
        ]

        wrks = [
            start_wrk(ours("learned"), files["ours"], 3600),
            start_wrk(ours("learned", "events"), files["events"], 3600, 4),
        ]
        time.sleep(1)
        seconds, _ = timed_job(client, "/engines/learned/jobs")
        time.sleep(1)
        for wrk in wrks:
            wrk.send_signal(2)  # it then prints its figures
        yield [f"learned, while it trains ({seconds:.0f} s) and events arrive", *outcome(wrks[0]).cells(), "", ""]
        yield ["those events, 4 connections", *outcome(wrks[1]).cells(), "", ""]


def _index(url, events, items, min_events):
    properties = {}
    if items:
        table = pl.read_parquet(items).select("item", "category", pl.col("inStock").cast(pl.String))
        properties = table.rows_by_key("item", named=True, unique=True)
    opensearch.index(url, alsolike.train(events, "buy", scoring="classic", min_events=min_events), properties)


def _check_agreement(client, peer_url, files):
    """Both must give the same scores, or they are not doing the same job."""
    with files["ours"].open() as ours, files["peer"].open() as theirs, httpx.Client(trust_env=False) as peer:
        compared = 0
        for _ in range(50):
            hits = peer.post(peer_url + opensearch.SEARCH, json=json.loads(next(theirs))).json()
            wanted = [hit["_score"] for hit in hits.get("hits", {}).get("hits", [])]
            found = [
                each["score"] for each in client.post("/engines/classic/queries", content=next(ours)).json()["result"]
            ]
            assert all(abs(a - b) <= 1e-3 * a for a, b in zip(wanted, found, strict=False)), (wanted, found)
            compared += len(wanted)
        assert compared > 500
