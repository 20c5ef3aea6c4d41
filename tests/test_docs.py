"""The examples in the README and docs run, and the reference is complete."""

import re
import shlex
from pathlib import Path

import pytest
import typer

import alsolike
from alsolike.cli import app
from alsolike.config import engine, query
from alsolike.config.parse import open_config, parse_config

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def without_scores(text):
    """A fitted network's scores differ a little between processors."""
    return re.sub(r"\b\d\.\d{3}\b", "", text)


def test_examples(run):
    names, seen = {}, set()
    for page in PAGES:
        for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE):
            seen.add(language)
            if language == "console":
                for command, expected in re.findall(r"^\$ alsolike (.*)\n((?:[^$\n].*\n)*)", block, re.MULTILINE):
                    outcome = run(*shlex.split(command))
                    assert outcome.status == 0, outcome.err
                    assert without_scores(outcome.out) == without_scores(expected) or not expected
            elif language == "python":
                exec(block, names)
            elif language == "json":
                warnings = []
                parse_config(open_config(block), warnings)
                assert not warnings
            elif language == "jsonl":
                Path("lines").write_text(block)
                assert not alsolike.train("lines").report.events_read.left_out
    assert seen == {"sh", "console", "python", "json", "jsonl"}


def test_every_option_is_documented():
    page = (ROOT / "docs/interfaces.md").read_text("utf-8")
    for name, command in typer.main.get_command(app).commands.items():
        section = page.split(f"## `alsolike {name}")[1].split("\n## ")[0]
        options = {option for parameter in command.params for option in parameter.opts if option.startswith("--")}
        assert options <= set(re.findall(r"`(--[a-z-]+)", section))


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
