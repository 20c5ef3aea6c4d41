"""A stand-in for Harness: the Universal Recommender's index and query on OpenSearch, with the history in hand."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from itertools import batched
from pathlib import Path

import httpx

INDICATORS = ("buy", "view")
SEARCH = "/items/_search?filter_path=hits.hits._id,hits.hits._score"


@contextmanager
def running(home):
    """Yields the process and its URL. `home` is an unpacked distribution: the folder that holds bin/ and lib/."""
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as probe:
        port, copy = probe.getsockname()[1], Path(folder, "opensearch")
        probe.close()
        shutil.copytree(home, copy)
        (copy / "plugins").mkdir(exist_ok=True)
        user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if user:
            subprocess.run(["chown", "-R", user, folder], check=True)
        settings = {"network.host": "127.0.0.1", "http.port": port, "discovery.type": "single-node"}
        settings["cluster.routing.allocation.disk.threshold_enabled"] = "false"
        java = Path(shutil.which("java")).resolve().parent.parent
        environment = {
            "PATH": os.environ["PATH"],
            "OPENSEARCH_JAVA_HOME": str(java),
            "OPENSEARCH_JAVA_OPTS": "-Xms2g -Xmx2g",
        }
        command = [copy / "bin/opensearch", *(f"-E{key}={value}" for key, value in settings.items())]
        with (
            Path(folder, "log").open("w+") as log,
            subprocess.Popen(command, env=environment, user=user, cwd=copy, stdout=log, stderr=log) as process,
        ):
            try:
                url = f"http://127.0.0.1:{port}"
                while not _answers(url):
                    if process.poll() is not None:
                        raise SystemExit(f"OpenSearch stopped:\n{Path(log.name).read_text()[-3000:]}")
                    time.sleep(0.5)
                yield process, url
            finally:
                process.kill()


def _answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/_cluster/health?wait_for_status=green", trust_env=False).is_success
    return False


def index(url, model, properties):
    """One document for each item of a classic model, in one merged shard."""
    fields = {name: {"type": "keyword"} for name in (*INDICATORS, "category", "inStock")} | {
        "popRank": {"type": "float"}
    }
    with httpx.Client(base_url=url, timeout=600, trust_env=False) as client:
        settings = {"number_of_shards": 1, "number_of_replicas": 0}
        client.put("/items", json={"settings": settings, "mappings": {"properties": fields}}).raise_for_status()
        for results in batched(model.recommend(num=10**9, with_ranks=True), 2000, strict=False):
            lines = []
            for each in results:
                links = {name: list(targets) for name, targets in model.links(each.item).items()}
                lines += [{"index": {"_id": each.item}}, links | each.ranks | properties.get(each.item, {})]
            body = "".join(json.dumps(line) + "\n" for line in lines)
            reply = client.post("/items/_bulk", content=body, headers={"content-type": "application/x-ndjson"})
            assert not reply.json()["errors"], reply.text[:1000]
        client.post("/items/_forcemerge?max_num_segments=1").raise_for_status()
        client.post("/items/_refresh").raise_for_status()


def query(history, rules=()):
    """Harness's query for Elasticsearch 7, which has no backfill. It is spared fetching documents and counting hits."""
    should = [{"term": {name: target}} for name in INDICATORS for target in dict.fromkeys(history.get(name, [])[:100])]
    should += [
        {"term": {rule["name"]: {"value": value, "boost": rule["bias"]}}}
        for rule in rules
        if rule["bias"] > 1
        for value in rule["values"]
    ]
    wanted = {
        "should": should,
        "minimum_should_match": 1,
        "filter": [{"terms": {rule["name"]: rule["values"]}} for rule in rules if rule["bias"] < 0],
        "must_not": [{"ids": {"values": history.get("buy", [])}}],
    }
    order = [{"_score": "desc"}, {"popRank": "desc"}]
    return {"size": 20, "_source": False, "track_total_hits": False, "query": {"bool": wanted}, "sort": order}
