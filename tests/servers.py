"""A real server on loopback, and shorthand for talking to it."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count

import httpx
import psutil

_numbers = count()


def eventually(condition, seconds=60):
    """Wait until `condition()` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


class Server:
    def __init__(self, folder, *options, command="serve", workers=2, environment=None, verify=True):
        self.folder, self.data, self.log_file = folder, folder / "data", folder / "server.log"
        own = ["--data", self.data, "--workers", workers] if command == "serve" else []
        self._arguments = [command, *own, *options]
        self._environment, self._verify = os.environ | (environment or {}), verify
        self.port = 0
        folder.mkdir(exist_ok=True)
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        """On the port that it had before, if it has run."""
        command = [sys.executable, "-m", "alsolike", *map(str, self._arguments), "--port", str(self.port)]
        with self.log_file.open("a") as log:
            before = log.tell()
            self.process = subprocess.Popen(command, cwd=self.folder, env=self._environment, stdout=log, stderr=log)

        def listening():
            assert self.process.poll() is None, self.log
            return re.search(r"Listening at (https?)://\S+:(\d+)", self.log_file.read_bytes()[before:].decode())

        scheme, self.port = eventually(listening, 180).groups()
        self.url = f"{scheme}://127.0.0.1:{self.port}"
        self.http = self.client()

    def client(self, url=None, **options):
        return httpx.Client(base_url=url or self.url, timeout=120, trust_env=False, verify=self._verify, **options)

    @property
    def log(self):
        return self.log_file.read_text()

    @property
    def pio_urls(self):
        ports = re.findall(r"ports are (\d+) for events and (\d+)", self.log)[-1]
        return [f"http://127.0.0.1:{port}" for port in ports]

    def children(self, module=""):
        def runs(child):
            with suppress(psutil.Error):
                return module in child.cmdline()[-1] if child.cmdline() else False

        return [child for child in psutil.Process(self.process.pid).children() if runs(child)]

    def kill(self, *, children=True):
        family = self.children()
        self.process.kill()
        for child in family if children else ():
            with suppress(psutil.NoSuchProcess):
                child.kill()
        self.process.wait()
        eventually(lambda: all(map(is_gone, family)))
        self.http.close()

    def stop(self, how=signal.SIGTERM):
        self.http.close()
        self.process.send_signal(how)
        return self.process.wait(60)

    def add_engine(self, indicators=("buy", "view"), top=None, **settings):
        config = {"engineId": f"engine-{next(_numbers)}", "algorithm": {"indicators": list(indicators), **settings}}
        return self.add_config(config | (top or {}))

    def add_config(self, config, engine_id=None):
        reply = self.http.post("/engines", json=config)
        assert reply.status_code == 201, reply.text
        return Engine(self, engine_id or config["engineId"], config)


class Engine:
    def __init__(self, server, engine_id, config=None):
        self.server, self.id, self.path, self.config = server, engine_id, f"/engines/{engine_id}", config

    def call(self, method, route="", **request):
        return self.server.http.request(method, self.path + route, **request)

    def send(self, *lines):
        """One request for each. Returns the last reply's comment."""
        for line in lines:
            reply = self.call("POST", "/events", json=line)
            assert reply.status_code == 201, reply.text
        return reply.json()["comment"]

    def update(self, top=None, **settings):
        self.config = self.config | {"algorithm": self.config["algorithm"] | settings} | (top or {})
        reply = self.call("POST", "/configs", json=self.config)
        assert reply.status_code == 200, reply.text

    def ask(self, **query):
        reply = self.call("POST", "/queries", json=query)
        assert reply.status_code == 201, reply.text
        return reply.json()

    def items(self, **query):
        return [each["item"] for each in self.ask(**query)["result"]]

    def items_everywhere(self, **query):
        """Asked on enough new connections to reach every worker, all of which must agree."""
        with self.server.client(headers={"connection": "close"}) as client:
            (reply,) = {client.post(f"{self.path}/queries", json=query).text for _ in range(12)}
        return [each["item"] for each in json.loads(reply)["result"]]

    def train(self, expected="successful"):
        job = self.call("POST", "/jobs?wait=true").json()["description"]
        assert job["status"]["name"] == expected, job
        return job

    def start_job(self, route="/jobs"):
        """On an idle server. Returns the job's id and its process."""
        eventually(lambda: not self.server.children("job_process"))
        reply = self.call("POST", route).json()
        (process,) = eventually(lambda: self.server.children("job_process"))
        return reply.get("description", reply)["jobId"], process

    def import_(self, path, expected="successful", **parameters):
        job = self.call("POST", "/imports", params={"import_path": str(path), "wait": True, **parameters}).json()
        assert job["status"]["name"] == expected, job
        return job

    def job(self, job_id):
        return next(job for job in self.call("GET", "?details=true").json()["jobStatuses"] if job["jobId"] == job_id)

    def finished(self, job_id):
        return eventually(lambda: "completedAt" in (job := self.job(job_id)) and job, 180)

    def exported(self):
        return [json.loads(line) for line in self.call("GET", "/export").text.split("\n")[:-1]]

    def history(self, user, **parameters):
        return [event["targetEntityId"] for event in self.call("GET", f"/entities/{user}", params=parameters).json()]
