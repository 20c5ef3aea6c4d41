"""The examples in the README and docs run, and the reference is complete."""

import re
import shlex
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
import typer

import alsolike
from alsolike.cli import app
from alsolike.config import engine, query
from alsolike.config.parse import open_config, parse_engine
from alsolike.web.app import make_app
from alsolike.web.openapi import operations
from tests.servers import Server

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def without_scores(text):
    """A fitted network's scores differ a little between processors."""
    return re.sub(r"\b\d\.\d{3}\b", "", text)


class Terminal:
    """Runs a page's commands. `alsolike serve` goes on in the background, on a free port, until it is run again."""

    def __init__(self, run, monkeypatch):
        self._run, self._monkeypatch, self.server = run, monkeypatch, None

    def type(self, command):
        program, *arguments = shlex.split(command)
        if program != "alsolike":
            command = command.replace("curl ", "curl -sS --fail-with-body --noproxy localhost ")
            return subprocess.check_output(command.replace(":9090", f":{self.server.port}"), shell=True, text=True)
        if arguments[0] == "serve":
            self.close()
            self.server = Server(Path.cwd(), *arguments[1:], workers=1)
            self._monkeypatch.setenv("HARNESS_SERVER_PORT", self.server.port)
            self._monkeypatch.setenv("ALSOLIKE_DATA", str(self.server.data))
            return ""
        outcome = self._run(*arguments)
        assert outcome.status == 0, outcome.err
        return outcome.out

    def close(self):
        if self.server:
            self.server.stop()


@pytest.fixture
def terminal(run, monkeypatch):
    with closing(Terminal(run, monkeypatch)) as terminal:
        yield terminal


def test_examples(terminal):
    names, seen = {}, set()
    for page in PAGES:
        for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE):
            seen.add(language)
            if language == "console":
                for command, expected in re.findall(r"^\$ (.*)\n((?:[^$\n].*\n)*)", block, re.MULTILINE):
                    printed = terminal.type(command)
                    assert without_scores(printed).strip() == without_scores(expected).strip() or not expected
            elif language == "python":
                exec(block, names)
            elif language == "json":
                warnings = []
                parse_engine(open_config(block), warnings)
                assert not warnings
            elif language == "jsonl":
                Path("lines").write_text(block)
                assert not alsolike.train("lines").report.events_read.left_out
    assert seen == {"sh", "console", "python", "json", "jsonl"}


def test_every_option_is_documented():
    page = (ROOT / "docs/interfaces.md").read_text("utf-8")
    for name, command in typer.main.get_command(app).commands.items():
        section = page.split(f"## `alsolike {name}")[1].split("\n## ")[0]
        verbs = getattr(command, "commands", {})
        parameters = [parameter for each in (command, *verbs.values()) for parameter in each.params]
        options = {option for parameter in parameters for option in parameter.opts if option.startswith("--")}
        assert options | set(verbs) <= set(re.findall(r"`([a-z-]+)", section))


def test_every_route_is_documented():
    page = (ROOT / "docs/api.md").read_text("utf-8")
    for path, _, _ in operations(make_app()):
        assert all(f"/{segment}" in page for segment in path.split("/") if "{" not in segment), path


@pytest.mark.parametrize(
    ("shape", "page"),
    [(engine.Algorithm, "config"), (engine.Indicator, "config"), (engine.Ranking, "config"), (query.Query, "queries")],
)
def test_every_key_is_documented(shape, page):
    documented = re.findall(r"`(\w+)`", (ROOT / f"docs/{page}.md").read_text("utf-8"))
    assert set(shape.__struct_encode_fields__) <= set(documented)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists()
