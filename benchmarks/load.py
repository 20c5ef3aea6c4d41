"""Putting a server under load with wrk, and running ours."""

import json
import re
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx
import psutil

from benchmarks.measure import alsolike

_SCRIPT = Path(__file__).with_name("post_lines.lua")


class Load(NamedTuple):
    rate: float
    median_ms: float
    p99_ms: float
    longest_ms: float
    errors: int

    def cells(self):
        return [f"{self.rate:,.0f}", *(f"{each:.2f}" for each in self[1:4]), f"{self.errors:,}"]


def start_wrk(url, bodies, seconds, connections=16):
    """Post each line of the file `bodies` in turn."""
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "5s", "-s", _SCRIPT, url, "--", bodies]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def outcome(wrk):
    return Load(*json.loads(wrk.communicate()[0].splitlines()[-1]))


def load(url, bodies, seconds, connections=16):
    return outcome(start_wrk(url, bodies, seconds, connections))


def megabytes(pid):
    """The memory of a process and its children, each shared page counted once, less the mapped models."""
    family = [parent := psutil.Process(pid), *parent.children(recursive=True)]
    return sum(part.pss for member in family for part in member.memory_maps() if not part.path.endswith(".npy")) / 1e6


@contextmanager
def serving(bench, data):
    """Yields the process and a client."""
    log_file = bench.folder / "server.log"
    command = alsolike("serve", "--data", data, "--port", 0, "--workers", bench.threads, "--import-root", bench.folder)
    with log_file.open("w") as log, subprocess.Popen(command, env=bench.environment, stderr=log) as process:
        try:
            while not (listening := re.search(r"Listening at (\S+)", log_file.read_text())):
                if process.poll() is not None:
                    raise SystemExit(log_file.read_text())
                time.sleep(0.1)
            with httpx.Client(base_url=listening[1], timeout=None, trust_env=False) as client:
                yield process, client
        finally:
            process.terminate()


def timed_job(client, path, **parameters):
    """The seconds from the request until the job has succeeded, and its report."""
    started = time.perf_counter()
    reply = client.post(path, params=parameters | {"wait": True}).raise_for_status().json()
    job = reply.get("description", reply)
    assert job["status"]["name"] == "successful", job
    return time.perf_counter() - started, job["report"]
