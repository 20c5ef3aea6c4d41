"""python -m benchmarks [JOB ...]"""

import argparse
import os
import platform
import tempfile
from importlib.metadata import version
from itertools import product
from pathlib import Path

from benchmarks.measure import Bench, alsolike, print_runs, print_table, script
from benchmarks.server import http, store

REAL_SETS = {  # the primary event, and the length of the lists in published figures
    "taobao-mbcgcn": ("buy", 10),
    "jd-bvae": ("buy", 10),
    "gowalla": ("checkin", 20),
    "online-retail": ("buy", 10),
    "ml-100k": ("like", 10),
    "ml-1m": ("like", 10),
}


def training(bench, events, *more, primary="buy", scoring="auto"):
    model = bench.folder / "model"
    return alsolike("train", events, "--primary", primary, "--scoring", scoring, "--model", model, *more)


def quality(bench):
    """Recall / NDCG on the public sets, with default settings"""
    if not bench.real_data:
        print("Skipped: name the folder of the sets with --data.\n")
        return

    def row(name, primary, k):
        return [
            f"`{name}` at {k}",
            *bench.figures(script("quality", bench.real_data / name, primary, k, bench.threads)),
        ]

    header = ["Set", "Users", "alsolike", "implicit", "classic", "popularity", "alsolike ±", "implicit's best"]
    print_table(header, (row(name, *protocol) for name, protocol in REAL_SETS.items()))


def train(bench):
    """Train on macys, from the file to a saved model"""
    events = bench.generated("macys")
    ours = training(bench, events, "--min-events", 3)
    spark = script("peers/spark_cco", events, bench.folder / "spark", bench.threads)
    classic = training(bench, events, "--min-events", 3, scoring="classic")
    jobs = {"alsolike": [ours], "the Macy's method on Spark": [spark], "alsolike, classic scoring": [classic]}
    runs = bench.side_by_side(jobs, slow=["the Macy's method on Spark"])
    with tempfile.TemporaryDirectory() as empty_cache:
        runs["alsolike, first run after installing"] = bench.once(ours, NUMBA_CACHE_DIR=empty_cache)
    print_runs(runs)
    print(f"By default, the scoring is {bench.figures([*ours, '--json'])['scoring']}.\n")


def links(bench):
    """Links only: the top 50 for each item, from matrices in memory"""
    rows = []
    for kind, min_events in (("macys", 3), ("shop", 1)):
        figures = bench.figures(script("links", bench.generated(kind), min_events, bench.threads, bench.repeats))
        for job, seconds in figures.items():
            cells = [
                f"{seconds[name]:.2f}" if name in seconds else "" for name in ("alsolike", "similaripy", "implicit")
            ]
            ours = seconds.pop("alsolike")
            rows.append([f"`{kind}`, {job}", *cells, f"{min(seconds.values()) / ours:.1f}x"])
    print_table(["Job", "alsolike s", "similaripy s", "implicit s", "Faster peer against alsolike"], rows)


def batch(bench):
    """macys purchases to every user's top 10, from file to file"""
    events, out = bench.derived("macys-purchases.parquet"), bench.folder / "top.parquet"
    recommend = alsolike("recommend", bench.folder / "model", "--all-users", "--num", 10, "--out", out)
    jobs = {f"alsolike, {each}": [training(bench, events, scoring=each), recommend] for each in ("classic", "learned")}
    jobs |= {peer: [script("peers/top_items", peer, events, out, bench.threads)] for peer in ("similaripy", "implicit")}
    print_runs(bench.side_by_side(jobs, slow=["implicit", "alsolike, learned"]))


def query(bench):
    """model.recommend(..., num=10): mean microseconds over random subjects"""
    rows = []
    models = [("macys", 1, 3), ("shop", 1, 1)]
    for scoring, (kind, scale, min_events) in [*product(("learned", "classic"), models), ("classic", ("macys", 10, 3))]:
        events = bench.generated(kind, scale)
        items = ["--items", events.with_stem(f"{events.stem}-items")] if kind == "shop" else []
        report = bench.figures(training(bench, events, "--min-events", min_events, "--json", *items, scoring=scoring))
        figures = bench.figures(script("queries", bench.folder / "model"))
        cells = [f"{value:,.0f}" if value else "" for value in figures.values()]
        rows.append([f"`{kind}` at scale {scale}", report["scoring"], *cells])
    print_table(["Model", "Scoring", *figures], rows)


def inputs(bench):
    """alsolike train on other inputs"""
    files = [bench.derived(name) for name in ("macys-events.csv", "macys-long-ids.parquet")]
    files += [bench.generated("shop"), *map(bench.derived, ("shop-events.csv", "shop-lines.jsonl"))]
    jobs = {file.name: [training(bench, file)] for file in [*files, bench.generated("shop", 0.001)]}
    for name, (primary, _) in REAL_SETS.items() if bench.real_data else ():
        jobs[name] = [training(bench, bench.real_data / name / "events.parquet", primary=primary)]
    jobs["`alsolike --help`, for comparison"] = [alsolike("--help")]
    runs = bench.side_by_side(jobs).items()
    print_table(["Input", "Seconds", "Peak GiB"], [[name, f"{run[0]:.2f}", f"{run[1]:.2f}"] for name, run in runs])


def main():
    jobs = {job.__name__: job for job in (quality, train, links, batch, query, inputs, store, http)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of {', '.join(jobs)}; all by default")
    parser.add_argument("--folder", type=Path, default=Path("build/benchmarks"), help="where generated data is kept")
    parser.add_argument("--data", type=Path, help="a folder with NAME/events.parquet for each public set")
    parser.add_argument("--opensearch", type=Path, help="an unpacked OpenSearch: the folder with bin/ and lib/")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(jobs):
        parser.error(f"no such job: {', '.join(unknown)}")
    bench = Bench(options.folder, options.threads, options.repeats, options.data, options.opensearch)
    versions = ", ".join(f"{name} {version(name)}" for name in ("numba", "polars", "pyspark", "similaripy", "implicit"))
    print(f"{platform.machine()}, {bench.threads} threads, Python {platform.python_version()}, {versions}\n")
    for name in options.jobs or jobs:
        print(f"## {jobs[name].__doc__}\n", flush=True)
        jobs[name](bench)


main()
