"""Timing whole commands, and printing the figures as Markdown."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import psutil

_THREAD_VARIABLES = ("ALSOLIKE_THREADS", "POLARS_MAX_THREADS", "OMP_NUM_THREADS")


class Run(NamedTuple):
    seconds: float
    peak_gib: float


class Bench:
    """The settings of one benchmark run, and the data that it has made."""

    def __init__(self, folder, threads, repeats, real_data, opensearch):
        self.folder, self.threads, self.repeats, self.real_data = folder, threads, repeats, real_data
        self.opensearch = opensearch
        self.environment = os.environ | dict.fromkeys(_THREAD_VARIABLES, str(threads))
        self.environment |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
        folder.mkdir(parents=True, exist_ok=True)

    def generated(self, kind, scale=1):
        path = self.folder / f"{kind}-{scale}.parquet"
        if not path.exists():
            items = ["--items", self.folder / f"{kind}-{scale}-items.parquet"] if kind == "shop" else []
            self.once(alsolike("generate", kind, "--scale", scale, "--out", path, *items))
        return path

    def derived(self, name):
        path = self.folder / name
        if not path.exists():
            self.once(script("derive", name, self.generated(name.partition("-")[0]), path))
        return path

    def once(self, *commands, **variables):
        """Run commands one after another, as one job."""
        runs = [_run(command, self.environment | variables) for command in commands]
        return Run(sum(run.seconds for run in runs), max(run.peak_gib for run in runs))

    def side_by_side(self, jobs, slow=()):
        """Each job's median, taking turns after one warm-up. A `slow` job takes minutes, and runs once."""
        runs = {name: [] for name in jobs}
        for turn in range(self.repeats + 1):
            for name, commands in jobs.items():
                if name not in slow or turn == 1:
                    runs[name].append(self.once(*commands))
        return {name: Run(*map(statistics.median, zip(*(own[1:] or own), strict=True))) for name, own in runs.items()}

    def figures(self, command):
        """What a script that times itself prints, as JSON."""
        return json.loads(subprocess.check_output(command, env=self.environment))


def alsolike(*arguments):
    return [sys.executable, "-m", "alsolike", *map(str, arguments)]


def script(name, *arguments):
    return [sys.executable, str(Path(__file__).parent / f"{name}.py"), *map(str, arguments)]


def _run(command, environment):
    finished, sampled = threading.Event(), [0]

    def sample_children():  # the operating system's own figure leaves out Spark's JVM
        while not finished.wait(1):
            with suppress(psutil.Error):
                family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
                sampled.append(sum(member.memory_info().rss for member in family))

    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        threading.Thread(target=sample_children, daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, status
        finished.set()
        if status:
            log.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{log.read().decode(errors='replace')[-3000:]}")
    return Run(seconds, max(*sampled, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)) / 2**30)


def print_table(header, rows):
    for row in chain([header, ["---"] * len(header)], rows):
        print("|", " | ".join(row), "|", flush=True)
    print(flush=True)


def print_runs(runs):
    """The first is ours."""
    ours = next(iter(runs.values())).seconds
    print_table(
        ["Program", "Seconds", "Against alsolike", "Peak GiB"],
        [
            [name, f"{run.seconds:.2f}", f"{run.seconds / ours:.1f}x", f"{run.peak_gib:.2f}"]
            for name, run in runs.items()
        ],
    )
